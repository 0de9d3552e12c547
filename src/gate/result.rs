//! A call that has ended.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::decide::facts::{self as decide_facts, ChosenFact};
use hookgate_core::decide::{self, Decision, Evaluator, limits};
use hookgate_core::policy::{EarnedOn, Fact, On};
use hookgate_core::{Answer, Call, Extent, Outcome, Response, Verdict};
use hookgate_ledger::{Entry, EntryKind};
use serde_json::Value;

use super::gathered::Gathered;
use super::transaction::{self, Transaction};
use super::{Gate, background, facts, log, payments, stop};
use crate::context::Context;

/// Works out what the call has done. A call that cannot be read counts as having no effects.
pub fn gather<'a>(gate: &'a Gate, context: &'a Context, call: &Call) -> Gathered<'a> {
    let starting_in = |cwd| {
        Gathered::of_call(gate, context, call, cwd).unwrap_or_else(|_| Gathered::new(gate, context))
    };
    let gathered = starting_in(context.cwd.clone());
    starting_folder(&gathered, call)
        .filter(|cwd| *cwd != context.cwd)
        .map_or(gathered, starting_in)
}

/// Logs how the call has ended, stores the facts that it has earned, and applies the rules on results.
pub fn judge(gathered: &Gathered, call: &Call, outcome: &Outcome) -> Result<Answer> {
    let is_command = call.command().is_some();
    // Once a command or a walk has run, the file system no longer tells which files it reached.
    let names_files = !is_command
        && gathered
            .effects
            .touches
            .iter()
            .all(|touch| matches!(touch.extent, Extent::File));
    let is_guarded = names_files && !gathered.reached().is_empty();
    // A command whose exit code is not told stays unconfirmed.
    let is_unknown = || {
        is_command
            && outcome
                .response()
                .is_some_and(|response| response.result().is_none())
    };
    if (!is_guarded && !gathered.concerns(call)) || is_unknown() {
        return Ok(Answer::default());
    }
    let notice = outcome.response().filter(|_| call.tool.is_mcp());
    let task = notice.and_then(Response::task);
    transaction::prefetch(gathered, |evaluator| {
        for chosen in decide_facts::chosen(evaluator) {
            evaluator.snapshot(chosen.fact, &chosen.by.tree, None);
        }
        decide_facts::withdrawn(evaluator);
        decide::choice::is_chosen_by_rule_or_limit(evaluator);
        drop(Ended::new(call, outcome, None).judge(evaluator));
    });
    transaction::commit(gathered, |transaction| {
        if let Some(task) = &task {
            return background::await_task(transaction, task).map(|()| Answer::default());
        }
        let answer = decide_and_store(transaction, call, outcome, is_guarded)?;
        stop::close_met_cases(transaction).map(|()| answer)
    })
}

/// Where a command that may earn a fact was started. The event tells only where it has left the session.
fn starting_folder(gathered: &Gathered, call: &Call) -> Option<PathBuf> {
    let runs = &gathered.effects.runs;
    let mut choosers = gathered.policy.facts.iter().filter_map(Fact::earned_by);
    choosers.find(|chooser| !runs.is_empty() && chooser.concerns(&call.tool, runs))?;
    let ledger = gathered.gate.ledger(gathered.context.deadline).ok()?;
    let start = ledger
        .log()
        .of_call(&gathered.event.session, call.id.as_ref()?)
        .ok()?
        .pop()?;
    start
        .detail
        .expected
        .into_values()
        .next()?
        .cwd
        .map(PathBuf::from)
}

/// A call that has ended, with the log entry of its start if there is one.
struct Ended<'a> {
    call: &'a Call<'a>,
    outcome: &'a Outcome<'a>,
    result: Option<Value>,
    start: Option<&'a Entry>,
}

