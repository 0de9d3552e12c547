//! What is on the disk: a tree's protected and uncommitted files, and a session's state.

pub mod deliveries;
pub mod index;
pub mod session;
pub mod snapshot;
pub mod stamp;
pub mod status;
