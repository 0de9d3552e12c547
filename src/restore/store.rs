//! One project's contents by hash, outside the repository.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::policy::Restore;
use hookgate_host::project::{Project, create_private};
use hookgate_host::{Deadline, git, pathname, store};

use super::content::Content;
use super::list::{self, Version};
use super::prune;
use super::watch::Watch;

pub const FOLDER: &str = "restore";
const CONTENTS: &str = "contents";
const LIMITS: &str = "limits";
/// The sum of the contents' sizes, so that adding one needs no look at the others.
const SIZE: &str = "size";

/// An open store keeps other processes out until it is dropped.
pub struct Store {
    pub(super) folder: PathBuf,
    pub(super) limits: Restore,
    /// The hashes of the copies that this process needs. Pruning must spare them, although no saved list or watch may
    /// name them yet.
    pub(super) needed: BTreeSet<String>,
    unsaved: Vec<Version>,
    _lock: File,
}

impl Store {
    pub(super) fn folder_of(project: &Project) -> Result<PathBuf> {
        Ok(project.state()?.join(FOLDER))
    }

    /// Without `limits`, the store keeps the limits that it was last opened with.
    pub(super) fn at(folder: &Path, limits: Option<Restore>) -> io::Result<Self> {
        let _lock = store::lock(folder)?;
        create_private(&folder.join(CONTENTS))?;
        let saved = Self::saved_limits(folder);
        if let Some(limits) = limits.filter(|limits| *limits != saved) {
            store::write(&folder.join(LIMITS), &limits)?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            limits: limits.unwrap_or(saved),
            needed: BTreeSet::new(),
            unsaved: Vec::new(),
            _lock,
        })
    }

    pub(super) fn saved_limits(folder: &Path) -> Restore {
        store::read(&folder.join(LIMITS)).unwrap_or_default()
    }

    fn contents(&self) -> PathBuf {
        self.folder.join(CONTENTS)
    }

    pub(super) fn file_of(&self, content: &Content) -> Option<PathBuf> {
        content.hash().map(|hash| self.contents().join(hash))
    }

    pub fn can_restore(&self, content: &Content) -> bool {
        !matches!(content, Content::Unkept(_))
            && self.file_of(content).is_none_or(|file| file.exists())
    }

    fn set_size(&self, bytes: u64) -> io::Result<()> {
        // The number is written in place and at a fixed width, so that this works on a full disk.
        let mut options = File::options();
        let mut file = options
            .create(true)
            .truncate(false)
            .write(true)
            .open(self.folder.join(SIZE))?;
        file.write_all(format!("{bytes:20}").as_bytes())
    }

    fn size(&self) -> u64 {
        store::read(&self.folder.join(SIZE)).unwrap_or(0)
    }

    /// Prunes if so many more bytes would not fit.
    fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        let fits = |store: &Self| {
            store.size() + list::size(&store.folder) + bytes <= store.limits.max_bytes
        };
        if !fits(self) && bytes <= self.limits.max_bytes {
            self.prune(bytes)?;
        }
        let full = || {
            io::Error::new(
                ErrorKind::QuotaExceeded,
                "they would take more than `[restore] max_size`",
            )
        };
        fits(self).then_some(()).ok_or_else(full)
    }

    /// Drops the expired versions, and then enough others to leave `room` bytes free.
    pub(super) fn prune(&self, room: u64) -> io::Result<()> {
        let mut in_use = Watch::contents_in_use(&self.folder, self.limits.keep);
        in_use.extend(self.needed.iter().cloned());
        let versions = list::read(&self.folder).collect();
        let size_of = |hash: &str| Some(self.contents().join(hash).metadata().ok()?.len());
        let remaining = prune::remaining(versions, &in_use, size_of, self.limits, room);
        self.keep_only(&remaining, &in_use)
    }

    /// Leaves only these versions, and the contents that they or a session need.
    pub(super) fn keep_only(
        &self,
        versions: &[Version],
        in_use: &BTreeSet<String>,
    ) -> io::Result<()> {
        list::replace(&self.folder, versions)?;
        let listed: BTreeSet<&str> = versions
            .iter()
            .filter_map(|version| version.content.hash())
            .collect();
        let mut size = 0;
        for entry in store::entries(&self.contents()) {
            let name = entry.file_name().to_string_lossy().into_owned();
            match listed.contains(&*name) || in_use.contains(&name) {
                true => size += entry.metadata()?.len(),
                false => {
                    fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()))?
                }
            }
        }
        self.set_size(size)
    }

    /// Copies the file, unless the store has this content of it already. Gives what was copied.
    pub(super) fn keep(&mut self, path: &Path, content: Content) -> io::Result<Content> {
        let content = match content {
            Content::File { size, mode, .. } if !self.can_restore(&content) => {
                self.make_room(size)?;
                let mut new = tempfile::NamedTempFile::new_in(self.contents())?;
                let copied = Content::copy(path, mode, &mut new)?;
                self.set_size(self.size() + new.as_file().metadata()?.len())?;
                new.persist(self.file_of(&copied).unwrap_or_default())?;
                copied
            }
            content => content,
        };
        self.needed.extend(content.hash().map(str::to_owned));
        Ok(content)
    }

    pub(super) fn add(&mut self, version: Version) {
        self.needed
            .extend(version.content.hash().map(str::to_owned));
        self.unsaved.push(version);
    }

    pub fn save(&mut self) -> io::Result<()> {
        let lines = list::lines(&std::mem::take(&mut self.unsaved));
        if lines.is_empty() {
            return Ok(());
        }
        // A copy is of no use without its line, so the line is written even if no room is found.
        let _ = self.make_room(lines.len() as u64);
        list::append(&self.folder, &lines)
    }

    pub(super) fn unsaved(&self) -> &[Version] {
        &self.unsaved
    }

    /// Replaces the path's content in one step, and leaves no temporary file beside it.
    pub(super) fn put(&self, path: &Path, content: &Content) -> Result<()> {
        if *content == Content::Absent {
            return Ok(path
                .symlink_metadata()
                .map_or(Ok(()), |_| fs::remove_file(path))?);
        }
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let scratch = tempfile::tempdir_in(self.contents())?;
        let new = scratch.path().join("new");
        self.write(&new, path, content)?;
        match fs::rename(&new, path) {
            // Both contents are in the store, so a kill half way loses nothing.
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                let _ = fs::remove_file(path);
                self.write(path, path, content)
            }
            renamed => Ok(renamed?),
        }
    }

    /// Makes the file `new` with what `path` has held.
    fn write(&self, new: &Path, path: &Path, content: &Content) -> Result<()> {
        match content {
            Content::File { mode, .. } if self.can_restore(content) => {
                let copied = Content::copy(
                    &self.file_of(content).unwrap_or_default(),
                    *mode,
                    create(new, *mode)?,
                )?;
                ensure!(copied == *content, "its copy is damaged");
                #[cfg(unix)]
                fs::set_permissions(new, std::os::unix::fs::PermissionsExt::from_mode(*mode))?;
            }
            Content::Link(target) => link(target, new)?,
            Content::Committed(commit) => match committed(path, commit)
                .context("git no longer has its commit")?
            {
                (0o120_000, target) => link(Path::new(&*String::from_utf8_lossy(&target)), new)?,
                (mode, bytes) => {
                    create(new, if mode & 1 == 0 { 0o666 } else { 0o777 })?.write_all(&bytes)?
                }
            },
            _ => bail!("no copy of it was kept"),
        }
        Ok(())
    }
}

/// The file's mode in this commit, and its bytes as a checkout would write them.
pub(super) fn committed(path: &Path, commit: &str) -> Option<(u32, Vec<u8>)> {
    let top = git::top(path)?;
    let (git, name) = (
        git::at(top, Deadline::for_event()),
        pathname::portable(path.strip_prefix(top).ok()?),
    );
    let entry = git
        .lines(
            &["--literal-pathspecs", "ls-tree", commit, "--", &name],
            &[],
        )?
        .pop()?;
    let mode = u32::from_str_radix(entry.split(' ').next()?, 8).ok()?;
    Some((
        mode,
        git.ask(&["cat-file", "--filters", &format!("{commit}:{name}")], b"")?,
    ))
}

#[cfg(unix)]
fn create(file: &Path, mode: u32) -> io::Result<File> {
    std::os::unix::fs::OpenOptionsExt::mode(File::options().write(true).create_new(true), mode)
        .open(file)
}

#[cfg(not(unix))]
fn create(file: &Path, _: u32) -> io::Result<File> {
    File::create_new(file)
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as link;
