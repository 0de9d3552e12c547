//! The uncommitted files of a checkout, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{MAX_FILE_BYTES, Workspace, ask_git};
use crate::model::text;

/// Each is read at every prompt and stop.
pub const MAX_FILES: usize = 20_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Of the files that a formatter might take.
    pub digests: BTreeMap<String, String>,
    pub deleted: Vec<String>,
    /// Files as a merge, which has run into conflicts since the earlier snapshot, has left them.
    pub merged: BTreeSet<String>,
    /// The folders that hold too many to follow, each with a slash. Empty stands for the top.
    #[serde(default)]
    pub crowded: BTreeSet<String>,
    has_conflict: bool,
    /// Outside git there are too many files to read, so their size and time stand for them.
    is_by_time: bool,
}

impl Workspace {
    /// One that can be compared with `earlier`.
    pub(super) fn snapshot(&self, top: &Path, earlier: &Snapshot) -> Option<Snapshot> {
        let in_git = top.join(".git").exists();
        let is_by_time = !in_git || earlier.is_by_time;
        let mut entries = if in_git { status(top)? } else { walk(top) };
        let mut crowded = earlier.crowded.clone();
        // Outside git the search has stopped short, so what it has missed may be anywhere.
        crowded.extend((!in_git && entries.len() > MAX_FILES).then(String::new));
        loop {
            entries.retain(|(_, name)| !crowded.iter().any(|folder| name.starts_with(folder)));
            if entries.len() <= MAX_FILES {
                break;
            }
            crowded.insert(fullest(&entries));
        }
        let digest = |name: &String| {
            let file = Some(top.join(name)).filter(|file| self.is_candidate(file))?;
            Some((name.clone(), digest(&file, is_by_time)?))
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
        Some(Snapshot {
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
            crowded,
        })
    }
}

impl Snapshot {
    /// Takes in a change to one file, without asking git again.
    pub fn refresh(&mut self, top: &Path, name: &str) {
        self.digests.extend(
            digest(&top.join(name), self.is_by_time).map(|digest| (name.to_owned(), digest)),
        );
    }
}

fn digest(file: &Path, is_by_time: bool) -> Option<String> {
    let found = file
        .symlink_metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    // By content where that is cheap, so that a stash and its pop change nothing.
    Some(if !is_by_time && found.len() < 1 << 20 {
        text::digest(fs::read(file).ok()?)
    } else {
        format!("{} {:?}", found.len(), found.modified().ok())
    })
}

/// The folder with the most entries, and of two that are nearly equal the inner one. The top, if none has a tenth.
fn fullest(entries: &[(String, String)]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for (_, name) in entries {
        for (end, _) in name.match_indices('/') {
            *counts.entry(&name[..=end]).or_default() += 1;
        }
    }
    let most = counts.values().copied().max().unwrap_or(0);
    counts.retain(|_, count| *count * 10 >= (most * 9).max(entries.len()));
    counts
        .into_keys()
        .max_by_key(|folder| folder.len())
        .unwrap_or("")
        .to_owned()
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
