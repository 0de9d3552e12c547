//! Keeps uncommitted work before it is at risk, tells what a call has changed, and puts it back. [`Restore`] has the
//! hook's steps.

mod built;
mod changes;
mod content;
mod git_moves;
mod hook;
mod keeper;
mod list;
mod losses;
mod migration;
mod prune;
mod report;
mod store;
mod turns;
mod undo;
mod unheld;
mod watch;

pub use content::Content;
pub use hook::Restore;
pub use list::Version;
pub use losses::{lost_work, too_large};
pub use store::Store;
pub use turns::TurnTimes;
pub use undo::{Versions, put_back};
