//! The files that one session keeps, as it last saw them, and the calls that may be changing them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use hookgate_core::{Access, Effects};
use hookgate_host::index::Search;
use hookgate_host::session::Session;
use hookgate_host::stamp::{self, Stamp};
use hookgate_host::{Deadline, store};
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::list::{Author, Version};
use super::store::Store;
use super::unheld;

const WATCHES: &str = "watches";
/// A larger file is copied only for a call that names it.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    /// By paths with no link among their folders.
    pub files: BTreeMap<PathBuf, Watched>,
    /// The oldest first.
    pub running: Vec<Running>,
    /// By checkout: those whose uncommitted files are among `files`.
    pub searches: BTreeMap<PathBuf, Search>,
    /// When a hook last looked.
    pub looked: i64,
    /// The protected files whose change Claude has yet to report.
    pub unreported: BTreeSet<PathBuf>,
    /// The notices that the user has had.
    pub told: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Watched {
    /// `None` until it is first seen.
    pub content: Option<Content>,
    /// `None` if it was too recent to rely on.
    pub stamp: Option<Stamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_users: bool,
    /// The name under which a rule protects it. For a link's target, that is the link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protected_as: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
    /// It is a credential in the home folder, so a change is only noticed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncopied: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Course {
    Foreground,
    /// Its result has come, and it goes on.
    Background,
    /// The turn has ended without its result: the user has refused or interrupted it.
    Unheard,
}

/// A call that has been let run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub id: String,
    pub text: String,
    pub started: i64,
    pub course: Course,
    /// It may change files that it does not name.
    pub is_script: bool,
    pub leaves_running: bool,
    /// What it writes, moves or removes by name.
    pub named: BTreeSet<PathBuf>,
    /// Those of them that it only moves.
    pub moved: Vec<PathBuf>,
    /// The rules that have let it write.
    pub exempt: Vec<String>,
    /// The commit of each repository when it started.
    pub heads: BTreeMap<PathBuf, String>,
    /// What each file that has changed since then held, and whether the change is put down to this call.
    pub earlier: BTreeMap<PathBuf, (Content, bool)>,
}

impl Running {
    pub fn new(id: String, text: String, effects: &Effects, exempt: Vec<String>) -> Self {
        let writes = || {
            effects
                .touches
                .iter()
                .filter(|touch| touch.access == Access::Write)
        };
        Self {
            id,
            text,
            started: stamp::now(),
            course: Course::Foreground,
            is_script: effects.is_opaque,
            leaves_running: effects.leaves_running,
            named: writes().map(unheld::real).collect(),
            moved: writes()
                .filter(|touch| touch.removes && !touch.discards)
                .map(unheld::real)
                .collect(),
            exempt,
            heads: BTreeMap::new(),
            earlier: BTreeMap::new(),
        }
    }

    pub fn names(&self, path: &Path) -> bool {
        path.ancestors().any(|named| self.named.contains(named))
    }

    fn may_change(&self, path: &Path) -> bool {
        self.is_script || self.names(path)
    }

    pub fn author(&self) -> Author {
        Author {
            text: self.text.clone(),
            started: self.started,
            restored: None,
        }
    }
}

/// One look at the files.
pub struct Look<'a> {
    pub store: &'a mut Store,
    /// The id of the call that has just ended.
    pub ended: Option<&'a str>,
    /// What has changed was most likely saved by the user, and not by a command in the background.
    pub is_after_pause: bool,
    /// The commit that holds a file as it is now, if git is to be asked.
    pub commit_of: &'a dyn Fn(&Path) -> Option<String>,
    pub deadline: Deadline,
    /// The files that could not be copied, by the cause.
    pub failures: BTreeMap<String, Vec<PathBuf>>,
}

impl Watch {
    pub fn file(store: &Path, session: &Session) -> PathBuf {
        store.join(WATCHES).join(session.name())
    }

    /// Those of all sessions. One that was killed leaves its own behind.
    pub fn all(store: &Store) -> impl Iterator<Item = Self> + use<> {
        let folder = store.folder.join(WATCHES);
        store::prune(&folder, store.limits.keep.max(2 * store::DAY));
        store::entries(&folder).filter_map(|entry| store::read(&entry.path()))
    }

