//! What a call would read, write and run.

pub mod run;
pub mod run_ids;
pub mod sql;
pub mod walk;

use std::path::{Path, PathBuf};

use crate::{Run, RunIds, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    /// Creating, moving, deleting and changing the mode count as writes too.
    Write,
}

impl Access {
    pub fn plain_exposure(self) -> Exposure {
        match self {
            Self::Read => Exposure::Prints,
            Self::Write => Exposure::None,
        }
    }
}

/// What becomes of the content that is read, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// A program only uses the content. A write exposes nothing either, unless it moves the content into a stash.
    None,
    /// The content is meant to appear in the call's output.
    Prints,
    /// The content is meant to land in another file, a commit or another machine.
    Copies,
}

/// How much of a file's content a write displaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Displaces {
    /// The write appends.
    Nothing,
    /// The write edits the file in place.
    Part,
    All,
}

#[derive(Default)]
pub struct Effects {
    pub touches: Vec<Touch>,
    /// The runs, in the order that they would start.
    pub runs: Vec<Run>,
    /// The runs that must have succeeded if the whole call does.
    pub proved: RunIds,
    pub is_command: bool,
    /// Whether the call may change files that `touches` does not name.
    pub is_opaque: bool,
    /// Whether the call starts something that it does not wait for.
    pub leaves_running: bool,
    /// Why `touches` may lack some files: git or a walk has not ended in time.
    pub doubt: Option<&'static str>,
}

#[derive(Clone)]
pub struct Touch {
    pub access: Access,
    /// The path is absolute, but as written: links and `..` are still in it.
    pub path: PathBuf,
    pub extent: Extent,
    /// In a command, the exposure is worked out only for what may be secret.
    pub exposure: Exposure,
    /// The touch is part of git's own move from one commit to another: switch, merge, rebase, stash, bisect or pull.
    pub is_git_move: bool,
    /// This is false for a write that needs the file to be there already, such as a removal.
    pub may_create: bool,
    /// The touch deletes the path, or moves it away.
    pub removes: bool,
    /// Whether a write appends, edits in place, or replaces the file.
    pub displaces: Displaces,
    /// The touch throws the content away: it deletes the path, or moves another over it.
    pub discards: bool,
    /// Whether a link at the end of the path is followed. `rm` acts on the link itself.
    pub follows: bool,
    /// The file is only started, as a program or a script.
    pub starts: bool,
    /// The run that makes the touch. A redirection has none: the shell opens that file.
    pub run: Option<usize>,
    /// How many runs have started before the touch.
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

impl Effects {
    /// The run that makes this touch and, if that only loads the file for a program that it starts, that program.
    pub fn users(&self, touch: &Touch) -> impl Iterator<Item = &Run> {
        let runs = touch
            .run
            .and_then(|run| self.runs.get(run..))
            .unwrap_or_default();
        let is_loaded = touch.access == Access::Read && touch.exposure == Exposure::None;
        let started = runs
            .iter()
            .zip(runs.iter().skip(1))
            .take_while(move |(outer, inner)| {
                is_loaded
                    && inner
                        .runner
                        .as_ref()
                        .is_some_and(|runner| runner.id == outer.id)
            });
        runs.first()
            .into_iter()
            .chain(started.map(|(_, inner)| inner))
    }

    pub fn touch(&mut self, access: Access, path: &Path, extent: Extent) {
        let after_runs = self.runs.len();
        self.touches.push(Touch {
            access,
            path: path.to_owned(),
            extent,
            exposure: access.plain_exposure(),
            is_git_move: false,
            may_create: true,
            removes: false,
            displaces: Displaces::All,
            discards: false,
            follows: true,
            starts: false,
            run: None,
            after_runs,
        });
    }
}

/// git, or a walk through files, has not ended in time. The string is the message.
#[derive(Clone, Debug)]
pub struct TooSlow(pub String);

impl std::fmt::Display for TooSlow {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for TooSlow {}
