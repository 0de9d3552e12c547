//! A call that is about to run.

use anyhow::{Result, bail};
use hookgate_core::decide::facts::{self as decide_facts, ChosenFact};
use hookgate_core::decide::paths::Reached;
use hookgate_core::decide::{self, Decision, Evaluator, UNJUDGED, Violation};
use hookgate_core::{Answer, Call, Expected, Step, StepKind, Verdict};
use hookgate_ledger::{Detail, Entry, EntryKind};

use super::gathered::Gathered;
use super::payments::{self, EarlierTry};
use super::transaction::{self, Transaction};
use super::{Gate, HALT, facts, log, request};
use crate::context::Context;

/// Works out what the call would do. A call that cannot be read is logged, and fails.
pub fn gather<'a>(gate: &'a Gate, context: &'a Context, call: &Call) -> Result<Gathered<'a>> {
    let gathered = Gathered::of_call(gate, context, call, context.cwd.clone())
        .inspect_err(|cause| log_unjudged(&Gathered::new(gate, context), cause))?;
    if let Err(cause) = &gathered.caller.context {
        bail!("{cause}");
    }
    Ok(gathered)
}

/// Decides on the call, and logs and counts it. `reached` are the protected files that it would reach.
pub fn judge(gathered: &Gathered, call: &Call, reached: &[Reached]) -> Result<Answer> {
    judge_with(gathered, call, reached, || {
        transaction::commit(gathered, |transaction| {
            decide_and_store(transaction, call, reached)
        })
    })
}

/// The answer that [`judge`] would give. Nothing is logged or counted.
pub fn foresee(gathered: &Gathered, call: &Call, reached: &[Reached]) -> Result<Answer> {
    judge_with(gathered, call, reached, || {
        transaction::roll_back(gathered, |transaction| {
            decide_and_store(transaction, call, reached)
        })
    })
}

fn judge_with(
    gathered: &Gathered,
    call: &Call,
    reached: &[Reached],
    with_ledger: impl FnOnce() -> Result<Answer>,
) -> Result<Answer> {
    let needs_ledger = gathered.concerns(call)
        || gathered.policy.has_verdict(Verdict::Halt)
        || gathered.claim.is_some();
    if reached.is_empty() && !needs_ledger && decide::built_in(gathered.subject()).is_empty() {
        return Ok(Answer::default());
    }
    transaction::prefetch(gathered, |evaluator| {
        if decide::call(evaluator, reached).verdict() == Verdict::Approve {
            evaluator.recall_all();
        }
        decide_facts::withdrawn(evaluator);
        decide_facts::chosen(evaluator)
            .iter()
            .for_each(|chosen| drop(decide::commands::expected(evaluator, chosen)));
    });
    // Paths need no ledger, so they hold even when their stop cannot be logged.
    with_ledger().or_else(|fault| {
        let decision = adapt_to_client(gathered, gathered.decide_paths(reached));
        let paths_suffice =
            decision.verdict() >= Verdict::Deny || (decision.may_run() && !needs_ledger);
        if paths_suffice {
            Ok(decision.answer())
        } else {
            Err(fault)
        }
    })
}

fn decide_and_store(transaction: &Transaction, call: &Call, reached: &[Reached]) -> Result<Answer> {
    let gathered = transaction.gathered;
    let has_queue = gathered.policy.has_verdict(Verdict::Approve) || gathered.claim.is_some();
    transaction.lock_call(call)?;
    let mut evaluator = transaction.evaluator();
    let mut decision = adapt_to_client(gathered, decide::call(&mut evaluator, reached));
    let chosen_facts = decide_facts::chosen(&mut evaluator);
    let withdrawn = decide_facts::withdrawn(&mut evaluator);
    let is_path_denied = decision
        .violations
        .iter()
        .take(reached.len())
        .any(|path| path.verdict >= Verdict::Deny);
    let was_halted = stay_halted(transaction, &mut decision)?;

    // A call that is delivered again has counted already, and gets the answer that it got then.
    let earlier = transaction
        .earlier_delivery(call)?
        .filter(|_| gathered.claim.is_none());
    if let Some(earlier) = earlier
        .as_ref()
        .filter(|old| old.verdict.lets_run() && !was_halted && !is_path_denied)
    {
        let answer = Answer {
            rule: earlier.rule.clone(),
            ..Answer::new(earlier.verdict, earlier.reason.clone())
        };
        return evaluator
            .finish()
            .map(|()| with_request_and_key(answer, call, &decision, earlier));
    }

    let evidence = log::evidence(gathered, &evaluator);
    let earlier_try = payments::earlier_try(transaction, call, &mut decision)?;
    let (request, person) =
        match &earlier_try {
            Some(earlier) => earlier
                .call
                .grant()
                .map(|id| (id, earlier.call.detail.person.clone())),
            None if has_queue => transaction.requests.consult(
                &gathered.call_key(call),
                &mut decision,
                |decision| request::of_call(gathered, call, decision, &mut evaluator),
            )?,
            None => None,
        }
        .unzip();
    if !was_halted {
        halt(transaction, &decision, &mut evaluator)?;
    }
    let mut entry = log::decision_entry(gathered, EntryKind::Call, &decision, transaction.now);
    (
        entry.detail.facts,
        entry.detail.request,
        entry.detail.person,
    ) = (evidence, request, person.flatten());
    entry.detail.idempotency_key =
        payments::key_for(transaction, &entry, &decision, earlier_try.as_ref());
    for chosen in chosen_facts
        .iter()
        .filter(|chosen| decision.may_run() && chosen.by.run.is_some())
    {
        let cwd = gathered.cwd.to_str().map(str::to_owned);
        let expected = Expected {
            cwd,
            ..decide::commands::expected(&mut evaluator, chosen)
        };
        entry.detail.expected.insert(chosen.label(), expected);
    }

    let is_chosen = decision.is_chosen
        || !chosen_facts.is_empty()
        || !withdrawn.is_empty()
        || !decision.violations.is_empty()
        || request.is_some();
    if !is_chosen && decide::choice::may_be_chosen_later(&gathered.subject()) {
        transaction.ledger.log().record(&Entry {
            kind: EntryKind::Unchosen,
            detail: Detail::default(),
            ..entry.clone()
        })?;
    } else if is_chosen
        && earlier.is_none_or(|old| old.verdict != entry.verdict && !old.verdict.lets_run())
    {
        let decided = chosen_facts
            .iter()
            .filter(|chosen| chosen.is_withdrawn_at_start());
        store(
            transaction,
            &entry,
            &decision,
            earlier_try.as_ref(),
            decided.chain(&withdrawn),
        )?;
    }
    evaluator
        .finish()
        .map(|()| with_request_and_key(decision.answer(), call, &decision, &entry))
}

