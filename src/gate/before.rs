//! A call that is about to run.

use anyhow::Result;

use super::{Gate, Ruling, entry};
use crate::decide::paths::Trespass;
use crate::decide::{self, Decision, Scope, Stateless, Subject, Time, facts};
use crate::effects::Patience;
use crate::ledger::{Entry, Ledger, Verdict};
use crate::protocol::{Call, Event};

impl Gate<'_> {
    pub(super) fn before(&self, event: &Event, call: &Call) -> Result<Ruling> {
        let (cwd, patience) = (self.cwd(event), Patience::start());
        let effects = self.effects(event, call, patience)?;
        let trespasses = self.fences.trespasses(&effects, patience);
        let concerned = self.concerns(call, &effects);
        let subject = self.subject(Some(call), &effects, &cwd, patience);
        if trespasses.is_empty() && !concerned {
            return Ok(Ruling::pass());
        }
        self.in_session(event, |ledger, now| self.judge(event, call, subject, &trespasses, ledger, now)).or_else(
            |fault| {
                // Paths need no ledger, so they hold even when their stop cannot be logged.
                let decision =
                    decide::paths_alone(&mut Scope::new(self.policy, &Stateless, subject, self.now()), &trespasses);
                if concerned && decision.may_run() {
                    Err(fault)
                } else {
                    Ok(Ruling::of(decided(event, call, &decision), None))
                }
            },
        )
    }

    fn judge(
        &self,
        event: &Event,
        call: &Call,
        subject: Subject,
        trespasses: &[Trespass],
        ledger: &Ledger,
        now: Time,
    ) -> Result<Ruling> {
        let view = ledger.view(&event.session, call.id.as_deref());
        let mut scope = Scope::new(self.policy, &view, subject, now);
        let decision = decide::call(&mut scope, trespasses);
        let claims = facts::claims(&mut scope);
        let mut entry = decided(event, call, &decision);
        for claim in claims.iter().filter(|claim| decision.may_run() && !claim.fact.chooser.commands.is_empty()) {
            entry.detail.prospects.insert(claim.fact.name.clone(), scope.prospect(claim.fact));
        }
        scope.finish()?;
        let span = decision.decisive().and_then(|breach| breach.span.clone());

        // A call that is delivered again has counted already, and gets the answer it got then.
        let history = ledger.history(&entry.session, &entry.call_id)?;
        let earlier = history.into_iter().rfind(|old| old.fingerprint == entry.fingerprint && !old.verdict.is_ending());
        match earlier {
            Some(earlier) if earlier.verdict.lets_run() && trespasses.is_empty() => {
                return Ok(Ruling::of(earlier, None));
            }
            Some(earlier) if earlier.verdict.lets_run() || earlier.verdict == entry.verdict => {
                return Ok(Ruling::of(entry, span));
            }
            _ => {}
        }

        if decision.chosen || !claims.is_empty() {
            let id = ledger.record(&entry, now)?;
            if decision.may_run() {
                decision.charges.iter().try_for_each(|charge| ledger.charge(charge, id, now))?;
                claims.iter().try_for_each(|claim| ledger.withdraw(&event.session, claim, id))?;
            }
        }
        Ok(Ruling::of(entry, span))
    }
}

fn decided(event: &Event, call: &Call, decision: &Decision) -> Entry {
    let Some(decisive) = decision.decisive() else { return entry(event, call, Verdict::Pass) };
    let verdict = Verdict::of(Some(decisive.outcome));
    let reason = match verdict {
        // The call goes ahead, so this is the only chance to give each warning.
        Verdict::Warn => decision.breaches.iter().map(decide::Breach::reason).collect::<Vec<_>>().join("\n"),
        _ => decisive.reason(),
    };
    Entry { rule: decisive.name.clone(), reason, ..entry(event, call, verdict) }
}
