//! What is remembered of one session on this machine, until it ends.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::policy::{Source, Sources};
use hookgate_core::{Call, Event, EventKind, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::project::{self, POLICY};
use crate::{Deadline, git, pathname, store};

const LAST_POLICY: &str = "policy";
const STOP_REASONS: &str = "stop-reasons";

pub struct Session {
    folder: PathBuf,
    root: PathBuf,
}

/// A policy that was in force.
#[derive(Serialize, Deserialize)]
struct KeptPolicy {
    /// The project's own comes first.
    files: Vec<Source>,
    /// Of those files at that time.
    stamps: Vec<Option<Stamp>>,
    /// Whether one of them held another text, or was gone.
    differs: bool,
}

impl KeptPolicy {
    fn is_touched(&self) -> bool {
        stamps(self.files.iter()) != self.stamps
    }
}

fn stamps<'a>(files: impl Iterator<Item = &'a Source>) -> Vec<Option<Stamp>> {
    files
        .map(|file| Stamp::of_target(Path::new(&file.name)))
        .collect()
}

fn is_on_disk(file: &Source) -> bool {
    crate::policy_files::read(Path::new(&file.name)).is_ok_and(|now| now.text == file.text)
}

impl Session {
    pub fn new(id: &str, root: &Path) -> Result<Self> {
        let name = &text::digest(format!("{id}\0{}", root.display()))[..24];
        Ok(Self {
            folder: project::state_home()?.join("sessions").join(name),
            root: root.to_owned(),
        })
    }

    /// It differs for each session and root.
    pub fn name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    /// The folder that holds the policy under which a command started.
    pub fn watch_of(&self, call: &Call) -> PathBuf {
        self.watches().join(&text::digest(call.key())[..16])
    }

    /// The same for all that runs in the background.
    pub fn background(&self) -> PathBuf {
        self.folder.join("background")
    }

    fn watches(&self) -> PathBuf {
        self.folder.join("watches")
    }

    /// The folder of the calls that came with no id.
    pub fn calls(&self) -> PathBuf {
        self.folder.join("calls")
    }

    pub fn add_stop_reason(&self, reason: &str) -> io::Result<()> {
        let (_lock, file) = (self.lock()?, self.folder.join(STOP_REASONS));
        let mut reasons: BTreeSet<String> = store::read(&file).unwrap_or_default();
        reasons.insert(reason.to_owned());
        store::write(&file, &reasons)
    }

    /// Whether a prompt repeats why a stop was blocked. Any other prompt ends the wait for that.
    pub fn is_stop_reason(&self, prompt: &str) -> bool {
        let file = self.folder.join(STOP_REASONS);
        let reasons: Vec<String> = store::read(&file).unwrap_or_default();
        let is_repeated = reasons.iter().any(|reason| prompt.contains(reason.trim()));
        if !is_repeated {
            let _ = fs::remove_file(file);
        }
        is_repeated
    }

    pub fn lock(&self) -> io::Result<fs::File> {
        store::lock(&self.folder)
    }

    /// A lock of its own for one part of the state, which is kept in a folder of that name.
    pub fn lock_for(&self, name: &str) -> io::Result<fs::File> {
        store::lock(&self.folder.join(name))
    }

    /// The policy that holds in place of the file's: the one that a command has changed, or the last one if the
    /// file is gone.
    pub fn policy(&self, event: Option<&Event>) -> Option<Vec<Source>> {
        let read = |folder: &Path| store::read::<KeptPolicy>(&folder.join(LAST_POLICY));
        let kind = event.map(|event| &event.kind);
        // In this order, since another hook writes the last one before it removes a watch.
        let ended = match kind {
            Some(EventKind::After(call, _)) if call.command().is_some() => {
                read(&self.watch_of(call))
            }
            _ => None,
        };
        let (running, last) = (read(&self.background()), read(&self.folder));
        if ended.is_none() && running.is_none() && last.is_none() {
            return None;
        }
        let is_typed = matches!(kind, Some(EventKind::Prompt { is_typed: true, .. }));
        let is_saved_again = last
            .as_ref()
            .is_some_and(|last| last.differs && last.is_touched());
        let running = running.filter(|_| !(is_typed && is_saved_again));
        let changed = [ended, running]
            .into_iter()
            .flatten()
            .find(KeptPolicy::is_touched);
        let file = self.root.join(POLICY);
        let is_gone = |last: &KeptPolicy| {
            last.files
                .first()
                .is_some_and(|first| Path::new(&first.name) == file)
                && !file.exists()
        };
        let last = last.filter(|last| is_gone(last) || (last.differs && !last.is_touched()));
        let is_settled = |kept: &KeptPolicy| {
            let mut files = kept.files.iter();
            !is_gone(kept)
                && files.all(|file| is_on_disk(file) || self.is_as_committed(Path::new(&file.name)))
        };
        let kept = changed
            .or(last)
            .filter(|kept| !(is_typed && is_settled(kept)))?;
        Some(kept.files)
    }

