//! The code behind hookgate's executables. Their command lines are the interface; this crate offers no other.

mod agents;
mod cli;
mod decide;
mod effects;
mod format;
mod gate;
#[cfg(feature = "inbox")]
mod inbox;
mod install;
mod ledger;
mod model;
mod observe;
mod policy;
mod queue;
mod replay;
mod report;
mod restore;
mod secrets;
mod sys;

#[cfg(feature = "inbox")]
#[doc(hidden)]
pub use cli::run_inbox;
#[doc(hidden)]
pub use cli::{run, run_postgres};
