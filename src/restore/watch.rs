//! The files that one session keeps, as it last saw them, and the calls that may be changing them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_core::{Access, Effects};
use hookgate_host::index::Search;
use hookgate_host::session::Session;
use hookgate_host::stamp::{self, Stamp};
use hookgate_host::store;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::list::Author;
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

    pub fn may_change(&self, path: &Path) -> bool {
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

impl Watch {
    pub fn file(store: &Path, session: &Session) -> PathBuf {
        store.join(WATCHES).join(session.name())
    }

    /// Those of all sessions. One that was killed leaves its own behind.
    pub fn all(store: &Path, keep: Duration) -> impl Iterator<Item = Self> + use<> {
        let folder = store.join(WATCHES);
        store::prune(&folder, keep.max(2 * store::DAY));
        store::entries(&folder).filter_map(|entry| store::read(&entry.path()))
    }

    /// The hashes of what a file still holds, or held when a call started that has not ended.
    pub fn contents_in_use(store: &Path, keep: Duration) -> BTreeSet<String> {
        let mut hashes = BTreeSet::new();
        for watch in Self::all(store, keep) {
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
}
