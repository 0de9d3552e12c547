//! Prompts, resumes and compactions: the moments at which Claude is brought up to date.

use anyhow::{Result, ensure};
use hookgate_core::decide::Files;
use hookgate_core::policy::{EarnedOn, Fact, On, Policy};
use hookgate_core::{Answer, EventKind, Record, TaskEnding, Verdict, text};
use hookgate_effects as effects;
use hookgate_ledger::EntryKind;

use super::fault::Fault;
use super::gathered::Gathered;
use super::stop::BLOCKS;
use super::transaction::{self, Transaction};
use super::{Gate, HALT, background, facts, log, result, tell_model};
use crate::context::Context;

/// How many records of one fact a reminder names.
const MAX_RECORDS: usize = 10;

/// `typed` is the prompt's text, unless a task, a subagent or another session sent it.
pub fn judge(
    gate: &Gate,
    context: &Context,
    attachments: &[String],
    typed: Option<&str>,
    endings: &[TaskEnding],
) -> Result<Answer> {
    let effects = effects::of_attachments(attachments, &context.cwd);
    let mut gathered = Gathered::with_effects(gate, context, effects, context.cwd.clone());
    gathered.risks.is_unfiltered = true;
    let gathered = &gathered;
    let mut answer = refuse_attachment(gathered).unwrap_or_default();
    for ending in endings {
        answer = answer.and(end_task(gathered, ending)?);
    }
    let is_refused = !answer.verdict.lets_run();
    let has_facts = (gathered.policy.facts.iter()).any(|fact| fact.on == EarnedOn::Prompt);
    let earning = typed.filter(|_| has_facts);
    let may_have_updates =
        has_queue(gathered.policy) || gathered.policy.rules_on(On::Result).next().is_some();
    if earning.is_none() && (is_refused || !may_have_updates) {
        return Ok(answer);
    }
    if earning.is_some() {
        transaction::prefetch(gathered, |evaluator| {
            for fact in gathered
                .policy
                .facts
                .iter()
                .filter(|fact| fact.on == EarnedOn::Prompt)
            {
                evaluator.snapshot(fact, &gathered.files.tree(None), None);
            }
        });
    }
    let told = transaction::commit(gathered, |transaction| {
        let refusals = earning.map(|prompt| facts::at_prompt(transaction, prompt, is_refused));
        let mut lines = refusals.transpose()?.unwrap_or_default();
        if is_refused {
            return Ok(Answer::default());
        }
        lines.extend(updates(transaction, typed.is_some())?);
        Ok(tell_model(lines))
    });
    // A refusal holds whatever the ledger does.
    Ok(answer.and(Fault::or_answer(told, context)))
}

/// The client reads a file that a prompt attaches, and reports no call for it.
fn refuse_attachment(gathered: &Gathered) -> Option<Answer> {
    // Under `ask` the choice is the user's, and they have just made it.
    let mut decision =
        Some(gathered.decide_paths(&gathered.reached())).filter(|decision| !decision.may_run())?;
    for violation in &mut decision.violations {
        violation.words += " To name the file without attaching it, leave out the @.";
    }
    // The refusal holds even when it cannot be logged.
    let _ = transaction::commit(gathered, |Transaction { ledger, now, .. }| {
        ledger.log().record(&log::decision_entry(
            gathered,
            EntryKind::Prompt,
            &decision,
            *now,
        ))
    });
    Some(decision.answer())
}

/// Reminds Claude of its facts and its requests after a resume or a compaction.
pub fn resume(gathered: &Gathered) -> Result<Answer> {
    if gathered.policy.facts.is_empty() && !has_queue(gathered.policy) {
        return Ok(Answer::default());
    }
    transaction::prefetch(gathered, |evaluator| evaluator.recall_all());
    transaction::commit(gathered, |transaction| {
        Ok(tell_model(
            [
                held_facts(transaction)?,
                transaction.requests.tell(transaction.requests.pending()?)?,
            ]
            .concat(),
        ))
    })
}

fn has_queue(policy: &Policy) -> bool {
    [Verdict::Approve, Verdict::Halt]
        .into_iter()
        .any(|verdict| policy.has_verdict(verdict))
        || policy.rules_on(On::Stop).next().is_some()
}

/// Judges the result of a call that went to the background, as if it had come at once.
fn end_task(gathered: &Gathered, ending: &TaskEnding) -> Result<Answer> {
    let Gathered {
        gate,
        context,
        policy,
        ..
    } = gathered;
    if !policy
        .choosers()
        .any(|chooser| chooser.concerns(&ending.tool, &[]))
    {
        return Ok(Answer::default());
    }
    let Some(event) = background::ending_event(
        gate.ledger(context.deadline)?,
        &context.event.session,
        ending,
    )?
    else {
        ensure!(
            ending.outcome.is_err() || !Fault::guards(policy, &ending.tool),
            "this session has no record of the call that became task {}. Repeat the call only if that is harmless.",
            text::brief(&ending.task)
        );
        return Ok(Answer::default());
    };
    let EventKind::After(call, outcome) = &event.kind else {
        return Ok(Answer::default());
    };
    let ended = Context::new(&gate.files, context.snapshot, &event, context.session);
    let answer = result::judge(&result::gather(gate, &ended, call), call, outcome)?;
    if answer.verdict == Verdict::Withheld {
        transaction::commit(gathered, |transaction| {
            background::note_withheld(transaction, ending, &answer)
        })?;
    }
    Ok(answer)
}

/// What has been withheld or decided since the last prompt.
fn updates(transaction: &Transaction, is_typed: bool) -> Result<Vec<String>> {
    let Transaction {
        ledger, session, ..
    } = transaction;
    if is_typed {
        [HALT, BLOCKS]
            .iter()
            .try_for_each(|mark| ledger.marks().clear(session, mark))?;
    }
    let decided = transaction
        .requests
        .tell(ledger.requests().untold(session)?)?;
    Ok([background::take_withheld(transaction)?, decided].concat())
}

fn held_facts(transaction: &Transaction) -> Result<Vec<String>> {
    let (mut evaluator, mut lines) = (transaction.evaluator(), Vec::new());
    for fact in &transaction.gathered.policy.facts {
        let mut records = transaction.ledger.facts().records(
            transaction.session,
            &fact.name,
            None,
            MAX_RECORDS,
        )?;
        records.retain(|record| evaluator.is_current(fact, record));
        lines.extend(describe(fact, &records));
    }
    evaluator.finish().map(|()| lines)
}

/// `records` are newest first.
fn describe(fact: &Fact, records: &[Record]) -> Option<String> {
    let (name, newest) = (&fact.name, records.first()?);
    let keys: Vec<&str> = records
        .iter()
        .rev()
        .map(|record| record.key.trim_matches('"'))
        .collect();
    Some(match (&fact.key, newest.summary.is_null()) {
        (Some(_), _) => format!(
            "The fact `{name}` is held for {}.",
            text::brief(&keys.join(", "))
        ),
        (None, true) => format!("The fact `{name}` is held."),
        (None, false) => format!(
            "The fact `{name}` is held: {}",
            text::brief(&newest.summary.to_string())
        ),
    })
}
