//! What an earlier request for the very same call means for a decision.

use super::{Decision, Violation};
use crate::amount::Sum;
use crate::{Expiry, Hold, Request, Status, Step, StepKind};

#[derive(Debug, PartialEq)]
pub enum Next {
    /// A person has refused the call, or has granted another in its place.
    Refuse,
    /// The call is in the queue already.
    Wait,
    UseGrant,
    /// Close the request with this step. If the call still needs one, the new one starts with these words.
    Close(StepKind, String),
    /// The request is done with.
    Ignore,
}

/// `fingerprints` are those of the call being judged.
pub fn next(
    request: &Request,
    fingerprints: &[String],
    decision: &Decision,
    expiry: Expiry,
) -> Next {
    let (state, name) = (request.state(), request.name());
    let replace = |words| Next::Close(StepKind::Replaced, words);
    let approvals = request.approvals();
    let lacks_approvers = |hold: &Violation| {
        (hold.approvers.iter()).any(|needed| needed.lacking(&approvals).is_some())
    };
    match state.status(expiry) {
        Status::Rejected | Status::Revoked => Next::Refuse,
        Status::Open if decision.may_run() => replace(String::new()),
        Status::Open => Next::Wait,
        Status::Expired if state.is_unused() => Next::Close(
            StepKind::Expired,
            format!("The approval of {name} has expired. "),
        ),
        Status::Approved | Status::Used if !request.grants(fingerprints) => Next::Refuse,
        Status::Approved
            if !decision
                .holds()
                .all(|hold| is_waived(hold, request, decision)) =>
        {
            replace(format!("More is at stake than when {name} was approved. "))
        }
        Status::Approved if decision.holds().any(lacks_approvers) => replace(format!(
            "The policy now asks for other approvers than {name} had. "
        )),
        Status::Approved => Next::UseGrant,
        Status::Used | Status::Expired | Status::Replaced | Status::Met => Next::Ignore,
    }
}

/// A grant holds only while no sum has grown since each approver saw it. Other requests that are still unpaid do not
/// count against it: each of those is a person's to decide. Nor does a pooled sum, which other customers add to.
fn is_waived(violation: &Violation, request: &Request, decision: &Decision) -> bool {
    let sums = || (decision.sums.iter()).filter(|sum| sum.limit == violation.name);
    let held = sums().map(|sum| sum.held).min().unwrap_or_default();
    let paid = violation.used.map(|used| used - held);
    let fits = |sum: &Sum| (sum.used - sum.held).saturating_add(sum.amount) <= sum.max;
    let covers = |hold: &Hold| hold.rule == violation.name && paid <= hold.used;
    let has_seen = |approval: &Step| {
        let shown = approval.shown.as_ref().unwrap_or(&request.detail.held_by);
        shown.iter().any(covers)
    };
    violation.is_pooled
        || request.approvals().into_iter().all(has_seen)
        || (!held.is_zero() && sums().all(fits))
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::{Approvers, Change, RequestDetail, RequestKind, Time, Verdict};

    #[test]
    fn what_follows_from_a_request() {
        let at = Time::UNIX_EPOCH;
        let step = |kind| Step::new(kind, at);
        let hold = |used: i64| Hold {
            rule: "day".into(),
            used: Some(used.into()),
            ..Hold::default()
        };
        let change = Change {
            set: Vec::new(),
            fingerprint: "less".into(),
            call: Default::default(),
        };
        let approved = || step(StepKind::Approved);
        let changed = Step {
            change: Some(change),
            ..approved()
        };
        let informed = Step {
            shown: Some(vec![hold(200)]),
            ..approved()
        };
        let old = Step::new(StepKind::Approved, at - TimeDelta::hours(24));
        let close = |kind, words: &str| Next::Close(kind, words.into());
        let more = || {
            close(
                StepKind::Replaced,
                "More is at stake than when req-1 was approved. ",
            )
        };
        let others = close(
            StepKind::Replaced,
            "The policy now asks for other approvers than req-1 had. ",
        );
        // Its steps, and what holds the call now: a limit, its sum and how many approvers it names.
        for (steps, holds, expected) in [
            (vec![], Some(("day", 100, 0)), Next::Wait),
            (vec![], None, close(StepKind::Replaced, "")),
            (vec![step(StepKind::Rejected)], None, Next::Refuse),
            (
                vec![approved(), step(StepKind::Revoked)],
                None,
                Next::Refuse,
            ),
            (vec![approved()], Some(("day", 100, 0)), Next::UseGrant),
            (vec![approved()], Some(("day", 50, 0)), Next::UseGrant),
            (vec![approved()], Some(("day", 101, 0)), more()),
            (vec![approved()], Some(("week", 0, 0)), more()),
            (vec![approved()], Some(("day", 100, 1)), others),
            (vec![informed], Some(("day", 200, 0)), Next::UseGrant),
            (vec![changed], Some(("day", 100, 0)), Next::Refuse),
            (
                vec![old],
                Some(("day", 100, 0)),
                close(StepKind::Expired, "The approval of req-1 has expired. "),
            ),
            (
                vec![approved(), step(StepKind::Used)],
                Some(("day", 100, 0)),
                Next::Ignore,
            ),
            (
                vec![step(StepKind::Replaced)],
                Some(("day", 100, 0)),
                Next::Ignore,
            ),
        ] {
            let request = Request {
                id: 1,
                at,
                session: String::new(),
                kind: RequestKind::Approval,
                fingerprint: "held".into(),
                rule: "day".into(),
                detail: RequestDetail {
                    held_by: vec![hold(100)],
                    ..RequestDetail::default()
                },
                steps,
            };
            let violation = |(name, used, count): (&str, i64, usize)| Violation {
                used: Some(used.into()),
                approvers: (count > 0).then_some(Approvers { count, role: None }),
                ..Violation::built_in(name, Verdict::Approve, "", "")
            };
            let decision = Decision {
                violations: holds.map(violation).into_iter().collect(),
                ..Decision::default()
            };
            let expiry = Expiry(at - TimeDelta::hours(24));
            assert_eq!(
                next(&request, &["held".into()], &decision, expiry),
                expected
            );
        }
    }
}
