//! Facts about commands: what one call's own steps prove, for its later steps and once it has succeeded.

use std::ops::Range;

use super::Evaluator;
use crate::model::{Expected, Run};
use crate::policy::Fact;

impl Evaluator<'_> {
    /// The last of the first `count` runs that this fact is about, counted from 1.
    fn last_run(&self, fact: &Fact, count: usize) -> Option<usize> {
        let runs = &self.subject.effects.runs[..count];
        let is_chosen = self.concerns(&fact.chooser);
        // Tests in another project say nothing of this one.
        let is_elsewhere = |run: &Run| self.subject.files.is_elsewhere(&run.cwd);
        runs.iter()
            .rposition(|run| is_chosen && fact.chooser.names(run) && !is_elsewhere(run))
            .map(|at| at + 1)
    }

    /// Whether the command changes a watched file after one of these runs has started, and before the next.
    /// Runs are counted from 1, and 0 is the start of the command.
    pub fn changes_watched(&self, fact: &Fact, runs: Range<usize>) -> bool {
        let mut counted_runs = self.subject.effects.runs.iter().zip(1..);
        fact.while_unchanged.is_some()
            && (counted_runs.any(|(run, count)| runs.contains(&count) && run.rewrites_sources())
                || self
                    .subject
                    .files
                    .watched_writes(fact)
                    .iter()
                    .any(|count| runs.contains(count)))
    }

    /// Whether the fact would be held when the run at this index starts.
    pub(super) fn held_at(&mut self, fact: &Fact, index: usize) -> bool {
        let subject = self.subject;
        if let Some(last) = self.last_run(fact, index) {
            let (earner, run) = (
                &subject.effects.runs[last - 1],
                &subject.effects.runs[index],
            );
            let is_earned = run.after.contains(&earner.site)
                && !earner.is_dry_run()
                && self.chooses(&fact.chooser) == Ok(true);
            if is_earned || !fact.keep_on_failure {
                return is_earned && !self.changes_watched(fact, last..index + 1);
            }
        }
        self.held(fact).is_some() && !self.changes_watched(fact, 0..index + 1)
    }

    /// What can be told of the fact before the call runs.
    pub fn expected(&mut self, fact: &Fact) -> Expected {
        let (subject, runs) = (self.subject, &self.subject.effects.runs);
        let last = self.last_run(fact, runs.len());
        let mut is_unproved = last.map_or(!fact.chooser.commands.is_empty(), |last| {
            !subject.effects.proved.contains(&runs[last - 1].site) || runs[last - 1].is_dry_run()
        });
        let mut snapshot = None;
        if let Some(last) = last.filter(|_| fact.while_unchanged.is_some()) {
            is_unproved |= self.changes_watched(fact, last..usize::MAX);
            let is_settled = !self.changes_watched(fact, 0..last)
                && !runs[..last - 1].iter().any(|run| run.is_opaque);
            snapshot = (is_settled && !is_unproved)
                .then(|| self.snapshot(fact, None))
                .flatten();
        }
        Expected {
            is_unproved,
            snapshot,
        }
    }
}
