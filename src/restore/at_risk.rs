//! Finds the files that a call would replace or remove, and that neither git nor a build could bring back.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Access, Displaces, Extent, Touch, Walk};
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{git, pathname, store};

use super::built::{self, Tracking};

/// No more is kept for one call, since the call waits for it.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 128 << 20;
/// Up to so many files of up to this size are quicker to copy than to ask git about.
const FEW_FILES: usize = 8;
const SMALL_BYTES: u64 = 1 << 20;

pub struct File {
    pub path: PathBuf,
    pub found: Metadata,
    pub tracking: Tracking,
}

#[derive(Default)]
pub struct AtRisk {
    pub files: Vec<File>,
    /// The tops of the repositories whose history would go.
    pub histories: Vec<PathBuf>,
    /// The paths that hold more than can be kept.
    pub too_large: Vec<PathBuf>,
    bytes: u64,
    /// How many names have been read.
    names: usize,
}

/// Whether the touch may replace or remove content.
pub fn displaces(touch: &Touch) -> bool {
    let is_content = match touch.extent {
        Extent::Folder => false,
        Extent::Tree(_) => touch.displaces == Displaces::All,
        _ => touch.displaces > Displaces::Nothing,
    };
    touch.access == Access::Write
        && is_content
        && (touch.discards || !(touch.removes || touch.is_git_move))
}

/// The path with no link among its folders, and none at its end if the touch follows that.
pub fn real(touch: &Touch) -> PathBuf {
    match (touch.follows, touch.path.parent(), touch.path.file_name()) {
        (false, Some(folder), Some(name)) => pathname::real(folder).join(name),
        _ => pathname::real(&touch.path),
    }
}

struct Search<'a> {
    snapshot: &'a Snapshot<'a>,
    /// What the call names, and what it leaves out below that.
    named: (&'a Path, Option<&'a Walk>),
    /// Where git is not asked, a file that it holds may be among those found.
    asks_git: bool,
    at_risk: &'a mut AtRisk,
}

impl AtRisk {
    /// Unless `is_exact`, a few small files are included whether or not git holds them.
    pub fn of(touches: &[&Touch], snapshot: &Snapshot, is_exact: bool) -> Result<Self> {
        let mut named = Vec::new();
        for touch in touches {
            match &touch.extent {
                Extent::Mirror(source, _) => named.extend(
                    overwritten(source, &real(touch))
                        .into_iter()
                        .map(|path| (path, None)),
                ),
                Extent::Tree(walk) => named.push((real(touch), Some(walk))),
                _ => named.extend(
                    Some((real(touch), None))
                        .filter(|(path, _)| path.is_symlink() || !path.is_dir()),
                ),
            }
        }
        let mut at_risk = Self::default();
        for (path, walk) in &named {
            let is_small = || {
                path.symlink_metadata()
                    .is_ok_and(|found| !found.is_dir() && found.len() <= SMALL_BYTES)
            };
            let asks_git = is_exact || named.len() > FEW_FILES || !is_small();
            let mut search = Search {
                snapshot,
                named: (path, *walk),
                asks_git,
                at_risk: &mut at_risk,
            };
            search.start(path)?;
        }
        Ok(at_risk)
    }
}

/// The files in `target` that a copy of the folder `source` would overwrite.
fn overwritten(source: &Path, target: &Path) -> Vec<PathBuf> {
    let (mut files, mut ahead) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = ahead.pop().filter(|_| files.len() <= MAX_FILES) {
        for entry in store::entries(&target.join(&folder)) {
            let name = folder.join(entry.file_name());
            match source.join(&name).symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    ahead.extend((!built::is_built(&name, Tracking::Tracked)).then_some(name))
                }
                Ok(_) => files.push(entry.path()),
                Err(_) => {}
            }
        }
    }
    files
}

