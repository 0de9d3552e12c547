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

use super::at_risk;
use super::content::Content;
use super::list::Author;

const WATCHES: &str = "watches";
/// A larger file is copied only for a call that names it.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    /// The paths have no link among their folders.
    pub files: BTreeMap<PathBuf, Watched>,
    /// The oldest call comes first.
    pub running: Vec<Running>,
    /// The search for protected files in each checkout whose uncommitted files are among `files`.
    pub searches: BTreeMap<PathBuf, Search>,
    /// When a hook last looked at the files.
    pub looked: i64,
    /// The protected files whose change Claude has yet to report.
    pub unreported: BTreeSet<PathBuf>,
    /// The notices that the user has had.
    pub told: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Watched {
    /// `None` until the file is first seen.
    pub content: Option<Content>,
    /// `None` if the file had changed too recently for its stamp to be relied on.
    pub stamp: Option<Stamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_users: bool,
    /// The name under which a rule protects the file. A link's target is protected under the link's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protected_as: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
    /// No copy is kept, so a change is only noticed. The file is a credential outside the project, or there is no room
    /// for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncopied: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Course {
    Foreground,
    /// The call's result has come, and the call goes on.
    Background,
    /// The turn has ended without the call's result, because the user has refused or interrupted it.
    Unheard,
}

/// A call that the gate has allowed to run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub id: String,
    pub text: String,
    pub started: i64,
    pub course: Course,
    /// The call may change files that it does not name.
    pub is_script: bool,
    pub leaves_running: bool,
    /// The paths that the call writes, moves or removes by name.
    pub named: BTreeSet<PathBuf>,
    /// The named paths that the call only moves.
    pub moved: Vec<PathBuf>,
    /// The rules that have let the call write.
    pub exempt: Vec<String>,
    /// The commit of each repository when the call started.
    pub heads: BTreeMap<PathBuf, String>,
    /// The earlier content of each file that has changed since the call started, and whether this call counts as the
    /// author.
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
            named: writes().map(at_risk::real).collect(),
            moved: writes()
                .filter(|touch| touch.removes && !touch.discards)
                .map(at_risk::real)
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

    /// The watches of all sessions. Old ones are removed first, since a session that was killed leaves its watch
    /// behind.
    pub fn all(store: &Path, keep: Duration) -> impl Iterator<Item = Self> + use<> {
        let folder = store.join(WATCHES);
        store::prune(&folder, keep.max(2 * store::DAY));
        store::entries(&folder).filter_map(|entry| store::read(&entry.path()))
    }

    /// The hashes of what the watched files still hold, and of what they held at the start of a call that is still
    /// running.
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
