//! The uncommitted files of a checkout, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{MAX_FILE_BYTES, Workspace, ask_git, choose};
use crate::model::text;

/// Outside git every file must be looked at, so a larger tree is not followed.
const MAX_FILES: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Of the files that a formatter might take.
    pub digests: BTreeMap<String, String>,
    pub deleted: Vec<String>,
    /// Files as a merge, which has run into conflicts since the earlier snapshot, has left them.
    pub merged: BTreeSet<String>,
    has_conflict: bool,
    /// Outside git there are too many files to read, so their size and time stand for them.
    is_by_time: bool,
}

impl Workspace {
    /// One that can be compared with `earlier`.
    pub(super) fn snapshot(&self, top: &Path, earlier: &Snapshot) -> Option<Snapshot> {
        let in_git = top.join(".git").exists();
        let is_by_time = !in_git || earlier.is_by_time;
        let entries = if in_git { status(top)? } else { walk(top) };
        let digest = |name: &String| {
            let file = Some(top.join(name))
                .filter(|file| choose::is_candidate(file) || !self.policy.formatters.is_empty())?;
            let found = file
                .symlink_metadata()
                .ok()
                .filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
            // By content where that is cheap, so that a stash and its pop change nothing.
            let is_cheap = !is_by_time && found.len() < 1 << 20;
            let digest = if is_cheap {
                text::digest(fs::read(file).ok()?)
            } else {
                format!("{} {:?}", found.len(), found.modified().ok())
            };
            Some((name.clone(), digest))
        };
        let has_conflict = entries
            .iter()
            .any(|(code, _)| code.contains('U') || code == "AA");
        let with = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<String> {
            entries
                .iter()
                .filter(|(code, _)| is_wanted(code))
                .map(|(_, name)| name.clone())
                .collect()
        };
        (entries.len() <= MAX_FILES).then(|| Snapshot {
            digests: entries
                .iter()
                .filter_map(|(_, name)| digest(name))
                .collect(),
            deleted: with(&|code| code.contains('D')),
            merged: with(&|code| has_conflict && !earlier.has_conflict && code.ends_with(' '))
                .into_iter()
                .collect(),
            has_conflict,
            is_by_time,
        })
    }
}

/// git's two letters for each uncommitted file, and its name. A submodule gives its own.
fn status(top: &Path) -> Option<Vec<(String, String)>> {
    let printed = ask_git(
        top,
        &["status", "--porcelain", "-z", "-uall", "--no-renames"],
        "",
    )?;
    let mut entries = Vec::new();
    for (code, name) in String::from_utf8_lossy(&printed)
        .split('\0')
        .filter_map(|line| line.get(..2).zip(line.get(3..)))
    {
        let inner = top.join(name);
        if code != "??" && !inner.is_symlink() && inner.join(".git").exists() {
            entries.extend(
                status(&inner)
                    .into_iter()
                    .flatten()
                    .map(|(code, file)| (code, format!("{name}/{file}"))),
            );
        } else {
            entries.push((code.to_owned(), name.to_owned()));
        }
    }
    Some(entries)
}

fn walk(top: &Path) -> Vec<(String, String)> {
    let walk = ignore::WalkBuilder::new(top)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != "node_modules")
        .build();
    let untracked = |entry: ignore::DirEntry| {
        Some((
            "??".into(),
            entry.path().strip_prefix(top).ok()?.to_str()?.to_owned(),
        ))
    };
    walk.flatten()
        .take(MAX_FILES + 1)
        .filter_map(untracked)
        .collect()
}
