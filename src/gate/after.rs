//! A call that has ended.

use anyhow::Result;
use serde_json::Value;

use super::{Gate, Occasion, Ruling};
use crate::decide::facts::{self, Claim};
use crate::decide::{self, Decision, Held, Scope, Time, limits};
use crate::effects::Extent;
use crate::ledger::{Entry, Kind, Ledger, Verdict};
use crate::policy::On;
use crate::protocol::{Call, Outcome};

impl Gate<'_> {
    pub(super) fn after(&self, occasion: Occasion, call: &Call, outcome: &Outcome) -> Result<Ruling> {
        if self.is_dry_run && matches!(outcome, Outcome::Success(_)) {
            self.rehearse_changes(&occasion, call);
        }
        let is_command = !call.tool.is_mcp() && call.input.names().any(|name| name == "command");
        let is_of_interest =
            |chooser: &crate::policy::Chooser| !chooser.commands.is_empty() || chooser.concerns(&call.tool, &[]);
        if is_command && !self.policy.choosers().any(is_of_interest) {
            return Ok(Ruling::pass());
        }
        let occasion = &Occasion {
            effects: self.effects(occasion.event, call, occasion.deadline).unwrap_or_default(),
            ..occasion
        };
        // Of a command or a walk, the file system no longer tells what it reached.
        let names_files =
            !is_command && occasion.effects.touches.iter().all(|touch| matches!(touch.extent, Extent::File));
        let trespassed = names_files && !self.fences.trespasses(&occasion.effects, occasion.deadline).is_empty();
        if !trespassed && !self.concerns(call, &occasion.effects) {
            return Ok(Ruling::pass());
        }
        self.in_session(occasion, |ledger, now| {
            let ruling = self.settle(occasion, (call, outcome), trespassed, ledger, now)?;
            self.close_met_cases(occasion, ledger, now).map(|()| ruling)
        })
    }

    fn rehearse_changes(&self, Occasion { event, deadline, .. }: &Occasion, call: &Call) {
        if self.policy.facts.iter().any(|fact| fact.while_unchanged.is_some()) {
            self.fences.rehearse(&self.effects(event, call, *deadline).unwrap_or_default(), *deadline);
        }
    }

    fn settle(
        &self,
        occasion: &Occasion,
        (call, outcome): (&Call, &Outcome),
        trespassed: bool,
        ledger: &Ledger,
        now: Time,
    ) -> Result<Ruling> {
        let (session, fingerprint) = (&occasion.event.session, call.fingerprint());
        let history = ledger.history(session, call.id.as_deref().unwrap_or(""))?;
        let is_repeat = history.last().is_some_and(|last| last.kind == Kind::Result && last.fingerprint == fingerprint);
        let start = history.last().filter(|last| last.kind != Kind::Result);
        let view = ledger.view(session, call.id.as_deref());
        let mut scope = self.scope(occasion, &view, now);
        let claims = facts::claims(&mut scope);
        let is_chosen = match start {
            Some(start) => start.kind == Kind::Call || start.fingerprint != fingerprint,
            None => trespassed || !claims.is_empty() || scope.is_chosen_by_rule_or_limit(),
        };

        let result = outcome.result().filter(|_| !outcome.is_cut_off());
        match (&result, outcome) {
            (Some(result), _) => scope.bind_json("result", result.clone()),
            (None, Outcome::Failure(error)) => scope.bind_json("error", error.as_str().into()),
            (None, Outcome::Success(_)) => {}
        }
        // The client lets no hook replace an error, or the result of a built-in tool.
        let is_replaceable = call.tool.is_mcp() && matches!(outcome, Outcome::Success(_));
        let decision = if is_replaceable { decide::rules_on(On::Result, &mut scope) } else { Decision::default() };
        result.iter().for_each(|result| occasion.redactor.learn(result));
        let facts = occasion.evidence(&scope);
        let (mut entry, reason) = self.decided(occasion, Kind::Result, &decision, now);
        (entry.verdict, entry.detail.result) = match outcome {
            Outcome::Failure(error) => (Verdict::Failed, occasion.redactor.error(call, &occasion.effects, error)),
            Outcome::Success(_) if !decision.may_run() => (Verdict::Withheld, Value::Null),
            Outcome::Success(_) => (
                Verdict::Succeeded,
                occasion.redactor.gist(call, &occasion.effects, result.as_ref().unwrap_or(&Value::Null)),
            ),
        };
        let ruling = Ruling::of(&entry, reason, decision.decisive());
        if is_repeat || (!is_chosen && decision.breaches.is_empty()) {
            return scope.finish().map(|()| ruling);
        }
        entry.start = start.map(|start| start.id);
        entry.detail.facts = if decision.breaches.is_empty() { Vec::new() } else { facts };
        if start.is_some_and(|start| start.fingerprint == fingerprint) && decision.breaches.is_empty() {
            entry.detail.input = Value::Null;
        }
        let ended = ledger.record(&entry)?;

        // A call that ran although it was stopped proves nothing.
        if start.is_none_or(|start| start.verdict.lets_run()) {
            let started = entry.start.unwrap_or(ended);
            if start.is_none() {
                claims.iter().try_for_each(|claim| ledger.withdraw(session, claim, started))?;
            }
            limits::released(&mut scope).into_iter().try_for_each(|limit| ledger.release(limit, started))?;
            for (claim, result) in claims.iter().zip(result.iter().filter(|_| decision.may_run()).cycle()) {
                let snapshot = scope.snapshot(claim.fact);
                if !is_proved(claim, start, &snapshot, &mut scope)
                    || (!claim.fact.chooser.commands.is_empty() && !outcome.is_clean_exit(call))
                {
                    continue;
                }
                for (key, value) in facts::earned(claim, result, &mut scope) {
                    let summary = occasion.redactor.gist(call, &occasion.effects, &value);
                    let held = Held { key, value, summary, earned_at: now, snapshot: snapshot.clone(), entry: started };
                    ledger.earn(session, &claim.fact.name, &held)?;
                }
            }
        }
        scope.finish().map(|()| ruling)
    }
}

/// Whether success of the call proves success of the fact's command, on the files as they now stand.
fn is_proved(claim: &Claim, start: Option<&Entry>, snapshot: &Option<String>, scope: &mut Scope) -> bool {
    let foreseen = start.and_then(|start| start.detail.prospects.get(&claim.fact.name).cloned());
    let prospect = foreseen.unwrap_or_else(|| scope.prospect(claim.fact));
    !prospect.is_unproved && (prospect.snapshot.is_none() || prospect.snapshot == *snapshot)
}
