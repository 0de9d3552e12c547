//! Narrowing the requests by status and by text, in the same way for the command line and the inbox.

use hookgate_core::text::{folded, one_line};
use hookgate_core::{Expiry, Request, RequestKind, RequestOutcome, RequestState, Status, scalars};
use hookgate_report::{plain, tool_name};
use memchr::memmem::Finder;
use serde_json::Value;

/// How much of a call and its facts is searched. A longer input is a document.
const MAX_CHARS: usize = 10_000;
const MAX_VALUE_CHARS: usize = 1000;

#[derive(Clone, Copy)]
pub enum Wanted {
    Status(Status),
    Outcome(RequestOutcome),
    Closed,
    Attention,
}

/// Each status's name, what the inbox calls it, and which requests it picks.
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

/// Spells text as people type it: with no accents, and with or without an apostrophe of either kind.
pub fn comparable(text: &str) -> String {
    let mut plain = String::new();
    for letter in folded(text).chars() {
        match letter {
            '\'' | '’' | '‘' | 'ʼ' | '`' => {}
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            '‐'..='—' => plain.push('-'),
            _ => plain.push(letter),
        }
    }
    plain
}

pub struct Words(Vec<Finder<'static>>);

impl Words {
    /// Marks round a word, as in `#54980` or `Whitfield,`, are no part of it.
    pub fn new(text: &str) -> Self {
        let text = comparable(text);
        let words = text
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let mut words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        if words.is_empty() {
            words.extend(text.split_whitespace());
        }
        Self(
            words
                .into_iter()
                .map(|word| Finder::new(word).into_owned())
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts the words that the comparable text holds only inside a longer word, as `C-12` holds `C-1`. The lowest
    /// count ranks first. Returns `None` if a word is missing.
    pub fn rank(&self, text: &str) -> Option<usize> {
        let is_part = |word: &Finder| {
            let mut places = word.find_iter(text.as_bytes()).peekable();
            places.peek()?;
            let is_whole = |at: usize| {
                !text[..at].ends_with(char::is_alphanumeric)
                    && !text[at + word.needle().len()..].starts_with(char::is_alphanumeric)
            };
            Some(usize::from(!places.any(is_whole)))
        };
        self.0.iter().map(is_part).sum()
    }
}

pub struct Search {
    wanted: Option<Wanted>,
    pub words: Words,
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
            words: Words::new(text),
            expiry,
        }
    }

    /// Returns `None` if the search does not find the request. `text` is what [`searchable`] gave.
    pub fn rank(&self, state: RequestState, text: &str) -> Option<usize> {
        let is_case = state.kind == RequestKind::Case;
        let is_wanted = self.wanted.is_none_or(|wanted| match wanted {
            Wanted::Status(Status::Approved | Status::Rejected) if is_case => false,
            Wanted::Status(status) => state.status(self.expiry) == status,
            Wanted::Outcome(outcome) => state.outcome == Some(outcome),
            Wanted::Closed => is_case && !state.is_open(),
            Wanted::Attention => state.needs_attention(),
        });
        is_wanted.then(|| self.words.rank(text))?
    }
}

/// Each different value in these records.
pub fn values<'a>(records: impl Iterator<Item = &'a Value>) -> String {
    let values = records
        .flat_map(scalars)
        .map(|(_, value)| one_line(&plain(value), MAX_VALUE_CHARS));
    let mut seen = std::collections::HashSet::new();
    one_line(
        &Vec::from_iter(values.filter(|value| seen.insert(value.clone()))).join(" "),
        MAX_CHARS,
    )
}

/// The text that a search looks at: the request's names, the people who acted on it with their notes, and the values of
/// its call, its facts and their lookups.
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
    words.push(values(
        [&detail.context]
            .into_iter()
            .chain(&detail.lookups)
            .chain(facts),
    ));
    words.push(values([call.whole_input()].into_iter()));
    comparable(&words.join(" "))
}
