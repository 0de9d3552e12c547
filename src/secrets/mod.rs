//! Keeps secret values from Claude, and from all that it writes or sends. [`Hiding`] has the hook's steps.
#![cfg_attr(not(unix), allow(dead_code, reason = "only the filter streams"))]

mod committed;
mod contents;
mod digests;
mod edited;
mod entries;
pub mod filter;
mod hashes;
mod hider;
mod hook;
mod input;
mod known;
mod matcher;
mod naming;
mod own;
mod placeholders;
mod project;
mod random;
mod readings;
mod shapes;
mod shared;
mod shell;
mod spellings;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod values;

pub use hook::Hiding;
pub use input::pass_harmless_copies;
pub use project::Secrets;
pub use shared::folder as filter_folder;
