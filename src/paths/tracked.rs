//! Whether git has a file, for `only`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_core::policy::Only;
use hookgate_host::project::Project;
use hookgate_host::{Deadline, git, pathname};

/// After so many questions about single files, one about all of them is quicker.
const MAX_SINGLE_FILES: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(2);

/// What one commit, or the index, is known to hold.
#[derive(Default)]
struct Listing {
    asked: BTreeSet<String>,
    names: BTreeSet<String>,
    is_whole: bool,
    has_failed: bool,
}

/// The listings by a checkout's top and a commit. No commit stands for the index.
#[derive(Default)]
pub struct Tracked(RefCell<BTreeMap<(PathBuf, Option<String>), Listing>>);

impl Tracked {
    /// Whether `holds` has had no answer from git about this file's checkout.
    pub fn has_failed(&self, only: Only, file: &Path) -> bool {
        let (listings, file) = (self.0.borrow(), pathname::real(file));
        listings.iter().any(|((top, commit), listing)| {
            listing.has_failed
                && commit.is_some() == (only == Only::Committed)
                && git::top(&file) == Some(top)
        })
    }

    /// Whether `only` holds for the file at this real path, while `HEAD` is this commit. Where git gives no answer it
    /// holds, so that the rule applies.
    pub fn holds(&self, only: Only, file: &Path, head: &str, project: &Project) -> bool {
        // A credential that a repository of dotfiles tracks is still a real one, so only the project's repository
        // counts.
        let is_ours = |top: &&Path| {
            project.checkout_of(file).is_some() || git::top(&project.real_root.clone()) == Some(top)
        };
        let Some(top) = git::top(file).filter(|top| only == Only::Committed || is_ours(top)) else {
            return only == Only::Untracked;
        };
        let name = pathname::portable(file.strip_prefix(top).unwrap_or(file));
        let commit = (only == Only::Committed).then(|| head.to_owned());
        let mut listings = self.0.borrow_mut();
        let listing = listings
            .entry((top.to_owned(), commit.clone()))
            .or_default();
        let ignores_case = project.ignores_case();
        let folded = |name: &str| {
            if ignores_case {
                name.to_lowercase()
            } else {
                name.to_owned()
            }
        };
        if !listing.is_whole && listing.asked.insert(name.clone()) {
            let one =
                (listing.asked.len() <= MAX_SINGLE_FILES && !ignores_case).then_some(name.as_str());
            let answer = list(top, commit.as_deref(), one);
            listing.has_failed = answer.is_none();
            listing.is_whole = one.is_none() || listing.has_failed;
            listing
                .names
                .extend(git::records(&answer.unwrap_or_default()).map(|name| folded(&name)));
        }
        listing.has_failed || listing.names.contains(&folded(&name)) == (only == Only::Committed)
    }
}

fn list(top: &Path, commit: Option<&str>, one: Option<&str>) -> Option<Vec<u8>> {
    let git = git::at(top, Deadline::after(TIMEOUT));
    let mut question = match commit {
        Some(commit) => vec![
            "--literal-pathspecs",
            "ls-tree",
            "-rz",
            "--name-only",
            commit,
            "--",
        ],
        None => vec!["--literal-pathspecs", "ls-files", "-z", "--"],
    };
    question.extend(one);
    git.ask(&question, b"").or_else(|| {
        // Before the first commit there is nothing to list.
        let verified = git.run(&["rev-parse", "-q", "--verify", commit?], b"");
        (verified.ok()?.status.code() == Some(1)).then(Vec::new)
    })
}
