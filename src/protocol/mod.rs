//! Claude Code's JSON, in and out.

mod answer;
mod call;
mod event;
mod recording;
mod transcript;
mod wire;

pub use answer::Answer;
pub use call::{Call, Outcome, Tool};
pub use event::{Event, Kind, Moment};
pub use recording::Recording;
pub use wire::{MAX_EVENT_BYTES, MAX_NESTING, Wire};
