//! A call that is about to run.

use anyhow::Result;

use super::{Gate, Occasion, Ruling};
use crate::decide::paths::Trespass;
use crate::decide::{self, Breach, Decision, Stateless, Time, facts};
use crate::ledger::{Entry, Kind, Ledger, Verdict};
use crate::policy::Otherwise;
use crate::protocol::Call;

/// The mark of a halted session, which holds the rule's name and words.
pub const HALT: &str = "halt";
/// What the log gives as the rule for a call that could not be judged.
const UNJUDGED: &str = "hookgate-unjudged";

impl Gate<'_> {
    pub(super) fn before(&self, occasion: Occasion, call: &Call) -> Result<Ruling> {
        let effects = self
            .effects(occasion.event, call, occasion.deadline)
            .inspect_err(|cause| self.log_unjudged(&occasion, cause))?;
        let occasion = &Occasion { effects, ..occasion };
        let trespasses = self.fences.trespasses(&occasion.effects, occasion.deadline);
        let needs_ledger = self.concerns(call, &occasion.effects) || self.policy.has_outcome(Otherwise::Halt);
        if trespasses.is_empty() && !needs_ledger && decide::self_approval(&occasion.effects).is_none() {
            return Ok(Ruling::pass());
        }
        self.in_session(occasion, |ledger, now| self.judge(occasion, &trespasses, ledger, now)).or_else(|fault| {
            // Paths need no ledger, so they hold even when their stop cannot be logged.
            let now = chrono::Utc::now();
            let decision = decide::without_state(&mut self.scope(occasion, &Stateless, now), &trespasses);
            let is_whole = decision.outcome() >= Some(Otherwise::Deny) || (decision.may_run() && !needs_ledger);
            let (entry, reason) = self.decided(occasion, Kind::Call, &decision, now);
            if is_whole { Ok(Ruling::of(&entry, reason, decision.decisive())) } else { Err(fault) }
        })
    }

    /// The denial holds whether or not this works.
    fn log_unjudged(&self, occasion: &Occasion, cause: &anyhow::Error) {
        let _ = self.in_session(occasion, |ledger, now| {
            // Nothing tells which part of its input is a file's text.
            let entry = Entry { detail: Default::default(), ..self.entry(occasion, Kind::Call, Verdict::Deny, now) };
            ledger.record(&Entry { rule: UNJUDGED.into(), reason: cause.to_string(), ..entry })
        });
    }

    fn judge(&self, occasion: &Occasion, trespasses: &[Trespass], ledger: &Ledger, now: Time) -> Result<Ruling> {
        let (session, call_id) = (&occasion.event.session, occasion.call.and_then(|call| call.id.as_deref()));
        let view = ledger.view(session, call_id);
        let mut scope = self.scope(occasion, &view, now);
        let mut decision = decide::call(&mut scope, trespasses);
        let claims = facts::claims(&mut scope);
        let was_halted = self.stay_halted(session, &mut decision, ledger)?;

        // A call that is delivered again has counted already, and gets the answer that it got then.
        let fingerprint = occasion.call.map(Call::fingerprint).unwrap_or_default();
        let history = ledger.history(session, call_id.unwrap_or(""))?;
        let earlier = history.into_iter().rfind(|old| old.fingerprint == fingerprint && old.kind == Kind::Call);
        let is_barred =
            was_halted || decision.breaches.iter().take(trespasses.len()).any(|path| path.outcome >= Otherwise::Deny);
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.verdict.lets_run() && !is_barred) {
            return scope.finish().map(|()| Ruling::of(earlier, earlier.reason.clone(), None));
        }

        let facts = occasion.evidence(&scope);
        let request = self.consult_queue(occasion, &fingerprint, &mut decision, &mut scope, ledger, now)?;
        let (mut entry, reason) = self.decided(occasion, Kind::Call, &decision, now);
        entry.detail.facts = facts;
        (entry.detail.request, entry.detail.person) = request.map_or((None, None), |(id, person)| (Some(id), person));
        for claim in claims.iter().filter(|claim| decision.may_run() && !claim.fact.chooser.commands.is_empty()) {
            entry.detail.prospects.insert(claim.fact.name.clone(), scope.prospect(claim.fact));
        }
        if let Some(breach) = decision.decisive().filter(|breach| breach.outcome == Otherwise::Halt && !was_halted) {
            let words = occasion.redactor.text(&breach.words);
            ledger.set_mark(session, HALT, &serde_json::to_string(&(&breach.name, words))?)?;
            self.open_case(occasion, breach, &mut scope, ledger, now)?;
        }
        let is_chosen =
            decision.chosen || !claims.is_empty() || !decision.breaches.is_empty() || entry.detail.request.is_some();
        if !is_chosen && scope.may_be_chosen_later() {
            ledger.record(&Entry { kind: Kind::Unchosen, detail: Default::default(), ..entry.clone() })?;
        }
        scope.finish()?;
        if is_chosen && earlier.is_none_or(|earlier| earlier.verdict != entry.verdict && !earlier.verdict.lets_run()) {
            let id = ledger.record(&entry)?;
            if decision.may_run() {
                decision.charges.iter().try_for_each(|charge| ledger.charge(charge, id, now))?;
                claims.iter().try_for_each(|claim| ledger.withdraw(session, claim, id))?;
            }
        }
        Ok(Ruling::of(&entry, reason, decision.decisive()))
    }

    /// The client still runs the rest of a halted turn, so every call is denied until the next prompt.
    fn stay_halted(&self, session: &str, decision: &mut Decision, ledger: &Ledger) -> Result<bool> {
        let mark = if self.policy.has_outcome(Otherwise::Halt) { ledger.mark(session, HALT)? } else { None };
        let Some((name, words)) = mark.map(|mark| serde_json::from_str::<(String, String)>(&mark)).transpose()? else {
            return Ok(false);
        };
        decision.breaches.insert(
            0,
            Breach::built_in(&name, Otherwise::Halt, &words, "(The run is halted until the user's next prompt.)"),
        );
        Ok(true)
    }

    /// The log entry for a decision, and its reason as Claude gets it, unmasked.
    pub(super) fn decided(&self, occasion: &Occasion, kind: Kind, decision: &Decision, now: Time) -> (Entry, String) {
        let mut entry = self.entry(occasion, kind, decision.outcome().map_or(Verdict::Pass, Verdict::of), now);
        let reason = match decision.decisive() {
            // Nothing is stopped, so this is the only chance to give each warning.
            Some(_) if entry.verdict == Verdict::Warn => {
                decision.breaches.iter().map(Breach::reason).collect::<Vec<_>>().join("\n")
            }
            decisive => decisive.map(Breach::reason).unwrap_or_default(),
        };
        entry.rule = decision.decisive().map(|breach| breach.name.clone()).unwrap_or_default();
        entry.reason = occasion.redactor.text(&reason);
        entry.detail.amounts.clone_from(&decision.tallies);
        (entry, reason)
    }
}
