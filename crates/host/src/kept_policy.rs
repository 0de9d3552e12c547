//! The policy that a session keeps, so that a command cannot change the rules which hold for it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hookgate_core::policy::{Source, Sources};
use hookgate_core::{Call, Event, EventKind, text};
use serde::{Deserialize, Serialize};

use crate::project::POLICY;
use crate::session::Session;
use crate::stamp::Stamp;
use crate::{Deadline, git, pathname, store};

const LAST_POLICY: &str = "policy";

pub struct KeptPolicy<'a>(pub &'a Session);

/// A policy that was in force, as it is stored.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// The project's own file comes first.
    files: Vec<Source>,
    /// The stamps that those files had.
    stamps: Vec<Option<Stamp>>,
    /// Whether one of those files held another text on disk, or was gone.
    differs: bool,
}

impl Saved {
    fn has_changed_on_disk(&self) -> bool {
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

impl KeptPolicy<'_> {
    /// The kept policy, if it holds in place of the one on disk. It does so when a command has changed the files, or
    /// when the project's file is gone.
    pub fn in_force(&self, event: Option<&Event>) -> Option<Vec<Source>> {
        let read = |folder: &Path| store::read::<Saved>(&folder.join(LAST_POLICY));
        let kind = event.map(|event| &event.kind);
        // The order of these reads matters: another hook writes the session's last policy before it removes a watch.
        let ended = match kind {
            Some(EventKind::After(call, _)) if call.command().is_some() => {
                read(&self.watch_of(call))
            }
            _ => None,
        };
        let (running, last) = (read(&self.background()), read(&self.0.folder));
        if ended.is_none() && running.is_none() && last.is_none() {
            return None;
        }
        let is_typed = matches!(kind, Some(EventKind::Prompt { is_typed: true, .. }));
        let is_saved_again = last
            .as_ref()
            .is_some_and(|last| last.differs && last.has_changed_on_disk());
        let running = running.filter(|_| !(is_typed && is_saved_again));
        let changed = [ended, running]
            .into_iter()
            .flatten()
            .find(Saved::has_changed_on_disk);
        let file = self.0.root.join(POLICY);
        let is_gone = |last: &Saved| {
            last.files
                .first()
                .is_some_and(|first| Path::new(&first.name) == file)
                && !file.exists()
        };
        let last =
            last.filter(|last| is_gone(last) || (last.differs && !last.has_changed_on_disk()));
        let is_settled = |kept: &Saved| {
            let mut files = kept.files.iter();
            !is_gone(kept)
                && files.all(|file| is_on_disk(file) || self.is_as_committed(Path::new(&file.name)))
        };
        let kept = changed
            .or(last)
            .filter(|kept| !(is_typed && is_settled(kept)))?;
        Some(kept.files)
    }

    /// Whether `HEAD` has the file as it is, or neither `HEAD` nor the work tree has it.
    fn is_as_committed(&self, file: &Path) -> bool {
        let (root, file) = (pathname::real(&self.0.root), pathname::real(file));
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
    pub fn keep(&self, policy: &Sources) -> io::Result<bool> {
        let last: Option<Saved> = store::read(&self.0.folder.join(LAST_POLICY));
        match last
            .is_some_and(|last| !last.has_changed_on_disk() && last.files.iter().eq(policy.files()))
        {
            true => Ok(false),
            false => self.keep_in(&self.0.folder, policy),
        }
    }

    /// Notes the policy in force before a command that may change its files.
    pub fn keep_for(&self, call: &Call, policy: &Sources) -> io::Result<()> {
        self.keep_in(&self.watch_of(call), policy).map(drop)
    }

    /// Checks the policy's files after a command that may have changed them, and at each event while one runs in the
    /// background. Says whether the session now keeps a policy that differs from the files. `is_agreed` is true if the
    /// user has let this call edit them.
    pub fn end_watch(
        &self,
        ended: Option<PathBuf>,
        goes_on: bool,
        is_agreed: bool,
        policy: &Sources,
    ) -> io::Result<bool> {
        let _lock = self.0.lock()?;
        let differs = !is_agreed && self.keep(policy)?;
        if is_agreed {
            let _ = fs::remove_file(self.background().join(LAST_POLICY));
        } else if goes_on || differs && self.background().exists() {
            self.keep_in(&self.background(), policy)?;
        }
        ended.map(fs::remove_dir_all).transpose().map(|_| differs)
    }

    fn keep_in(&self, folder: &Path, policy: &Sources) -> io::Result<bool> {
        let kept = Saved {
            stamps: stamps(policy.files()),
            differs: !policy.files().all(is_on_disk),
            files: policy.files().cloned().collect(),
        };
        store::overwrite(&folder.join(LAST_POLICY), &kept).map(|()| kept.differs)
    }

    /// The folder that holds the policy under which a command started.
    pub fn watch_of(&self, call: &Call) -> PathBuf {
        self.watches().join(&text::digest(call.key())[..16])
    }

    /// The folder that holds the policy of all that runs in the background.
    pub fn background(&self) -> PathBuf {
        self.0.folder.join("background")
    }

    fn watches(&self) -> PathBuf {
        self.0.folder.join("watches")
    }

    /// Call this when nothing runs any more. A command that the user refused leaves its watch behind until then.
    pub fn drop_watches(&self) {
        for folder in [self.watches(), self.background()] {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
