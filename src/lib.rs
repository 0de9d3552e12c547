//! The code behind hookgate's executables. Their command lines are the interface; this crate offers no other.

mod checks;
mod cli;
mod clients;
mod context;
mod format;
mod gate;
mod hook;
mod paths;
mod replay;
mod restore;
mod secrets;
mod setup;
mod workspace;

#[doc(hidden)]
pub use cli::run_inbox;
#[doc(hidden)]
pub use cli::{run, run_postgres};
