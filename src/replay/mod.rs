//! Trying a policy without a client: a team's own cases, and recordings of live sessions.

mod cases;
mod recorder;
mod scenario;
mod session;

use anyhow::Result;
use serde_json::Value;

pub use cases::TestRun;
pub use recorder::record;
pub use session::Session;

use crate::agents::{self, Payload};
use crate::gate::Gate;
use crate::model::{Answer, Event, RequestKind, Status, Verdict, text};
use crate::sys::Deadline;

/// Judges one recorded event, at its own time.
pub fn play<T>(
    gate: &mut Gate,
    record: &Value,
    then: impl FnOnce(&Event, Answer) -> Result<T>,
) -> Result<T> {
    if let Some(at) = record["at"].as_str() {
        gate.recorded_time = Some(text::time(at)?);
    }
    let payload = Payload::new(record.to_string().into_bytes());
    let event = payload.event(agents::DEFAULT)?;
    if record["granted"] == true {
        let ledger = gate.ledger(Deadline::for_event())?;
        for request in ledger.requests_of(&event.session)? {
            if request.status == Status::Open && request.kind == RequestKind::Approval {
                ledger.decide(&request.name(), Verdict::Approved, "the recording", "")?;
            }
        }
    }
    then(&event, gate.answer(&event))
}
