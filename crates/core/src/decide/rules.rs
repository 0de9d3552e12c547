//! Rules test one call.

use super::evaluator::{Evaluated, Evaluator};
use super::{Rank, Violation, commands, turns};
use crate::history::PastCall;
use crate::policy::{Chooser, On, Rule};
use crate::{ToolId, Verdict};

pub fn broken(on: On, evaluator: &mut Evaluator) -> Vec<Violation> {
    let policy = evaluator.subject.policy;
    policy
        .rules_on(on)
        .filter_map(|rule| judge(rule, evaluator))
        .collect()
}

/// The reason is about the first run that breaks the rule.
fn judge(rule: &Rule, evaluator: &mut Evaluator) -> Option<Violation> {
    let turns = match rule.on {
        On::Stop => vec![Vec::new()],
        On::Call | On::Result => turns::of_rule(&evaluator.subject, rule),
    };
    let (mut broken, mut unjudged) = (None, None);
    for runs in turns {
        evaluator.on_run(runs.first().copied(), |evaluator| {
            evaluator.was_slow = false;
            match holds(rule, &runs, evaluator) {
                Ok(true) => {}
                Ok(false) => {
                    let rank = if rule.chooser.commands.is_empty() { Rank::Plain } else { Rank::Act };
                    broken.get_or_insert_with(|| Violation { rank, ..Violation::new(&rule.terms, evaluator, "") });
                }
                // The person would have been asked at worst, so they are asked now.
                Err(_) if evaluator.was_slow && rule.terms.otherwise == Verdict::Ask => {
                    let words = "git was too slow, or the folder too large, to check this command in time. Agree only if you know it to be safe.";
                    unjudged.get_or_insert_with(|| Violation {
                        span: Some(rule.terms.span.clone()),
                        rank: Rank::Doubt,
                        ..Violation::built_in(&rule.terms.name, Verdict::Ask, words, "")
                    });
                }
                Err(cause) => {
                    unjudged
                        .get_or_insert_with(|| Violation::unjudged(&rule.terms, evaluator, &cause));
                }
            }
        });
    }
    unjudged
        .into_iter()
        .chain(broken)
        .max_by_key(|violation| violation.verdict)
}

fn holds(rule: &Rule, runs: &[usize], evaluator: &mut Evaluator) -> Evaluated<bool> {
    let is_chosen = if rule.on == On::Stop {
        obliges(evaluator, &rule.chooser)?
    } else {
        evaluator.when(&rule.chooser)?
    };
    if !is_chosen {
        return Ok(true);
    }
    let policy = evaluator.subject.policy;
    let is_harmless = |run: &usize| evaluator.subject.effects.runs[*run].is_harmless();
    if !runs.is_empty() && !rule.needs.is_empty() && runs.iter().all(is_harmless) {
        return Ok(true);
    }
    let is_held = |fact| {
        if runs.is_empty() {
            evaluator.held(fact).is_some()
        } else {
            runs.iter()
                .all(|run| commands::held_at(evaluator, fact, *run))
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

/// Whether an obligation applies. With `tool`, only once such a call has been let through.
fn obliges(evaluator: &mut Evaluator, chooser: &Chooser) -> Evaluated<bool> {
    let has_run = |(tool, call): (ToolId, PastCall)| {
        call.stopped_by.is_empty() && chooser.concerns(&tool, &[])
    };
    if !chooser.tools.is_empty()
        && !evaluator
            .or_fault(evaluator.state.calls(true))
            .into_iter()
            .any(has_run)
    {
        return Ok(false);
    }
    evaluator.when(chooser)
}
