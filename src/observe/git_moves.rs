//! Tells git's own moves between commits from other changes. They lose nothing, and bring in only what someone
//! has committed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::version::Content;
use super::watch::Change;
use crate::sys::{Deadline, git, process};

/// How long the log of `HEAD` was when a command started.
#[derive(Serialize, Deserialize)]
pub struct Reflog {
    top: PathBuf,
    length: u64,
}

impl Reflog {
    pub fn of(checkout: &Path) -> Option<Self> {
        let top = git::top(checkout)?;
        Some(Self {
            length: Self::file(top).metadata().ok()?.len(),
            top: top.to_owned(),
        })
    }

    fn file(top: &Path) -> PathBuf {
        git::folder(top).join("logs/HEAD")
    }

    fn added_lines(&self) -> io::Result<String> {
        let mut log = File::open(Self::file(&self.top))?;
        log.seek(SeekFrom::Start(self.length))?;
        let mut bytes = Vec::new();
        log.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn remove_moves(&self, changes: &mut Vec<Change>, deadline: Deadline) {
        let ask = |question: &[&str], input: &[u8]| {
            process::stdout(git::command(&self.top).args(question), input, deadline)
        };
        // Each is `OLD NEW WHO WHEN`, a tab, and the reason.
        let lines = self.added_lines().unwrap_or_default();
        let Some((old, _)) = lines.split_once(' ') else {
            return;
        };
        for change in changes
            .iter_mut()
            .filter(|change| git::top(&change.file) == Some(&self.top))
        {
            old.clone_into(&mut change.head);
        }
        let commits = lines
            .lines()
            .filter(|line| line.contains("\tcommit:") || line.contains("\tcommit (amend)"));
        let by_hand = commits
            .map(|line| line.split(' ').take(2).collect())
            .chain([vec!["HEAD"]]);
        let by_hand: Option<Vec<Vec<u8>>> = by_hand
            .map(|between| {
                ask(
                    &[
                        &["diff", "-z", "--no-renames", "--name-only"],
                        &between[..],
                        &["--"],
                    ]
                    .concat(),
                    b"",
                )
            })
            .collect();
        // Each is `:MODE MODE BLOB BLOB LETTER`, then a name.
        let moved = ask(&["diff-tree", "-r", "-z", "--no-renames", old, "HEAD"], b"");
        let (Some(moved), Some(by_hand)) = (moved, by_hand) else {
            return;
        };
        let by_hand: BTreeSet<_> = by_hand
            .iter()
            .flat_map(|names| git::records(names))
            .collect();
        let records: Vec<_> = git::records(&moved).collect();
        let old_blobs: BTreeMap<PathBuf, (&str, &str)> = records
            .chunks_exact(2)
            .filter(|pair| !by_hand.contains(&pair[1]))
            .filter_map(|pair| {
                Some((
                    self.top.join(&*pair[1]),
                    (pair[0].split(' ').nth(2)?, &*pair[1]),
                ))
            })
            .collect();

        // A file that differed from the old commit held the user's own work, which `git reset --hard` discards.
        let copy = |change: &Change| match &change.earlier.as_ref()?.content {
            Content::Copy(copy) if old_blobs.contains_key(&change.file) => {
                Some(format!("{}\n", copy.display()))
            }
            _ => None,
        };
        let copies: String = changes.iter().filter_map(copy).collect();
        let blobs = ask(
            &["hash-object", "--no-filters", "--stdin-paths"],
            copies.as_bytes(),
        )
        .unwrap_or_default();
        let blobs = String::from_utf8_lossy(&blobs);
        let mut blobs = blobs.lines();
        changes.retain(|change| {
            let Some((old_blob, name)) = old_blobs.get(&change.file) else {
                return true;
            };
            // Line ends and filters make the bytes differ from the blob's.
            let is_filtered = |copy: String| {
                ask(&["hash-object", "--path", name, copy.trim_end()], b"")
                    .is_some_and(|blob| blob.starts_with(old_blob.as_bytes()))
            };
            copy(change).is_some_and(|copy| blobs.next() != Some(old_blob) && !is_filtered(copy))
        });
    }
}
