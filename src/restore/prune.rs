//! A version leaves the store only by age or by size.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use hookgate_host::{project, stamp, store};

use super::content::Content;
use super::list::{self, Version};
use super::migration;
use super::store::{FOLDER, Store};
use super::watch::Watch;

/// Prunes each project's store that has a version past its time, so that none waits for its own project's next
/// session. What fails is tried again next time.
pub fn all_projects() {
    for state in project::state_home()
        .iter()
        .flat_map(|home| store::entries(home))
    {
        let (state, folder) = (state.path(), state.path().join(FOLDER));
        migration::prune_displaced(&state);
        let is_past = |oldest: Version| oldest.time < cutoff(Store::saved_limits(&folder).keep);
        if list::read(&folder).next().is_some_and(is_past) || migration::is_due(&state) {
            let _ = Store::at(&state, None).map(|mut store| run(&mut store, 0));
        }
    }
}

fn cutoff(keep: std::time::Duration) -> i64 {
    stamp::now().saturating_sub(keep.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// Drops what is too old, and then enough to leave room for so many bytes.
pub fn run(store: &mut Store, room: u64) -> io::Result<()> {
    let mut in_use = Watch::contents_in_use(store);
    in_use.extend(store.held.iter().cloned());
    let is_in_use = |version: &Version| {
        version
            .content
            .hash()
            .is_some_and(|hash| in_use.contains(hash))
    };
    let cutoff = cutoff(store.limits.keep);
    let mut versions: Vec<Version> = list::read(&store.folder).collect();
    versions
        .retain(|version| version.time >= cutoff || (!version.is_displaced && is_in_use(version)));
    // Each session lists anew what it finds.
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
    let unlisted =
        unlisted.filter_map(|hash| Some(store.contents().join(hash).metadata().ok()?.len()));
    let mut total: u64 = (versions.iter().map(size).chain(unlisted))
        .chain(contents.values().map(|(size, _)| *size))
        .sum();
    // A tenth more is freed, so that the next copy need not prune again.
    let max_bytes = store.limits.max_bytes;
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
    replace(
        store,
        &Vec::from_iter(kept.map(|(_, version)| version)),
        &in_use,
    )
}

/// Each path's last displaced version, and the last that was seen of it, come after all others.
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

/// Leaves only these versions, and the contents that they or a session need.
pub fn replace(store: &Store, versions: &[Version], in_use: &BTreeSet<String>) -> io::Result<()> {
    list::replace(&store.folder, versions)?;
    let listed: BTreeSet<&str> = versions
        .iter()
        .filter_map(|version| version.content.hash())
        .collect();
    let mut size = 0;
    for entry in store::entries(&store.contents()) {
        let name = entry.file_name().to_string_lossy().into_owned();
        match listed.contains(&*name) || in_use.contains(&name) {
            true => size += entry.metadata()?.len(),
            false => fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()))?,
        }
    }
    store.set_size(size)
}
