//! Tells the changes that git has made from others. Those lose nothing, and bring in only what git had already.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hookgate_host::git::{self, Git};
use hookgate_host::pathname;
use hookgate_host::snapshot::Snapshot;

use super::change::Change;
use super::content::Content;
use super::store::Store;

/// How far back the log of `HEAD` is read for the commits that one call has made.
const MAX_STEPS: &str = "--max-count=200";

/// Removes the changes in this repository that a checkout, a merge, a pull or a stash has made, and marks those that
/// git had a hand in. `old_head` was checked out when their call started.
pub fn remove(
    changes: &mut Vec<Change>,
    top: &Path,
    old_head: &str,
    store: &Store,
    snapshot: &Snapshot,
) {
    let Ok(status) = snapshot.status(top) else {
        return;
    };
    let git = git::at(top, snapshot.deadline);
    let name = |change: &Change| Some(pathname::portable(change.path.strip_prefix(top).ok()?));
    let is_here = |change: &Change| {
        git::top(&change.path) == Some(top) && !change.path.to_string_lossy().contains(['\n', '"'])
    };
    let (committed_files, mut commits) =
        commits_since(git, old_head, &status.head).unwrap_or_default();
    commits.extend([old_head, "HEAD", "refs/stash", "refs/stash^3"].map(str::to_owned));
    let is_merging = git::is_merging(top) || status.has_conflict();

    let here: Vec<&Change> = changes.iter().filter(|change| is_here(change)).collect();
    let copies = |content: fn(&Change) -> &Content| -> Vec<(&Change, PathBuf)> {
        let files = here
            .iter()
            .filter_map(|change| Some((*change, store.file_of(content(change))?)));
        files
            .filter(|(_, file)| file.metadata().is_ok_and(|found| found.len() > 0))
            .collect()
    };
    let (earlier, later) = (
        copies(|change| &change.earlier),
        copies(|change| &change.now),
    );
    let places = earlier.iter().flat_map(|(change, _)| {
        commits
            .iter()
            .filter_map(|commit| Some(format!("{commit}:{}", name(change)?)))
    });
    let held = existing(git, &Vec::from_iter(places));
    let with_blobs_among =
        |copies: &[(&Change, PathBuf)], held: Option<&BTreeSet<String>>| -> BTreeSet<PathBuf> {
            let blobs = blobs(git, copies.iter().map(|(_, file)| file.as_path()));
            let held = held.cloned().unwrap_or_else(|| existing(git, &blobs));
            let pairs = copies
                .iter()
                .zip(blobs)
                .filter(|(_, blob)| held.contains(blob));
            pairs.map(|((change, _), _)| change.path.clone()).collect()
        };
    let (was_held, is_from_git) = (
        with_blobs_among(&earlier, Some(&held)),
        with_blobs_among(&later, None),
    );

    changes.retain_mut(|change| {
        let Some(name) = name(change).filter(|_| is_here(change)) else {
            return true;
        };
        let is_clean = status.is_clean(top, &change.path);
        let is_merged = is_merging
            && status
                .files
                .get(&name)
                .is_some_and(|letters| !letters.starts_with([' ', '?']));
        let loses_nothing = matches!(change.earlier, Content::Committed(_) | Content::Absent)
            || was_held.contains(&change.path);
        change.is_reverted = is_clean;
        change.is_earlier_in_git = loses_nothing;
        change.is_from_git = is_clean || is_merging || is_from_git.contains(&change.path);
        !(loses_nothing && (is_clean || is_merged)) || committed_files.contains(&name)
    });
}

/// The files that commits have changed since `old_head`, and those commits. Without a reflog, every change of `HEAD`
/// counts as git's own.
fn commits_since(git: Git, old_head: &str, head: &str) -> Option<(BTreeSet<String>, Vec<String>)> {
    let log = (old_head != head).then(|| {
        git.lines(
            &["log", "-g", "--format=%H %gs", MAX_STEPS, "HEAD", "--"],
            &[],
        )
    })??;
    let steps = log
        .iter()
        .filter_map(|line| line.split_once(' '))
        .collect::<Vec<_>>();
    let end = steps.iter().position(|(commit, _)| *commit == old_head)?;
    let made = steps[..=end]
        .windows(2)
        .filter(|pair| pair[0].1.starts_with("commit:") || pair[0].1.starts_with("commit (amend)"));
    let pairs: Vec<_> = made.map(|pair| (pair[0].0, pair[1].0)).collect();
    let input: String = pairs
        .iter()
        .map(|(new, old)| format!("{new} {old}\n"))
        .collect();
    let question = [
        "diff-tree",
        "--stdin",
        "-r",
        "-z",
        "--no-renames",
        "--no-commit-id",
        "--name-only",
    ];
    let names = git::records(&git.ask(&question, input.as_bytes())?)
        .map(String::from)
        .collect();
    Some((
        names,
        pairs.iter().map(|(new, _)| (*new).to_owned()).collect(),
    ))
}

fn blobs<'p>(git: Git, files: impl Iterator<Item = &'p Path>) -> Vec<String> {
    let files = Vec::from_iter(files.map(|file| file.to_string_lossy().into_owned()));
    let ask = || git.lines(&["hash-object", "--no-filters", "--stdin-paths"], &files);
    (!files.is_empty()).then(ask).flatten().unwrap_or_default()
}

/// The ids of those objects that git has.
fn existing(git: Git, objects: &[String]) -> BTreeSet<String> {
    let ask = || git.lines(&["cat-file", "--batch-check=%(objectname)"], objects);
    let lines = (!objects.is_empty())
        .then(ask)
        .flatten()
        .unwrap_or_default();
    lines
        .into_iter()
        .filter(|line| !line.contains(' '))
        .collect()
}
