//! Trying a policy without a client: a team's own cases, and recordings of live sessions.

mod cases;
mod recorder;
mod scenario;
mod session;

use anyhow::Result;
use hookgate_core::{Answer, Event, Person, Request, RequestKind, Step, StepKind, Time, text};
use hookgate_host::Deadline;
use hookgate_ledger::Ledger;
use serde_json::Value;

pub use cases::TestRun;
pub use recorder::record;
pub use session::Session;

use crate::clients::Records;
use crate::gate::Gate;

/// Judges one recorded event, at its own time.
pub fn play<T>(
    gate: &mut Gate,
    record: &Value,
    then: impl FnOnce(&Event, Answer) -> Result<T>,
) -> Result<T> {
    if let Some(at) = record["at"].as_str() {
        gate.recorded_time = Some(text::time(at)?);
    }
    let records = Records::of(record)?;
    let event = records.event()?;
    if record["granted"] == true {
        let ledger = gate.ledger(Deadline::for_event())?;
        for mut request in ledger.requests_of(&event.session)? {
            if request.standing().is_open() && request.kind == RequestKind::Approval {
                approve(ledger, &mut request, gate.recorded_time)?;
            }
        }
    }
    then(&event, gate.answer(&event))
}

/// By as many people as it needs.
fn approve(ledger: &Ledger, request: &mut Request, at: Option<Time>) -> Result<()> {
    let approvers = request.approvers();
    let roles: Vec<String> = approvers
        .iter()
        .filter_map(|needed| needed.role.clone())
        .collect();
    let count = approvers.iter().map(|needed| needed.count).max();
    let step = Step::new(StepKind::Approved, at.map_or_else(|| ledger.now(), Ok)?);
    ledger.transaction(&request.session.clone(), || {
        (1..=count.unwrap_or(1)).try_for_each(|number| {
            let name = if number == 1 {
                "the recording".into()
            } else {
                format!("approver {number}")
            };
            let person = Person {
                name,
                roles: Some(roles.clone()),
            };
            ledger.add_decision(
                request,
                Step {
                    person,
                    ..step.clone()
                },
            )
        })
    })
}
