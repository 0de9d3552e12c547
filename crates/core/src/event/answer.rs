//! What the gate says. There is no way to say `allow`: it would skip the user's own permission prompt.

use serde::{Deserialize, Serialize};

use crate::Span;

/// What the gate answered, how a call ended, or what a person decided. The gate's own come first, weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Pass,
    Warn,
    Ask,
    /// Held for a person.
    Approve,
    Deny,
    Halt,
    Succeeded,
    Failed,
    /// It succeeded, and Claude was not shown the result.
    Withheld,
    Approved,
    Rejected,
    Revoked,
    /// A person has said that a call which was let through did not run.
    #[value(name = "never_ran")]
    NeverRan,
    /// Its result does not prove that it has succeeded.
    Unconfirmed,
    /// It was made again with the same idempotency key, and counts there.
    Retried,
}

impl Verdict {
    pub fn lets_run(self) -> bool {
        self <= Self::Ask
    }

    pub fn is_stop(self) -> bool {
        matches!(
            self,
            Self::Ask | Self::Approve | Self::Deny | Self::Halt | Self::Withheld
        )
    }
}

/// A hook's reply to one event. The default is a silent pass.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Answer {
    pub verdict: Verdict,
    /// Words for the model, or for whoever is stopped.
    pub reason: String,
    /// Words for the user.
    pub notice: String,
    /// The path, rule or limit that decided.
    pub rule: String,
    /// Where the policy says so.
    pub span: Option<Span>,
    pub used_grant: bool,
    /// The id of the request that holds the call, or has decided it.
    pub request: Option<i64>,
    /// What the tool gets in place of the call's input.
    pub input: Option<serde_json::Value>,
    /// What the model gets in place of a tool's result, in the same shape.
    pub result: Option<serde_json::Value>,
}

impl Answer {
    pub fn new(verdict: Verdict, reason: String) -> Self {
        Self {
            verdict,
            reason,
            ..Self::default()
        }
    }

    pub fn tell_model(reason: String) -> Self {
        Self::new(Verdict::Pass, reason)
    }

    pub fn tell_user(notice: String) -> Self {
        Self {
            notice,
            ..Self::default()
        }
    }

    /// Both answers as one, under the stronger verdict.
    pub fn and(self, other: Self) -> Self {
        let (first, second) = if other.verdict > self.verdict {
            (other, self)
        } else {
            (self, other)
        };
        let join = |first: String, second: String| match first.is_empty() || second.is_empty() {
            true => first + &second,
            false => format!("{first}\n{second}"),
        };
        Self {
            reason: join(first.reason, second.reason),
            notice: join(first.notice, second.notice),
            result: first.result.or(second.result),
            request: first.request.or(second.request),
            input: first
                .input
                .or(second.input)
                .filter(|_| first.verdict.lets_run()),
            ..first
        }
    }

    /// Its words, whoever they are for.
    pub fn text(&self) -> &str {
        if self.reason.is_empty() {
            &self.notice
        } else {
            &self.reason
        }
    }
}
