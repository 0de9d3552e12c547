//! What is remembered of one session on this machine, until it ends.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::model::{Call, Event, EventKind, text};
use crate::policy::Source;
use crate::sys::project::{self, POLICY};
use crate::sys::{Deadline, git, process, store};

const LAST_POLICY: &str = "policy";
const FILTER: &str = "filter";
const UNREPORTED: &str = "unreported";

pub struct Session {
    folder: PathBuf,
    root: PathBuf,
}

/// A policy that was in force.
#[derive(Serialize, Deserialize)]
struct KeptPolicy {
    text: String,
    /// Of the policy's file at that time.
    stamp: Option<Stamp>,
    /// Whether that file held another text, or was gone.
    differs: bool,
}

impl Session {
    pub fn new(id: &str, root: &Path) -> Result<Self> {
        let name = &text::digest(format!("{id}\0{}", root.display()))[..24];
        Ok(Self {
            folder: project::state_home()?.join("sessions").join(name),
            root: root.to_owned(),
        })
    }

    /// The folder of a command's watch.
    pub fn watch_of(&self, call: &Call) -> PathBuf {
        let id = call.id.clone().unwrap_or_else(|| call.fingerprint());
        self.watches().join(&text::digest(id)[..16])
    }

    /// The folder of the one watch over all that runs in the background.
    pub fn background(&self) -> PathBuf {
        self.folder.join("background")
    }

    fn watches(&self) -> PathBuf {
        self.folder.join("watches")
    }

    /// Copies that hold no secret, which one command after another shares.
    pub(super) fn copies(&self) -> PathBuf {
        self.folder.join("copies")
    }

    pub fn lock(&self) -> io::Result<fs::File> {
        store::lock(&self.folder)
    }

    /// The policy that holds in place of the file's: the one that a command has changed, or the last one if the
    /// file is gone.
    pub fn policy(&self, event: Option<&Event>) -> Option<Source> {
        let file = self.root.join(POLICY);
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
        let stamp = Stamp::of_target(&file);
        let is_typed = matches!(kind, Some(EventKind::Prompt { is_typed: true, .. }));
        let is_saved_again = last
            .as_ref()
            .is_some_and(|last| last.differs && last.stamp != stamp);
        let running = running.filter(|_| !(is_typed && is_saved_again));
        let changed = [ended, running]
            .into_iter()
            .flatten()
            .find(|kept| kept.stamp != stamp);
        let last = last.filter(|last| stamp.is_none() || (last.differs && last.stamp == stamp));
        let kept = changed
            .or(last)
            .filter(|_| !(is_typed && self.is_policy_committed()))?;
        Some(Source::new(file.display().to_string(), &kept.text))
    }

    fn is_policy_committed(&self) -> bool {
        let ask = |question: &[&str]| {
            process::stdout(
                git::command(&self.root).args(question),
                b"",
                Deadline::for_event(),
            )
        };
        ask(&["hash-object", POLICY])
            .is_some_and(|blob| Some(blob) == ask(&["rev-parse", &format!("HEAD:./{POLICY}")]))
    }

    /// Notes the policy in force. Says whether the file has come to differ from it since last time.
    pub fn keep_policy(&self, policy: &Source) -> io::Result<bool> {
        let last: Option<KeptPolicy> = store::read(&self.folder.join(LAST_POLICY));
        let stamp = Stamp::of_target(&self.root.join(POLICY));
        match last.is_some_and(|last| last.stamp == stamp && last.text == policy.text) {
            true => Ok(false),
            false => self.keep_policy_in(&self.folder, policy),
        }
    }

    pub(super) fn keep_policy_in(&self, folder: &Path, policy: &Source) -> io::Result<bool> {
        let file = self.root.join(POLICY);
        let stamp = Stamp::of_target(&file);
        let differs = !Source::read(&file).is_ok_and(|now| now.text == policy.text);
        let kept = KeptPolicy {
            text: policy.text.clone(),
            stamp,
            differs,
        };
        store::write(&folder.join(LAST_POLICY), &kept).map(|()| differs)
    }

    /// Lets the policy's file hold again.
    pub fn forget_policy_in(&self, watch: &Path) {
        let _ = fs::remove_file(watch.join(LAST_POLICY));
    }

    pub fn note_filter(&self, program: &Path) -> io::Result<()> {
        store::write(&self.folder.join(FILTER), &program)
    }

    /// Whether the client passes each command's output through the filter.
    pub fn has_filter(&self) -> bool {
        store::read::<PathBuf>(&self.folder.join(FILTER)).is_some_and(|program| program.is_file())
    }

    /// Notes changed files that Claude has yet to report.
    pub fn add_unreported(&self, files: impl IntoIterator<Item = PathBuf>) -> io::Result<()> {
        let mut all = self.take_unreported();
        all.extend(files);
        store::write(&self.folder.join(UNREPORTED), &all)
    }

    pub fn take_unreported(&self) -> Vec<PathBuf> {
        let file = self.folder.join(UNREPORTED);
        store::read(&file)
            .filter(|_| fs::remove_file(&file).is_ok())
            .unwrap_or_default()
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

    /// Removes what sessions that were killed have left: their copies after a day, and the rest after a month.
    pub fn prune_others(&self) {
        let Some(sessions) = self.folder.parent() else {
            return;
        };
        for other in store::entries(sessions) {
            for copies in ["watches", "background", "copies"] {
                store::prune(&other.path().join(copies), store::DAY);
            }
        }
        store::prune(sessions, 30 * store::DAY);
    }
}
