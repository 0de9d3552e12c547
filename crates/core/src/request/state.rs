//! A request's life: where its steps have brought it. The gate, the command line and the inbox all ask here.

use serde::Serialize;

use super::step::approvals;
use crate::text::name_of;
use crate::{Request, RequestKind, StepKind, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Approved,
    Rejected,
    /// The approved call was let through.
    Used,
    Expired,
    Revoked,
    /// A newer request took its place, or the call no longer needed one.
    Replaced,
    /// The session went on to meet the rule.
    Met,
}

/// How the call that used a grant has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestOutcome {
    Succeeded,
    Failed,
    Unconfirmed,
    /// Only a payment with no request ends this way. A request gets its grant back instead.
    NeverRan,
}

/// Grants that were given up to this time have expired.
#[derive(Clone, Copy)]
pub struct Expiry(pub Time);

#[derive(Clone, Copy)]
pub struct RequestState {
    pub kind: RequestKind,
    /// The status before expiry is applied. Time alone does not change it.
    status: Status,
    pub outcome: Option<RequestOutcome>,
    pub since: Time,
    /// The call has ended in a result that leaves a doubt.
    pub has_result: bool,
    /// If the call fails, a person must say whether money has moved, and nobody has said so yet.
    is_unsettled: bool,
}

impl RequestState {
    pub(super) fn of(request: &Request) -> Self {
        let is_payment = request.kind == RequestKind::Payment;
        let mut state = Self {
            kind: request.kind,
            status: if is_payment {
                Status::Used
            } else {
                Status::Open
            },
            outcome: is_payment.then_some(RequestOutcome::Unconfirmed),
            since: request.at,
            has_result: request
                .steps
                .last()
                .is_some_and(|step| matches!(step.kind, StepKind::Failed | StepKind::Unconfirmed)),
            is_unsettled: true,
        };
        let moves_money = is_payment || request.call().amount().is_some();
        for (index, step) in request.steps.iter().enumerate() {
            let so_far = &request.steps[..=index];
            let is_granted =
                || !approvals(so_far).is_empty() && request.lacking_after(so_far).is_empty();
            if step.kind == StepKind::Approved && !is_granted() {
                continue;
            }
            state = state.after(step.kind, step.at).unwrap_or(state);
            state.is_unsettled = moves_money && step.person.name.is_empty();
            if step.kind == StepKind::Withdrawn && state.is_unused() && !is_granted() {
                (state.status, state.since) = (Status::Open, step.at);
            }
        }
        state
    }

    pub fn status(self, Expiry(expiry): Expiry) -> Status {
        match self.is_unused() && self.since <= expiry {
            true => Status::Expired,
            false => self.status,
        }
    }

    pub fn is_open(self) -> bool {
        self.status == Status::Open
    }

    /// A grant, expired or not, whose call has not been made again.
    pub fn is_unused(self) -> bool {
        self.status == Status::Approved && self.kind == RequestKind::Approval
    }

    pub fn is_refused(self) -> bool {
        matches!(self.status, Status::Rejected | Status::Revoked)
    }

    /// The call was let through, and a person must find out how it has ended.
    pub fn is_in_doubt(self) -> bool {
        self.outcome == Some(RequestOutcome::Unconfirmed)
            || (self.outcome == Some(RequestOutcome::Failed) && self.is_unsettled)
    }

    /// The call was meant to run, and nobody can say that it has succeeded.
    pub fn needs_attention(self) -> bool {
        self.is_unused() || self.is_in_doubt()
    }

    pub fn is_pending(self) -> bool {
        self.is_open() || self.needs_attention()
    }

    /// The call has passed or been held again, and its amount counts there instead.
    pub fn is_superseded(self) -> bool {
        matches!(self.status, Status::Replaced | Status::Expired)
    }

    /// The word that people see: the outcome if there is one, else the status. A case is only open or closed.
    pub fn word(self, expiry: Expiry) -> String {
        match self.outcome {
            Some(outcome) => name_of(outcome),
            None if self.kind == RequestKind::Case && !self.is_open() => "closed".into(),
            None => name_of(self.status(expiry)),
        }
    }

