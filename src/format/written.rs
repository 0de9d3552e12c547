//! The files that a turn has written, by whatever route. Earlier work is not among them, even if the turn moved it.

use std::collections::HashSet;
use std::path::Path;

use super::git;
use super::uncommitted::Uncommitted;

/// The files whose content is new since `start`, and is not in one of the earlier `commits`.
pub fn files(
    top: &Path,
    start: &Uncommitted,
    now: &Uncommitted,
    commits: &[String],
) -> Vec<String> {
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
        .cloned()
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
        git::lines(top, &question, &input)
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
