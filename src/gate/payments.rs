//! A payment's part in a decision and in a result: its idempotency key, its retries, and what stays counted.

use anyhow::Result;
use chrono::TimeDelta;
use hookgate_core::decide::{Decision, Evaluator, Violation, limits};
use hookgate_core::{Call, Step, StepKind, Verdict, parent_mut, text};
use hookgate_ledger::Entry;
use serde_json::Value;

use super::Context;
use super::transaction::Transaction;

/// Providers honour a key for longer than this.
const RETRY_WINDOW: TimeDelta = TimeDelta::hours(1);

impl Context<'_> {
    /// The fields that the gate may write a key to. Calls are compared without them.
    pub(super) fn key_fields(&self, call: &Call) -> Vec<&str> {
        let limits = self
            .policy
            .limits
            .iter()
            .filter(|limit| limit.chooser.concerns(&call.tool, &self.effects.runs));
        limits
            .filter_map(|limit| limit.idempotency_key.as_deref())
            .collect()
    }

    pub(super) fn fingerprint(&self, call: &Call) -> String {
        call.fingerprint_without(&self.key_fields(call), None)
    }

    /// The call's input with its entry's key. `None` if it has no key, or no place for one.
    pub(super) fn keyed_input(
        &self,
        call: &Call,
        field: Option<&str>,
        entry: &Entry,
    ) -> Option<Value> {
        let (key, mut input) = (
            entry.detail.idempotency_key.as_deref()?,
            call.input.to_json().ok()?,
        );
        let (fields, name) = parent_mut(&mut input, field?)?;
        fields.insert(name.into(), key.into());
        Some(input)
    }

    /// The key that the gate gave the call, if the event of its result shows that it was sent.
    pub(super) fn sent_key(&self, call: &Call, start: &Entry) -> Option<String> {
        let (key, input) = (
            start.detail.idempotency_key.as_deref()?,
            call.input.to_json().ok()?,
        );
        let holds_key = |field: &&str| {
            input
                .pointer(&format!("/{}", field.replace('.', "/")))
                .is_some_and(|sent| sent == key)
        };
        self.key_fields(call)
            .iter()
            .any(holds_key)
            .then(|| key.to_owned())
    }
}

/// An earlier try that the provider will take this call for.
pub struct EarlierTry {
    pub call: Entry,
    result: Entry,
}

impl Transaction<'_> {
    /// Finds that try, and then waives what was judged and counted for it.
    pub(super) fn earlier_try(
        &self,
        call: &Call,
        decision: &mut Decision,
    ) -> Result<Option<EarlierTry>> {
        if !self.writes_key(decision) || self.context.claim.is_some() {
            return Ok(None);
        }
        let Some((call, result)) = self.ledger.last_try(&self.context.fingerprint(call))? else {
            return Ok(None);
        };
        let is_waived = |violation: &Violation| {
            (violation.verdict == Verdict::Approve && call.grant().is_some())
                || self
                    .context
                    .policy
                    .limits
                    .iter()
                    .any(|limit| limit.terms.name == violation.name)
        };
        let is_retry = result.detail.idempotency_key.is_some()
            && self.now - call.at <= RETRY_WINDOW
            && decision.violations.iter().all(|violation| violation.verdict.lets_run() || is_waived(violation))
            // What surely paid nothing would only be refused again under its key.
            && self.ledger.released(call.id)?.is_empty();
        if !is_retry {
            return Ok(None);
        }
        decision
            .violations
            .retain(|violation| !is_waived(violation));
        Ok(Some(EarlierTry { call, result }))
    }

    fn writes_key(&self, decision: &Decision) -> bool {
        decision.idempotency_key.is_some() && self.context.gate.agent.abilities().rewrites_input
    }

    pub(super) fn key_for(
        &self,
        entry: &Entry,
        decision: &Decision,
        earlier: Option<&EarlierTry>,
    ) -> Option<String> {
        if !self.writes_key(decision) || !decision.may_run() {
            return None;
        }
        let Entry {
            session,
            call_id,
            fingerprint,
            at,
            ..
        } = entry;
        // Square takes at most 45 characters.
        let new = || {
            format!(
                "hookgate-{}",
                &text::digest(format!("{session} {call_id} {fingerprint} {at}"))[..32]
            )
        };
        earlier.map_or_else(
            || Some(new()),
            |earlier| earlier.call.detail.idempotency_key.clone(),
        )
    }

    /// Counts a call that has been logged, and follows it until it is known to have succeeded.
    pub(super) fn count(&self, call: &Entry, decision: &Decision) -> Result<()> {
        if !decision.charges.is_empty() {
            self.update_sums()?;
        }
        decision
            .charges
            .iter()
            .try_for_each(|charge| self.ledger.charge(charge, call.id, self.now))?;
        match decision.is_payment {
            true => self.ledger.open_payment(call, call.grant()),
            false => Ok(()),
        }
    }

    /// The retry counts in the earlier try's place.
    pub(super) fn replace_try(&self, EarlierTry { call, result }: &EarlierTry) -> Result<()> {
        self.ledger
            .record(&call.later_result(Verdict::Retried, Some(result.verdict), self.now))?;
        self.ledger.release(None, call.id)?;
        self.ledger.close_payment(call.id)
    }

    /// Gives back what these sums counted, and tells the call's request how it has ended. `has_run` is false for a
    /// client's report of the gate's own stop.
    pub(super) fn count_result(
        &self,
        start: Option<&Entry>,
        result: &Entry,
        released: &[String],
        has_run: bool,
        evaluator: &mut Evaluator,
    ) -> Result<()> {
        let counted = match start {
            Some(start) if start.verdict.lets_run() => start.clone(),
            // What was given back is taken again.
            Some(settled) if settled.verdict == Verdict::NeverRan => {
                if !released.is_empty() {
                    return Ok(());
                }
                let call = Entry {
                    id: result.id,
                    ..settled.clone()
                };
                self.ledger
                    .charge_again(settled.start.unwrap_or_default(), call.id, self.now)?;
                self.follow_grant(&call, Step::new(StepKind::Used, self.now))?;
                self.ledger.open_payment(&call, call.grant())?;
                call
            }
            _ if !has_run => return Ok(()),
            // The client has run it with no decision, or against one.
            _ => {
                let call = start.unwrap_or(result).clone();
                self.count(&call, &limits::alone(evaluator))?;
                if released.is_empty() {
                    self.close_overtaken()?;
                }
                call
            }
        };
        released
            .iter()
            .try_for_each(|sum| self.ledger.release(Some(sum), counted.id))?;
        let Some(kind) = StepKind::of_ending(result.verdict) else {
            return Ok(());
        };
        let mut step = Step::new(kind, self.now);
        match kind {
            StepKind::Succeeded => self.ledger.close_payment(counted.id)?,
            _ => {
                self.ledger.doubt_payment(counted.id)?;
                step.note = result.result_line();
            }
        }
        self.follow_grant(&counted, step)
    }
}
