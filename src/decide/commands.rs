//! Facts about commands: what one call's own steps prove, for its later steps and once it has succeeded.

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::effects::Run;
use crate::pathname;
use crate::policy::Fact;

/// What is known, when a call starts, of the fact that it would earn.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Prospect {
    /// Success of the call would not prove success of the command.
    pub is_unproved: bool,
    /// The watched files as the command will find them, where that can be told beforehand.
    pub snapshot: Option<String>,
}

impl Scope<'_> {
    /// The last of the first `count` runs that this fact is about, counted from 1.
    fn last_run(&self, fact: &Fact, count: usize) -> Option<usize> {
        let runs = &self.subject.effects.runs[..count];
        let is_chosen = self.concerns(&fact.chooser);
        let is_elsewhere = |run| self.is_elsewhere(run);
        runs.iter().rposition(|run| is_chosen && fact.chooser.names(run) && !is_elsewhere(run)).map(|at| at + 1)
    }

    /// Tests in another project say nothing of this one.
    fn is_elsewhere(&self, run: &Run) -> bool {
        let folder = pathname::real(&run.cwd);
        folder.is_dir() && !self.subject.fences.project.checkouts.iter().any(|checkout| folder.starts_with(checkout))
    }

    /// Whether the fact would be held when the run at this index starts.
    pub(super) fn held_at(&mut self, fact: &Fact, index: usize) -> bool {
        let subject = self.subject;
        let stays_since =
            |start| fact.while_unchanged.as_ref().is_none_or(|watched| !subject.changes(watched, start..index + 1));
        if let Some(last) = self.last_run(fact, index) {
            let (earner, run) = (&subject.effects.runs[last - 1], &subject.effects.runs[index]);
            let is_earned =
                run.after.contains(&earner.site) && !earner.is_dry_run() && self.chooses(&fact.chooser) == Ok(true);
            if is_earned || !fact.keep_on_failure {
                return is_earned && stays_since(last);
            }
        }
        self.held(fact).is_some() && stays_since(0)
    }

    pub fn prospect(&mut self, fact: &Fact) -> Prospect {
        let (subject, runs) = (self.subject, &self.subject.effects.runs);
        let last = self.last_run(fact, runs.len());
        let mut is_unproved = last.map_or(!fact.chooser.commands.is_empty(), |last| {
            !subject.effects.proved.contains(&runs[last - 1].site) || runs[last - 1].is_dry_run()
        });
        let mut snapshot = None;
        if let (Some(watched), Some(last)) = (&fact.while_unchanged, last) {
            is_unproved |= subject.changes(watched, last..usize::MAX);
            let is_settled = !subject.changes(watched, 0..last) && !runs[..last - 1].iter().any(|run| run.is_opaque);
            snapshot = (is_settled && !is_unproved).then(|| self.snapshot(fact)).flatten();
        }
        Prospect { is_unproved, snapshot }
    }
}
