//! Obligations: rules that must hold before Claude finishes.

use anyhow::Result;

use super::before::HALT;
use super::{Gate, Occasion, Ruling};
use crate::decide::{self, Decision, Time};
use crate::ledger::{Kind, Ledger, Request, RequestKind, Status};
use crate::policy::{On, Otherwise};
use crate::protocol::Answer;

/// After this many blocks in a row a person takes over. The client itself gives up after eight.
const MAX_BLOCKS: u32 = 3;
const BLOCKS: &str = "blocks";

impl Gate<'_> {
    /// Claude wants to finish, or, if `has_ended`, the session is over whatever the answer.
    pub(super) fn stop(&self, occasion: &Occasion, has_ended: bool) -> Result<Ruling> {
        if self.policy.rules_on(On::Stop).next().is_none() {
            return Ok(Ruling::pass());
        }
        let (session, counter) = (&occasion.event.session, format!("{BLOCKS} {}", self.wiring));
        self.in_session(occasion, |ledger, now| {
            let view = ledger.view(session, None);
            let mut scope = self.scope(occasion, &view, now);
            let decision = decide::rules_on(On::Stop, &mut scope);
            let facts = occasion.evidence(&scope);
            let (mut entry, reason) = self.decided(occasion, Kind::Stop, &decision, now);
            entry.detail.facts = facts;
            let blocks: u32 = ledger.mark(session, &counter)?.and_then(|count| count.parse().ok()).unwrap_or(0);
            let mut ruling = Ruling::pass();
            self.close_cases(self.open_obligations(session, ledger)?, &decision, ledger, now)?;
            if decision.may_run() {
                ledger.clear_marks(session, &counter)?;
            }
            // A halted run can make no call, and so could not meet the rule.
            if !decision.may_run() && (has_ended || blocks >= MAX_BLOCKS || ledger.mark(session, HALT)?.is_some()) {
                let unmet = decision.breaches.iter().filter(|breach| breach.outcome > Otherwise::Warn);
                let cases = unmet
                    .map(|breach| self.open_case(occasion, breach, &mut scope, ledger, now))
                    .collect::<Result<Vec<_>>>()?;
                let words = format!(
                    "Claude finished without meeting the rule {}. See `hookgate approvals show {}`.",
                    entry.rule, cases[0]
                );
                ruling.answer = if has_ended { Answer::Pass } else { Answer::tell_user(words) };
            } else if !decision.breaches.is_empty() && !has_ended {
                ledger.set_mark(session, &counter, &(blocks + u32::from(!decision.may_run())).to_string())?;
                ledger.record(&entry)?;
                ruling = Ruling::of(&entry, reason, decision.decisive());
            }
            scope.finish().map(|()| ruling)
        })
    }

    /// Closes the session's cases whose rule now holds.
    pub(super) fn close_met_cases(&self, occasion: &Occasion, ledger: &Ledger, now: Time) -> Result<()> {
        let cases = self.open_obligations(&occasion.event.session, ledger)?;
        if cases.is_empty() {
            return Ok(());
        }
        let view = ledger.view(&occasion.event.session, None);
        let mut scope = self.scope(occasion, &view, now).without_call();
        let decision = decide::rules_on(On::Stop, &mut scope);
        scope.finish().and_then(|()| self.close_cases(cases, &decision, ledger, now))
    }

    fn open_obligations(&self, session: &str, ledger: &Ledger) -> Result<Vec<Request>> {
        let last =
            |rule: &crate::policy::Rule| ledger.last_request(session, RequestKind::Case, &rule.terms.name).transpose();
        let cases = self.policy.rules_on(On::Stop).filter_map(last).collect::<Result<Vec<_>>>()?;
        Ok(cases.into_iter().filter(|case| case.status == Status::Open).collect())
    }

    fn close_cases(&self, cases: Vec<Request>, decision: &Decision, ledger: &Ledger, now: Time) -> Result<()> {
        let mut met = cases.iter().filter(|case| decision.breaches.iter().all(|breach| breach.name != case.rule));
        met.try_for_each(|case| ledger.close(case.id, Status::Met, now))
    }
}
