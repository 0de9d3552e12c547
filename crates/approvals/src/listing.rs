//! A request as every list, page and JSON document shows it.

use std::path::PathBuf;

use hookgate_core::amount::Sum;
use hookgate_core::money::Amount;
use hookgate_core::text::name_of;
use hookgate_core::{
    Approvers, Decided, Expiry, Hold, Request, RequestKind, RequestOutcome, RequestState, Status,
    Step, StepKind, Time,
};
use hookgate_report::{call_line, clock, tool_name};
use serde::Serialize;
use serde_json::Value;

use super::customer;

#[derive(Serialize)]
pub struct Listing {
    pub id: String,
    pub kind: RequestKind,
    pub status: Status,
    pub outcome: Option<RequestOutcome>,
    /// The status and the outcome together, in words for a person.
    pub state: String,
    /// What a person should do about a call that was meant to run and is not known to have succeeded.
    pub attention: Option<&'static str>,
    pub opened_at: Time,
    /// When the request came to this state.
    pub since: Time,
    pub session: String,
    pub title: String,
    /// Whom the request is for, as far as the facts or the call say.
    pub customer: String,
    pub tool: String,
    /// What a grant is for.
    pub input: Value,
    /// What Claude had sent, if an approver has changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_input: Option<Value>,
    /// Where the call would run, if not in the session's own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    pub amount: Option<Amount>,
    pub rule: String,
    pub held_by: Vec<Hold>,
    pub amounts: Vec<Sum>,
    /// Who must still approve, where the policy says.
    pub lacking: Vec<Approvers>,
    pub decision: Option<Decided>,
    pub steps: Vec<StepRow>,
    #[serde(skip)]
    pub request_state: RequestState,
}

#[derive(Serialize)]
pub struct StepRow {
    pub step: StepKind,
    pub at: Time,
    /// The name is empty for a step that the gate has taken.
    pub by: String,
    pub note: String,
    pub set: Vec<String>,
    /// What the call is for after that change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
}

impl Listing {
    pub fn of(request: &Request, expiry: Expiry) -> Self {
        let (state, detail, call) = (request.state(), &request.detail, request.call());
        let (status, amount) = (state.status(expiry), call.amount());
        let state_words = match (state.word(expiry).as_str(), &amount) {
            ("approved", Some(_)) => "not yet paid".into(),
            ("approved", None) => "not yet run".into(),
            ("never_ran", _) => "never ran".into(),
            ("succeeded", Some(_)) => "paid".into(),
            (word, _) => word.to_owned(),
        };
        let name = Some(call.title.clone()).filter(|title| !title.is_empty());
        let name = name.unwrap_or_else(|| tool_name(&detail.tool));
        Self {
            id: request.name(),
            kind: request.kind,
            status,
            outcome: state.outcome,
            state: state_words,
            attention: state.needs_attention().then(|| advice(status, request)),
            opened_at: request.at,
            since: state.since,
            session: request.session.clone(),
            title: match (request.kind, &amount) {
                (RequestKind::Approval | RequestKind::Payment, Some(amount)) => {
                    format!("{name} {amount}")
                }
                (RequestKind::Approval | RequestKind::Payment, None) => name,
                (RequestKind::Case, _) if name.is_empty() => {
                    "The session ended with a rule unmet".into()
                }
                (RequestKind::Case, _) => format!("The run was halted at {name}"),
            },
            customer: customer::of(request),
            tool: detail.tool.clone(),
            input: call.whole_input().clone(),
            asked_input: request.change().map(|_| detail.call.whole_input().clone()),
            folder: detail.folder.clone(),
            amount,
            rule: request.rule.clone(),
            held_by: detail.held_by.clone(),
            amounts: call.amounts.clone(),
            lacking: request.lacking(),
            decision: request.decided(),
            steps: request.steps.iter().map(StepRow::of).collect(),
            request_state: state,
        }
    }

    /// A person has refused the call, or a part of it.
    pub fn is_refusal(&self) -> bool {
        self.kind == RequestKind::Approval
            && (self.request_state.is_refused() || self.asked_input.is_some())
    }

