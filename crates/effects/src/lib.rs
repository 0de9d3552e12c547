//! What a call would read, write and run.

mod git;
mod mcp;
mod shell;
#[cfg(test)]
mod tests;
mod tools;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hookgate_core::{Exposure, Run};
use hookgate_host::status::Status;
use hookgate_host::{Deadline, pathname};

pub use git::GitState;
pub use tools::{of, of_attachments};

/// What the policy protects, so that long lists of files can be cut to those that count, and the programs that it names.
pub trait Protected {
    fn covers(&self, file: &Path) -> bool;
    /// Whether the agent may not read or see the file, so that its text must stay out of the effects.
    fn is_secret(&self, file: &Path) -> bool;
    fn may_be_in(&self, folder: &Path) -> bool;
    /// The settings that `hookgate init` and `uninstall` rewrite.
    fn settings_file(&self) -> PathBuf;
    /// Whether some entry is about this program by name.
    fn names_program(&self, name: &str) -> bool;
    /// Whether an entry that chooses this run reads `command.input` or `command.sql`.
    fn reads_input_of(&self, run: &Run) -> bool;
    /// If the policy calls this run a runner, the arguments at which its command may start.
    fn commands_in(&self, run: &Run) -> Vec<usize>;
}

/// Where and when a call is being judged.
pub struct Context<'a> {
    pub cwd: &'a Path,
    pub root: &'a Path,
    pub protected: &'a dyn Protected,
    /// The uncommitted files of the checkout at this top, which other steps of the event may need too.
    pub status: &'a dyn Fn(&Path) -> Option<Rc<Status>>,
    pub deadline: Deadline,
    pub unset: Unset,
}

/// What a shell variable is taken to hold that neither the command nor the gate's environment sets.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    Unknown,
    Empty,
}

/// Whether a word that may as well be prose, a package or a branch is worth judging as this path.
fn looks_like_file(word: &str, path: &Path) -> bool {
    let has_dot = || {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().contains(&b'.'))
    };
    path.symlink_metadata().is_ok()
        || (has_dot() && !word.contains(char::is_whitespace) && !word.contains("://"))
}

/// Whether this is a secret file, or a folder in which any file would be one.
fn is_or_holds_secret(protected: &dyn Protected, path: &Path) -> bool {
    if path.is_dir() {
        protected.is_secret(&path.join("…"))
    } else {
        protected.is_secret(path)
    }
}

/// A search that only comes across secrets has its output filtered, so it is not meant to show them.
fn search_exposure(protected: &dyn Protected, path: &Path) -> Exposure {
    if path.is_dir() && !is_or_holds_secret(protected, path) {
        Exposure::None
    } else {
        Exposure::Prints
    }
}

/// The path, and what it would be on Windows. A server or a mounted drive may well read it that way.
fn spellings(text: &str, cwd: &Path) -> Vec<PathBuf> {
    let mut paths = vec![pathname::absolute(text, cwd)];
    if text.contains('\\') && !cfg!(windows) {
        paths.push(pathname::absolute(&text.replace('\\', "/"), cwd));
    }
    paths
}
