//! Facts remember results.

use anyhow::anyhow;
use cel::Value;
use serde_json::Value as Json;

use super::{Scope, value};
use crate::policy::Fact;

/// The records of one fact that a call is about.
pub struct Claim<'a> {
    pub fact: &'a Fact,
    /// `None` for a call that lists records, which is about all of them.
    pub key: Option<String>,
}

/// The records that this call decides. Ask before `result` is bound.
pub fn claims<'a>(scope: &mut Scope<'a>) -> Vec<Claim<'a>> {
    let policy = scope.policy;
    let claim = |fact: &'a Fact| {
        // A `when` that needs the result cannot be evaluated yet, and so does not rule the call out.
        if scope.chooses(&fact.chooser) == Ok(false) && !scope.may_change(&fact.chooser)
            || !scope.concerns(&fact.chooser)
        {
            return None;
        }
        // A fact that can never be earned would otherwise have Claude retry for ever.
        let each = fact.each.iter().flat_map(|each| [&each.items, &each.key]);
        for expr in [&fact.chooser.when, &fact.key, &fact.value].into_iter().flatten().chain(each) {
            let position = || policy.source.position(&expr.span);
            let broken = |cause| {
                anyhow!("the policy is broken. {}: invalid expression: {cause}. Run `hookgate check`.", position())
            };
            scope.or_fault(expr.compiled().map(drop).map_err(broken));
        }
        let key = match &fact.key {
            _ if fact.each.is_some() => None,
            Some(key) => Some(scope.key(key).ok()?),
            None => Some(String::new()),
        };
        Some(Claim { fact, key })
    };
    policy.facts.iter().filter_map(claim).collect()
}

/// The keys and values that a successful call earns. `result` must be bound.
pub fn earned(claim: &Claim, result: &Json, scope: &mut Scope) -> Vec<(String, Json)> {
    let fact = claim.fact;
    let kept = |scope: &mut Scope, whole: Option<Json>| {
        if scope.chooses(&fact.chooser) != Ok(true) {
            return None;
        }
        fact.value.as_ref().map_or(whole, |expr| value::to_json(&scope.eval(expr).ok()?).ok())
    };
    let Some(each) = &fact.each else {
        return claim.key.clone().zip(kept(scope, Some(result.clone()))).into_iter().collect();
    };
    let Ok(Value::List(items)) = scope.eval(&each.items) else { return Vec::new() };
    let record = |item: &Value| {
        scope.bind("item", item.clone());
        scope.key(&each.key).ok().zip(kept(scope, value::to_json(item).ok()))
    };
    items.iter().filter_map(record).collect()
}
