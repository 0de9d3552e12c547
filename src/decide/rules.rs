//! Rules test one call.

use super::scope::Evaluated;
use super::{Breach, Scope};
use crate::policy::{On, Rule};

pub fn broken(on: On, scope: &mut Scope) -> Vec<Breach> {
    let policy = scope.policy;
    let judge = |rule: &Rule| match holds(rule, scope) {
        Ok(true) => None,
        Ok(false) => Some(Breach::new(&rule.terms, scope, "")),
        Err(cause) => Some(Breach::unjudged(&rule.terms, scope, &cause)),
    };
    policy.rules_on(on).filter_map(judge).collect()
}

fn holds(rule: &Rule, scope: &mut Scope) -> Evaluated<bool> {
    let is_chosen = if rule.on == On::Stop { scope.obliges(&rule.chooser)? } else { scope.chooses(&rule.chooser)? };
    if !is_chosen {
        return Ok(true);
    }
    let policy = scope.policy;
    let runs = scope.subject.effects.runs.iter().enumerate().filter(|(_, run)| rule.chooser.names(run));
    let runs: Vec<usize> = runs.map(|(index, _)| index).collect();
    let is_dry_run = |run: &usize| matches!(scope.subject.effects.runs[*run].arguments.as_slice(), [_, only] if only == "--help" || only == "--dry-run");
    if !runs.is_empty() && !rule.needs.is_empty() && runs.iter().all(is_dry_run) {
        return Ok(true);
    }
    let is_held = |fact| {
        if runs.is_empty() { scope.held(fact).is_some() } else { runs.iter().all(|run| scope.held_at(fact, *run)) }
    };
    if !rule.needs.iter().filter_map(|name| policy.fact(name)).all(is_held) {
        return Ok(false);
    }
    match &rule.require {
        Some(require) => scope.test(require),
        None => Ok(!rule.needs.is_empty()),
    }
}
