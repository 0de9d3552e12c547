//! A call that has ended.

use anyhow::Result;

use super::{Gate, Ruling, entry};
use crate::decide::{Held, Scope, Subject, Time, facts, limits};
use crate::effects::Patience;
use crate::ledger::{Ledger, Verdict};
use crate::protocol::{Call, Event, Outcome};

impl Gate<'_> {
    pub(super) fn after(&self, event: &Event, call: &Call, outcome: &Outcome) -> Result<Ruling> {
        let (cwd, patience) = (self.cwd(event), Patience::start());
        let names_commands = self.policy.choosers().any(|chooser| !chooser.commands.is_empty());
        let effects = names_commands.then(|| self.effects(event, call, patience).ok()).flatten().unwrap_or_default();
        if self.concerns(call, &effects) {
            let subject = self.subject(Some(call), &effects, &cwd, patience);
            self.in_session(event, |ledger, now| self.settle(event, call, subject, outcome, ledger, now))?;
        }
        Ok(Ruling::pass())
    }

    fn settle(
        &self,
        event: &Event,
        call: &Call,
        subject: Subject,
        outcome: &Outcome,
        ledger: &Ledger,
        now: Time,
    ) -> Result<()> {
        let session = &event.session;
        let ending =
            entry(event, call, if let Outcome::Success(_) = outcome { Verdict::Succeeded } else { Verdict::Failed });
        let history = ledger.history(session, &ending.call_id)?;
        let start = match history.last() {
            Some(last) if last.verdict.is_ending() && last.fingerprint == ending.fingerprint => return Ok(()),
            last => last.filter(|last| !last.verdict.is_ending()),
        };
        let view = ledger.view(session, call.id.as_deref());
        let mut scope = Scope::new(self.policy, &view, subject, now);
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
            let fact = claim.fact;
            let snapshot = scope.snapshot(fact);
            if !fact.chooser.commands.is_empty() {
                let foreseen = start.and_then(|start| start.detail.prospects.get(&fact.name).cloned());
                let prospect = foreseen.unwrap_or_else(|| scope.prospect(fact));
                let changed_meanwhile = prospect.snapshot.is_some() && prospect.snapshot != snapshot;
                if prospect.is_unproved || changed_meanwhile || !outcome.is_clean_exit(call) {
                    continue;
                }
            }
            for (key, value) in facts::earned(claim, result, &mut scope) {
                ledger.earn(
                    session,
                    &fact.name,
                    &key,
                    &Held { value, earned_at: now, snapshot: snapshot.clone() },
                    started,
                )?;
            }
        }
        scope.finish()
    }
}