    /// The state after a step, or `None` if such a step cannot follow. This check is why a role that may write only the
    /// gate's steps can grant nothing.
    fn after(self, kind: StepKind, at: Time) -> Option<Self> {
        let is_unproved = matches!(
            self.outcome,
            Some(RequestOutcome::Unconfirmed | RequestOutcome::Failed)
        );
        let has_grant = self.kind != RequestKind::Payment;
        let (status, outcome) = match kind {
            StepKind::Approved if self.is_open() => (Status::Approved, None),
            StepKind::Rejected if self.is_open() => (Status::Rejected, None),
            StepKind::Met if self.is_open() => (Status::Met, None),
            StepKind::Replaced if self.is_open() || self.is_unused() => (Status::Replaced, None),
            StepKind::Revoked if self.is_unused() => (Status::Revoked, None),
            StepKind::Expired if self.is_unused() => (Status::Expired, None),
            StepKind::Used if self.is_unused() => (Status::Used, Some(RequestOutcome::Unconfirmed)),
            StepKind::Withdrawn if self.is_open() || self.is_unused() => return Some(self),
            StepKind::Retried if is_unproved && !has_grant => (Status::Replaced, None),
            StepKind::Retried | StepKind::Unconfirmed if is_unproved => {
                (Status::Used, Some(RequestOutcome::Unconfirmed))
            }
            StepKind::Succeeded if is_unproved => (Status::Used, Some(RequestOutcome::Succeeded)),
            StepKind::Failed if self.is_in_doubt() => (Status::Used, Some(RequestOutcome::Failed)),
            StepKind::NeverRan if is_unproved && has_grant => (Status::Approved, None),
            StepKind::NeverRan if is_unproved => (Status::Used, Some(RequestOutcome::NeverRan)),
            _ => return None,
        };
        Some(Self {
            status,
            outcome,
            since: at,
            ..self
        })
    }

    pub fn allows(self, kind: StepKind) -> bool {
        self.after(kind, self.since).is_some()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::{Approvers, Change, Hold, Person, RequestDetail, Step};

    /// Steps are an hour apart. `approved:NAME:ROLE` has a token, and a name in capitals changes the call.
    fn request(steps: &str, approvers: Option<Approvers>) -> Request {
        let step = |(hour, words): (usize, &str)| {
            let words: Vec<&str> = words.split(':').collect();
            let kind = serde_json::from_value(words[0].into()).unwrap();
            let name = words.get(1).copied().unwrap_or("");
            let change = || Change {
                set: Vec::new(),
                fingerprint: String::new(),
                call: Default::default(),
            };
            Step {
                person: Person {
                    name: name.into(),
                    roles: words.get(2).map(|role| vec![(*role).into()]),
                },
                change: name.starts_with(char::is_uppercase).then(change),
                ..Step::new(kind, Time::UNIX_EPOCH + TimeDelta::hours(hour as i64 + 1))
            }
        };
        Request {
            id: 1,
            at: Time::UNIX_EPOCH,
            session: String::new(),
            kind: RequestKind::Approval,
            fingerprint: String::new(),
            rule: String::new(),
            detail: RequestDetail {
                held_by: vec![Hold {
                    approvers,
                    ..Hold::default()
                }],
                ..RequestDetail::default()
            },
            steps: steps.split_whitespace().enumerate().map(step).collect(),
        }
    }

    #[test]
    fn steps_give_a_status_and_an_outcome() {
        // Grants from the first hour have expired.
        let expiry = Expiry(Time::UNIX_EPOCH + TimeDelta::hours(1));
        for (steps, word, needs_attention) in [
            ("", "open", false),
            ("rejected approved", "rejected", false),
            ("approved", "expired", true),
            ("approved expired", "expired", false),
            ("approved revoked used", "revoked", false),
            ("approved used", "unconfirmed", true),
            ("approved used failed", "failed", false),
            ("approved used failed never_ran", "approved", true),
            ("approved used failed retried", "unconfirmed", true),
            ("approved:a withdrawn:a", "open", false),
            ("approved retried", "expired", true),
            ("approved used never_ran", "approved", true),
            ("approved used never_ran used succeeded", "succeeded", false),
            ("approved replaced", "replaced", false),
            ("used never_ran", "open", false),
        ] {
            let state = request(steps, None).state();
            assert_eq!(
                (state.word(expiry).as_str(), state.needs_attention()),
                (word, needs_attention),
                "{steps}"
            );
        }
    }

    #[test]
    fn a_grant_needs_all_its_approvers_since_the_last_change() {
        for (steps, by) in [
            ("approved:a:finance", None),
            ("approved:a:finance approved:b:support approved:c", None),
            ("approved:a:finance approved:b:finance", Some("a and b")),
            ("approved:a:finance approved:B:finance", None),
            (
                "approved:a:finance approved:B:finance approved:a:finance",
                Some("B and a"),
            ),
        ] {
            let request = request(
                steps,
                Some(Approvers {
                    count: 2,
                    role: Some("finance".into()),
                }),
            );
            assert_eq!(
                request.decided().map(|decided| decided.by).as_deref(),
                by,
                "{steps}"
            );
            assert_eq!(request.state().is_unused(), by.is_some(), "{steps}");
        }
    }
}
