//! What an earlier request for the very same call means for a decision.

use chrono::TimeDelta;

use super::{Decision, Violation};
use crate::model::amount::Sum;
use crate::model::{Hold, Request, Status, Time};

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

/// A grant lasts for `lifetime`, and only while no sum has grown since the person saw it. Other requests that are
/// still unpaid do not count against it: each of those is a person's to decide.
pub fn next_step(request: &Request, decision: &Decision, lifetime: TimeDelta, now: Time) -> Step {
    let is_waived = |violation: &Violation| {
        let sums = || {
            decision
                .sums
                .iter()
                .filter(|sum| sum.limit == violation.name)
        };
        let held = sums().map(|sum| sum.held).min().unwrap_or_default();
        let paid = violation.used.map(|used| used - held);
        let fits = |sum: &Sum| (sum.used - sum.held).saturating_add(sum.amount) <= sum.max;
        let was_seen = |hold: &Hold| hold.rule == violation.name && paid <= hold.used;
        request.detail.held_by.iter().any(was_seen) || (!held.is_zero() && sums().all(fits))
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
