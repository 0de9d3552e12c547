//! Reading the log for people. Rows are streamed, so any size fits in memory.

use anyhow::Result;
use hookgate_core::{Time, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::entry::COLUMNS;
use super::{Detail, Entry, Ledger, damaged};

#[derive(Default, Clone)]
pub struct Filter {
    pub session: Option<String>,
    /// The first eight characters of a session's id, which is what tables show.
    pub short_session: Option<String>,
    /// Full names of tools, of which one must match. `*` is a wildcard.
    pub tools: Vec<String>,
    pub rule: Option<String>,
    pub verdict: Option<Verdict>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Filter {
    /// Conditions on the table `l`, and their parameters.
    fn sql(&self) -> (String, Vec<Value>) {
        let conditions = [
            ("l.session = ?", json!(self.session)),
            ("SUBSTR(l.session, 1, 8) = ?", json!(self.short_session)),
            ("l.rule = ?", json!(self.rule)),
            ("l.verdict = ?", json!(self.verdict)),
            (
                "l.at >= ?",
                json!(self.since.map(|time| time.timestamp_millis())),
            ),
            (
                "l.at < ?",
                json!(self.until.map(|time| time.timestamp_millis())),
            ),
        ];
        let (mut sql, mut parameters) = (String::new(), Vec::new());
        for (condition, value) in conditions.into_iter().filter(|(_, value)| !value.is_null()) {
            parameters.push(value);
            sql += &format!(" AND {condition}{}", parameters.len());
        }
        let like = |tool: &String| {
            parameters.push(
                tool.replace('\\', r"\\")
                    .replace('%', r"\%")
                    .replace('_', r"\_")
                    .replace('*', "%")
                    .into(),
            );
            format!(
                r"LOWER(l.tool) LIKE LOWER(?{}) ESCAPE '\'",
                parameters.len()
            )
        };
        if !self.tools.is_empty() {
            sql += &format!(
                " AND ({})",
                self.tools.iter().map(like).collect::<Vec<_>>().join(" OR ")
            );
        }
        (sql, parameters)
    }
}

#[derive(Deserialize)]
pub struct Ending {
    pub verdict: Verdict,
    #[serde(deserialize_with = "super::from_json_text")]
    pub detail: Detail,
}

#[derive(Serialize)]
pub struct Summary {
    pub stops: Vec<Stops>,
    /// In warn mode, these are the calls that would have been stopped.
    pub warnings: Vec<Stops>,
    pub tools: Vec<ToolUse>,
    pub repeats: Vec<Repeat>,
}

#[derive(Serialize, Deserialize)]
pub struct Stops {
    pub rule: String,
    pub verdict: Verdict,
    pub count: i64,
}

#[derive(Serialize, Deserialize)]
pub struct ToolUse {
    pub tool: String,
    pub ran: i64,
    pub failed: i64,
}

/// The same tool with the same input, more than once in a session.
#[derive(Serialize, Deserialize)]
pub struct Repeat {
    pub session: String,
    pub tool: String,
    pub count: i64,
    /// The log entry of the first of these calls.
    pub entry: i64,
}

const PASSED: &str = "l.kind = 'call' AND l.verdict IN ('pass', 'warn', 'ask')";
/// A later result of the same call takes the place of one that has proved nothing.
const RAN: &str = "l.kind = 'result' AND (l.verdict IN ('succeeded', 'withheld') OR (
    NOT EXISTS (SELECT 1 FROM log o WHERE o.session = l.session AND o.call_id = l.call_id AND o.start = l.start AND o.id + 0 > l.id)
    AND (l.verdict <> 'never_ran' OR EXISTS
    (SELECT 1 FROM log o WHERE o.session = l.session AND o.call_id = l.call_id AND o.start = l.start AND o.id + 0 < l.id))))";
/// The call's end was never reported, or its result has not proved that it succeeded.
const UNCONFIRMED: &str = "COALESCE(r.verdict, 'unconfirmed') = 'unconfirmed'";

/// This expression is 1 if the call has given an amount back.
pub(super) const IS_RELEASED: &str =
    "(SELECT CAST(1 AS BIGINT) FROM releases WHERE entry = l.id LIMIT 1)";
/// Joins the latest result of the call `l`. A result that came after the call was settled as never run starts from that
/// entry instead.
const RESULT: &str = "LEFT JOIN log r ON r.id =
    (SELECT MAX(id + 0) FROM log WHERE session = l.session AND call_id = l.call_id AND start = l.id)";

pub(super) fn columns(table: &str) -> String {
    format!("{table}.{}", COLUMNS.replace(", ", &format!(", {table}.")))
}

/// A row's first columns as an entry, and the others, if not null, as `T`.
pub(super) fn split<T: DeserializeOwned>(mut cells: Vec<Value>) -> Result<(Entry, Option<T>)> {
    let others =
        Some(cells.split_off(COLUMNS.split(',').count())).filter(|others| !others[0].is_null());
    let others = others.map(|others| serde_json::from_value(others.into()));
    let entry = serde_json::from_value(cells.into()).map_err(damaged)?;
    Ok((entry, others.transpose().map_err(damaged)?))
}

