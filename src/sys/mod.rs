//! The operating system: processes, paths, git and the state folder.

mod deadline;
pub mod git;
pub mod lookup;
pub mod pathname;
pub mod process;
pub mod project;
#[cfg(unix)]
pub mod resident;
#[cfg(unix)]
pub mod signals;
pub mod store;
pub mod walk;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use deadline::Deadline;

/// A variable that holds a path. Empty counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// What these mutexes hold stays whole through a panic.
pub fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
