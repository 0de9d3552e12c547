//! The code behind `hookgate` and `hookgate-inbox`. Their command lines are the interface; this crate offers no other.

mod announce;
mod cli;
mod decide;
mod doctor;
mod effects;
mod format;
mod gate;
#[cfg(feature = "inbox")]
mod inbox;
mod install;
mod ledger;
mod pathname;
mod policy;
mod process;
mod project;
mod protocol;
mod rehearsal;
mod report;
mod text;

#[doc(hidden)]
pub use cli::run;
#[cfg(feature = "inbox")]
#[doc(hidden)]
pub use inbox::run_inbox;
