//! One row of the log. These names are stored, and printed as JSON, so they never change.

use std::collections::BTreeMap;

use hookgate_core::amount::{self, Sum};
use hookgate_core::money::Amount;
use hookgate_core::{Evidence, Expected, Time, Verdict, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Call,
    /// No rule chose the call. It is logged only if a `when` might choose it by the time that it ends.
    Unchosen,
    Result,
    Stop,
    Prompt,
    Decision,
    /// A protected file was found changed after a command.
    Change,
    /// `notify` or `on_decision` has failed.
    Announcement,
}

/// The fields are in the order of `COLUMNS`.
#[derive(Clone, Deserialize)]
pub struct Entry {
    /// The ledger assigns the id when it records the entry.
    pub id: i64,
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub at: Time,
    pub session: String,
    pub kind: EntryKind,
    /// The call's id is empty if the client sent none.
    pub call_id: String,
    pub tool: String,
    pub fingerprint: String,
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    /// The SHA-256 of the policy's text.
    pub policy: String,
    pub start: Option<i64>,
    #[serde(deserialize_with = "super::from_json_text")]
    pub detail: Detail,
}

pub(super) const COLUMNS: &str = "id, at, session, kind, call_id, tool, fingerprint, verdict, rule, reason, policy, start, detail";

impl Entry {
    pub fn new(kind: EntryKind, verdict: Verdict, session: &str, at: Time) -> Self {
        let (call_id, tool, fingerprint, rule, reason, policy, start, detail) = Default::default();
        Self {
            id: 0,
            at,
            session: session.to_owned(),
            kind,
            call_id,
            tool,
            fingerprint,
            verdict,
            rule,
            reason,
            policy,
            start,
            detail,
        }
    }

    /// The request whose grant this call has used.
    pub fn grant(&self) -> Option<i64> {
        let is_granted = self.detail.person.is_some()
            && (self.verdict.lets_run() || self.verdict == Verdict::NeverRan);
        self.detail.request.filter(|id| is_granted && *id > 0)
    }

    /// Starts a further result for this call. That result takes the place of any earlier one.
    pub fn later_result(&self, verdict: Verdict, was: Option<Verdict>, at: Time) -> Self {
        Self {
            call_id: self.call_id.clone(),
            tool: self.tool.clone(),
            fingerprint: self.fingerprint.clone(),
            start: Some(self.id),
            detail: Detail {
                was,
                ..Detail::default()
            },
            ..Self::new(EntryKind::Result, verdict, &self.session, at)
        }
    }

    /// What a result or an error has said.
    pub fn result_line(&self) -> String {
        match &self.detail.result {
            Value::Null => String::new(),
            Value::String(words) => text::one_line(words, 400),
            fields => text::one_line(&fields.to_string(), 400),
        }
    }
}

/// The rest of an entry, already masked and without file contents. Absent fields are empty.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "Value::is_null")]
    pub input: Value,
    /// The context that was given by whoever started the run.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub context: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The short fields of a result, or an error's text.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub result: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Evidence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub amounts: Vec<Sum>,
    /// The call's own amount. A result has an amount only if its call was not judged as it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    /// What a limit calls a payment.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The idempotency key that the gate gave a call. A result has it only if the call was sent with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The earlier result that this one takes the place of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Verdict>,
    /// The verdict that `mode = "warn"` has softened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_be: Option<Verdict>,
    /// The request that holds the call, let it through, or was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<i64>,
    /// Who decided that request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// What the call is expected to earn, by the name of each fact.
    #[serde(rename = "prospects", skip_serializing_if = "BTreeMap::is_empty")]
    pub expected: BTreeMap<String, Expected>,
}

/// Where an event came from.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub client: String,
    pub user: String,
    pub host: String,
    /// The address of `origin` without its credentials, or else the project's folder.
    pub repository: String,
}

impl Detail {
    pub fn amount(&self) -> Option<Amount> {
        amount::of_call(self.amount.as_ref(), &self.amounts)
    }
}
