//! The protected files as they were when a command started, to be compared when it has ended.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::git_moves::Reflog;
use super::index::{Found, Guards, Index};
use super::session::Session;
use super::stamp::{self, Stamp};
use super::version::{self, Content, Version};
use crate::policy::Policy;
use crate::sys::project::{Project, create_private};
use crate::sys::{Deadline, pathname, store};

/// Past these limits a change is still noticed, but there is no copy to restore.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_BYTES: u64 = 256 << 20;
const COPY_TIMEOUT: Duration = Duration::from_secs(1);
const MANIFEST: &str = "manifest";

/// Where the watched files are found.
pub struct Watcher<'a> {
    pub policy: &'a Policy,
    pub project: &'a Project,
    pub session: &'a Session,
    pub own_files: Vec<PathBuf>,
    pub leaves_running: bool,
    pub deadline: Deadline,
}

#[derive(Serialize, Deserialize)]
pub struct Watch {
    #[serde(skip)]
    folder: PathBuf,
    /// The rules that let this command write.
    pub exempt: Vec<String>,
    pub checkouts: Vec<PathBuf>,
    /// The command starts something with `&`.
    pub leaves_running: bool,
    started: i64,
    reflogs: Vec<Reflog>,
    files: BTreeMap<String, (Stamp, Place)>,
    /// If not, a file that seems new may only have been missed.
    is_complete: bool,
}

/// Where a file's content is.
#[derive(Serialize, Deserialize)]
enum Place {
    Session,
    /// In the watch's own folder under this name, and so gone with it.
    Watch(usize),
    /// The same, for a file whose stamp is too recent to rely on.
    Recent(usize),
    Link(PathBuf),
    Nowhere,
}

pub struct Change {
    pub file: PathBuf,
    /// `None` for a file that was added.
    pub(super) earlier: Option<Version>,
    /// When that was taken.
    pub(super) since: i64,
    /// The commit that was checked out then.
    pub head: String,
}

impl Change {
    pub fn is_addition(&self) -> bool {
        self.earlier.is_none()
    }
}

