//! Which version a restore means, and putting it back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hookgate_host::project::Project;
use hookgate_host::stamp::Stamp;
use hookgate_host::{Deadline, pathname};

use super::content::Content;
use super::list::{self, Author, Report, Version};
use super::look::Look;
use super::store::{Store, committed};
use super::watch::{Course, MAX_FILE_BYTES, Watch};

/// The text that the list shows as the call, where a restore has displaced a version.
const RESTORE: &str = "hookgate restore";

/// A project's versions, the oldest first.
pub struct Versions(Vec<Version>);

impl Versions {
    /// Reads the versions and writes nothing, so that it works in a sandbox.
    pub fn read(project: &Project) -> Result<Self> {
        Ok(Self(list::read(&Store::folder_of(project)?).collect()))
    }

    /// Reads the versions, after adding those that interrupted calls have displaced. No hook sees the end of a call
    /// after Ctrl-C.
    pub fn with_interrupted(store: &mut Store) -> Self {
        for mut watch in Watch::all(&store.folder, store.limits.keep) {
            watch
                .running
                .retain(|call| call.course == Course::Foreground);
            if watch.running.is_empty() {
                continue;
            }
            let changed = watch
                .files
                .iter()
                .filter(|(path, file)| file.stamp.is_none() || file.stamp != Stamp::of(path));
            let paths = changed.map(|(path, _)| path.clone()).collect();
            let (commit_of, deadline, failures) =
                (|_: &Path| None, Deadline::for_event(), BTreeMap::new());
            let mut look = Look {
                store,
                ended: None,
                is_after_pause: true,
                commit_of: &commit_of,
                deadline,
                failures,
            };
            look.at(&mut watch, paths, MAX_FILE_BYTES);
            for call in &watch.running {
                for (path, (earlier, _)) in call
                    .earlier
                    .iter()
                    .filter(|(_, (_, is_by_call))| *is_by_call)
                {
                    let Some(file) = watch.files.get(path) else {
                        continue;
                    };
                    let left = file.content.clone().unwrap_or_default();
                    let is_lost = file.is_users && left == Content::Absent;
                    // Git is not asked above, so a committed file that was only looked at again seems changed.
                    let is_unchanged = || match earlier {
                        Content::Committed(commit) => {
                            committed(path, commit).is_some_and(|(_, bytes)| {
                                std::fs::read(path).is_ok_and(|now| now == bytes)
                            })
                        }
                        _ => left == *earlier,
                    };
                    if !is_unchanged()
                        && (is_lost
                            || (call.is_script && file.protected_as.is_some() && !call.names(path)))
                    {
                        let version = Version::displaced(path, earlier, Some(call.author()));
                        store.add(Version {
                            report: Some(Report { rule: None, left }),
                            ..version
                        });
                    }
                }
            }
        }
        // The new versions count for this restore even if a full disk keeps them from being saved.
        let unsaved = store.unsaved().to_vec();
        let saved = list::read(&store.folder).chain(unsaved).collect();
        let _ = store.save();
        Self(saved)
    }

