//! Keeps uncommitted work before it is at risk, tells what a call has changed, and puts it back. [`Keeper`] has the
//! hook's steps.

mod built;
mod content;
mod git_moves;
mod hook;
mod list;
mod losses;
mod migration;
mod prune;
mod store;
mod turns;
mod undo;
mod unheld;
mod watch;

pub use content::Content;
pub use hook::{Change, Keeper};
pub use list::Version;
pub use losses::{lost_work, too_large};
pub use prune::all_projects as prune;
pub use store::Store;
pub use turns::Turns;
pub use undo::{Versions, put_back};
pub use watch::{Course, Running};
