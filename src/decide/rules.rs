//! Rules test one call.

use super::scope::Evaluated;
use super::{Breach, Scope};
use crate::policy::Rule;

pub fn broken(scope: &mut Scope) -> Vec<Breach> {
    let policy = scope.policy;
    let judge = |rule: &Rule| match holds(rule, scope) {
        Ok(true) => None,
        Ok(false) => Some(Breach::new(&rule.terms, scope, "")),
        Err(cause) => Some(Breach::unjudged(&rule.terms, scope, &cause)),
    };
    policy.rules.iter().filter_map(judge).collect()
}

fn holds(rule: &Rule, scope: &mut Scope) -> Evaluated<bool> {
    if !scope.chooses(&rule.chooser)? {
        return Ok(true);
    }
    let policy = scope.policy;
    if !rule.needs.iter().all(|name| policy.fact(name).is_some_and(|fact| scope.held(fact).is_some())) {
        return Ok(false);
    }
    match &rule.require {
        Some(require) => scope.test(require),
        None => Ok(!rule.needs.is_empty()),
    }
}