/// Adds the request, the grant and the idempotency key of the call's entry to the answer.
fn with_request_and_key(answer: Answer, call: &Call, decision: &Decision, entry: &Entry) -> Answer {
    Answer {
        used_grant: entry.grant().is_some(),
        request: entry.detail.request,
        input: payments::keyed_input(call, decision.idempotency_key.as_deref(), entry),
        ..answer
    }
}

/// Logs the call. If it may run, counts its amounts and withdraws these records.
fn store<'c>(
    transaction: &Transaction,
    entry: &Entry,
    decision: &Decision,
    earlier_try: Option<&EarlierTry>,
    withdrawn: impl Iterator<Item = &'c ChosenFact<'c>>,
) -> Result<()> {
    let id = transaction.ledger.log().record(entry)?;
    if !decision.may_run() {
        return Ok(());
    }
    let call = Entry {
        id,
        ..entry.clone()
    };
    earlier_try
        .map(|earlier| payments::replace_try(transaction, earlier))
        .transpose()?;
    payments::count(transaction, &call, decision)?;
    facts::withdraw(transaction, withdrawn, id)?;
    let kind = earlier_try.map_or(StepKind::Used, |_| StepKind::Retried);
    transaction
        .requests
        .follow_grant(&call, Step::new(kind, transaction.now))
}

/// If the decision is to halt, marks the session and opens a case.
fn halt(transaction: &Transaction, decision: &Decision, evaluator: &mut Evaluator) -> Result<()> {
    if let Some(violation) = decision
        .decisive()
        .filter(|violation| violation.verdict == Verdict::Halt)
    {
        // The case comes first, so that the input's masked values are known.
        request::open_case(transaction, violation, evaluator)?;
        let mark = serde_json::to_string(&(
            &violation.name,
            transaction.gathered.redactor.text(&violation.words),
        ))?;
        transaction
            .ledger
            .marks()
            .set(transaction.session, HALT, &mark)?;
    }
    Ok(())
}

/// The client still runs the rest of a halted turn, so every call is denied until the next prompt.
fn stay_halted(transaction: &Transaction, decision: &mut Decision) -> Result<bool> {
    let may_halt = transaction.gathered.policy.has_verdict(Verdict::Halt);
    let Some(mark) = may_halt
        .then(|| transaction.ledger.marks().get(transaction.session, HALT))
        .transpose()?
        .flatten()
    else {
        return Ok(false);
    };
    let (name, words): (String, String) = serde_json::from_str(&mark)?;
    let detail = "(The run is halted until the user's next prompt.)";
    decision
        .violations
        .insert(0, Violation::built_in(&name, Verdict::Halt, &words, detail));
    Ok(true)
}

/// Where the client cannot ask, `ask` denies. Where it cannot earn a fact, the reason says what would work.
fn adapt_to_client(gathered: &Gathered, mut decision: Decision) -> Decision {
    let client = gathered.context.client;
    for violation in &mut decision.violations {
        if violation.verdict == Verdict::Ask && !client.abilities().asks {
            violation.verdict = Verdict::Deny;
            violation.words += &format!(
                " (This needs the user's consent, which {} cannot ask for. Ask them to do it themselves.)",
                client.name()
            );
        }
        if !client.abilities().reports_exit_codes && needs_command(gathered, &violation.name) {
            let step = match gathered.effects.is_command {
                true => "Run that command and this one on one line, joined by `&&`.",
                false => "Ask the user to do this step.",
            };
            violation.words += &format!(
                " ({} does not tell whether a command has passed. {step})",
                client.name()
            );
        }
    }
    decision
}

fn needs_command(gathered: &Gathered, rule: &str) -> bool {
    let rules = (gathered.policy.rules.iter()).filter(|known| known.terms.name == rule);
    let mut facts = rules
        .flat_map(|rule| &rule.needs)
        .filter_map(|name| gathered.policy.fact(name));
    facts.any(|fact| !fact.chooser.commands.is_empty())
}

/// Logs a call that could not be judged. It is denied whether or not this works.
fn log_unjudged(gathered: &Gathered, cause: &anyhow::Error) {
    let _ = transaction::commit(gathered, |Transaction { ledger, now, .. }| {
        // The input is not logged, since nothing tells which part of it is a file's text.
        let mut entry = log::entry(gathered, EntryKind::Call, Verdict::Deny, *now);
        entry.detail = Detail {
            place: entry.detail.place,
            ..Detail::default()
        };
        ledger.log().record(&Entry {
            rule: UNJUDGED.into(),
            reason: cause.to_string(),
            ..entry
        })
    });
}
