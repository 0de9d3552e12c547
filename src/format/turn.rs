//! The files that a turn has written, by whatever route. Earlier work is not among them, even if the turn moved it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use super::{Workspace, ask_git};
use crate::model::text;
use crate::sys::project;

const NOTES_LAST: Duration = Duration::from_secs(7 * 86_400);
const MAX_KEPT_BYTES: usize = 16 << 20;
/// What a checkout, a merge or a stash could bring into the working tree.
const EARLIER_COMMITS: [&str; 8] = [
    "rev-list",
    "--max-count=30",
    "--no-walk=unsorted",
    "--ignore-missing",
    "HEAD",
    "refs/stash",
    "refs/stash^3",
    "--branches",
];

/// How things stood when the turn began, or last stopped.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    top: PathBuf,
    checkouts: Vec<PathBuf>,
    files: Snapshot,
    commits: Vec<String>,
    /// The text of uncommitted files, under `skip_unformatted`.
    texts: BTreeMap<String, String>,
    pub has_stopped: bool,
}

impl Workspace {
    /// A file of the formatter's own for this session, which outlives it by a week.
    pub(super) fn note_file(&self, session: &str, name: &str) -> Result<PathBuf> {
        let folder = self.project.state()?.join("format");
        project::create_private(&folder)?;
        Ok(folder.join(format!("{}.{name}", &text::digest(session)[..20])))
    }

    pub(super) fn start_turn(&self, session: &str, top: &Path, has_stopped: bool) -> Result<()> {
        let file = self.note_file(session, "turn")?;
        let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let notes = file
            .parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        for old in notes.filter(|note| age(note) > Some(NOTES_LAST)) {
            let _ = fs::remove_file(old.path());
        }
        let turn = self.snapshot(top, &Snapshot::default()).map(|files| Turn {
            top: top.to_owned(),
            checkouts: self.repository.checkouts.clone(),
            commits: lines(ask_git(top, &EARLIER_COMMITS, "").unwrap_or_default()),
            texts: if self.policy.format.skip_unformatted {
                texts(top, &files)
            } else {
                BTreeMap::new()
            },
            files,
            has_stopped,
        });
        Ok(fs::write(file, serde_json::to_string(&turn)?)?)
    }

    /// `None` if its start was not seen: then nothing tells Claude's changes from the user's.
    pub(super) fn turn(&self, session: &str) -> Option<Turn> {
        serde_json::from_slice(&fs::read(self.note_file(session, "turn").ok()?).ok()?).ok()?
    }

    /// `top` is where the session now works.
    pub(super) fn written_in(&self, turn: &Turn, top: &Path) -> Vec<PathBuf> {
        let since = |top: &Path, start: &Snapshot| {
            written(
                top,
                start,
                &self.snapshot(top, start).unwrap_or_default(),
                &turn.commits,
            )
        };
        let (nothing, mut files) = (Snapshot::default(), since(&turn.top, &turn.files));
        // All that is uncommitted in a worktree that the turn has made is the turn's.
        if self
            .repository
            .checkouts
            .iter()
            .any(|checkout| checkout == top)
            && !turn.checkouts.iter().any(|old| old == top)
        {
            files.extend(since(top, &nothing));
        }
        files
    }
}

impl Turn {
    /// Whether the file may have been untidy when the turn began.
    pub fn was_untidy(&self, file: &Path, is_untidy: &dyn Fn(&[u8]) -> bool) -> bool {
        let name = file.strip_prefix(&self.top).ok().and_then(Path::to_str);
        let committed = || {
            let object = format!("HEAD:./{}", file.file_name()?.to_str()?);
            ask_git(file.parent()?, &["cat-file", "blob", &object], "")
        };
        match name.filter(|name| self.files.digests.contains_key(*name)) {
            Some(name) => self
                .texts
                .get(name)
                .is_none_or(|text| is_untidy(text.as_bytes())),
            None => committed().is_some_and(|text| is_untidy(&text)),
        }
    }
}

fn texts(top: &Path, files: &Snapshot) -> BTreeMap<String, String> {
    let mut room = MAX_KEPT_BYTES;
    let texts = files
        .digests
        .keys()
        .filter_map(|name| Some((name.clone(), fs::read_to_string(top.join(name)).ok()?)));
    texts
        .map_while(|(name, text)| {
            room = room.checked_sub(text.len())?;
            Some((name, text))
        })
        .collect()
}

fn written(top: &Path, start: &Snapshot, now: &Snapshot, commits: &[String]) -> Vec<PathBuf> {
    let moved: HashSet<&String> = start
        .digests
        .iter()
        .filter(|(name, _)| !top.join(name).exists())
        .map(|(_, digest)| digest)
        .collect();
    let changed = now.digests.iter().filter(|(name, digest)| {
        start.digests.get(*name) != Some(digest) && !moved.contains(digest)
    });
    let changed: Vec<&String> = changed
        .map(|(name, _)| name)
        .filter(|name| !now.merged.contains(*name))
        .collect();
    let restored = restored(top, &changed, &now.deleted, commits).unwrap_or_default();
    changed
        .into_iter()
        .filter(|name| !restored.contains(name))
        .map(|name| top.join(name))
        .collect()
}

/// The files whose content git already had, under the same name in one of these commits or under a name now deleted.
fn restored<'n>(
    top: &Path,
    names: &[&'n String],
    deleted: &[String],
    commits: &[String],
) -> Option<HashSet<&'n String>> {
    // git reads one name a line, and takes a leading quote for quoting.
    let names: Vec<&String> = names
        .iter()
        .copied()
        .filter(|name| !name.contains(['\n', '"']))
        .collect();
    if names.is_empty() || commits.is_empty() {
        return None;
    }
    let ask = |question: [&str; 2], items: Vec<String>| {
        let input: String = items.into_iter().map(|item| item + "\n").collect();
        ask_git(top, &question, &input).map(lines)
    };
    let blobs = |paths: &[&String]| {
        let objects = paths
            .iter()
            .flat_map(|path| commits.iter().map(move |commit| format!("{commit}:{path}")));
        ask(
            ["cat-file", "--batch-check=%(objectname)"],
            objects.collect(),
        )
    };
    let current = ask(
        ["hash-object", "--stdin-paths"],
        names.iter().map(|name| name.to_string()).collect(),
    )?;
    let (earlier, moved) = (
        blobs(&names)?,
        blobs(&deleted.iter().collect::<Vec<_>>())?
            .into_iter()
            .collect::<HashSet<_>>(),
    );
    let known = names
        .into_iter()
        .zip(current.iter().zip(earlier.chunks(commits.len())));
    Some(
        known
            .filter(|(_, (blob, earlier))| earlier.contains(blob) || moved.contains(*blob))
            .map(|(name, _)| name)
            .collect(),
    )
}

fn lines(printed: Vec<u8>) -> Vec<String> {
    String::from_utf8_lossy(&printed)
        .lines()
        .map(str::to_owned)
        .collect()
}
