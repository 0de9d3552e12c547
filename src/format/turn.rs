//! The files that a turn has changed, by whatever route. Work that was uncommitted before it is not among them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{MOST_FILE_BYTES, Workspace, choose};
use crate::process::{answer, git};
use crate::{project, text};

/// Outside git every file must be looked at, so a larger tree is not followed.
const MOST_FILES: usize = 20_000;

/// A digest of each file that differs from the last commit.
type Snapshot = BTreeMap<String, String>;

impl Workspace {
    /// A file of the formatter's own for this session, which outlives it by a week.
    pub(super) fn note_file(&self, session: &str, name: &str) -> Result<PathBuf> {
        let folder = self.project.state()?.join("format");
        project::create_private(&folder)?;
        Ok(folder.join(format!("{}.{name}", &text::digest(session)[..20])))
    }

    pub(super) fn start_turn(&self, session: &str, top: &Path) -> Result<()> {
        let file = self.note_file(session, "turn")?;
        let is_old = |entry: &fs::DirEntry| {
            entry
                .metadata()
                .ok()
                .and_then(|found| found.modified().ok()?.elapsed().ok())
                .is_some_and(|age| age.as_secs() > 7 * 86_400)
        };
        for old in file.parent().into_iter().flat_map(fs::read_dir).flatten().flatten().filter(is_old) {
            let _ = fs::remove_file(old.path());
        }
        Ok(fs::write(file, serde_json::to_string(&self.snapshot(top).map(|files| (top, files)))?)?)
    }

    /// Empty if the start of the turn was not seen: then nothing tells Claude's changes from the user's.
    pub(super) fn changed_in_turn(&self, session: &str, top: &Path) -> Result<Vec<PathBuf>> {
        let start = fs::read(self.note_file(session, "turn")?).unwrap_or_default();
        let Ok(Some((start_top, start))) = serde_json::from_slice::<Option<(PathBuf, Snapshot)>>(&start) else {
            return Ok(Vec::new());
        };
        let now = self.snapshot(&start_top).filter(|_| start_top == top).unwrap_or_default();
        Ok(now
            .into_iter()
            .filter(|(name, digest)| start.get(name) != Some(digest))
            .map(|(name, _)| top.join(name))
            .collect())
    }

    fn snapshot(&self, top: &Path) -> Option<Snapshot> {
        let in_git = top.join(".git").exists();
        let names: Vec<String> = if in_git {
            let status = answer(git(top).args(["status", "--porcelain", "-z", "-uall", "--no-renames"]))?;
            String::from_utf8_lossy(&status).split('\0').filter_map(|line| Some(line.get(3..)?.to_owned())).collect()
        } else {
            let walk = ignore::WalkBuilder::new(top)
                .require_git(false)
                .filter_entry(|entry| entry.file_name() != "node_modules")
                .build();
            walk.flatten()
                .take(MOST_FILES + 1)
                .filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_str()?.to_owned()))
                .collect()
        };
        let digest = |name: String| {
            let file = Some(top.join(&name))
                .filter(|file| choose::is_candidate(file) || !self.policy.formatters.is_empty())?;
            let found =
                file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() <= MOST_FILE_BYTES)?;
            // By content where that is cheap, so that a stash and its pop change nothing.
            let is_cheap = in_git && found.len() < 1 << 20;
            Some((
                name,
                if is_cheap {
                    text::digest(fs::read(file).ok()?)
                } else {
                    format!("{} {:?}", found.len(), found.modified().ok())
                },
            ))
        };
        (names.len() <= MOST_FILES).then(|| names.into_iter().filter_map(digest).collect())
    }
}

/// A file as it was last committed.
pub fn committed(file: &Path) -> Option<Vec<u8>> {
    let object = format!("HEAD:./{}", file.file_name()?.to_str()?);
    answer(git(file.parent()?).args(["cat-file", "blob", &object]))
}
