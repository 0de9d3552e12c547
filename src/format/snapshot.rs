//! The uncommitted files of a checkout, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use hookgate_core::text;
use hookgate_host::Deadline;
use hookgate_host::status::{MAX_FILES, Status};
use serde::{Deserialize, Serialize};

use super::{GIT_TIMEOUT, MAX_FILE_BYTES, Workspace};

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
        let status = Status::of(top, Deadline::after(GIT_TIMEOUT)).ok()?;
        Some(self.snapshot_of(top, &status, earlier))
    }

    pub(super) fn snapshot_of(&self, top: &Path, status: &Status, earlier: &Snapshot) -> Snapshot {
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
            let file = Some(top.join(name)).filter(|file| self.is_candidate(file))?;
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
        Snapshot {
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