fn decide_and_store(
    transaction: &Transaction,
    call: &Call,
    outcome: &Outcome,
    is_guarded: bool,
) -> Result<Answer> {
    transaction.lock_call(call)?;
    let (history, fingerprint) = (
        transaction
            .ledger
            .log()
            .of_call(transaction.session, transaction.call_id)?,
        transaction.gathered.fingerprint(call),
    );
    // A call that was settled as never run may yet report that it has.
    let has_ended =
        |last: &Entry| last.kind == EntryKind::Result && last.verdict != Verdict::NeverRan;
    let is_repeat = history
        .last()
        .is_some_and(|last| has_ended(last) && last.fingerprint == fingerprint);
    let start = history.last().filter(|last| !has_ended(last));
    let ended = Ended::new(call, outcome, start);

    let mut evaluator = transaction.evaluator();
    let chosen_facts = decide_facts::chosen(&mut evaluator);
    let mut withdrawn = decide_facts::withdrawn(&mut evaluator);
    let is_chosen = match start {
        Some(start) => start.kind != EntryKind::Unchosen || start.fingerprint != fingerprint,
        None => {
            is_guarded
                || !chosen_facts.is_empty()
                || !withdrawn.is_empty()
                || decide::choice::is_chosen_by_rule_or_limit(&mut evaluator)
        }
    };
    let decision = ended.judge(&mut evaluator);
    let mut refusals = Vec::new();
    if !is_repeat && (is_chosen || !decision.violations.is_empty()) {
        let released = limits::released(&mut evaluator);
        let mut entry = result_entry(transaction, &ended, &decision, &mut evaluator);
        if !released.is_empty() {
            entry.verdict = Verdict::Failed;
        } else if entry.verdict == Verdict::Succeeded && !limits::is_confirmed(&mut evaluator) {
            entry.verdict = Verdict::Unconfirmed;
        }
        entry.id = transaction.ledger.log().record(&entry)?;
        let id = entry.id;
        payments::count_result(
            transaction,
            start,
            &entry,
            &released,
            ended.has_run(),
            &mut evaluator,
        )?;
        // A fact that was earned while the call ran may be stale too, unless a prompt or this call itself earns it.
        if start.is_some_and(|start| start.verdict.lets_run()) {
            withdrawn.retain(|stale| {
                let is_its_own = |own: &ChosenFact| own.fact.name == stale.fact.name;
                stale.fact.on != EarnedOn::Prompt && !chosen_facts.iter().any(is_its_own)
            });
        }
        facts::withdraw(transaction, &withdrawn, id)?;
        // A call that ran although it was stopped proves nothing.
        if start.is_none_or(|start| start.verdict.lets_run()) {
            let started = start.map_or(id, |start| start.id);
            let is_due = |chosen: &&ChosenFact| start.is_none() && chosen.is_withdrawn_at_start();
            facts::withdraw(transaction, chosen_facts.iter().filter(is_due), started)?;
            let is_proof = decision.may_run() && entry.verdict != Verdict::Unconfirmed;
            for chosen in chosen_facts.iter().filter(|_| is_proof) {
                refusals.extend(earn(transaction, chosen, &ended, started, &mut evaluator)?);
            }
        }
    }
    let verdict = if decision.may_run() {
        decision.verdict()
    } else {
        Verdict::Withheld
    };
    let answer = Answer {
        verdict,
        ..decision.answer()
    };
    evaluator
        .finish()
        .map(|()| answer.and(super::tell_model(refusals)))
}

