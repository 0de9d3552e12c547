//! Requests: how the gate holds a call for a person, and how people see and decide it.

pub mod announce;
mod change;
mod customer;
mod handoff;
mod hook;
mod judge;
mod listing;
mod progress;
mod queue;
pub mod search;
mod summary;

pub use change::amount_field;
pub use handoff::Handoff;
pub use hook::{CallKey, Claim, SessionRequests};
pub use judge::{Judge, Preview};
pub use listing::{Listing, StepRow};
pub use queue::{Choice, Opened, Queue};
