//! The code behind the `hookgate` executable. The command line is the interface; this crate offers no other.

mod announce;
mod cli;
mod decide;
mod doctor;
mod effects;
mod format;
mod gate;
mod install;
mod ledger;
mod pathname;
mod policy;
mod project;
mod protocol;
mod rehearsal;
mod report;
mod text;

#[doc(hidden)]
pub use cli::run;