pub struct Reports<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Reports<'_> {
    fn stream<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Value],
        visit: &mut dyn FnMut(Entry, Option<T>) -> Result<()>,
    ) -> Result<()> {
        self.ledger.store.query(sql, parameters, &mut |cells| {
            split(cells).and_then(|(entry, others)| visit(entry, others))
        })
    }

    /// Each call that was let through, with how it ended and whether it gave its amount back.
    pub fn each_passed(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Entry, Option<Ending>, bool) -> Result<()>,
    ) -> Result<()> {
        let (conditions, parameters) = filter.sql();
        let sql = format!(
            "SELECT {}, r.verdict, r.detail, {IS_RELEASED} FROM log l {RESULT} WHERE {PASSED}{conditions} ORDER BY l.id",
            columns("l")
        );
        self.ledger
            .store
            .query(&sql, &parameters, &mut |mut cells| {
                let is_released = cells.pop().is_some_and(|cell| cell == 1);
                split(cells).and_then(|(entry, ending)| visit(entry, ending, is_released))
            })
    }

    /// Each decision, oldest first, with how its call ended. A result stands alone if a rule spoke on it or it had no call.
    pub fn each_entry(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Entry, Option<Ending>) -> Result<()>,
    ) -> Result<()> {
        let (conditions, parameters) = filter.sql();
        let wants_results = matches!(
            filter.verdict,
            Some(Verdict::Succeeded | Verdict::Failed | Verdict::Unconfirmed | Verdict::Retried)
        );
        let kinds = if wants_results {
            ""
        } else {
            " AND (l.kind <> 'result' OR l.rule <> '' OR l.start IS NULL)"
        };
        let sql = format!(
            "SELECT {}, r.verdict, r.detail FROM log l {RESULT}
             WHERE l.kind <> 'unchosen'{kinds}{conditions} ORDER BY l.id",
            columns("l")
        );
        self.stream(&sql, &parameters, visit)
    }

    /// Each call that ran, as its result, with the last decision on it.
    pub fn each_run(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Entry, Option<Entry>) -> Result<()>,
    ) -> Result<()> {
        let (conditions, parameters) = filter.sql();
        let sql = format!(
            "SELECT {}, {} FROM log l LEFT JOIN log d ON d.id = l.start WHERE {RAN}{conditions} ORDER BY l.id",
            columns("l"),
            columns("d")
        );
        self.stream(&sql, &parameters, visit)
    }

    pub fn each_unconfirmed(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Entry, Option<Ending>) -> Result<()>,
    ) -> Result<()> {
        let (conditions, parameters) = filter.sql();
        let sql = format!(
            "SELECT {}, r.verdict, r.detail FROM log l {RESULT} WHERE {PASSED} AND {UNCONFIRMED}{conditions} ORDER BY l.id",
            columns("l")
        );
        self.stream(&sql, &parameters, visit)
    }

    /// Counts the calls with no result, and the calls whose result has proved nothing.
    pub fn count_unconfirmed(&self, filter: &Filter) -> Result<(usize, usize)> {
        let (conditions, parameters) = filter.sql();
        let sql = format!(
            "SELECT COUNT(*) - COUNT(r.id), COUNT(r.id) FROM log l {RESULT} WHERE {PASSED} AND {UNCONFIRMED}{conditions}"
        );
        Ok(self.ledger.row(&sql, &parameters)?.unwrap_or_default())
    }

    fn by_rule(&self, verdicts: &str, filter: &Filter) -> Result<Vec<Stops>> {
        let (conditions, parameters) = filter.sql();
        let sql = format!(
            "SELECT rule, verdict, COUNT(*) FROM log l WHERE verdict IN ({verdicts}){conditions}
             GROUP BY rule, verdict ORDER BY 3 DESC, 1, 2"
        );
        self.ledger.rows(&sql, &parameters)
    }

    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        let (conditions, parameters) = filter.sql();
        let tools = format!(
            "SELECT tool, COUNT(*), COUNT(CASE WHEN verdict = 'failed' THEN 1 END) FROM log l
             WHERE {RAN}{conditions} GROUP BY tool ORDER BY 3 DESC, 1"
        );
        let repeats = format!(
            "SELECT session, tool, COUNT(*), MIN(id) FROM log l WHERE kind = 'call'{conditions}
             GROUP BY session, tool, fingerprint HAVING COUNT(*) > 1 ORDER BY 3 DESC, 4 LIMIT 20"
        );
        Ok(Summary {
            stops: self.by_rule("'ask', 'approve', 'deny', 'halt', 'withheld'", filter)?,
            warnings: self.by_rule("'warn'", filter)?,
            tools: self.ledger.rows(&tools, &parameters)?,
            repeats: self.ledger.rows(&repeats, &parameters)?,
        })
    }

    /// The entries with these ids, newest first, each with the entry that started its call.
    pub fn entries_by_id(&self, ids: &[i64]) -> Result<Vec<(Entry, Option<Entry>)>> {
        let list: String = ids.iter().map(|id| format!(", {id}")).collect();
        let sql = format!(
            "SELECT {}, {} FROM log l LEFT JOIN log d ON d.id = l.start WHERE l.id IN (0{list}) ORDER BY l.id DESC",
            columns("l"),
            columns("d")
        );
        let mut entries = Vec::new();
        self.ledger.store.query(&sql, &[], &mut |cells| {
            split(cells).map(|found| entries.push(found))
        })?;
        Ok(entries)
    }
}
