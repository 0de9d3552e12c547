//! Facts remember results.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::anyhow;
use cel::Value;
use serde_json::Value as Json;

use super::{Evaluator, value};
use crate::policy::{EarnedOn, Fact};
use crate::text;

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

/// The facts that a prompt decides.
pub fn of_prompt<'a>(prompt: &'a str, evaluator: &mut Evaluator<'a>) -> Vec<ChosenFact<'a>> {
    evaluator.prompt = Some(prompt);
    let facts = evaluator.subject.policy.facts.iter();
    let chosen = |fact| {
        evaluator.require_compiled(fact);
        evaluator.named(fact)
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
        if fact.withdrawn_by.iter().any(|by| evaluator.concerns(by)) {
            withdrawn.push(evaluator.named(fact));
        }
    }
    withdrawn
}

impl Evaluator<'_> {
    /// The record that the event names, or else all of them.
    fn named<'f>(&mut self, fact: &'f Fact) -> ChosenFact<'f> {
        let by = Deciding {
            run: None,
            key: self.key_of(fact),
            tree: self.tree_of(fact),
            is_sure: false,
        };
        ChosenFact { fact, by }
    }

    /// A fact that can never be earned would otherwise have Claude retry for ever.
    fn require_compiled(&mut self, fact: &Fact) {
        let sources = &self.subject.policy.sources;
        for expr in fact.chooser.when.iter().chain(fact.expressions()) {
            let broken = |cause| {
                anyhow!(
                    "the policy is broken. {}: invalid expression: {cause}. Run `hookgate check`.",
                    sources.position(&expr.span)
                )
            };
            self.or_fault(expr.compiled().map(drop).map_err(broken));
        }
    }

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
        self.require_compiled(fact);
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
