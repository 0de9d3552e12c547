//! Chooses the versions that leave the store. Only age and size count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hookgate_core::policy::Restore;
use hookgate_host::stamp;

use super::content::Content;
use super::list::{self, Version};

/// A version from before this time has expired.
pub fn cutoff(keep: std::time::Duration) -> i64 {
    stamp::now().saturating_sub(keep.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// The versions that remain once the expired ones are dropped, and then enough others to leave `room` bytes free.
/// `in_use` are the hashes that a session still needs, and `size_of` gives the size of the copy with a hash.
pub fn remaining(
    mut versions: Vec<Version>,
    in_use: &BTreeSet<String>,
    size_of: impl Fn(&str) -> Option<u64>,
    limits: Restore,
    room: u64,
) -> Vec<Version> {
    let is_in_use = |version: &Version| {
        version
            .content
            .hash()
            .is_some_and(|hash| in_use.contains(hash))
    };
    let cutoff = cutoff(limits.keep);
    versions
        .retain(|version| version.time >= cutoff || (!version.is_displaced && is_in_use(version)));
    // Each session lists anew what it finds, so only the last sighting of a version is kept.
    let mut later = BTreeSet::new();
    versions.reverse();
    versions.retain(|version| later.insert(version.id()) || version.is_displaced);
    versions.reverse();

    let size = |version: &Version| list::lines(std::slice::from_ref(version)).len() as u64;
    let mut contents = BTreeMap::<String, (u64, usize)>::new();
    for version in &versions {
        if let Content::File { hash, size, .. } = &version.content {
            contents.entry(hash.clone()).or_insert((*size, 0)).1 += 1;
        }
    }
    let unlisted = in_use.iter().filter(|hash| !contents.contains_key(*hash));
    let unlisted = unlisted.filter_map(|hash| size_of(hash));
    let mut total: u64 = (versions.iter().map(size).chain(unlisted))
        .chain(contents.values().map(|(size, _)| *size))
        .sum();
    // A tenth more is freed, so that the next copy need not prune again.
    let max_bytes = limits.max_bytes;
    let allowed = if total + room > max_bytes {
        (max_bytes - max_bytes / 10).saturating_sub(room)
    } else {
        max_bytes
    };
    let mut dropped = BTreeSet::new();
    for index in oldest_first(&versions) {
        let version = &versions[index];
        if total <= allowed {
            break;
        } else if version.is_displaced || !is_in_use(version) {
            dropped.insert(index);
            total -= size(version);
            if let Some((bytes, uses)) = version
                .content
                .hash()
                .and_then(|hash| contents.get_mut(hash))
            {
                *uses -= 1;
                total -= if *uses == 0 && !is_in_use(version) {
                    *bytes
                } else {
                    0
                };
            }
        }
    }
    let kept = versions
        .into_iter()
        .enumerate()
        .filter(|(index, _)| !dropped.contains(index));
    kept.map(|(_, version)| version).collect()
}

/// The order in which to drop versions: the oldest first, but each path's last displaced version and its last sighting
/// after all others.
fn oldest_first(versions: &[Version]) -> Vec<usize> {
    let mut last = BTreeMap::<(&Path, bool), usize>::new();
    for (index, version) in versions.iter().enumerate() {
        last.insert((&version.path, version.is_displaced), index);
    }
    let last: BTreeSet<usize> = last.into_values().collect();
    let mut order = Vec::from_iter(0..versions.len());
    order.sort_by_key(|index| last.contains(index));
    order
}
