//! Chooses the files that a session watches: the protected ones, the gate's own, and the uncommitted ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hookgate_host::index::Protection;
use hookgate_host::pathname;
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::stamp::Stamp;
use hookgate_host::status::Status;

use super::built::{self, Tracking};
use super::content::Content;
use super::turns::TurnTimes;
use super::watch::{MAX_FILE_BYTES, Watch, Watched};

/// At most so many of a checkout's uncommitted files are kept, since each is looked at before and after every script.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 256 << 20;

/// Watches the uncommitted files of the checkout at `top`. Their copies may take up half of `store_bytes`. Gives the
/// paths that are watched, and those of the user's files that there is no room to keep.
pub fn add_uncommitted(
    watch: &mut Watch,
    top: &Path,
    status: &Status,
    turns: &TurnTimes,
    store_bytes: u64,
) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let is_untracked = |letters: &str| letters.contains(['?', 'A']);
    let is_work = |(name, letters): &(&String, &String)| {
        !built::is_built(
            Path::new(name),
            if *letters == "??" {
                Tracking::Untracked
            } else {
                Tracking::Tracked
            },
        )
    };
    let files = status
        .all_files()
        .filter(is_work)
        .filter_map(|(name, letters)| {
            let path = top.join(name);
            let found = path
                .symlink_metadata()
                .ok()
                .filter(|found| !found.is_dir())?;
            Some((path, found, is_untracked(letters)))
        });
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|(_, found, is_untracked)| (*is_untracked, found.len()));
    let (mut room, mut unkept) = (MAX_BYTES.min(store_bytes / 2), Vec::new());
    let mut paths = Vec::new();
    for (number, (path, found, is_untracked)) in files.into_iter().enumerate() {
        let is_users = turns.is_users(&found, is_untracked);
        let fits = found.len() <= room.min(MAX_FILE_BYTES);
        room -= if fits { found.len() } else { 0 };
        unkept.extend((is_users && !(fits && number < MAX_FILES)).then(|| path.clone()));
        if number < MAX_FILES {
            let file = watch.files.entry(path.clone()).or_default();
            file.is_users |= is_users;
            file.is_uncopied = !fits && file.protected_as.is_none();
            paths.push(path);
        }
    }
    (paths, unkept)
}

/// Watches these protected files and the gate's own files. Gives the paths under which they are watched.
pub fn add_protected(
    watch: &mut Watch,
    project: &Project,
    own_files: &[PathBuf],
    files: impl Iterator<Item = (PathBuf, Protection)>,
) -> Vec<PathBuf> {
    let watched =
        files
            .filter(|(_, protection)| protection.is_watched())
            .map(|(file, protection)| {
                let is_elsewhere = project.checkout_of(&file).is_none();
                (
                    file,
                    protection.is_secret(),
                    protection.is_secret() && is_elsewhere,
                )
            });
    let own = own_files
        .iter()
        .filter(|file| file.symlink_metadata().is_ok());
    let (mut paths, mut folders) = (Vec::new(), BTreeMap::<PathBuf, PathBuf>::new());
    for (name, is_secret, is_uncopied) in watched.chain(own.map(|file| (file.clone(), true, false)))
    {
        let (Some(folder), Some(last)) = (name.parent(), name.file_name()) else {
            continue;
        };
        let path = folders
            .entry(folder.to_owned())
            .or_insert_with(|| pathname::real(folder))
            .join(last);
        let is_plain = |file: &Watched| file.stamp.is_some_and(|stamp| !stamp.is_link());
        let is_link =
            !watch.files.get(&path).is_some_and(is_plain) && path.is_symlink() && path.is_file();
        for path in is_link
            .then(|| pathname::real(&path))
            .into_iter()
            .chain([path.clone()])
        {
            let file = watch.files.entry(path.clone()).or_default();
            (file.protected_as, file.is_secret, file.is_uncopied) =
                (Some(name.clone()), is_secret, is_uncopied);
            paths.push(path);
        }
    }
    paths
}

/// Watches the protected files that are not watched yet. One that has changed since `time` counts as added.
pub fn add_new_protected(watch: &mut Watch, snapshot: &Snapshot, own_files: &[PathBuf], time: i64) {
    for checkout in Vec::from_iter(watch.searches.keys().cloned()) {
        let found = snapshot.protected(&checkout);
        watch
            .searches
            .entry(checkout)
            .or_default()
            .update(&found, Protection::is_watched);
        for path in add_protected(
            watch,
            snapshot.project,
            own_files,
            found.files.iter().cloned(),
        ) {
            let file = watch.files.entry(path.clone()).or_default();
            if file.content.is_none()
                && Stamp::of(&path).is_some_and(|stamp| stamp.may_be_after(time))
            {
                file.content = Some(Content::Absent);
            }
        }
    }
}
