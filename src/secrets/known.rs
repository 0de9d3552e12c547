//! What the hooks remember of a project's secret files: digests, and never a value. They let the filter hide what it
//! cannot read itself, such as a file that the sandbox denies or that a command has just removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookgate_core::policy::Policy;
use hookgate_host::index::{Found, Index, Protection, Search};
use hookgate_host::project::Project;
use hookgate_host::stamp::{self, Stamp};
use hookgate_host::store;
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::digests::Digest;
use super::own::Typed;
use super::values::{Secrecy, Value};
use super::{matcher, shared};

/// How long a value stays hidden after it has left its file. A key that was overwritten still works.
const FORMER_NANOSECONDS: i64 = 30 * store::DAY.as_nanos() as i64;
const MAX_FORMER: usize = 2000;
const MAX_TYPED: usize = 2000;
const SEARCHES: &str = "searches";

pub type Digested = (Value, Vec<Digest>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// The digest of the policy under which the files were found.
    policy: String,
    /// When the user last spoke.
    turn_started: i64,
    /// The last search of each checkout. These change with every new file, so they are stored apart, as a cache.
    searches: BTreeMap<PathBuf, Search>,
    pub files: BTreeMap<PathBuf, SecretFile>,
    /// The values that have left their files, each with the time, the oldest first.
    pub former: Vec<(i64, Digested)>,
    /// The digests of the settings and tokens that Claude has typed anywhere, the oldest first.
    pub typed: Vec<u64>,
    /// The folders that Claude has made in this turn.
    pub made_folders: BTreeSet<PathBuf>,
    /// The files and folders that are too large to search. The user is told of each once.
    pub unsearched: BTreeSet<PathBuf>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretFile {
    pub guards: Protection,
    /// The stamp that the file had when `values` were read. It is `None` if that was too recent to rely on.
    pub stamp: Option<Stamp>,
    pub values: StoredValues,
    /// A text that has none of these [probes](super::matcher::probes) holds none of the file's values. They are `None` if
    /// the file could not be read, and in the filter's copy, which Claude's commands can read.
    pub probes: Option<Vec<u32>>,
    pub public: BTreeSet<u64>,
    pub typed: Option<Typed>,
    was_there: bool,
    /// One of Claude's commands has made the file, and nobody else has changed it since.
    pub is_generated: bool,
}

/// A file's values, as their JSON in base64. Most events never read them, and one long string costs next to nothing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredValues(String);

impl StoredValues {
    fn of(values: &[Digested]) -> Self {
        Self(STANDARD.encode(serde_json::to_vec(values).unwrap_or_default()))
    }

    pub fn read(&self) -> Vec<Digested> {
        serde_json::from_slice(&STANDARD.decode(&self.0).unwrap_or_default()).unwrap_or_default()
    }
}

impl Known {
    fn file(project: &Project) -> Option<PathBuf> {
        Some(project.state().ok()?.join("secrets/known"))
    }

    pub fn open(project: &Project) -> Self {
        let stored = |file: PathBuf| {
            // The searches are written last and read first. One that is newer than the files would skip what it found.
            let searches = store::read::<(String, _)>(&file.with_file_name(SEARCHES));
            let known: Self = store::read(&file)?;
            let searches = searches.filter(|(policy, _)| *policy == known.policy);
            let (_, searches) = searches.unwrap_or_default();
            Some(Self { searches, ..known })
        };
        Self::file(project).and_then(stored).unwrap_or_default()
    }

    /// Stores the changes since `opened`, and keeps what another hook has added meanwhile. The filter gets a copy,
    /// which has the same time as the file for as long as it is current.
    pub fn save(&mut self, opened: &Self, project: &Project) -> io::Result<()> {
        let file = Self::file(project).ok_or(io::ErrorKind::NotFound)?;
        let modified = |file: &Path| file.metadata()?.modified();
        let copy = shared::known_file(project);
        if self == opened
            && modified(&file).ok() == copy.as_deref().ok().and_then(|copy| modified(copy).ok())
        {
            return copy.map(drop);
        }
        let _lock = store::lock(file.parent().unwrap_or(&file))?;
        let theirs = Self::open(project);
        if theirs != *opened {
            self.take_additions(theirs.clone(), opened);
        }
        let without_searches = |known: Self| Self {
            searches: BTreeMap::new(),
            ..known
        };
        let ours = without_searches(self.clone());
        if ours != without_searches(theirs) {
            store::write(&file, &ours)?;
        }
        store::overwrite(
            &file.with_file_name(SEARCHES),
            &(&self.policy, &self.searches),
        )?;
        let (copy, mut without_probes) = (copy?, self.clone());
        without_probes
            .files
            .values_mut()
            .for_each(|file| file.probes = None);
        store::overwrite(&copy, &without_probes)?;
        File::options()
            .write(true)
            .open(copy)?
            .set_modified(modified(&file)?)
    }

    fn take_additions(&mut self, theirs: Self, opened: &Self) {
        for (path, file) in theirs.files {
            if self.files.get(&path) == opened.files.get(&path) {
                self.files.insert(path, file);
            }
        }
        let former = theirs.former.into_iter();
        self.former
            .extend(former.filter(|value| !opened.former.contains(value)));
        self.add_typed(theirs.typed);
        self.made_folders.extend(
            theirs
                .made_folders
                .difference(&opened.made_folders)
                .cloned(),
        );
    }

    pub fn add_typed(&mut self, digests: Vec<u64>) {
        for digest in digests {
            self.typed
                .extend((!self.typed.contains(&digest)).then_some(digest));
        }
        self.typed
            .drain(..self.typed.len().saturating_sub(MAX_TYPED));
    }

    pub fn add_files(&mut self, files: impl IntoIterator<Item = (PathBuf, Protection)>) {
        for (file, guards) in files
            .into_iter()
            .filter(|(_, guards)| guards.hides_values())
        {
            self.files.entry(file).or_default().guards = guards;
        }
    }

    /// Judges the files anew if they were found under another policy.
    pub fn follow(&mut self, policy: &Policy, index: &Index) {
        if self.policy != policy.sources.digest() {
            (self.policy, self.searches) = (policy.sources.digest().to_owned(), BTreeMap::new());
            self.files.retain(|path, file| {
                file.guards = index.protection(path, false).unwrap_or_default();
                (file.stamp, file.values, file.probes) = Default::default();
                file.guards.hides_values()
            });
        }
    }

    /// Takes in a walk through all of a checkout's folders.
    pub fn add_found(&mut self, checkout: &Path, found: &Found) {
        let search = self.searches.entry(checkout.to_owned()).or_default();
        search.update(found, Protection::hides_values);
        self.add_files(found.files.iter().cloned());
    }

    /// Looks only where secret files are likely. Returns false if the checkout has never been walked to the end.
    pub fn look(&mut self, index: &Index) -> bool {
        let search = self
            .searches
            .get(index.checkout)
            .cloned()
            .unwrap_or_default();
        self.add_files(search.look(index));
        search.has_ended
    }

    pub fn start_turn(&mut self) {
        self.turn_started = stamp::now();
        self.made_folders.clear();
        self.files.retain(|_, file| file.was_there);
        self.searches.retain(|checkout, _| checkout.exists());
        (self.former).retain(|(time, _)| self.turn_started - time < FORMER_NANOSECONDS);
    }

    /// Takes digests of the files that have changed. `by_command` says that one of Claude's commands has just ended.
    pub fn read_files(&mut self, policy: &Policy, by_command: bool) {
        for (path, file) in &mut self.files {
            let stamp = Stamp::of_target(path);
            if stamp == file.stamp && (stamp.is_some() || !file.was_there) {
                continue;
            }
            let contents =
                Contents::read(path, file.guards, &policy.public_names, file.typed.as_ref());
            let Contents { values, public, .. } = contents.unwrap_or_default();
            let digested = |value: Value| {
                let digests = Digest::all(&value);
                (
                    Value {
                        text: String::new(),
                        ..value
                    },
                    digests,
                )
            };
            let values: Vec<Digested> = values.into_iter().map(digested).collect();
            let is_new =
                !file.was_there && stamp.is_some_and(|stamp| stamp.may_be_after(self.turn_started));
            let old_values = file.values.read();
            if values != old_values || is_new {
                file.is_generated = by_command && (is_new || file.is_generated);
            }
            let current: BTreeSet<&Digest> = values
                .iter()
                .flat_map(|(_, digests)| digests.first())
                .collect();
            for (value, digests) in old_values {
                if value.secrecy > Secrecy::Setting
                    && digests
                        .first()
                        .is_some_and(|plain| !current.contains(plain))
                {
                    // The user may have taken the value out in order to publish it.
                    let value = Value {
                        secrecy: Secrecy::Likely,
                        ..value
                    };
                    self.former.push((stamp::now(), (value, digests)));
                }
            }
            (file.values, file.public, file.was_there) =
                (StoredValues::of(&values), public, stamp.is_some());
            let widest = Contents::widest(path, file.guards);
            file.probes =
                widest.map(|contents| matcher::probes(&contents.values).into_iter().collect());
            file.stamp = stamp.filter(|stamp| !stamp.is_recent());
        }
        self.former
            .drain(..self.former.len().saturating_sub(MAX_FORMER));
    }
}
