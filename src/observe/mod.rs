//! What prediction cannot see: secret values in output, and files that a command really changed.

pub mod deliveries;
pub mod filter;
mod git_moves;
pub mod index;
pub mod kept;
pub mod secrets;
pub mod session;
mod stamp;
mod version;
pub mod watch;
