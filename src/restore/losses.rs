//! What a removal would lose: the user's work, and what is too large to keep.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::Touch;
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{git, store};

use super::at_risk::{self, AtRisk};
use super::built::{self, Tracking};
use super::store::Store;
use super::turns::TurnTimes;
use super::watch::{MAX_FILE_BYTES, Watch};

/// The user's files and histories that these touches would destroy. `uncommitted` gives the files of a repository that
/// still hold work when the touches are made.
pub fn lost_work(
    touches: &[&Touch],
    snapshot: &Snapshot,
    session: Option<&Session>,
    uncommitted: &dyn Fn(&Path) -> Result<BTreeSet<PathBuf>>,
) -> Result<Vec<PathBuf>> {
    let turns = session.map(TurnTimes::of).unwrap_or_default();
    let watch = session.and_then(|session| {
        store::read(&Watch::file(
            &Store::folder_of(snapshot.project).ok()?,
            session,
        ))
    });
    let watch: Watch = watch.unwrap_or_default();
    let is_users = |path: &Path, found: &Metadata, is_untracked: bool| {
        watch.files.get(path).is_some_and(|file| file.is_users)
            || turns.is_users(found, is_untracked)
    };
    // git need not be asked about a small file of Claude's own.
    let is_scratch = |touch: &&Touch| {
        let path = at_risk::real(touch);
        path.symlink_metadata().is_ok_and(|found| {
            !found.is_dir() && found.len() <= MAX_FILE_BYTES && !is_users(&path, &found, true)
        })
    };
    let touches = Vec::from_iter(touches.iter().copied().filter(|touch| !is_scratch(touch)));
    let AtRisk {
        files,
        histories,
        too_large,
        ..
    } = AtRisk::of(&touches, snapshot, true)?;
    let mut by_top = BTreeMap::<Option<PathBuf>, Vec<PathBuf>>::new();
    for file in files
        .into_iter()
        .filter(|file| file.tracking != Tracking::Ignored)
    {
        if is_users(
            &file.path,
            &file.found,
            file.tracking == Tracking::Untracked,
        ) {
            let top = git::top(&file.path).filter(|top| built::home().as_deref() != Some(top));
            by_top
                .entry(top.map(Path::to_owned))
                .or_default()
                .push(file.path);
        }
    }
    let mut lost = Vec::new();
    for (top, files) in by_top {
        let uncommitted = top.as_deref().map(uncommitted).transpose()?;
        lost.extend(
            files
                .into_iter()
                .filter(|file| uncommitted.as_ref().is_none_or(|all| all.contains(file))),
        );
    }
    for top in histories {
        let is_claudes = top
            .join(".git")
            .symlink_metadata()
            .is_ok_and(|found| turns.contains_creation(&found));
        let question = [
            "rev-list",
            "-1",
            "--ignore-missing",
            "--branches",
            "HEAD",
            "refs/stash",
            "--not",
            "--remotes",
            "--",
        ];
        let has_unpushed = || {
            git::at(&top, snapshot.deadline)
                .ask(&question, b"")
                .is_none_or(|commits| !commits.is_empty())
        };
        // If the files stay and only the history goes, nothing tells any more which of them had changed.
        let stays = !touches
            .iter()
            .any(|touch| top.starts_with(at_risk::real(touch)));
        if !is_claudes && (has_unpushed() || (stays && !uncommitted(&top)?.is_empty())) {
            lost.push(top.join(".git"));
        }
    }
    lost.extend(too_large);
    Ok(lost)
}

pub fn too_large(touches: &[&Touch], snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
    Ok(AtRisk::of(touches, snapshot, true)?.too_large)
}
