//! `while_unchanged`: a digest of the watched files, and whether a command would change one.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};

use super::Subject;
use super::paths::Fences;
use crate::effects::{Access, Deadline, Effects, Walk};
use crate::pathname;
use crate::policy::Patterns;

/// Files are compared by content, so that saving one unchanged costs no fact. Past these sizes, by size and time.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 64 << 20;

impl Subject<'_> {
    /// Changes when a watched file is changed, added or removed.
    pub(super) fn snapshot(&self, fact: &str, watched: &Patterns) -> Result<String> {
        let (project, anchors) = (self.fences.project, self.fences.anchors());
        let cwd = pathname::real(self.cwd);
        let checkout = project.checkouts.iter().rfind(|checkout| cwd.starts_with(checkout)).unwrap_or(&project.root);
        let checkout = pathname::real(checkout);
        // Tests leave caches and build output behind, so what git ignores counts only where a pattern names it.
        let walk =
            Walk { obeys_git: true, globs: vec!["!.git".into(), "!**/.claude/worktrees".into()], ..Walk::default() };
        let mut files: Vec<PathBuf> = Vec::new();
        for start in watched.starts(&checkout) {
            files.extend(start.is_file().then(|| start.clone()));
            let walked = walk.run(
                &start,
                self.deadline,
                |_| true,
                |entry| {
                    files.extend(entry.file_type().filter(|kind| !kind.is_dir()).map(|_| entry.path().to_owned()));
                    true
                },
            );
            walked.map_err(|_| anyhow!("`while_unchanged` watches too many files. Ask the user to narrow it."))?;
        }
        files.retain(|file| watched.matches(&anchors.place(file, false), anchors));
        files.sort();
        files.dedup();
        let (mut hasher, mut read) = (Sha256::new(), 0);
        self.fences
            .rehearsed_changes
            .borrow()
            .get(fact)
            .into_iter()
            .for_each(|count| hasher.update(count.to_le_bytes()));
        for file in files {
            hasher.update(format!("{:?}", file.strip_prefix(&checkout).unwrap_or(&file)));
            let Ok(details) = file.metadata() else { continue };
            let is_small = details.is_file() && details.len() <= MAX_FILE_BYTES && read <= MAX_BYTES;
            read += if is_small { details.len() } else { 0 };
            hasher.update(details.len().to_le_bytes());
            let content = is_small.then(|| fs::read(&file).ok()).flatten();
            hasher.update(content.unwrap_or_else(|| format!("{:?}", details.modified().ok()).into_bytes()));
        }
        Ok(hex::encode(&hasher.finalize()[..16]))
    }

    /// Whether the command changes a watched file after one of these runs has started, and before the next.
    /// Runs are counted from 1, and 0 is the start of the command.
    pub(super) fn changes(&self, watched: &Patterns, runs: Range<usize>) -> bool {
        self.fences.are_changed(watched, self.effects, runs, self.deadline)
    }
}

impl Fences<'_> {
    /// A rehearsal writes no file, so the facts that a call would have made lapse are noted instead.
    pub fn rehearse(&self, effects: &Effects, deadline: Deadline) {
        for fact in &self.policy.facts {
            if fact
                .while_unchanged
                .as_ref()
                .is_some_and(|watched| self.are_changed(watched, effects, 0..usize::MAX, deadline))
            {
                *self.rehearsed_changes.borrow_mut().entry(fact.name.clone()).or_default() += 1;
            }
        }
    }

    fn are_changed(&self, watched: &Patterns, effects: &Effects, runs: Range<usize>, deadline: Deadline) -> bool {
        let writes = effects.touches.iter().filter(|touch| touch.access == Access::Write);
        let mut writes = writes.filter(|touch| runs.contains(&touch.after_runs));
        effects.runs.iter().zip(1..).any(|(run, count)| runs.contains(&count) && run.rewrites_sources())
            || writes.any(|touch| self.reaches(touch, watched, deadline))
    }
}