impl Watcher<'_> {
    fn find(&self, checkouts: &[PathBuf]) -> Found {
        let own = self
            .own_files
            .iter()
            .map(|file| (file.clone(), Guards::WATCHED_SECRET));
        let mut all = Found {
            files: own.collect(),
            ..Found::default()
        };
        for checkout in checkouts {
            let deadline = Deadline::after(self.deadline.left().min(COPY_TIMEOUT));
            let found = Index::new(self.policy, self.project, checkout).refresh(deadline);
            all.files.extend(
                found
                    .files
                    .into_iter()
                    .filter(|(_, guards)| guards.is_watched()),
            );
            all.ran_out_of_time |= found.ran_out_of_time;
        }
        all
    }

    /// The caller holds the session's lock.
    pub fn start(
        &self,
        folder: &Path,
        checkouts: Vec<PathBuf>,
        exempt: Vec<String>,
    ) -> io::Result<()> {
        let _ = fs::remove_dir_all(folder);
        self.session.keep_policy_in(folder, &self.policy.sources)?;
        let (started, found) = (stamp::now(), self.find(&checkouts));
        let watch = Watch {
            folder: folder.to_owned(),
            exempt,
            leaves_running: self.leaves_running,
            started,
            reflogs: checkouts
                .iter()
                .filter_map(|checkout| Reflog::of(checkout))
                .collect(),
            checkouts,
            is_complete: !found.ran_out_of_time,
            files: self.copy(found.files, folder)?,
        };
        store::write(&folder.join(MANIFEST), &watch)
    }

    fn copy(
        &self,
        mut files: Vec<(PathBuf, Guards)>,
        folder: &Path,
    ) -> io::Result<BTreeMap<String, (Stamp, Place)>> {
        let (mut places, mut regular) = (BTreeMap::new(), Vec::new());
        while let Some((file, guards)) = files.pop() {
            let (Ok(found), Some(name)) = (file.symlink_metadata(), file.to_str()) else {
                continue;
            };
            let stamp = Stamp::from(&found);
            if found.is_file() {
                regular.push((name.to_owned(), stamp, guards.is_secret()));
            } else if found.is_symlink() {
                places.insert(name.to_owned(), (stamp, Place::Link(file.read_link()?)));
                files.extend(file.is_file().then(|| (pathname::real(&file), guards)));
            } else {
                places.insert(name.to_owned(), (stamp, Place::Nowhere));
            }
        }
        // If the limits are reached, git most likely has what is old and no secret.
        regular.sort_by_key(|(_, stamp, is_secret)| (!is_secret, -stamp.time()));
        let shared = self.session.copies();
        create_private(&shared)?;
        let copied: HashSet<OsString> = store::entries(&shared)
            .map(|entry| entry.file_name())
            .collect();
        let (deadline, mut bytes) = (Deadline::after(self.deadline.left().min(COPY_TIMEOUT)), 0);
        for (number, (name, stamp, is_secret)) in regular.into_iter().enumerate() {
            let fits = stamp.size() <= MAX_FILE_BYTES && bytes + stamp.size() <= MAX_BYTES;
            bytes += if fits { stamp.size() } else { 0 };
            let place = match (stamp.is_recent(), is_secret) {
                (true, _) => Place::Recent(number),
                (false, true) => Place::Watch(number),
                (false, false) => Place::Session,
            };
            let copy =
                || match version::copy(Path::new(&name), &self.copy_of(folder, stamp, &place)) {
                    Ok(_) => true,
                    Err(error) => error.kind() == ErrorKind::AlreadyExists,
                };
            let is_copied = (matches!(place, Place::Session)
                && copied.contains(&OsString::from(stamp.file_name())))
                || (fits && !deadline.is_over() && copy());
            places.insert(
                name,
                (stamp, if is_copied { place } else { Place::Nowhere }),
            );
        }
        Ok(places)
    }

    fn copy_of(&self, folder: &Path, stamp: Stamp, place: &Place) -> PathBuf {
        match place {
            Place::Watch(number) | Place::Recent(number) => folder.join(number.to_string()),
            _ => self.session.copies().join(stamp.file_name()),
        }
    }

    /// The files that differ now, other than by git's own moves between commits. Also says whether any does.
    pub fn changes(&self, watch: &Watch) -> (Vec<Change>, bool) {
        let change = |file, earlier| Change {
            file,
            earlier,
            since: watch.started,
            head: "HEAD".into(),
        };
        let mut changes = Vec::new();
        for (name, (stamp, place)) in &watch.files {
            if Stamp::of(Path::new(name)) == Some(*stamp) && !matches!(place, Place::Recent(_)) {
                continue;
            }
            let content = match place {
                Place::Link(target) => Content::Link(target.clone()),
                Place::Nowhere => Content::Unknown,
                _ => Content::Copy(self.copy_of(&watch.folder, *stamp, place)),
            };
            let earlier = Version {
                stamp: *stamp,
                content,
            };
            changes.extend(
                (!earlier.is_at(Path::new(name))).then(|| change(name.into(), Some(earlier))),
            );
        }
        for (file, _) in self.find(&watch.checkouts).files {
            let is_new = file
                .to_str()
                .is_some_and(|name| !watch.files.contains_key(name))
                && Stamp::of(&file)
                    .is_some_and(|stamp| watch.is_complete || stamp.time() > watch.started);
            changes.extend(is_new.then(|| change(file, None)));
        }
        changes.sort_by(|a, b| a.file.cmp(&b.file));
        changes.dedup_by(|a, b| a.file == b.file);
        let is_any = !changes.is_empty();
        for reflog in watch.reflogs.iter().filter(|_| is_any) {
            reflog.remove_moves(&mut changes, self.deadline);
        }
        (changes, is_any)
    }
}

impl Watch {
    pub fn open(folder: &Path) -> Option<Self> {
        store::read(&folder.join(MANIFEST)).map(|watch| Self {
            folder: folder.to_owned(),
            ..watch
        })
    }

    pub fn end(self) -> io::Result<()> {
        fs::remove_dir_all(self.folder)
    }
}
