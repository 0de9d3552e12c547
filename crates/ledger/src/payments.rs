//! Payments that are not known to have succeeded. A payment that had no request is read from the log as if it had one.

use anyhow::Result;
use hookgate_core::{HeldCall, Person, Request, RequestDetail, RequestKind, Step, StepKind};

use super::{Entry, EntryKind, Ledger, cells};

pub struct Payments<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Payments<'_> {
    /// Notes a payment that is about to run. `request` is the request whose grant the call has used.
    pub fn open(&self, call: &Entry, request: Option<i64>) -> Result<()> {
        let sql = "INSERT INTO payments VALUES (?1, ?2, ?3, ?4, 0, ?5) ON CONFLICT DO NOTHING";
        let waiting_since = request.is_none().then(|| call.at.timestamp_millis());
        self.ledger.execute(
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

    /// Notes that the payment has a result, and that the result does not prove success.
    pub fn doubt(&self, entry: i64) -> Result<()> {
        self.ledger.execute(
            "UPDATE payments SET has_result = 1 WHERE entry = ?1",
            cells![entry],
        )
    }

    pub fn close(&self, entry: i64) -> Result<()> {
        self.ledger
            .execute("DELETE FROM payments WHERE entry = ?1", cells![entry])
    }

    /// The latest try of this call that is not known to have succeeded, with its latest result.
    pub fn last_try(&self, fingerprint: &str) -> Result<Option<(Entry, Entry)>> {
        let sql =
            "SELECT entry FROM payments WHERE fingerprint = ?1 ORDER BY entry + 0 DESC LIMIT 1";
        let Some((id,)) = self.ledger.row(sql, cells![fingerprint])? else {
            return Ok(None);
        };
        let Some(call) = self.ledger.log().entry(id)? else {
            return Ok(None);
        };
        Ok(self
            .ledger
            .log()
            .results_of(&call)?
            .pop()
            .map(|result| (call, result)))
    }

    /// The ids of the open payments that have no request, oldest first.
    pub fn without_request(&self) -> Result<Vec<i64>> {
        let ids = self.ledger.rows::<(i64,)>(
            "SELECT entry FROM payments WHERE request IS NULL ORDER BY entry",
            &[],
        )?;
        Ok(ids
            .into_iter()
            .map(|(entry,)| Request::id_for_payment(entry))
            .collect())
    }

    /// Reads a log entry as a request. Returns `None` unless the entry is a payment that ran with no grant.
    pub(super) fn as_request(&self, entry: i64) -> Result<Option<Request>> {
        let is_payment = |call: &Entry| {
            matches!(call.kind, EntryKind::Call | EntryKind::Result) && call.grant().is_none()
        };
        let Some(call) = self.ledger.log().entry(entry)?.filter(is_payment) else {
            return Ok(None);
        };
        let results = self.ledger.log().results_of(&call)?;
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
}