    /// The text of the call that displaced this version, if no hook has seen that call end.
    pub fn interrupted_call<'v>(store: &Store, version: &'v Version) -> Option<&'v str> {
        let by = version.by.as_ref()?;
        let mut calls =
            Watch::all(&store.folder, store.limits.keep).flat_map(|watch| watch.running);
        calls
            .any(|call| call.course == Course::Foreground && call.started == by.started)
            .then_some(&by.text)
    }

    /// The versions to show, each once and the newest first. One that a path holds now and has always held is left out.
    pub fn list(&self, is_named: impl Fn(&Path) -> bool) -> Vec<&Version> {
        let mut by_id = BTreeMap::<String, &Version>::new();
        for version in self.0.iter().filter(|version| is_named(&version.path)) {
            let best = by_id.entry(version.id()).or_insert(version);
            if (version.by.is_some(), version.is_displaced)
                >= (best.by.is_some(), best.is_displaced)
            {
                *best = version;
            }
        }
        let is_of_use = |version: &&Version| match version.content {
            Content::Absent => version.report.is_some(),
            _ => version.is_displaced || !version.content.is_at(&version.path),
        };
        let mut versions = Vec::from_iter(by_id.into_values().filter(is_of_use));
        versions.sort_by_key(|version| (-version.time, &version.path));
        versions
    }

    pub fn with_id(&self, id: &str) -> Option<&Version> {
        self.0.iter().rfind(|version| version.id() == id)
    }

    /// The versions that the last call to change any of these paths has displaced. If no call has changed them, the
    /// last earlier content of each.
    pub fn displaced_last(&self, is_named: impl Fn(&Path) -> bool) -> Vec<&Version> {
        let named = || self.0.iter().filter(|version| is_named(&version.path));
        let by_call = last_call(named());
        if !by_call.is_empty() {
            return by_call;
        }
        let others = named().filter(|version| !version.content.is_at(&version.path));
        BTreeMap::from_iter(others.map(|version| (&version.path, version)))
            .into_values()
            .collect()
    }

    /// The changes of the last call that was reported, as far as nobody has restored them.
    pub fn reported_last(&self) -> Vec<&Version> {
        let mut versions = last_call(self.0.iter().filter(|version| version.report.is_some()));
        versions
            .retain(|version| !self.is_restored(version) && !version.content.is_at(&version.path));
        versions
    }

    /// The reported changes to protected files that still stand.
    pub fn not_undone(&self) -> Vec<(&Version, &str)> {
        let reported = self
            .0
            .iter()
            .filter_map(|version| Some((&version.path, (version, version.report.as_ref()?))));
        let last = BTreeMap::from_iter(reported).into_values();
        let not_undone = last.filter(|(version, report)| report.left.is_at(&version.path));
        not_undone
            .filter_map(|(version, report)| Some((version, report.rule.as_deref()?)))
            .collect()
    }

    fn is_restored(&self, version: &Version) -> bool {
        let started = version.by.as_ref().map_or(0, |by| by.started);
        let mut authors = self
            .0
            .iter()
            .filter(|other| other.path == version.path)
            .flat_map(|other| &other.by);
        authors.any(|by| by.restored.is_some() && by.started > started)
    }

    pub fn reported_paths(&self) -> BTreeSet<PathBuf> {
        let reported = self.0.iter().filter(|version| version.report.is_some());
        reported.map(|version| version.path.clone()).collect()
    }

    /// Erases every version of these paths. Gives the paths that had any.
    pub fn forget(
        self,
        store: &Store,
        is_named: impl Fn(&Path) -> bool,
    ) -> Result<BTreeSet<PathBuf>> {
        let (erased, kept): (Vec<_>, Vec<_>) = self
            .0
            .into_iter()
            .partition(|version| is_named(&version.path));
        store.keep_only(&kept, &BTreeSet::new())?;
        Ok(erased.into_iter().map(|version| version.path).collect())
    }
}

/// The versions that the latest call has displaced, one for each path.
fn last_call<'v>(versions: impl Iterator<Item = &'v Version> + Clone) -> Vec<&'v Version> {
    let started = |version: &Version| version.by.as_ref().map(|by| by.started);
    let last = versions.clone().filter_map(started).max();
    let by_it = versions.filter(|version| last.is_some() && started(version) == last);
    BTreeMap::from_iter(by_it.map(|version| (&version.path, version)))
        .into_values()
        .collect()
}

/// Puts a content back. What is there now is kept first, so that this can be undone. Restores with the same `started`
/// are undone together.
pub fn put_back(store: &mut Store, path: &Path, content: &Content, started: i64) -> Result<()> {
    ensure!(store.can_restore(content), "no copy of it was kept");
    let folder = path.parent().unwrap_or(path);
    let real = pathname::real(folder);
    ensure!(
        real == folder,
        "its folder is now a link to {}",
        real.display()
    );
    ensure!(
        path.is_symlink() || !path.is_dir(),
        "a folder has taken its place"
    );
    store.needed.extend(content.hash().map(str::to_owned));
    let cannot = "what is there now cannot be kept";
    let present = store
        .keep(path, Content::of(path, u64::MAX))
        .context(cannot)?;
    ensure!(store.can_restore(&present), "{cannot}");
    // The original is about to go, so the copy must survive a crash.
    store
        .file_of(&present)
        .map(|copy| std::fs::File::options().append(true).open(copy)?.sync_all())
        .transpose()?;
    let by = Author {
        text: RESTORE.into(),
        started,
        restored: Some(content.clone()),
    };
    store.add(Version::displaced(path, &present, Some(by)));
    store.save().context(cannot)?;
    store.put(path, content)
}
