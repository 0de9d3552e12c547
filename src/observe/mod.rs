//! What prediction cannot see: which files are there, and which a command really changed.

pub mod deliveries;
mod git_moves;
pub mod index;
pub mod kept;
pub mod session;
pub mod stamp;
mod version;
pub mod watch;
