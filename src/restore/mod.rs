//! Keeps uncommitted work before it is at risk, tells what a call has changed, and puts it back. [`Restore`] has the
//! hook's steps.

mod at_risk;
mod built;
mod change;
mod choose;
mod content;
mod git_moves;
mod hook;
mod keeper;
mod list;
mod look;
mod losses;
mod migration;
mod notice;
mod prune;
mod report;
mod settle;
mod store;
pub mod stores;
mod turns;
mod undo;
mod watch;

pub use content::Content;
pub use hook::Restore;
pub use list::Version;
pub use losses::{lost_work, too_large};
pub use store::Store;
pub use turns::TurnTimes;
pub use undo::{Versions, put_back};