    /// Also true of a file in the repository that neither the work tree nor `HEAD` has.
    fn is_as_committed(&self, file: &Path) -> bool {
        let (root, file) = (pathname::real(&self.root), pathname::real(file));
        let Some((top, name)) =
            git::top(&root).and_then(|top| Some((top, file.strip_prefix(top).ok()?)))
        else {
            return false;
        };
        let ask = |question: &[&str]| git::at(top, Deadline::for_event()).ask(question, b"");
        let name = name
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/");
        let committed = ask(&["rev-parse", &format!("HEAD:{name}")]);
        (committed.is_some() || !file.exists()) && ask(&["hash-object", "--", &name]) == committed
    }

    /// Notes the policy in force. Says whether its files have come to differ from it since last time.
    pub fn keep_policy(&self, policy: &Sources) -> io::Result<bool> {
        let last: Option<KeptPolicy> = store::read(&self.folder.join(LAST_POLICY));
        match last.is_some_and(|last| !last.is_touched() && last.files.iter().eq(policy.files())) {
            true => Ok(false),
            false => self.keep_policy_in(&self.folder, policy),
        }
    }

    /// Before a command that may change the policy's files.
    pub fn keep_policy_for(&self, call: &Call, policy: &Sources) -> io::Result<()> {
        self.keep_policy_in(&self.watch_of(call), policy).map(drop)
    }

    /// After it, and at each event while one runs in the background. Says whether the session now keeps a policy that
    /// differs from the files'. `is_agreed` if the user has let this call edit them.
    pub fn end_watch(
        &self,
        ended: Option<PathBuf>,
        goes_on: bool,
        is_agreed: bool,
        policy: &Sources,
    ) -> io::Result<bool> {
        let _lock = self.lock()?;
        let differs = !is_agreed && self.keep_policy(policy)?;
        if is_agreed {
            let _ = fs::remove_file(self.background().join(LAST_POLICY));
        } else if goes_on || differs && self.background().exists() {
            self.keep_policy_in(&self.background(), policy)?;
        }
        ended.map(fs::remove_dir_all).transpose().map(|_| differs)
    }

    fn keep_policy_in(&self, folder: &Path, policy: &Sources) -> io::Result<bool> {
        let kept = KeptPolicy {
            stamps: stamps(policy.files()),
            differs: !policy.files().all(is_on_disk),
            files: policy.files().cloned().collect(),
        };
        store::write(&folder.join(LAST_POLICY), &kept).map(|()| kept.differs)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        store::read(&self.folder.join(name))
    }

    /// Reads it and removes it.
    pub fn take<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.read(name)
            .filter(|_| fs::remove_file(self.folder.join(name)).is_ok())
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        store::write(&self.folder.join(name), value)
    }

    /// Adds to a set that is seldom read, without reading it.
    pub fn append(&self, name: &str, numbers: BTreeSet<u64>) -> io::Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        project::create_private(&self.folder)?;
        let bytes = Vec::from_iter(numbers.into_iter().flat_map(u64::to_le_bytes));
        let mut options = fs::File::options();
        (options
            .create(true)
            .append(true)
            .open(self.folder.join(name))?)
        .write_all(&bytes)
    }

    pub fn appended(&self, name: &str) -> BTreeSet<u64> {
        let bytes = fs::read(self.folder.join(name)).unwrap_or_default();
        let numbers = bytes.as_chunks().0.iter();
        numbers.map(|number| u64::from_le_bytes(*number)).collect()
    }

    /// For when nothing runs any more. A command that the user refused has left its watch behind.
    pub fn drop_watches(&self) {
        for folder in [self.watches(), self.background()] {
            let _ = fs::remove_dir_all(folder);
        }
    }

    pub fn end(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Removes what sessions that were killed have left.
    pub fn prune_others(&self) {
        let Some(sessions) = self.folder.parent() else {
            return;
        };
        // Under format 2 these held copies of secret files.
        for other in store::entries(sessions) {
            for copies in ["watches", "background", "copies"] {
                store::prune(&other.path().join(copies), 2 * store::DAY);
            }
        }
        store::prune(sessions, 30 * store::DAY);
    }
}
