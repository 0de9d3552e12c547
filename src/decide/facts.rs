//! Facts remember results.

use anyhow::anyhow;
use cel::Value;
use serde_json::Value as Json;

use super::{Evaluator, value};
use crate::policy::Fact;

/// The records of one fact that a call is about.
pub struct ChosenFact<'a> {
    pub fact: &'a Fact,
    /// `None` for a call that lists records, which is about all of them.
    pub key: Option<String>,
}

/// The records that this call decides. Ask before `result` is bound.
pub fn chosen<'a>(evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    let policy = evaluator.subject.policy;
    let choose = |fact: &'a Fact| {
        // A `when` that needs the result cannot be evaluated yet, and so does not rule the call out.
        if evaluator.chooses(&fact.chooser) == Ok(false) && !evaluator.may_change(&fact.chooser)
            || !evaluator.concerns(&fact.chooser)
        {
            return None;
        }
        // A fact that can never be earned would otherwise have Claude retry for ever.
        let each = fact.each.iter().flat_map(|each| [&each.items, &each.key]);
        for expr in [&fact.chooser.when, &fact.key, &fact.value]
            .into_iter()
            .flatten()
            .chain(each)
        {
            let position = || policy.sources.position(&expr.span);
            let broken = |cause| {
                anyhow!(
                    "the policy is broken. {}: invalid expression: {cause}. Run `hookgate check`.",
                    position()
                )
            };
            evaluator.or_fault(expr.compiled().map(drop).map_err(broken));
        }
        let key = match &fact.key {
            _ if fact.each.is_some() => None,
            Some(key) => Some(evaluator.key(key).ok()?),
            None => Some(String::new()),
        };
        Some(ChosenFact { fact, key })
    };
    policy.facts.iter().filter_map(choose).collect()
}

/// The keys and values that a successful call earns. `result` must be bound.
pub fn earned(
    chosen: &ChosenFact,
    result: &Json,
    evaluator: &mut Evaluator,
) -> Vec<(String, Json)> {
    let fact = chosen.fact;
    let kept = |evaluator: &mut Evaluator, whole: Option<Json>| {
        if evaluator.chooses(&fact.chooser) != Ok(true) {
            return None;
        }
        fact.value.as_ref().map_or(whole, |expr| {
            value::to_json(&evaluator.eval(expr).ok()?).ok()
        })
    };
    let Some(each) = &fact.each else {
        return chosen
            .key
            .clone()
            .zip(kept(evaluator, Some(result.clone())))
            .into_iter()
            .collect();
    };
    let Ok(Value::List(items)) = evaluator.eval(&each.items) else {
        return Vec::new();
    };
    let record = |item: &Value| {
        evaluator.bind("item", item.clone());
        evaluator
            .key(&each.key)
            .ok()
            .zip(kept(evaluator, value::to_json(item).ok()))
    };
    items.iter().filter_map(record).collect()
}
