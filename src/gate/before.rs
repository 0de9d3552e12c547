//! A call that is about to run.

use anyhow::Result;

use super::{Gate, Ruling, entry};
use crate::decide::paths::Trespass;
use crate::decide::{self, Decision, Scope, Stateless, Time, facts};
use crate::effects;
use crate::ledger::{Entry, Ledger, Verdict};
use crate::protocol::{Call, Event};

impl Gate<'_> {
    pub(super) fn before(&self, event: &Event, call: &Call) -> Result<Ruling> {
        let root = &self.project.root;
        let effects = effects::of(call, &root.join(event.cwd.as_ref().unwrap_or(root)), root)?;
        let trespasses = self.fences.trespasses(&effects);
        let concerned = self.concerns(call);
        if trespasses.is_empty() && !concerned {
            return Ok(Ruling::pass());
        }
        self.in_session(event, |ledger, now| self.judge(event, call, &trespasses, ledger, now)).or_else(|fault| {
            // Paths need no ledger, so they hold even when their stop cannot be logged.
            let decision = decide::paths_alone(&mut Scope::new(self.policy, &Stateless, call, self.now()), &trespasses);
            if concerned && decision.may_run() { Err(fault) } else { Ok(Ruling::of(decided(event, call, &decision))) }
        })
    }

    fn judge(&self, event: &Event, call: &Call, trespasses: &[Trespass], ledger: &Ledger, now: Time) -> Result<Ruling> {
        let view = ledger.view(&event.session, call.id.as_deref());
        let mut scope = Scope::new(self.policy, &view, call, now);
        let decision = decide::call(&mut scope, trespasses);
        let claims = facts::claims(&mut scope);
        scope.finish()?;
        let entry = decided(event, call, &decision);

        // A call that is delivered again has counted already, and gets the answer it got then.
        let history = ledger.history(&entry.session, &entry.call_id)?;
        let earlier = history.into_iter().rfind(|old| old.fingerprint == entry.fingerprint && !old.verdict.is_ending());
        match earlier {
            Some(earlier) if earlier.verdict.lets_run() && trespasses.is_empty() => return Ok(Ruling::of(earlier)),
            Some(earlier) if earlier.verdict.lets_run() || earlier.verdict == entry.verdict => {
                return Ok(Ruling::of(entry));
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
        Ok(Ruling::of(entry))
    }
}

fn decided(event: &Event, call: &Call, decision: &Decision) -> Entry {
    let Some(decisive) = decision.decisive() else { return entry(event, call, Verdict::Pass) };
    let verdict = Verdict::of(Some(decisive.outcome));
    let reason = match verdict {
        // The call goes ahead, so this is the only chance to give each warning.
        Verdict::Warn => decision.breaches.iter().map(|breach| breach.reason.as_str()).collect::<Vec<_>>().join("\n"),
        _ => decisive.reason.clone(),
    };
    Entry { rule: decisive.name.clone(), reason, ..entry(event, call, verdict) }
}
