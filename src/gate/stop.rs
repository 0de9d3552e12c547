//! Obligations: rules that must hold before Claude finishes.

use anyhow::Result;
use hookgate_core::decide::{self, Decision, Evaluator};
use hookgate_core::policy::{On, Rule};
use hookgate_core::{Answer, Evidence, Request, Step, StepKind, Verdict};
use hookgate_ledger::EntryKind;

use super::gathered::Gathered;
use super::transaction::{self, Transaction};
use super::{HALT, log, request};

/// After this many blocks in a row a person takes over. The client itself gives up after eight.
const MAX_BLOCKS: u32 = 3;
/// The names of the marks that count those blocks start with this.
pub const BLOCKS: &str = "blocks";

/// Judges whether Claude may finish. If `has_ended`, the session is over whatever the answer.
pub fn judge(gathered: &Gathered, has_ended: bool) -> Result<Answer> {
    if gathered.policy.rules_on(On::Stop).next().is_none() {
        return Ok(Answer::default());
    }
    transaction::prefetch(gathered, |evaluator| {
        drop(decide::rules_on(On::Stop, evaluator))
    });
    transaction::commit(gathered, |transaction| {
        decide_and_store(transaction, has_ended)
    })
}

fn decide_and_store(transaction: &Transaction, has_ended: bool) -> Result<Answer> {
    let mut evaluator = transaction.evaluator();
    let decision = decide::rules_on(On::Stop, &mut evaluator);
    close_cases(transaction, cases_still_open(transaction)?, &decision)?;

    let counter = format!("{BLOCKS} {}", transaction.gathered.gate.wiring.name());
    let blocks: u32 = transaction
        .ledger
        .marks()
        .get(transaction.session, &counter)?
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    let answer = if decision.may_run() {
        transaction
            .ledger
            .marks()
            .clear(transaction.session, &counter)?;
        let is_worth_a_warning = !decision.violations.is_empty() && !has_ended;
        is_worth_a_warning
            .then(|| {
                log_stop(
                    transaction,
                    &decision,
                    log::evidence(transaction.gathered, &evaluator),
                )
            })
            .transpose()?
    // A halted run can make no call, and so could not meet the rule.
    } else if has_ended
        || !transaction.gathered.context.client.abilities().holds_stops
        || blocks >= MAX_BLOCKS
        || transaction
            .ledger
            .marks()
            .get(transaction.session, HALT)?
            .is_some()
    {
        Some(open_cases(transaction, &decision, &mut evaluator)?).filter(|_| !has_ended)
    } else {
        transaction
            .ledger
            .marks()
            .set(transaction.session, &counter, &(blocks + 1).to_string())?;
        Some(log_stop(
            transaction,
            &decision,
            log::evidence(transaction.gathered, &evaluator),
        )?)
    };
    evaluator.finish().map(|()| answer.unwrap_or_default())
}

fn log_stop(
    transaction: &Transaction,
    decision: &Decision,
    evidence: Vec<Evidence>,
) -> Result<Answer> {
    let mut entry = log::decision_entry(
        transaction.gathered,
        EntryKind::Stop,
        decision,
        transaction.now,
    );
    entry.detail.facts = evidence;
    transaction.ledger.log().record(&entry)?;
    let mut answer = decision.answer();
    // Claude is about to finish, so a warning is for the user.
    if decision.may_run() {
        answer.notice = std::mem::take(&mut answer.reason);
    }
    Ok(answer)
}

/// Opens a case for each rule that is unmet.
fn open_cases(
    transaction: &Transaction,
    decision: &Decision,
    evaluator: &mut Evaluator,
) -> Result<Answer> {
    let mut first = None;
    for violation in decision
        .violations
        .iter()
        .filter(|violation| violation.verdict > Verdict::Warn)
    {
        let (rule, case) = (
            &violation.name,
            request::open_case(transaction, violation, evaluator)?,
        );
        first.get_or_insert(format!(
            "Claude finished without meeting the rule {rule}. See `hookgate approvals show {case}`."
        ));
    }
    Ok(Answer::tell_user(first.unwrap_or_default()))
}

/// Closes the session's cases whose rule now holds.
pub fn close_met_cases(transaction: &Transaction) -> Result<()> {
    let cases = cases_still_open(transaction)?;
    if cases.is_empty() {
        return Ok(());
    }
    let after_the_call = transaction.after_the_call()?;
    let mut evaluator = after_the_call.evaluator().without_call();
    let decision = decide::rules_on(On::Stop, &mut evaluator);
    evaluator
        .finish()
        .and_then(|()| close_cases(transaction, cases, &decision))
}

fn cases_still_open(transaction: &Transaction) -> Result<Vec<Request>> {
    let case = |rule: &Rule| {
        transaction
            .ledger
            .requests()
            .open_case(transaction.session, &rule.terms.name)
            .transpose()
    };
    transaction
        .gathered
        .policy
        .rules_on(On::Stop)
        .filter_map(case)
        .collect()
}

fn close_cases(transaction: &Transaction, cases: Vec<Request>, decision: &Decision) -> Result<()> {
    let is_met = |case: &Request| {
        decision
            .violations
            .iter()
            .all(|violation| violation.name != case.rule)
    };
    cases.into_iter().filter(is_met).try_for_each(|mut case| {
        transaction
            .requests
            .add_step(&mut case, Step::new(StepKind::Met, transaction.now))
    })
}
