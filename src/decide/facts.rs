//! Facts remember results.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::anyhow;
use cel::Value;
use serde_json::Value as Json;

use super::{Evaluator, value};
use crate::model::text;
use crate::policy::Fact;

/// A call, or one of its runs, that will earn or withdraw records of a fact.
#[derive(Clone)]
pub struct Deciding {
    pub run: Option<usize>,
    /// `None` for a call that lists records, which is about all of them.
    pub key: Option<String>,
    pub tree: String,
    /// Whether `when` holds already, whatever the outcome.
    pub(super) is_sure: bool,
}

/// The records of one fact that a call is about.
pub struct ChosenFact<'a> {
    pub fact: &'a Fact,
    pub by: Deciding,
}

impl ChosenFact<'_> {
    pub fn kept_as(&self) -> String {
        kept_as(self.fact, &self.by.tree)
    }

    /// Tells it from the others of its call, without giving the key away.
    pub fn label(&self) -> String {
        match self.by.key.as_deref() {
            None | Some("") => self.kept_as(),
            Some(key) => format!("{} {}", self.kept_as(), text::digest(key)),
        }
    }
}

/// The name of a fact's records in one tree.
pub(super) fn kept_as(fact: &Fact, tree: &str) -> String {
    match tree {
        "" => fact.name.clone(),
        tree => format!("{} in {tree}", fact.name),
    }
}

/// The records that this call decides, each by the last run that is about it. Ask before `result` is bound.
pub fn chosen<'a>(evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    let mut chosen = Vec::new();
    for fact in &evaluator.subject.policy.facts {
        let (deciding, mut seen) = (evaluator.deciding(fact), HashSet::new());
        let last = deciding
            .iter()
            .rev()
            .filter(|by| seen.insert((&by.key, &by.tree)));
        chosen.extend(last.map(|by| ChosenFact {
            fact,
            by: by.clone(),
        }));
    }
    chosen
}

impl Evaluator<'_> {
    /// In the order of the runs.
    pub(super) fn deciding(&mut self, fact: &Fact) -> Rc<[Deciding]> {
        if let Some(known) = self.deciding.get(&fact.name) {
            return known.clone();
        }
        let (subject, mut all) = (self.subject, Vec::new());
        for runs in self.turns_of_fact(fact) {
            let first = runs.first().copied();
            // Tests in another project say nothing of this one.
            if first.is_some_and(|run| subject.files.is_elsewhere(&subject.effects.runs[run].cwd)) {
                continue;
            }
            if let Some(by) = self.on_run(first, |this| this.decides(fact)) {
                let others = runs.iter().skip(1).map(|run| Deciding {
                    run: Some(*run),
                    ..by.clone()
                });
                all.extend([by.clone()].into_iter().chain(others));
            }
        }
        self.deciding
            .entry(fact.name.clone())
            .or_insert(all.into())
            .clone()
    }

    fn decides(&mut self, fact: &Fact) -> Option<Deciding> {
        // A `when` that needs the result cannot be evaluated yet, and so does not rule the call out.
        let when = self.when(&fact.chooser);
        if when == Ok(false) && !self.may_change(&fact.chooser) {
            return None;
        }
        // A fact that can never be earned would otherwise have Claude retry for ever.
        let each = fact.each.iter().flat_map(|each| [&each.items, &each.key]);
        let sources = &self.subject.policy.sources;
        for expr in [&fact.chooser.when, &fact.key, &fact.value]
            .into_iter()
            .flatten()
            .chain(each)
        {
            let broken = |cause| {
                anyhow!(
                    "the policy is broken. {}: invalid expression: {cause}. Run `hookgate check`.",
                    sources.position(&expr.span)
                )
            };
            self.or_fault(expr.compiled().map(drop).map_err(broken));
        }
        Some(Deciding {
            run: self.run,
            key: match fact.each {
                Some(_) => None,
                None => Some(self.key_of(fact)?),
            },
            tree: self.tree_of(fact),
            is_sure: when == Ok(true),
        })
    }
}

/// The keys and values that a call earns by its result or error, which must be bound.
pub fn earned(
    chosen: &ChosenFact,
    outcome: &Json,
    evaluator: &mut Evaluator,
) -> Vec<(String, Json)> {
    evaluator.on_run(chosen.by.run, |evaluator| {
        records(chosen, outcome, evaluator)
    })
}

fn records(chosen: &ChosenFact, result: &Json, evaluator: &mut Evaluator) -> Vec<(String, Json)> {
    let fact = chosen.fact;
    let kept = |evaluator: &mut Evaluator, whole: Option<Json>| {
        if evaluator.when(&fact.chooser) != Ok(true) {
            return None;
        }
        fact.value.as_ref().map_or(whole, |expr| {
            value::to_json(&evaluator.eval(expr).ok()?).ok()
        })
    };
    let Some(each) = &fact.each else {
        return chosen
            .by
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
