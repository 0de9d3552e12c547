//! A call that has ended.

use anyhow::Result;

use super::{Gate, Ruling, entry};
use crate::decide::{Scope, Time, facts, limits};
use crate::ledger::{Ledger, Verdict};
use crate::protocol::{Call, Event, Outcome};

impl Gate<'_> {
    pub(super) fn after(&self, event: &Event, call: &Call, outcome: &Outcome) -> Result<Ruling> {
        if self.concerns(call) {
            self.in_session(event, |ledger, now| self.settle(event, call, outcome, ledger, now))?;
        }
        Ok(Ruling::pass())
    }

    fn settle(&self, event: &Event, call: &Call, outcome: &Outcome, ledger: &Ledger, now: Time) -> Result<()> {
        let session = &event.session;
        let ending =
            entry(event, call, if let Outcome::Success(_) = outcome { Verdict::Succeeded } else { Verdict::Failed });
        let history = ledger.history(session, &ending.call_id)?;
        let start = match history.last() {
            Some(last) if last.verdict.is_ending() && last.fingerprint == ending.fingerprint => return Ok(()),
            last => last.filter(|last| !last.verdict.is_ending()),
        };
        let view = ledger.view(session, call.id.as_deref());
        let mut scope = Scope::new(self.policy, &view, call, now);
        let claims = facts::claims(&mut scope);
        if start.is_none() && claims.is_empty() && !scope.is_chosen_by_rule_or_limit() {
            return scope.finish();
        }
        let ended = ledger.record(&ending, now)?;
        let started = match start {
            // It ran although it was stopped, and proves nothing.
            Some(start) if !start.verdict.lets_run() => return scope.finish(),
            Some(start) => start.id,
            None => {
                claims.iter().try_for_each(|claim| ledger.withdraw(session, claim, ended))?;
                ended
            }
        };

        let result = outcome.result().filter(|_| !outcome.is_cut_off());
        match (&result, outcome) {
            (Some(result), _) => scope.bind_json("result", result.clone()),
            (None, Outcome::Failure(error)) => scope.bind_json("error", error.as_str().into()),
            (None, Outcome::Success(_)) => {}
        }
        for limit in limits::released(&mut scope) {
            ledger.release(limit, started)?;
        }
        for (claim, result) in claims.iter().zip(result.iter().cycle()) {
            for record in facts::earned(claim, result, &mut scope) {
                ledger.earn(session, &claim.fact.name, &record, started, now)?;
            }
        }
        scope.finish()
    }
}
