//! How each file differs from the index and from `HEAD`, as `git status` would say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How a file differs from its older copy, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    #[default]
    None,
    /// Undoing the difference loses nothing: it is a deletion, or git has made it from commits.
    Safe,
    Work,
}

#[derive(Clone, Copy, Default)]
pub struct FileStatus {
    /// How the index differs from `HEAD`.
    pub staged: Difference,
    /// How the disk differs from the index.
    pub unstaged: Difference,
    pub is_untracked: bool,
    /// `HEAD` does not have the file.
    pub is_new: bool,
}

impl FileStatus {
    pub const UNTRACKED: Self = Self {
        staged: Difference::None,
        unstaged: Difference::Work,
        is_untracked: true,
        is_new: true,
    };

    pub fn has_work(&self) -> bool {
        self.staged.max(self.unstaged) == Difference::Work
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

/// The files that differ from `HEAD`, by their real paths.
pub type Files = BTreeMap<PathBuf, FileStatus>;

#[derive(Default)]
pub struct CheckoutStatus {
    pub files: Files,
    /// What earlier steps have stashed, oldest first.
    pub stashed: Vec<Files>,
    /// The numbers of the older stashes that earlier steps have applied.
    pub applied: Vec<usize>,
}

impl CheckoutStatus {
    /// Changes each file, and forgets those that are then as `HEAD` has them.
    pub fn update(&mut self, mut change: impl FnMut(&Path, &mut FileStatus)) {
        self.files.retain(|path, file| {
            change(path, file);
            file.staged.max(file.unstaged) != Difference::None
        });
    }
}
