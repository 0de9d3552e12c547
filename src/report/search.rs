//! Narrowing the requests by status and by text, in the same way for the command line and the inbox.

use super::{plain, tool_name};
use crate::model::text::one_line;
use crate::model::{Expiry, Request, RequestKind, RequestOutcome, Standing, Status, scalars};

/// How much of each request is searched. A longer input is a document.
const MAX_CHARS: usize = 2000;
const MAX_VALUE_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub enum Wanted {
    Status(Status),
    Outcome(RequestOutcome),
    Closed,
    Attention,
}

/// Each name, what the inbox calls it, and what it picks.
pub const STATUSES: &[(&str, &str, Wanted)] = &[
    ("open", "Open", Wanted::Status(Status::Open)),
    ("attention", "Needs attention", Wanted::Attention),
    (
        "approved",
        "Approved, not yet paid",
        Wanted::Status(Status::Approved),
    ),
    (
        "used",
        "Used, whatever the outcome",
        Wanted::Status(Status::Used),
    ),
    (
        "succeeded",
        "Paid or done",
        Wanted::Outcome(RequestOutcome::Succeeded),
    ),
    ("failed", "Failed", Wanted::Outcome(RequestOutcome::Failed)),
    (
        "unconfirmed",
        "Unconfirmed",
        Wanted::Outcome(RequestOutcome::Unconfirmed),
    ),
    ("rejected", "Rejected", Wanted::Status(Status::Rejected)),
    ("expired", "Expired", Wanted::Status(Status::Expired)),
    ("revoked", "Revoked", Wanted::Status(Status::Revoked)),
    ("replaced", "Replaced", Wanted::Status(Status::Replaced)),
    ("closed", "Closed cases", Wanted::Closed),
    (
        "met",
        "Cases that closed by themselves",
        Wanted::Status(Status::Met),
    ),
];

pub struct Search {
    wanted: Option<Wanted>,
    words: Vec<String>,
    expiry: Expiry,
}

impl Search {
    /// A status that is not in the table narrows nothing.
    pub fn new(status: &str, text: &str, expiry: Expiry) -> Self {
        Self {
            wanted: STATUSES
                .iter()
                .find(|(name, ..)| *name == status)
                .map(|(.., wanted)| *wanted),
            words: text.split_whitespace().map(str::to_lowercase).collect(),
            expiry,
        }
    }

    /// `text` is what [`searchable`] gave.
    pub fn finds(&self, standing: Standing, text: &str) -> bool {
        let is_case = standing.kind == RequestKind::Case;
        let is_wanted = self.wanted.is_none_or(|wanted| match wanted {
            Wanted::Status(Status::Approved | Status::Rejected) if is_case => false,
            Wanted::Status(status) => standing.status(self.expiry) == status,
            Wanted::Outcome(outcome) => standing.outcome == Some(outcome),
            Wanted::Closed => is_case && !standing.is_open(),
            Wanted::Attention => standing.needs_attention(),
        });
        is_wanted && self.words.iter().all(|word| text.contains(word))
    }
}

/// Its names, the people who acted on it, and the values of its call and its facts, in lower case.
pub fn searchable(request: &Request) -> String {
    let (detail, call) = (&request.detail, request.call());
    let mut words = vec![
        request.name(),
        request.session.clone(),
        tool_name(&detail.tool),
        call.title.clone(),
    ];
    words.extend(call.amount().map(|amount| amount.to_string()));
    words.extend(detail.held_by.iter().map(|hold| hold.rule.clone()));
    words.extend(
        request
            .steps
            .iter()
            .flat_map(|step| [step.person.name.clone(), step.note.clone()]),
    );
    let facts = detail
        .facts
        .iter()
        .flat_map(|fact| [&fact.key, &fact.value]);
    let values = [call.whole_input()]
        .into_iter()
        .chain(facts)
        .flat_map(scalars);
    words.extend(values.map(|(_, value)| plain(value)));
    let words: Vec<String> = words
        .iter()
        .map(|word| one_line(word, MAX_VALUE_CHARS))
        .collect();
    one_line(&words.join(" "), MAX_CHARS).to_lowercase()
}
