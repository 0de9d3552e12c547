//! Rules test one call.

use super::evaluator::Evaluated;
use super::{Evaluator, Violation};
use crate::policy::{On, Rule};

pub fn broken(on: On, evaluator: &mut Evaluator) -> Vec<Violation> {
    let policy = evaluator.subject.policy;
    let judge = |rule: &Rule| match holds(rule, evaluator) {
        Ok(true) => None,
        Ok(false) => Some(Violation::new(&rule.terms, evaluator, "")),
        Err(cause) => Some(Violation::unjudged(&rule.terms, evaluator, &cause)),
    };
    policy.rules_on(on).filter_map(judge).collect()
}

fn holds(rule: &Rule, evaluator: &mut Evaluator) -> Evaluated<bool> {
    let is_chosen = if rule.on == On::Stop {
        evaluator.obliges(&rule.chooser)?
    } else {
        evaluator.chooses(&rule.chooser)?
    };
    if !is_chosen {
        return Ok(true);
    }
    let policy = evaluator.subject.policy;
    let runs = evaluator
        .subject
        .effects
        .runs
        .iter()
        .enumerate()
        .filter(|(_, run)| rule.chooser.names(run));
    let runs: Vec<usize> = runs.map(|(index, _)| index).collect();
    let is_harmless = |run: &usize| evaluator.subject.effects.runs[*run].is_harmless();
    if !runs.is_empty() && !rule.needs.is_empty() && runs.iter().all(is_harmless) {
        return Ok(true);
    }
    let is_held = |fact| {
        if runs.is_empty() {
            evaluator.held(fact).is_some()
        } else {
            runs.iter().all(|run| evaluator.held_at(fact, *run))
        }
    };
    if !rule
        .needs
        .iter()
        .filter_map(|name| policy.fact(name))
        .all(is_held)
    {
        return Ok(false);
    }
    match &rule.require {
        Some(require) => evaluator.test(require),
        None => Ok(!rule.needs.is_empty()),
    }
}
