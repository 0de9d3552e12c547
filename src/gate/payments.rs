//! A payment's part in a decision and in a result: its idempotency key, its retries, and what stays counted.

use anyhow::Result;
use chrono::TimeDelta;
use hookgate_core::decide::{Decision, Evaluator, Violation, limits};
use hookgate_core::{Call, Step, StepKind, Verdict, parent_mut, text};
use hookgate_ledger::Entry;
use serde_json::Value;

use super::gathered::Gathered;
use super::transaction::Transaction;

/// Providers honour a key for longer than this.
const RETRY_WINDOW: TimeDelta = TimeDelta::hours(1);

/// An earlier try of the same payment. The provider will take this call for a repeat of it.
pub struct EarlierTry {
    pub call: Entry,
    result: Entry,
}

/// The call's input with the entry's idempotency key. `None` if the entry has no key, or the input no place for one.
pub fn keyed_input(call: &Call, field: Option<&str>, entry: &Entry) -> Option<Value> {
    let (key, mut input) = (
        entry.detail.idempotency_key.as_deref()?,
        call.input.to_json().ok()?,
    );
    let (fields, name) = parent_mut(&mut input, field?)?;
    fields.insert(name.into(), key.into());
    Some(input)
}

/// The key that the gate gave the call, if the event of its result shows that it was sent.
pub fn sent_key(gathered: &Gathered, call: &Call, start: &Entry) -> Option<String> {
    let (key, input) = (
        start.detail.idempotency_key.as_deref()?,
        call.input.to_json().ok()?,
    );
    let holds_key = |field: &&str| {
        input
            .pointer(&format!("/{}", field.replace('.', "/")))
            .is_some_and(|sent| sent == key)
    };
    gathered
        .key_fields(call)
        .iter()
        .any(holds_key)
        .then(|| key.to_owned())
}

/// Finds the earlier try of this payment, and then waives what was judged and counted for it.
pub fn earlier_try(
    transaction: &Transaction,
    call: &Call,
    decision: &mut Decision,
) -> Result<Option<EarlierTry>> {
    if !writes_key(transaction, decision) || transaction.gathered.claim.is_some() {
        return Ok(None);
    }
    let Some((call, result)) = transaction
        .ledger
        .payments()
        .last_try(&transaction.gathered.fingerprint(call))?
    else {
        return Ok(None);
    };
    let is_waived = |violation: &Violation| {
        (violation.verdict == Verdict::Approve && call.grant().is_some())
            || transaction
                .gathered
                .policy
                .limits
                .iter()
                .any(|limit| limit.terms.name == violation.name)
    };
    let is_retry = result.detail.idempotency_key.is_some()
            && transaction.now - call.at <= RETRY_WINDOW
            && decision.violations.iter().all(|violation| violation.verdict.lets_run() || is_waived(violation))
            // A try that surely paid nothing is not repeated, since the provider would only refuse its key again.
            && transaction.ledger.sums().released(call.id)?.is_empty();
    if !is_retry {
        return Ok(None);
    }
    decision
        .violations
        .retain(|violation| !is_waived(violation));
    Ok(Some(EarlierTry { call, result }))
}

fn writes_key(transaction: &Transaction, decision: &Decision) -> bool {
    decision.idempotency_key.is_some()
        && transaction
            .gathered
            .context
            .client
            .abilities()
            .rewrites_input
}

pub fn key_for(
    transaction: &Transaction,
    entry: &Entry,
    decision: &Decision,
    earlier: Option<&EarlierTry>,
) -> Option<String> {
    if !writes_key(transaction, decision) || !decision.may_run() {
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
pub fn count(transaction: &Transaction, call: &Entry, decision: &Decision) -> Result<()> {
    if !decision.charges.is_empty() {
        transaction.update_sums()?;
    }
    decision.charges.iter().try_for_each(|charge| {
        transaction
            .ledger
            .sums()
            .charge(charge, call.id, transaction.now)
    })?;
    match decision.is_payment {
        true => transaction.ledger.payments().open(call, call.grant()),
        false => Ok(()),
    }
}

/// The retry counts in the earlier try's place.
pub fn replace_try(
    transaction: &Transaction,
    EarlierTry { call, result }: &EarlierTry,
) -> Result<()> {
    transaction.ledger.log().record(&call.later_result(
        Verdict::Retried,
        Some(result.verdict),
        transaction.now,
    ))?;
    transaction.ledger.sums().release(None, call.id)?;
    transaction.ledger.payments().close(call.id)
}

/// Gives back what these sums counted, and tells the call's request how it has ended. `has_run` is false for a
/// client's report of the gate's own stop.
pub fn count_result(
    transaction: &Transaction,
    start: Option<&Entry>,
    result: &Entry,
    released: &[String],
    has_run: bool,
    evaluator: &mut Evaluator,
) -> Result<()> {
    let counted = match start {
        Some(start) if start.verdict.lets_run() => start.clone(),
        // The call was settled as never run, and has run after all. So its amounts are counted again.
        Some(settled) if settled.verdict == Verdict::NeverRan => {
            if !released.is_empty() {
                return Ok(());
            }
            let call = Entry {
                id: result.id,
                ..settled.clone()
            };
            transaction.ledger.sums().charge_again(
                settled.start.unwrap_or_default(),
                call.id,
                transaction.now,
            )?;
            transaction
                .requests
                .follow_grant(&call, Step::new(StepKind::Used, transaction.now))?;
            transaction.ledger.payments().open(&call, call.grant())?;
            call
        }
        _ if !has_run => return Ok(()),
        // The client has run the call with no decision, or against one.
        _ => {
            let call = start.unwrap_or(result).clone();
            count(transaction, &call, &limits::alone(evaluator))?;
            if let Some(call) = transaction
                .gathered
                .event
                .call()
                .filter(|_| released.is_empty())
            {
                transaction
                    .requests
                    .close_overtaken(&transaction.gathered.call_key(call))?;
            }
            call
        }
    };
    released
        .iter()
        .try_for_each(|sum| transaction.ledger.sums().release(Some(sum), counted.id))?;
    let Some(kind) = StepKind::of_ending(result.verdict) else {
        return Ok(());
    };
    let mut step = Step::new(kind, transaction.now);
    match kind {
        StepKind::Succeeded => transaction.ledger.payments().close(counted.id)?,
        _ => {
            transaction.ledger.payments().doubt(counted.id)?;
            step.note = result.result_line();
        }
    }
    transaction.requests.follow_grant(&counted, step)
}
