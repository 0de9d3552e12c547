//! The uncommitted files of a checkout, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use hookgate_core::text;
use hookgate_host::Deadline;
use hookgate_host::status::{MAX_FILES, Status};
use serde::{Deserialize, Serialize};

use super::{MAX_FILE_BYTES, choose, git};
use crate::workspace::Workspace;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Uncommitted {
    /// The digest of each file that a formatter or a check might concern.
    pub digests: BTreeMap<String, String>,
    pub deleted: Vec<String>,
    /// The files that a merge has written, if it has run into conflicts since the earlier state.
    pub merged: BTreeSet<String>,
    /// The folders that hold too many files to follow, each ending in a slash. An empty name stands for the top.
    pub crowded: BTreeSet<String>,
    has_conflict: bool,
    /// Outside git there are too many files to read, so their size and time stand for them.
    is_by_time: bool,
}

impl Uncommitted {
    /// Asks git for the present state, in a form that can be compared with `earlier`.
    pub fn read(workspace: &Workspace, top: &Path, earlier: &Self) -> Option<Self> {
        let status = Status::of(top, Deadline::after(git::TIMEOUT)).ok()?;
        Some(Self::from_status(workspace, top, &status, earlier))
    }

    pub fn from_status(workspace: &Workspace, top: &Path, status: &Status, earlier: &Self) -> Self {
        let in_git = top.join(".git").exists();
        let is_by_time = !in_git || earlier.is_by_time;
        let entry = |(name, letters): (&String, &String)| (letters.clone(), name.clone());
        let mut entries: Vec<_> = status.all_files().map(entry).collect();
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
            let file = Some(top.join(name)).filter(|file| choose::is_candidate(workspace, file))?;
            Some((name.clone(), digest(&file, is_by_time)?))
        };
        let has_conflict = status.has_conflict();
        let with = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<String> {
            entries
                .iter()
                .filter(|(code, _)| is_wanted(code))
                .map(|(_, name)| name.clone())
                .collect()
        };
        Self {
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
        }
    }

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
    // The content is used where that is cheap, so that a stash and its pop change nothing.
    Some(if !is_by_time && found.len() < 1 << 20 {
        text::digest(fs::read(file).ok()?)
    } else {
        format!("{} {:?}", found.len(), found.modified().ok())
    })
}

/// The folder with the most entries. Of two that are nearly equal, the inner one is chosen. If no folder has a tenth of
/// the entries, the top is chosen.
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
