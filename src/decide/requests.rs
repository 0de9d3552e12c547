//! What an earlier request for the very same call means for a decision.

use chrono::TimeDelta;

use super::{Decision, Violation};
use crate::model::{Request, Status, Time};

#[derive(Debug, PartialEq)]
pub enum Step {
    /// A person has rejected it.
    Refuse,
    /// It is in the queue already.
    Wait,
    UseGrant,
    /// Close the request. If the call still needs one, the new one starts with these words.
    Replace(String),
    /// The request is done with.
    Ignore,
}

/// A grant lasts for `lifetime`, and only while no sum has grown since the person saw it.
pub fn next_step(request: &Request, decision: &Decision, lifetime: TimeDelta, now: Time) -> Step {
    let is_waived = |violation: &Violation| {
        request
            .detail
            .held_by
            .iter()
            .any(|hold| hold.rule == violation.name && violation.used <= hold.used)
    };
    match request.status {
        Status::Rejected => Step::Refuse,
        Status::Open if decision.may_run() => Step::Replace(String::new()),
        Status::Open => Step::Wait,
        Status::Approved if request.has_expired(lifetime, now) => {
            Step::Replace(format!("The approval of {} has expired. ", request.name()))
        }
        Status::Approved if decision.holds().all(is_waived) => Step::UseGrant,
        Status::Approved => Step::Replace(format!(
            "More is at stake than when {} was approved. ",
            request.name()
        )),
        Status::Used | Status::Replaced | Status::Met => Step::Ignore,
    }
}
