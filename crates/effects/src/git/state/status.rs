//! How each file differs from the index and from `HEAD`, as `git status` would say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How a file differs from its older copy, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    #[default]
    None,
    /// Undoing it loses nothing: it is a deletion, or git has made it from commits.
    Safe,
    Work,
}

#[derive(Clone, Copy, Default)]
pub struct File {
    /// The index against `HEAD`.
    pub staged: Edit,
    /// The disk against the index.
    pub unstaged: Edit,
    pub is_untracked: bool,
    /// `HEAD` does not have it.
    pub is_new: bool,
}

impl File {
    pub const UNTRACKED: Self = Self {
        staged: Edit::None,
        unstaged: Edit::Work,
        is_untracked: true,
        is_new: true,
    };

    pub fn has_work(&self) -> bool {
        self.staged.max(self.unstaged) == Edit::Work
    }

    pub fn stage(&mut self) {
        self.staged = self.staged.max(std::mem::take(&mut self.unstaged));
        self.is_untracked = false;
    }

    pub fn unstage(&mut self) {
        self.unstaged = self.unstaged.max(std::mem::take(&mut self.staged));
        self.is_untracked = self.is_new;
    }
}

/// By real paths.
pub type Files = BTreeMap<PathBuf, File>;

#[derive(Default)]
pub struct Status {
    pub files: Files,
    /// What earlier steps have stashed, oldest first.
    pub stashed: Vec<Files>,
    /// The older stashes that they have applied, by number.
    pub applied: Vec<usize>,
}

impl Status {
    /// Changes each file, and forgets those that are then as `HEAD` has them.
    pub fn update(&mut self, mut change: impl FnMut(&Path, &mut File)) {
        self.files.retain(|path, file| {
            change(path, file);
            file.staged.max(file.unstaged) != Edit::None
        });
    }
}
