//! Payments that are not known to have succeeded. One that had no request is read from the log as if it had.

use anyhow::Result;
use hookgate_core::{HeldCall, Person, Request, RequestDetail, RequestKind, Step, StepKind, Time};

use super::entry::COLUMNS;
use super::{Entry, EntryKind, Ledger, cells};

impl Ledger {
    /// `request` is the one whose grant the call has used.
    pub fn open_payment(&self, call: &Entry, request: Option<i64>) -> Result<()> {
        let sql = "INSERT INTO payments VALUES (?1, ?2, ?3, ?4, 0, ?5) ON CONFLICT DO NOTHING";
        let waiting_since = request.is_none().then(|| call.at.timestamp_millis());
        self.execute(
            sql,
            cells![
                call.id,
                call.session,
                call.fingerprint,
                request,
                waiting_since
            ],
        )
    }

    /// Its result has not shown that it has succeeded.
    pub fn doubt_payment(&self, entry: i64) -> Result<()> {
        self.execute(
            "UPDATE payments SET has_result = 1 WHERE entry = ?1",
            cells![entry],
        )
    }

    pub fn close_payment(&self, entry: i64) -> Result<()> {
        self.execute("DELETE FROM payments WHERE entry = ?1", cells![entry])
    }

    /// The latest try of this call that is not known to have succeeded, with its latest result.
    pub fn last_try(&self, fingerprint: &str) -> Result<Option<(Entry, Entry)>> {
        let sql =
            "SELECT entry FROM payments WHERE fingerprint = ?1 ORDER BY entry + 0 DESC LIMIT 1";
        let Some((id,)) = self.row(sql, cells![fingerprint])? else {
            return Ok(None);
        };
        let Some(call) = self.entry(id)? else {
            return Ok(None);
        };
        Ok(self.results_of(&call)?.pop().map(|result| (call, result)))
    }

    /// Oldest first. A call that was never judged is known by its own result.
    pub(super) fn results_of(&self, call: &Entry) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log WHERE session = ?1 AND call_id = ?2 AND kind = 'result'
             AND ?3 IN (id, start) ORDER BY id"
        );
        self.rows(&sql, cells![call.session, call.call_id, call.id])
    }

    /// Those that have no request, oldest first.
    pub fn open_payments(&self) -> Result<Vec<i64>> {
        let ids = self.rows::<(i64,)>(
            "SELECT entry FROM payments WHERE request IS NULL ORDER BY entry",
            &[],
        )?;
        Ok(ids
            .into_iter()
            .map(|(entry,)| Request::id_for_payment(entry))
            .collect())
    }

    /// `None` unless the entry is a payment that ran with no grant.
    pub(super) fn payment(&self, entry: i64) -> Result<Option<Request>> {
        let is_payment = |call: &Entry| {
            matches!(call.kind, EntryKind::Call | EntryKind::Result) && call.grant().is_none()
        };
        let Some(call) = self.entry(entry)?.filter(is_payment) else {
            return Ok(None);
        };
        let results = self.results_of(&call)?;
        if !call.verdict.lets_run() && results.is_empty() {
            return Ok(None);
        }
        let step = |result: Entry| {
            Some(Step {
                note: result.result_line(),
                person: Person::without_token(result.detail.person.unwrap_or_default()),
                ..Step::new(StepKind::of_ending(result.verdict)?, result.at)
            })
        };
        let used = Step {
            entry: Some(entry),
            ..Step::new(StepKind::Used, call.at)
        };
        Ok(Some(Request {
            id: Request::id_for_payment(entry),
            at: call.at,
            session: call.session,
            kind: RequestKind::Payment,
            fingerprint: call.fingerprint,
            rule: call.rule,
            steps: [used]
                .into_iter()
                .chain(results.into_iter().filter_map(step))
                .collect(),
            detail: RequestDetail {
                tool: call.tool,
                context: call.detail.context.clone(),
                call: HeldCall {
                    amount: call.detail.amount(),
                    input: call.detail.input,
                    title: call.detail.title,
                    amounts: call.detail.amounts,
                    ..HeldCall::default()
                },
                facts: call.detail.facts,
                ..RequestDetail::default()
            },
        }))
    }

    /// Up to `limit` requests and payments that have waited since `cutoff` or longer. Each wait is given to one
    /// caller, once.
    pub fn take_overdue(&self, cutoff: Time, limit: usize) -> Result<Vec<i64>> {
        let (cutoff, mut taken) = (cutoff.timestamp_millis(), Vec::new());
        for (table, column) in [("requests", "id"), ("payments", "entry")] {
            let id_of = |id| {
                if table == "payments" {
                    Request::id_for_payment(id)
                } else {
                    id
                }
            };
            let sql = format!(
                "SELECT {column} FROM {table} WHERE waiting_since <= ?1 ORDER BY waiting_since LIMIT ?2"
            );
            for (id,) in self.rows::<(i64,)>(&sql, cells![cutoff, limit - taken.len()])? {
                let sql = format!(
                    "UPDATE {table} SET waiting_since = NULL WHERE {column} = ?1 AND waiting_since <= ?2 RETURNING {column}"
                );
                taken.extend(
                    self.row::<(i64,)>(&sql, cells![id, cutoff])?
                        .map(|(id,)| id_of(id)),
                );
            }
        }
        Ok(taken)
    }
}
