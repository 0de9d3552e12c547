//! This machine: its processes and paths, git, and what hookgate keeps here between events.

mod deadline;
pub mod git;
pub mod index;
pub mod kept_policy;
pub mod lookup;
mod name_parts;
pub mod pathname;
pub mod policy_files;
pub mod process;
pub mod project;
#[cfg(unix)]
pub mod resident;
pub mod session;
#[cfg(unix)]
pub mod signals;
pub mod snapshot;
pub mod stamp;
pub mod status;
pub mod store;
pub mod walk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use deadline::Deadline;

/// The path in an environment variable. An empty variable counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// A file's text: UTF-8, or what its byte order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(hookgate_core::text::decode(&std::fs::read(path)?).into_owned())
}

/// Locks even a poisoned mutex. No value that is locked this way is left half changed by a panic.
pub fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The name of the account that is running this.
pub fn account() -> String {
    let named = ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(variable);
    let named = named.map(|name| name.to_string_lossy().into_owned());
    (named.or_else(|| whoami::username().ok())).unwrap_or_else(|| "an unnamed account".into())
}
