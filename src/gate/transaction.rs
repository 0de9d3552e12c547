//! An event's time with the ledger.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};
use hookgate_core::amount::KeptSum;
use hookgate_core::decide::{Evaluator, Git, Question, State, sums};
use hookgate_core::history::PastCall;
use hookgate_core::policy::Limit;
use hookgate_core::{EventKind, Record, Request, Time, ToolId, Verdict};
use hookgate_ledger::{Ledger, Unstarted};
use rust_decimal::Decimal;
use serde_json::Value;

use super::Context;

#[derive(Clone, Copy)]
pub struct Transaction<'a> {
    pub context: &'a Context<'a>,
    pub ledger: &'a Ledger,
    pub session: &'a str,
    /// Of the call being judged. Empty if there is none, or the client sent none.
    pub call_id: &'a str,
    pub now: Time,
    /// The ids of the requests that it has queued.
    pub queued: &'a RefCell<Vec<i64>>,
}

impl Context<'_> {
    /// Runs `work` as one transaction on the event's session. Other hooks wait meanwhile, so it reads no tree of
    /// files and starts no git: if it asks for either, it is rolled back and run again once the answer is there.
    pub fn in_transaction<T>(&self, work: impl Fn(&Transaction) -> Result<T>) -> Result<T> {
        ensure!(
            !self.event.session.is_empty(),
            "the event has no session_id. Send the whole event."
        );
        let ledger = self.gate.ledger(self.deadline)?;
        let guards_totals = !self.gate.is_replay && self.policy.has_totals();
        // A shared ledger that was restored would also let a spent grant work again.
        let is_in_doubt =
            guards_totals || (ledger.is_shared() && self.policy.has_verdict(Verdict::Approve));
        self.is_started
            .set(!is_in_doubt || ledger.is_started_for_gate(guards_totals)?);
        if self.effects.is_command {
            self.find_watched_writes();
        }
        loop {
            self.holds_lock.set(true);
            let done = match self.gate.is_dry_run.get() {
                true => self.dry_run(ledger, &work),
                false => ledger.transaction(&self.event.session, || self.attempt(ledger, &work)),
            };
            self.holds_lock.set(false);
            if self.is_behind() {
                self.catch_up()?;
            } else {
                let (value, now, queued) = done?;
                self.gate.queued.borrow_mut().extend(queued);
                // The verdict stands whether or not these work.
                let _ = self
                    .policy
                    .log
                    .cutoff(now)
                    .map(|cutoff| ledger.prune(cutoff));
                let _ = ledger.chain_old_rows();
                return Ok(value);
            }
        }
    }

    /// An attempt that is rolled back.
    fn dry_run<T>(
        &self,
        ledger: &Ledger,
        work: impl Fn(&Transaction) -> Result<T>,
    ) -> Result<(T, Time, Vec<i64>)> {
        let outcome = RefCell::new(None);
        let undone = ledger.transaction(&self.event.session, || {
            let (value, now, _) = self.attempt(ledger, &work)?;
            outcome.replace(Some((value, now, Vec::new())));
            bail!("it was a dry run")
        });
        outcome.into_inner().map_or(undone, Ok)
    }

    fn attempt<T>(
        &self,
        ledger: &Ledger,
        work: impl Fn(&Transaction) -> Result<T>,
    ) -> Result<(T, Time, Vec<i64>)> {
        let now = self.gate.recorded_time.map_or_else(|| ledger.now(), Ok)?;
        let call_id = self
            .event
            .call()
            .and_then(|call| call.id.as_deref())
            .unwrap_or("");
        let queued = &RefCell::default();
        let value = work(&Transaction {
            context: self,
            ledger,
            session: &self.event.session,
            call_id,
            now,
            queued,
        })?;
        ensure!(
            !self.is_behind(),
            "the decision needs more than is known yet"
        );
        Ok((value, now, queued.take()))
    }
}

impl Transaction<'_> {
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self.context.subject(), self, self.now)
    }

    fn sums(&self) -> Result<&[KeptSum]> {
        match self.context.sums.get() {
            Some(known) => Ok(known),
            None => self
                .ledger
                .sums()
                .map(|read| &self.context.sums.get_or_init(|| read)[..]),
        }
    }

    /// Notes the policy's limits in the ledger, so that a renamed one can be told later.
    pub fn update_sums(&self) -> Result<()> {
        let changes = sums::changes(self.context.policy, self.sums()?, false);
        changes.iter().try_for_each(|sum| self.ledger.keep_sum(sum))
    }
}

impl State for Transaction<'_> {
    fn record(&self, name: &str, key: Option<&str>) -> Result<Option<Record>> {
        Ok(self.ledger.records(self.session, name, key, 1)?.pop())
    }

    fn has_decided(&self, name: &str) -> Result<bool> {
        self.ledger.has_decided(self.session, name)
    }

    fn ask(&self, _: &dyn Git, question: Question) -> Result<Value> {
        self.context.answer_of_git(question)
    }

    fn calls(&self, only_recent: bool) -> Result<Vec<(ToolId, PastCall)>> {
        let is_logged = match &self.context.event.kind {
            EventKind::Before(call) => self.earlier_delivery(call)?.is_some(),
            _ => true,
        };
        let except = Some(self.call_id).filter(|id| is_logged && !id.is_empty());
        let calls = if only_recent {
            self.ledger
                .recent_calls(self.session, except, self.context.holds_lock.get())?
        } else {
            self.ledger.all_calls(self.session, except)?
        };
        Ok(calls
            .into_iter()
            .map(|call| (ToolId::parse(&call.tool), call))
            .collect())
    }

    fn kept_as(&self, limit: &Limit) -> Result<String> {
        ensure!(
            self.context.is_started.get() || !limit.is_total(),
            Unstarted
        );
        sums::kept_as(self.context.policy, self.sums()?, limit)
    }

    fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        self.ledger.used(limit, key, since)
    }

    fn held(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        let Some(call) = self.context.event.call() else {
            return self.ledger.held(limit, key, since, &|_| false, &[]);
        };
        let fingerprints = self.fingerprints(call);
        let is_own =
            |request: &Request| request.is_about(&fingerprints) && self.may_share(call, request);
        self.ledger.held(limit, key, since, &is_own, &fingerprints)
    }

    fn session(&self) -> &str {
        self.session
    }
}
