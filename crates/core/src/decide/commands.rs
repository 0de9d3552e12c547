//! Facts about commands: what one call's own steps prove, for its later steps and once it has ended.

use std::ops::Range;

use super::Subject;
use super::evaluator::Evaluator;
use super::facts::{self, ChosenFact};
use crate::policy::{EarnedOn, Fact};
use crate::{Effects, Expected};

/// Whether the command changes a watched file after one of these runs has started, and before the next.
/// Runs are counted from 1, and 0 is the start of the command.
pub fn changes_watched(subject: &Subject, fact: &Fact, runs: Range<usize>) -> bool {
    let mut counted_runs = subject.effects.runs.iter().zip(1..);
    fact.while_unchanged.is_some()
        && (counted_runs.any(|(run, count)| runs.contains(&count) && run.rewrites_sources())
            || subject
                .files
                .watched_writes(fact)
                .iter()
                .any(|count| runs.contains(count)))
}

/// Whether the fact would be held when the run at evaluator index starts.
pub(super) fn held_at(evaluator: &mut Evaluator, fact: &Fact, index: usize) -> bool {
    let (runs, deciding) = (
        &evaluator.subject.effects.runs,
        facts::deciding(evaluator, fact),
    );
    evaluator.on_run(Some(index), |evaluator| {
        let (key, tree) = (evaluator.key_of(fact), evaluator.tree_of(fact));
        let earlier = &deciding[..deciding.partition_point(|by| by.run < Some(index))];
        let last = earlier
            .iter()
            .rfind(|by| by.tree == tree && (by.key.is_none() || by.key == key));
        if let Some((by, at)) = last.and_then(|by| Some((by, by.run?))) {
            let is_earned = by.is_sure
                && fact.on == EarnedOn::Success
                && runs[index].after.contains(&runs[at].id)
                && !runs[at].is_dry_run();
            if is_earned || !fact.keep_on_failure {
                return is_earned && !changes_watched(&evaluator.subject, fact, at + 1..index + 1);
            }
        }
        evaluator.held(fact).is_some() && !changes_watched(&evaluator.subject, fact, 0..index + 1)
    })
}

/// What can be told of the fact before the call runs.
pub fn expected(evaluator: &mut Evaluator, ChosenFact { fact, by }: &ChosenFact) -> Expected {
    let Some(at) = by.run else {
        return Expected::default();
    };
    let effects = evaluator.subject.effects;
    let run = &effects.runs[at];
    let is_unproved = !effects.proved.contains(&run.id)
        || run.is_dry_run()
        || (fact.on == EarnedOn::Failure && may_fail_otherwise(effects, at))
        || changes_watched(&evaluator.subject, fact, at + 1..usize::MAX);
    let is_settled = !is_unproved
        && !changes_watched(&evaluator.subject, fact, 0..at + 1)
        && !effects.runs[..at].iter().any(|run| run.is_opaque);
    Expected {
        is_unproved,
        snapshot: is_settled
            .then(|| evaluator.snapshot(fact, &by.tree, None))
            .flatten(),
        cwd: None,
    }
}

/// Whether the line could fail although the run at this index did not.
fn may_fail_otherwise(effects: &Effects, at: usize) -> bool {
    let run = &effects.runs[at];
    effects.runs.iter().enumerate().any(|(index, other)| {
        (index > at || effects.proved.contains(&other.id))
            && other.id != run.id
            && !other.is_bystander()
            && !other.starts(run)
            && !run.starts(other)
    })
}