    /// The steps that people have taken.
    pub fn decisions(&self) -> impl Iterator<Item = &StepRow> {
        self.steps.iter().filter(|step| !step.by.is_empty())
    }

    /// A line for a terminal, with the call's exact input.
    pub fn line(&self) -> String {
        let call = call_line(&self.tool, &self.input);
        match self.kind {
            RequestKind::Approval | RequestKind::Payment => call,
            RequestKind::Case if self.tool.is_empty() => self.title.clone(),
            RequestKind::Case => format!("The run was halted at {call}"),
        }
    }

    /// The call's input, and the folder that it would run in.
    pub fn call_fields(&self) -> Value {
        let mut fields = self.input.clone();
        if let Some((fields, folder)) = fields.as_object_mut().zip(self.folder.as_ref()) {
            fields.insert("working folder".into(), folder.to_string_lossy().into());
        }
        fields
    }

    /// Gives a line such as `rejected by Sam on …: the note` for each step, and then says who is still to approve.
    pub fn history(&self) -> Vec<String> {
        let lacking = self
            .lacking
            .iter()
            .map(|approvers| format!("still needs {approvers}"));
        let changed = self.steps.iter().rposition(|step| !step.set.is_empty());
        let line = |(index, step): (usize, &StepRow)| match Some(index) < changed {
            true => format!(
                "no longer counts, since the call was changed: {}",
                step.line(self.kind)
            ),
            false => step.line(self.kind),
        };
        self.steps
            .iter()
            .enumerate()
            .map(line)
            .chain(lacking)
            .collect()
    }
}

fn advice(status: Status, request: &Request) -> &'static str {
    match status {
        Status::Approved => {
            "It is approved, and the call has not been made. Resume the session, or revoke the approval."
        }
        Status::Expired => {
            "The approval ran out before the call was made. Resume the session to have it asked for again, or revoke it."
        }
        _ if request.state().outcome == Some(RequestOutcome::Failed) => {
            "The call has failed, and may still have paid. Ask the provider whether it did, and settle it."
        }
        _ if request
            .steps
            .last()
            .is_some_and(|step| step.kind == StepKind::Unconfirmed) =>
        {
            "The call's result does not show that it has paid. Ask the provider whether it did, and settle it."
        }
        _ => {
            "The call was let through, and no result has been seen. Find out whether it ran, and settle it."
        }
    }
}

impl StepRow {
    fn of(step: &Step) -> Self {
        Self {
            step: step.kind,
            at: step.at,
            by: step.person.name.clone(),
            note: step.note.clone(),
            amount: step.change.as_ref().and_then(|change| change.call.amount()),
            set: step
                .change
                .iter()
                .flat_map(|change| change.set.clone())
                .collect(),
        }
    }

    pub fn verb(&self, kind: RequestKind) -> String {
        let is_gates = self.by.is_empty();
        match self.step {
            StepKind::Met => "closed by itself, since the session went on to meet the rule,".into(),
            _ if kind == RequestKind::Case => "closed".into(),
            StepKind::Replaced => {
                "replaced, since the call was held anew or needed this request no more,".into()
            }
            StepKind::Expired => "retried after it had expired,".into(),
            StepKind::Used if is_gates => "let through".into(),
            StepKind::Retried => "let through again, with the same idempotency key,".into(),
            StepKind::Unconfirmed => "answered with no proof of payment".into(),
            StepKind::Withdrawn => "no longer approved".into(),
            StepKind::Used => "claimed".into(),
            StepKind::NeverRan => "settled as never run".into(),
            StepKind::Succeeded | StepKind::Failed if !is_gates => {
                format!("settled as {}", name_of(self.step))
            }
            step => name_of(step),
        }
    }

    pub(super) fn line(&self, kind: RequestKind) -> String {
        let verb = self.verb(kind);
        let after = |words: &str, text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!("{words}{text}")
            }
        };
        let (set, by) = (
            after(" with ", &self.set.join(" and ")),
            after(" by ", &self.by),
        );
        format!(
            "{verb}{set}{by} on {}{}",
            clock(self.at),
            after(": ", &self.note)
        )
    }
}
