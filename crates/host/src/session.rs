//! What is remembered of one session on this machine, until it ends.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::text;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{project, store};

const STOP_REASONS: &str = "stop-reasons";

pub struct Session {
    pub(crate) folder: PathBuf,
    pub(crate) root: PathBuf,
}

impl Session {
    pub fn new(id: &str, root: &Path) -> Result<Self> {
        let name = &text::digest(format!("{id}\0{}", root.display()))[..24];
        Ok(Self {
            folder: project::state_home()?.join("sessions").join(name),
            root: root.to_owned(),
        })
    }

    /// A name that differs for each session and root.
    pub fn name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    /// The folder of the calls that came with no id.
    pub fn calls(&self) -> PathBuf {
        self.folder.join("calls")
    }

    pub fn add_stop_reason(&self, reason: &str) -> io::Result<()> {
        let (_lock, file) = (self.lock()?, self.folder.join(STOP_REASONS));
        let mut reasons: BTreeSet<String> = store::read(&file).unwrap_or_default();
        reasons.insert(reason.to_owned());
        store::overwrite(&file, &reasons)
    }

    /// Whether a prompt repeats the reason for which a stop was blocked. Any other prompt clears the stored reasons.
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

    /// Locks only the part of the state that is kept in the folder with this name.
    pub fn lock_for(&self, name: &str) -> io::Result<fs::File> {
        store::lock(&self.folder.join(name))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        store::read(&self.folder.join(name))
    }

    /// Reads a value and removes it.
    pub fn take<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.read(name)
            .filter(|_| fs::remove_file(self.folder.join(name)).is_ok())
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        store::overwrite(&self.folder.join(name), value)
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

    pub fn has_appended(&self, name: &str, number: u64) -> bool {
        let bytes = fs::read(self.folder.join(name)).unwrap_or_default();
        bytes
            .as_chunks()
            .0
            .iter()
            .rev()
            .any(|other| *other == number.to_le_bytes())
    }

    pub fn appended(&self, name: &str) -> BTreeSet<u64> {
        let bytes = fs::read(self.folder.join(name)).unwrap_or_default();
        let numbers = bytes.as_chunks().0.iter();
        numbers.map(|number| u64::from_le_bytes(*number)).collect()
    }

    pub fn end(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Removes what sessions that were killed have left.
    pub fn prune_others(&self) {
        let Some(sessions) = self.folder.parent() else {
            return;
        };
        // Under format 2 these folders held copies of secret files.
        for other in store::entries(sessions) {
            for copies in ["watches", "background", "copies"] {
                store::prune(&other.path().join(copies), 2 * store::DAY);
            }
        }
        store::prune(sessions, 30 * store::DAY);
    }
}
