//! Events, the policy and the decision. Nothing in this crate touches a file, a clock or a process.

pub mod decide;
mod effects;
mod event;
pub mod history;
pub mod json;
pub mod money;
pub mod path;
pub mod policy;
mod record;
mod request;
pub mod secret;
pub mod text;

pub use effects::TooSlow;
pub use effects::run::{Run, writes_arguments};
pub use effects::run_ids::RunIds;
pub use effects::walk::{Advice, Walk};
pub use effects::{Access, Displaces, Effects, Exposure, Extent, Touch, sql};
pub use event::answer::{Answer, Verdict};
pub use event::call::{
    Action, Call, Fields, Outcome, Response, Shell, each_scalar, parent_mut, scalars,
};
pub use event::tool::{self, ToolId, ToolPattern};
pub use event::{Event, EventKind, Stage, TaskEnding};
pub use money::amount;
pub use record::{Evidence, Expected, Record};
pub use request::state::{Expiry, RequestOutcome, RequestState, Status};
pub use request::step::{Approvers, Person, Step, StepKind};
pub use request::{
    Change, Decided, HeldCall, Hold, Request, RequestDetail, RequestKind, require_approver,
    require_step,
};

pub type Time = chrono::DateTime<chrono::Utc>;

/// A range of bytes in the policy's text.
pub type Span = std::ops::Range<usize>;

/// How deep JSON, shell text and expressions may nest.
pub const MAX_NESTING: usize = 100;
