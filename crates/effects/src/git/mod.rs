//! The one reader of git's subcommands.
//!
//! `files` tells the shell which files a run of git would touch. `state` tells a policy how git would stand by then.

mod ask;
mod command;
mod files;
mod state;
mod words;

use hookgate_core::Run;

pub use files::note_touches;
pub use state::GitState;

use self::command::GitCommand;

/// The subcommands that can throw uncommitted work away.
#[rustfmt::skip]
const DISCARDING: &[&str] = &[
    "reset", "clean", "checkout", "switch", "restore", "stash", "rm", "worktree", "checkout-index", "read-tree",
];

/// Marks the runs of git that may discard work. The subcommand decides, whichever files it touches now.
pub fn mark_discarding(runs: &mut [Run]) {
    for run in runs.iter_mut().filter(|run| run.program == "git") {
        run.may_discard = GitCommand::of(run).is_some_and(|command| command.is(DISCARDING));
    }
}