fn result_entry(
    transaction: &Transaction,
    ended: &Ended,
    decision: &Decision,
    evaluator: &mut Evaluator,
) -> Entry {
    let Gathered {
        redactor, effects, ..
    } = transaction.gathered;
    ended
        .result
        .iter()
        .for_each(|result| redactor.learn(result));
    let evidence = log::evidence(transaction.gathered, evaluator);
    let mut entry = log::decision_entry(
        transaction.gathered,
        EntryKind::Result,
        decision,
        transaction.now,
    );
    (entry.verdict, entry.detail.result) = match ended.outcome {
        Outcome::Failure { error, .. } => {
            (Verdict::Failed, redactor.words(ended.call, effects, error))
        }
        Outcome::Success(_) if !decision.may_run() => (Verdict::Withheld, Value::Null),
        Outcome::Success(_) => (
            Verdict::Succeeded,
            redactor.summary(
                Some(ended.call),
                effects,
                ended.result.as_ref().unwrap_or(&Value::Null),
            ),
        ),
    };
    entry.start = ended.start.map(|start| start.id);
    let judged = ended
        .start
        .filter(|start| start.fingerprint == entry.fingerprint);
    let amount = judged.and_then(|start| start.detail.amount());
    if judged.is_none() {
        entry.detail.amount = limits::alone(evaluator).amount;
    }
    entry.detail.idempotency_key =
        judged.and_then(|start| payments::sent_key(transaction.gathered, ended.call, start));
    // A payment's id may be all that the provider has answered.
    if let (Some(Value::String(text)), Verdict::Succeeded) = (&ended.result, entry.verdict)
        && (amount.is_some() || entry.detail.amount.is_some())
    {
        entry.detail.result = redactor.words(ended.call, effects, text);
    }
    if !decision.violations.is_empty() {
        entry.detail.facts = evidence;
    } else if judged.is_some() {
        entry.detail.input = Value::Null;
    }
    entry
}

fn earn(
    transaction: &Transaction,
    chosen: &ChosenFact,
    ended: &Ended,
    started: i64,
    evaluator: &mut Evaluator,
) -> Result<Option<String>> {
    let outcome = match (chosen.fact.on, ended.outcome) {
        (EarnedOn::Success, Outcome::Success(_)) => ended.result.as_ref().map(Cow::Borrowed),
        (
            EarnedOn::Failure,
            Outcome::Failure {
                error,
                was_stopped: false,
            },
        ) => Some(Cow::Owned(error.as_str().into())),
        _ => None,
    };
    let Some(outcome) = outcome.filter(|_| ended.proves(chosen, evaluator)) else {
        return Ok(None);
    };
    let records = decide_facts::earned(chosen, &outcome, evaluator);
    facts::store(transaction, chosen, records, started, evaluator)
}

impl<'a> Ended<'a> {
    fn new(call: &'a Call, outcome: &'a Outcome, start: Option<&'a Entry>) -> Self {
        Self {
            call,
            outcome,
            result: outcome.response().and_then(Response::result),
            start,
        }
    }

    /// False if the client only reports that the call was stopped, as some do with the gate's own words.
    fn has_run(&self) -> bool {
        let Outcome::Failure { error, was_stopped } = self.outcome else {
            return true;
        };
        let is_ours = |start: &Entry| error.contains(&format!("Rule: {}", start.rule));
        !was_stopped && !self.start.is_some_and(is_ours) && !error.contains("hookgate blocked")
    }

    /// Gives expressions the `result` or `error`, and applies the rules on results.
    fn judge(&self, evaluator: &mut Evaluator) -> Decision {
        if let Outcome::Failure { error, .. } = self.outcome {
            evaluator.bind_json("error", error.as_str().into());
            // The client lets no hook replace an error.
            return Decision::default();
        } else if let Some(result) = &self.result {
            evaluator.bind_json("result", result.clone());
        }
        if self.call.tool.is_mcp() {
            decide::rules_on(On::Result, evaluator)
        } else {
            Decision::default()
        }
    }

    /// Whether the fact's command has ended as the call did, on the files as they now stand.
    fn proves(&self, chosen: &ChosenFact, evaluator: &mut Evaluator) -> bool {
        let expected = self
            .start
            .and_then(|start| start.detail.expected.get(&chosen.label()).cloned());
        let expected = expected.unwrap_or_else(|| decide::commands::expected(evaluator, chosen));
        !expected.is_unproved
            && (chosen.by.run.is_none()
                || self.outcome.response().is_none_or(Response::is_clean_exit))
            && expected.snapshot.is_none_or(|then| {
                evaluator.snapshot(chosen.fact, &chosen.by.tree, Some(&then)) == Some(then)
            })
    }
}
