//! Facts remember results.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::anyhow;
use cel::Value;
use serde_json::Value as Json;

use super::evaluator::{Deciding, Evaluator, kept_as};
use super::{choice, turns, value};
use crate::policy::{EarnedOn, Fact};
use crate::text;

/// The records of one fact that a call is about.
pub struct ChosenFact<'a> {
    pub fact: &'a Fact,
    pub by: Deciding,
}

impl ChosenFact<'_> {
    pub fn kept_as(&self) -> String {
        kept_as(self.fact, &self.by.tree)
    }

    pub fn is_withdrawn_at_start(&self) -> bool {
        !self.fact.keep_on_failure
    }

    /// Tells it from the others of its call, without giving the key away.
    pub fn label(&self) -> String {
        match self.by.key.as_deref() {
            None | Some("") => self.kept_as(),
            Some(key) => format!("{} {}", self.kept_as(), text::digest(key)),
        }
    }
}

/// The records that this call decides, each by the last run that is about it. Ask before `result` is bound.
pub fn chosen<'a>(evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    let mut chosen = Vec::new();
    for fact in &evaluator.subject.policy.facts {
        let (deciding, mut seen) = (deciding(evaluator, fact), HashSet::new());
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

/// The facts that a prompt decides.
pub fn of_prompt<'a>(prompt: &'a str, evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    evaluator.prompt = Some(prompt);
    let facts = evaluator.subject.policy.facts.iter();
    let chosen = |fact| {
        require_compiled(evaluator, fact);
        named(evaluator, fact)
    };
    facts
        .filter(|fact| fact.on == EarnedOn::Prompt)
        .map(chosen)
        .collect()
}

/// The records that this call uses up or makes stale. A call that names none may have changed any.
pub fn withdrawn<'a>(evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    let mut withdrawn = Vec::new();
    for fact in &evaluator.subject.policy.facts {
        if fact
            .withdrawn_by
            .iter()
            .any(|by| evaluator.subject.concerns(by))
        {
            withdrawn.push(named(evaluator, fact));
        }
    }
    withdrawn
}

/// The record that the event names, or else all of them.
fn named<'f>(evaluator: &mut Evaluator, fact: &'f Fact) -> ChosenFact<'f> {
    let by = Deciding {
        run: None,
        key: evaluator.key_of(fact),
        tree: evaluator.tree_of(fact),
        is_sure: false,
    };
    ChosenFact { fact, by }
}

/// A fact that can never be earned would otherwise have Claude retry for ever.
fn require_compiled(evaluator: &mut Evaluator, fact: &Fact) {
    let sources = &evaluator.subject.policy.sources;
    for expr in fact.chooser.when.iter().chain(fact.expressions()) {
        let broken = |cause| {
            anyhow!(
                "the policy is broken. {}: invalid expression: {cause}. Run `hookgate check`.",
                sources.position(&expr.span)
            )
        };
        evaluator.or_fault(expr.compiled().map(drop).map_err(broken));
    }
}

/// The runs that will decide the fact, in their order.
pub(super) fn deciding(evaluator: &mut Evaluator, fact: &Fact) -> Rc<[Deciding]> {
    if let Some(known) = evaluator.deciding.get(&fact.name) {
        return known.clone();
    }
    let (subject, mut all) = (evaluator.subject, Vec::new());
    for runs in turns::of_fact(&subject, fact) {
        let first = runs.first().copied();
        // Tests in another project say nothing of this one.
        if first.is_some_and(|run| subject.files.is_elsewhere(&subject.effects.runs[run].cwd)) {
            continue;
        }
        if let Some(by) = evaluator.on_run(first, |evaluator| decides(evaluator, fact)) {
            let others = runs.iter().skip(1).map(|run| Deciding {
                run: Some(*run),
                ..by.clone()
            });
            all.extend([by.clone()].into_iter().chain(others));
        }
    }
    evaluator
        .deciding
        .entry(fact.name.clone())
        .or_insert(all.into())
        .clone()
}

fn decides(evaluator: &mut Evaluator, fact: &Fact) -> Option<Deciding> {
    // A `when` that needs the result cannot be evaluated yet, and so does not rule the call out.
    let when = evaluator.when(&fact.chooser);
    if when == Ok(false) && !choice::may_change(&evaluator.subject, &fact.chooser) {
        return None;
    }
    require_compiled(evaluator, fact);
    Some(Deciding {
        run: evaluator.run,
        key: match fact.each {
            Some(_) => None,
            None => Some(evaluator.key_of(fact)?),
        },
        tree: evaluator.tree_of(fact),
        is_sure: when == Ok(true),
    })
}

/// One record, before it is stored.
pub struct Earned {
    pub key: String,
    pub value: Json,
    /// The value of `fixed`, in the form of a key.
    pub fixed: Option<String>,
}

/// What a result, an error or a prompt earns. It must be bound.
pub fn earned(chosen: &ChosenFact, outcome: &Json, evaluator: &mut Evaluator) -> Vec<Earned> {
    evaluator.on_run(chosen.by.run, |evaluator| {
        records(chosen, outcome, evaluator)
    })
}

fn records(chosen: &ChosenFact, result: &Json, evaluator: &mut Evaluator) -> Vec<Earned> {
    let fact = chosen.fact;
    let earned = |evaluator: &mut Evaluator, key: Option<String>, whole: Option<Json>| {
        if evaluator.when(&fact.chooser) != Ok(true) {
            return None;
        }
        let fixed = fact.fixed.as_ref().map(|fixed| evaluator.key(fixed));
        Some(Earned {
            key: key?,
            value: fact.value.as_ref().map_or(whole, |expr| {
                value::to_json(&evaluator.eval(expr).ok()?).ok()
            })?,
            fixed: fixed.transpose().ok()?,
        })
    };
    let Some(each) = &fact.each else {
        return Vec::from_iter(earned(
            evaluator,
            chosen.by.key.clone(),
            Some(result.clone()),
        ));
    };
    let Ok(Value::List(items)) = evaluator.eval(&each.items) else {
        return Vec::new();
    };
    let record = |item: &Value| {
        evaluator.bind("item", item.clone());
        let key = evaluator.key(&each.key).ok();
        earned(evaluator, key, value::to_json(item).ok())
    };
    items.iter().filter_map(record).collect()
}
