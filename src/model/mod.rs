//! The values that every other part speaks in. Nothing here does I/O or knows a client.

pub mod amount;
mod answer;
mod call;
mod effects;
mod event;
mod finding;
mod git;
pub mod history;
pub mod json;
pub mod money;
mod record;
mod refusal;
mod request;
mod run;
pub mod secret;
mod sites;
pub mod sql;
mod standing;
mod step;
pub mod text;
mod tool;
mod walk;

pub use answer::{Answer, Verdict};
pub use call::{Action, Call, Fields, Outcome, Response, Shell, each_scalar, parent_mut, scalars};
pub use effects::{Access, Displaces, Effects, Exposure, Extent, Touch};
pub use event::{Event, EventKind, Stage, TaskEnding};
pub use finding::{Findings, Level};
pub use git::{GitCommand, TooSlow};
pub use record::{Evidence, Expected, Record};
pub use request::{Change, HeldCall, Hold, Request, RequestDetail, RequestKind};
pub use run::Run;
pub use sites::Sites;
pub use standing::{Decided, Expiry, RequestOutcome, Standing, Status};
pub use step::{Approvers, Person, Step, StepKind};
pub use tool::{ToolId, ToolNames, ToolPattern};
pub use walk::{Advice, Walk};

pub type Time = chrono::DateTime<chrono::Utc>;

/// Bytes of the policy's text.
pub type Span = std::ops::Range<usize>;

/// How deep JSON, shell text and expressions may nest.
pub const MAX_NESTING: usize = 100;
