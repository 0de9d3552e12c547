//! What a call would read, write and run.

mod mcp;
mod shell;
mod tools;
mod walk;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use tools::{mentions, of};
pub use walk::{Advice, GaveUp, Walk, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    /// Also creating, moving, deleting and changing the mode.
    Write,
}

#[derive(Default)]
pub struct Effects {
    pub touches: Vec<Touch>,
    /// In the order that they would start.
    pub runs: Vec<Run>,
    /// The sites of the runs that must have succeeded if the whole call does.
    pub proved: BTreeSet<usize>,
    pub is_command: bool,
}

#[derive(Clone)]
pub struct Touch {
    pub access: Access,
    /// Absolute, as written: links and `..` are still in it.
    pub path: PathBuf,
    pub extent: Extent,
    /// False when a link at the end of the path is itself the object, as with `rm`.
    pub follows: bool,
    /// The run that does it. A redirection has none: the shell opens that file.
    pub run: Option<usize>,
    /// How many runs have started by then.
    pub after_runs: usize,
}

#[derive(Clone)]
pub enum Extent {
    /// The path alone.
    File,
    /// The path alone, as a folder.
    Folder,
    /// The path and, if it is a folder, what this walk finds in it.
    Tree(Walk),
    /// The path, and below it every name that this other folder holds: where a copy or a move lands.
    Mirror(PathBuf, Walk),
}

/// A program that a command would start.
#[derive(Clone, Default)]
pub struct Run {
    /// Without its folder.
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    /// Each option on its own, with any value: `-uf` is `-u` and `-f`.
    pub options: Vec<(String, Option<String>)>,
    /// With whether each may really be the value of the option before it.
    pub operands: Vec<(String, bool)>,
    /// Equal for runs of the same words in the same place of the text.
    pub site: usize,
    /// The sites that have succeeded whenever this starts.
    pub after: BTreeSet<usize>,
    /// Whether it may change files that its command line does not name.
    pub is_opaque: bool,
}

impl Run {
    /// Also after `--`, which passes options on to a script.
    fn has_word(&self, words: &str) -> bool {
        self.arguments.iter().any(|argument| among(words, argument))
    }

    /// It succeeds without doing its work.
    pub fn is_dry_run(&self) -> bool {
        self.has_word("-h --help --version --no-run --dry-run --collect-only --co --list --listTests")
    }

    /// A formatter or fixer, which finds by itself the files that it changes.
    pub fn rewrites_sources(&self) -> bool {
        let subcommand = self.operands.iter().map(|(word, _)| word.as_str()).find(|word| *word != "run").unwrap_or("");
        let formats = among("black isort rustfmt", &self.program) || among("fmt format fix lint:fix", subcommand);
        self.has_word("--fix --write") || (formats && !self.has_word("--check --diff"))
    }
}

/// What the policy protects, so that long lists of files can be cut to those that count.
pub trait Protected {
    fn covers(&self, file: &Path) -> bool;
    fn may_be_in(&self, folder: &Path) -> bool;
}

/// Where and when a call is being judged.
pub struct Setting<'a> {
    pub cwd: &'a Path,
    pub root: &'a Path,
    pub protected: &'a dyn Protected,
    pub deadline: Deadline,
}

/// The time that one call may spend on the file system. It ends soon enough to say so before the deadline.
#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn start() -> Self {
        Self(Instant::now() + Duration::from_millis(3500))
    }

    pub fn is_over(self) -> bool {
        Instant::now() > self.0
    }

    fn left(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }
}

impl Effects {
    fn touch(&mut self, access: Access, path: &Path, extent: Extent) {
        let after_runs = self.runs.len();
        self.touches.push(Touch { access, path: path.to_owned(), extent, follows: true, run: None, after_runs });
    }
}

/// Whether `word` is in a list of words separated by spaces.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Whether a word that may as well be prose, a package or a branch is worth judging as this path.
fn looks_like_file(word: &str, path: &Path) -> bool {
    let has_dot = || path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'.'));
    path.symlink_metadata().is_ok() || (has_dot() && !word.contains(char::is_whitespace) && !word.contains("://"))
}
