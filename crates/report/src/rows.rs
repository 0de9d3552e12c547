//! Rows of the log, for tables, JSON and CSV.

use std::io::Write;

use anyhow::Result;
use hookgate_core::amount::{Sum, show};
use hookgate_core::money::Amount;
use hookgate_core::text::{name_of, one_line};
use hookgate_core::{Evidence, Request, Time, Verdict};
use hookgate_ledger::{Ending, Entry, EntryKind, Place};
use serde::Serialize;
use serde_json::Value;

use super::{call_line, clock, plain};

pub trait Row: Serialize {
    const COLUMNS: &[&str];
    const HEADING: &str;
    fn cells(&self) -> Vec<String>;
    fn line(&self) -> String;
}

/// Writes CSV whose cells stay text in a spreadsheet.
pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn new(mut out: W, columns: &[&str]) -> Result<Self> {
        writeln!(out, "{}", columns.join(","))?;
        Ok(Self(
            csv::WriterBuilder::new()
                .quote_style(csv::QuoteStyle::Always)
                .from_writer(out),
        ))
    }

    pub fn write(&mut self, row: &impl Row) -> Result<()> {
        // A spreadsheet would run a cell that starts like a formula, and shows one that starts with `'` as it is.
        let as_text = |cell: String| {
            let cell = one_line(&cell, usize::MAX);
            if cell
                .trim_start()
                .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            {
                format!("'{cell}")
            } else {
                cell
            }
        };
        self.0
            .write_record(row.cells().into_iter().map(as_text))
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error.into(),
                other => anyhow::anyhow!("{other:?}"),
            })
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

#[derive(Serialize)]
pub struct LogRow {
    pub id: i64,
    pub at: Time,
    pub session: String,
    pub event: EntryKind,
    pub tool_use_id: String,
    pub tool: String,
    pub input: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub context: Value,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_be: Option<Verdict>,
    pub rule: String,
    pub reason: String,
    /// A call has an outcome once it has ended.
    pub outcome: Option<Verdict>,
    pub result: Value,
    pub facts: Vec<Evidence>,
    pub amounts: Vec<Sum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    pub request: Option<String>,
    pub decided_by: Option<String>,
    pub policy: String,
    #[serde(flatten)]
    pub place: Place,
}

impl LogRow {
    /// Says in a few words how a step ended.
    pub fn ending(&self) -> String {
        let detail = |text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!(": {text}")
            }
        };
        match (self.outcome, self.verdict) {
            (Some(outcome), _) => name_of(outcome) + &detail(&plain(&self.result)),
            (None, Verdict::Approve) => {
                format!(
                    "held as {} by {}",
                    self.request.as_deref().unwrap_or("a request"),
                    self.rule
                )
            }
            (None, verdict) if verdict.is_stop() => format!("stopped by {}", self.rule),
            (None, Verdict::Pass) if self.event == EntryKind::Prompt => self.reason.clone(),
            (None, verdict) if verdict.lets_run() => "let through, with no result seen".into(),
            (None, verdict) => name_of(verdict) + &detail(&self.reason),
        }
    }

    pub fn new(entry: Entry, ending: Option<Ending>) -> Self {
        let Entry {
            id,
            at,
            session,
            kind,
            call_id,
            tool,
            verdict,
            rule,
            reason,
            policy,
            detail,
            ..
        } = entry;
        let amount = detail.amount();
        let (outcome, result) = ending.map_or((None, detail.result), |ending| {
            (Some(ending.verdict), ending.detail.result)
        });
        let (input, facts, amounts) = (detail.input, detail.facts, detail.amounts);
        let (request, decided_by) = (detail.request.map(Request::name_for), detail.person);
        Self {
            id,
            at,
            session,
            event: kind,
            tool_use_id: call_id,
            tool,
            input,
            verdict,
            context: detail.context,
            would_be: detail.would_be,
            rule,
            reason,
            outcome,
            result,
            facts,
            amounts,
            amount,
            request,
            decided_by,
            policy,
            place: detail.place.unwrap_or_default(),
        }
    }

    /// Names the call, or whatever else the row is about.
    pub fn subject(&self) -> String {
        match self.event {
            EntryKind::Stop => "(finishing)".into(),
            EntryKind::Prompt => "(a prompt)".into(),
            EntryKind::Change if self.tool.is_empty() => "(a background command)".into(),
            EntryKind::Announcement => {
                format!(
                    "{} for {}",
                    self.rule,
                    self.request.as_deref().unwrap_or("")
                )
            }
            EntryKind::Decision => {
                format!(
                    "{} by {}",
                    self.request.as_deref().unwrap_or("a loss of entries"),
                    self.decided_by.as_deref().unwrap_or("")
                )
            }
            _ => call_line(&self.tool, &self.input),
        }
    }
}

/// Writes facts like `customer (customer_id: C-1, verified: true); order 55107 (total: 219.9)`.
pub fn facts_line(facts: &[Evidence]) -> String {
    let fact = |fact: &Evidence| {
        let value = if fact.value.is_null() {
            String::new()
        } else {
            format!(" ({})", plain(&fact.value))
        };
        format!("{} {}", fact.name, plain(&fact.key))
            .trim_end()
            .to_owned()
            + &value
    };
    facts.iter().map(fact).collect::<Vec<_>>().join("; ")
}

/// Writes the amount as the call gave it.
pub fn amount_cell(amount: Option<&Amount>) -> String {
    amount.map(|amount| show(amount.value)).unwrap_or_default()
}

pub fn json_cell(value: &Value) -> String {
    if value.is_null() {
        String::new()
    } else {
        value.to_string()
    }
}

impl Row for LogRow {
    const COLUMNS: &[&str] = &[
        "id",
        "at",
        "session",
        "event",
        "tool_use_id",
        "tool",
        "input",
        "amount",
        "verdict",
        "rule",
        "reason",
        "outcome",
        "result",
        "facts",
        "request",
        "decided_by",
        "policy",
        "client",
        "user",
        "host",
        "repository",
    ];
    const HEADING: &str =
        "TIME                  SESSION   VERDICT    RULE                OUTCOME    CALL";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            clock(self.at),
            self.session.clone(),
            name_of(self.event),
            self.tool_use_id.clone(),
            self.tool.clone(),
            json_cell(&self.input),
            amount_cell(self.amount.as_ref()),
            name_of(self.verdict),
            self.rule.clone(),
            self.reason.clone(),
            name_of(self.outcome),
            plain(&self.result),
            facts_line(&self.facts),
            self.request.clone().unwrap_or_default(),
            self.decided_by.clone().unwrap_or_default(),
            self.policy.clone(),
            self.place.client.clone(),
            self.place.user.clone(),
            self.place.host.clone(),
            self.place.repository.clone(),
        ]
    }

    fn line(&self) -> String {
        let softened = self
            .would_be
            .map(|verdict| format!("warn/{}", name_of(verdict)));
        let (verdict, outcome) = (
            softened.unwrap_or_else(|| name_of(self.verdict)),
            name_of(self.outcome),
        );
        let line = format!(
            "{}  {:<8.8}  {verdict:<9}  {:<18}  {outcome:<9}  {}",
            clock(self.at),
            self.session,
            self.rule,
            self.subject()
        );
        one_line(&line, 200)
    }
}
