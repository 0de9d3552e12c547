//! An answer, with how it came about; and the answer to a fault.

use crate::decide::Breach;
use crate::ledger::{Entry, Kind, Verdict};
use crate::policy::{On, Policy, Span};
use crate::protocol::{Answer, Event, Moment};

#[must_use]
pub struct Ruling {
    pub answer: Answer,
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    /// Where the policy says so.
    pub span: Option<Span>,
    pub used_grant: bool,
}

/// What a fault would put at risk.
#[derive(Clone, Copy)]
pub struct Stakes {
    pub moment: Moment,
    /// The event is a result that a rule may have to withhold.
    pub guards_result: bool,
}

impl Stakes {
    pub fn of(event: &Event, policy: &Policy) -> Self {
        let tool =
            event.call().map(|call| &call.tool).filter(|tool| tool.is_mcp() && event.moment == Moment::AfterSuccess);
        let guards_result =
            tool.is_some_and(|tool| policy.rules_on(On::Result).any(|rule| rule.chooser.concerns(tool, &[])));
        Self { moment: event.moment, guards_result }
    }
}

impl Ruling {
    pub(super) fn pass() -> Self {
        Self::answering(Answer::Pass)
    }

    pub(super) fn answering(answer: Answer) -> Self {
        Self {
            answer,
            verdict: Verdict::Pass,
            rule: String::new(),
            reason: String::new(),
            span: None,
            used_grant: false,
        }
    }

    /// `reason` is the entry's own, before it was masked for the log.
    pub(super) fn of(entry: &Entry, reason: String, breach: Option<&Breach>) -> Self {
        let words = reason.clone();
        let answer = match (entry.kind, entry.verdict) {
            (Kind::Stop, Verdict::Warn) => Answer::tell_user(words),
            (Kind::Stop | Kind::Prompt, _) => Answer::Block(words),
            (_, Verdict::Halt) => Answer::Halt(words),
            (_, Verdict::Deny | Verdict::Approve) => Answer::Deny(words),
            (_, Verdict::Ask) => Answer::Ask(words),
            (_, Verdict::Withheld) => Answer::Withhold(words),
            _ if reason.is_empty() => Answer::Pass,
            _ => Answer::tell_claude(words),
        };
        let verdict = match entry.verdict {
            Verdict::Succeeded | Verdict::Failed if reason.is_empty() => Verdict::Pass,
            Verdict::Succeeded | Verdict::Failed => Verdict::Warn,
            other => other,
        };
        Self {
            answer,
            verdict,
            rule: entry.rule.clone(),
            reason,
            used_grant: entry.detail.person.is_some() && verdict.lets_run(),
            span: breach.and_then(|breach| breach.span.clone()),
        }
    }

    /// The gate fails closed on a call or a guarded result. Otherwise it only says so: blocking would trap the user.
    pub fn fault(stakes: Stakes, cause: &dyn std::fmt::Display) -> Self {
        let (verdict, what, answer): (_, _, fn(String) -> Answer) = match stakes.moment {
            Moment::BeforeCall => (Verdict::Deny, "blocked this call", Answer::Deny),
            _ if stakes.guards_result => {
                (Verdict::Withheld, "withheld the result of this call, which did run,", Answer::Withhold)
            }
            Moment::AfterSuccess | Moment::AfterFailure => {
                (Verdict::Warn, "could not record this result", Answer::tell_claude)
            }
            _ => (Verdict::Warn, "is not working", Answer::tell_user),
        };
        // The cause may invite a retry, which could pay twice.
        let caution = if stakes.moment == Moment::AfterSuccess {
            " The call itself succeeded: repeat it only if that is harmless."
        } else {
            ""
        };
        let reason = format!("hookgate {what} because {cause}{caution}");
        Self { answer: answer(reason.clone()), verdict, rule: String::new(), reason, span: None, used_grant: false }
    }
}
