//! Whether the policy's entries choose a call, now or by the time that it ends.

use super::evaluator::Evaluator;
use super::variables::question;
use super::{Subject, turns};
use crate::policy::{Chooser, Expr, On, fields_of, split_name};

pub fn is_chosen_by_rule_or_limit(evaluator: &mut Evaluator) -> bool {
    let subject = evaluator.subject;
    let policy = subject.policy;
    let obliges = policy
        .rules_on(On::Stop)
        .any(|rule| !rule.chooser.tools.is_empty() && subject.concerns(&rule.chooser));
    obliges
        || policy.rules.iter().any(|rule| {
            rule.on != On::Stop
                && chooses_any(evaluator, &rule.chooser, &turns::of_rule(&subject, rule))
        })
        || (policy.limits.iter())
            .any(|limit| chooses_any(evaluator, &limit.chooser, &turns::of_limit(&subject, limit)))
}

fn chooses_any(evaluator: &mut Evaluator, chooser: &Chooser, turns: &[Vec<usize>]) -> bool {
    turns.iter().any(|runs| {
        evaluator.on_run(runs.first().copied(), |evaluator| evaluator.when(chooser)) != Ok(false)
    })
}

/// Whether `when` could give another answer by the time that the call ends.
pub(super) fn may_change(subject: &Subject, chooser: &Chooser) -> bool {
    let Some(Ok(when)) = chooser.when.as_ref().map(Expr::compiled) else {
        return false;
    };
    when.names.iter().any(|name| {
        let variable = split_name(name).1;
        let is_asked =
            |field: &&str| question(variable, field).is_some() && when.reads_field(name, field);
        matches!(variable, "session" | "now")
            || subject.policy.fact(name).is_some()
            || fields_of(variable).iter().any(is_asked)
    })
}

pub fn may_be_chosen_later(subject: &Subject) -> bool {
    subject
        .policy
        .choosers()
        .any(|chooser| subject.concerns(chooser) && may_change(subject, chooser))
}
