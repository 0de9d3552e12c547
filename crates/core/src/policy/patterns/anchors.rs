//! The folders that patterns start from, and paths in the form that patterns compare.

use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::path::{self, below};

/// The folders that patterns start from, as portable text.
#[derive(Clone)]
pub struct Anchors {
    /// The checkouts are sorted longest first, so that a worktree inside the root is judged as its own root.
    pub(super) checkouts: Vec<String>,
    pub(super) homes: Vec<String>,
    pub(super) ignore_case: bool,
}

/// One name of a path, ready for matching.
pub struct Located {
    pub(super) path: String,
    /// Where the part below its checkout starts.
    pub(super) inside: Option<usize>,
    pub(super) is_folder: bool,
}

impl Anchors {
    /// `homes` are the names of the home folder.
    pub fn new(checkouts: &[PathBuf], homes: &[PathBuf], ignore_case: bool) -> Self {
        let text = |folder: &PathBuf| comparable(path::portable(folder), ignore_case);
        let mut checkouts = Vec::from_iter(checkouts.iter().map(text));
        checkouts.sort_by_key(|checkout| std::cmp::Reverse(checkout.len()));
        Self {
            checkouts,
            homes: homes.iter().map(text).collect(),
            ignore_case,
        }
    }

    #[cfg(test)]
    pub fn at(root: &str) -> Self {
        Self {
            checkouts: vec![root.into()],
            homes: vec!["/home/dev".into()],
            ignore_case: false,
        }
    }

    pub fn locate(&self, path: &Path, is_folder: bool) -> Located {
        let path = self.text(path);
        let inside = self
            .checkouts
            .iter()
            .find_map(|checkout| below(&path, checkout))
            .map(|rest| path.len() - rest.len());
        Located {
            path,
            inside,
            is_folder,
        }
    }

    fn text(&self, path: &Path) -> String {
        comparable(path::portable(path), self.ignore_case)
    }
}

/// macOS stores an accent apart from its letter, and most keyboards type the two as one.
pub fn comparable(text: String, ignore_case: bool) -> String {
    let text = if text.is_ascii() {
        text
    } else {
        text.nfc().collect()
    };
    if ignore_case {
        text.to_lowercase()
    } else {
        text
    }
}