impl Search<'_> {
    fn start(&mut self, path: &Path) -> Result<()> {
        let (home, checkout) = (built::home(), self.snapshot.project.checkout_of(path));
        // A repository of dotfiles does not hold the rest of the home folder.
        let top = git::top(path).filter(|top| checkout.is_some() || home.as_deref() != Some(top));
        let base = top
            .or(checkout)
            .or(home.as_deref().filter(|home| path.starts_with(home)));
        let name = base
            .and_then(|base| path.strip_prefix(base).ok())
            .unwrap_or(path);
        let is_cache =
            |folder: &Path| checkout.is_none() && built::is_built(folder, Tracking::Tracked);
        if path.symlink_metadata().is_err()
            || built::is_built(name, Tracking::Tracked)
            || top.is_some_and(is_cache)
        {
            return Ok(());
        } else if home.is_some_and(|home| home.starts_with(path)) {
            self.at_risk.too_large.push(path.to_owned());
            return Ok(());
        }
        match top {
            Some(top) if name.starts_with(".git") => {
                let is_history = [".git", ".git/objects", ".git/refs"]
                    .iter()
                    .any(|part| name == Path::new(part));
                self.at_risk
                    .histories
                    .extend(is_history.then(|| top.to_owned()));
                Ok(())
            }
            Some(top) if self.asks_git => self.in_repository(top, path),
            Some(_) => self.walk(path, Tracking::Tracked, false),
            None if built::is_built(name, Tracking::Untracked) => Ok(()),
            None => self.walk(
                path,
                Tracking::Untracked,
                checkout.is_none() && built::is_temporary(path),
            ),
        }
    }

    fn in_repository(&mut self, top: &Path, path: &Path) -> Result<()> {
        let status = self.snapshot.status(top)?;
        let name = pathname::portable(path.strip_prefix(top).unwrap_or(path));
        let folder = if name.is_empty() {
            name.clone()
        } else {
            format!("{name}/")
        };
        if path == top && top.join(".git").is_dir() {
            self.at_risk.histories.push(top.to_owned());
        }
        let tracking = |letters: &str| {
            if letters == "??" {
                Tracking::Untracked
            } else {
                Tracking::Tracked
            }
        };
        let below = status
            .files
            .range(folder.clone()..)
            .take_while(|(other, _)| other.starts_with(&folder));
        let files = (status.files.get_key_value(&name).into_iter().chain(below))
            .map(|(name, letters)| (name, tracking(letters)));
        let ignored = status
            .ignored
            .range(folder.clone()..)
            .take_while(|other| other.starts_with(&folder));
        let ignored = match status.ignores(&name) || status.ignores(&folder) {
            true => vec![&name],
            false => ignored.collect(),
        };
        // What is not ignored is more likely to be missed, so it gets the room first.
        for (name, tracking) in
            files.chain(ignored.into_iter().map(|name| (name, Tracking::Ignored)))
        {
            if !built::is_built(Path::new(name), tracking) {
                self.walk(&top.join(name.trim_end_matches('/')), tracking, false)?;
            }
        }
        // git lists no file of a submodule.
        let modules = path.is_dir() && top.join(".gitmodules").exists();
        let inner = status.all_files().filter(|(name, _)| {
            modules && name.starts_with(&folder) && !status.files.contains_key(*name)
        });
        inner
            .into_iter()
            .try_for_each(|(name, letters)| self.walk(&top.join(name), tracking(letters), false))
    }

    /// In a temporary folder only repositories count.
    fn walk(&mut self, path: &Path, tracking: Tracking, is_temporary: bool) -> Result<()> {
        let (named, walk) = self.named;
        let Ok(found) = path.symlink_metadata() else {
            return Ok(());
        };
        let inside = path.strip_prefix(named).unwrap_or(path);
        let is_skipped = walk
            .and_then(|walk| walk.skip.as_ref())
            .is_some_and(|skip| {
                let mut names = inside.ancestors().filter(|name| name.file_name().is_some());
                names.any(|name| skip(&pathname::portable(name), name != inside || found.is_dir()))
            });
        self.at_risk.names += 1;
        if is_skipped || self.has_given_up() {
            return Ok(());
        } else if !found.is_dir() {
            self.add(
                File {
                    path: path.to_owned(),
                    found,
                    tracking,
                },
                is_temporary,
            );
            return Ok(());
        } else if path.join(".git").exists() {
            return self.in_repository(path, path);
        } else if built::has_marker_file(path) {
            return Ok(());
        }
        for entry in store::entries(path) {
            if self.at_risk.names > 4 * MAX_FILES || self.has_given_up() {
                self.give_up(is_temporary);
                break;
            } else if !built::is_built(entry.file_name().as_ref(), Tracking::Untracked) {
                self.walk(&entry.path(), tracking, is_temporary)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, file: File, is_temporary: bool) {
        let max_bytes = MAX_BYTES.min(self.snapshot.policy.restore.max_bytes / 2);
        if is_temporary || !(file.found.is_file() || file.found.is_symlink()) {
            return;
        }
        if self.at_risk.files.len() < MAX_FILES
            && self.at_risk.bytes + file.found.len() <= max_bytes
        {
            self.at_risk.bytes += file.found.len();
            self.at_risk.files.push(file);
        } else {
            self.give_up(false);
        }
    }

    fn has_given_up(&self) -> bool {
        self.at_risk
            .too_large
            .last()
            .is_some_and(|last| last == self.named.0)
    }

    fn give_up(&mut self, is_temporary: bool) {
        if !is_temporary && !self.has_given_up() {
            self.at_risk.too_large.push(self.named.0.to_owned());
        }
    }
}
