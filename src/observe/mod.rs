//! What prediction cannot see: secret values in output, and files that a command really changed.

pub mod filter;
pub mod index;
pub mod secrets;