    /// The hashes of what a file still holds, or held when a call started that has not ended.
    pub fn contents_in_use(store: &Store) -> BTreeSet<String> {
        let mut hashes = BTreeSet::new();
        for watch in Self::all(store) {
            let calls = || {
                watch
                    .running
                    .iter()
                    .filter(|call| call.course == Course::Foreground)
            };
            let is_current = |(path, file): &(&PathBuf, &Watched)| {
                calls().any(|call| call.may_change(path))
                    || (file.stamp.is_some() && file.stamp == Stamp::of(path))
                    || file
                        .content
                        .as_ref()
                        .is_some_and(|content| content.is_at(path))
            };
            let current = watch
                .files
                .iter()
                .filter(is_current)
                .flat_map(|(_, file)| &file.content);
            let earlier =
                calls().flat_map(|call| call.earlier.values().map(|(content, _)| content));
            hashes.extend(
                current
                    .chain(earlier)
                    .filter_map(Content::hash)
                    .map(str::to_owned),
            );
        }
        hashes
    }

    /// Keeps each of these files that has changed, and notes who has displaced its earlier content.
    pub fn look(&mut self, paths: Vec<PathBuf>, max_bytes: u64, look: &mut Look) {
        for path in paths {
            let Some(file) = self.files.get_mut(&path) else {
                continue;
            };
            let stamp = Stamp::of(&path);
            let max_bytes = if file.is_uncopied && max_bytes <= MAX_FILE_BYTES {
                0
            } else {
                max_bytes
            };
            let is_same = match &file.content {
                Some(Content::Absent) => stamp.is_none(),
                Some(Content::Unkept(old)) => stamp == Some(*old),
                Some(_) => stamp.is_some() && stamp == file.stamp,
                None => false,
            };
            let is_kept = |content: &Content| {
                look.store.can_restore(content)
                    || stamp.is_some_and(|stamp| stamp.size() > max_bytes)
            };
            if is_same && (look.ended.is_some() || file.content.as_ref().is_some_and(is_kept)) {
                continue;
            }
            let content = look.keep(&path, file, max_bytes);
            file.stamp = stamp.filter(|stamp| !stamp.is_recent());
            let old = file.content.replace(content.clone());
            if let Some(old) = old.as_ref().filter(|old| !is_same && **old != content) {
                self.displace(&path, old, &content, look);
            }
            if (is_same || old.as_ref() != Some(&content))
                && matches!(content, Content::File { .. } | Content::Link(_))
            {
                look.store.add(Version::seen(&path, &content));
            }
        }
        self.looked = stamp::now();
    }

    fn displace(&mut self, path: &Path, old: &Content, new: &Content, look: &mut Look) {
        let mut calls: Vec<&mut Running> = self
            .running
            .iter_mut()
            .filter(|call| call.may_change(path))
            .collect();
        calls.retain(|call| call.course != Course::Background || !look.is_after_pause);
        // A script that was seen to write the file may not have finished it, whatever else has run meanwhile.
        let rank = |call: &Running| {
            let is_waited_for = call.course != Course::Background;
            let has_begun =
                call.is_script && call.earlier.get(path).is_some_and(|(_, is_its)| *is_its);
            (
                is_waited_for,
                has_begun,
                look.ended == Some(&call.id),
                call.started,
            )
        };
        let author = calls.iter().map(|call| rank(call)).max();
        let mut is_listed = false;
        for call in calls {
            let is_author = Some(rank(call)) == author;
            if call.course == Course::Background {
                call.earlier.remove(path);
            }
            let (content, is_its) = call
                .earlier
                .entry(path.to_owned())
                .or_insert((old.clone(), false));
            if is_author && !std::mem::replace(is_its, true) && content != new {
                is_listed = content == old;
                let content = content.clone();
                look.store
                    .add(Version::displaced(path, &content, Some(call.author())));
            }
        }
        if !is_listed && old.hash().is_some() {
            look.store.add(Version::displaced(path, old, None));
        }
    }
}

impl Look<'_> {
    fn keep(&mut self, path: &Path, file: &Watched, max_bytes: u64) -> Content {
        let Some(stamp) = Stamp::of(path).filter(|_| path.is_symlink() || !path.is_dir()) else {
            return Content::Absent;
        };
        // A secret is copied even so, since git can be told to overlook a change.
        let may_be_committed = file.protected_as.is_some()
            && !file.is_secret
            && matches!(
                file.content,
                None | Some(Content::Committed(_) | Content::Absent)
            );
        if let Some(commit) = may_be_committed.then(|| (self.commit_of)(path)).flatten() {
            return Content::Committed(commit);
        }
        let late = || io::Error::other("there was no time to copy them");
        let content = (!self.deadline.is_over())
            .then(|| Content::of(path, max_bytes))
            .ok_or_else(late);
        content
            .and_then(|content| self.store.keep(path, content))
            .unwrap_or_else(|cause| {
                let cause = cause.to_string();
                let cause = cause.split(" at path ").next().unwrap_or("");
                self.failures
                    .entry(cause.to_owned())
                    .or_default()
                    .push(path.to_owned());
                Content::Unkept(stamp)
            })
    }
}
