//! A call that waits for a person, or a case.

use std::path::PathBuf;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::amount::{Charge, Sum};
use super::{Evidence, Time, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// A held call.
    Approval,
    /// A run that halted, or ended with an obligation unmet.
    Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Approved,
    Rejected,
    /// The approved call was let through.
    Used,
    /// A newer request took its place, or the call no longer needed one.
    Replaced,
    /// The session went on to meet the rule.
    Met,
}

impl Status {
    /// From what a person decided, and how the gate has closed the request since.
    pub fn of(decided: Option<Verdict>, closed: Option<Self>) -> Self {
        closed.unwrap_or(match decided {
            None => Self::Open,
            Some(Verdict::Approved) => Self::Approved,
            Some(_) => Self::Rejected,
        })
    }
}

/// What a person is shown, as it stood when the request was made.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestDetail {
    /// The folder to resume the session in.
    pub project: PathBuf,
    /// Where the call would run, if that matters and is another folder.
    pub folder: Option<PathBuf>,
    /// The root that `hookgate settings` had wired the session to. Resumed without those, it may have no gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inline_root: Option<PathBuf>,
    pub tool: String,
    pub input: Value,
    pub held_by: Vec<Hold>,
    pub amounts: Vec<Sum>,
    pub facts: Vec<Evidence>,
    /// Digests of the `per` values of its limits.
    pub topics: Vec<String>,
    /// What the call would add to each sum, under a digest of the key.
    pub charges: Vec<Charge>,
}

impl RequestDetail {
    /// What the call would add to a limit's sum for one of its topics.
    pub fn amount_for(&self, limit: &str, topic: &str) -> Decimal {
        // Release 0.1 kept no charges.
        if self.charges.is_empty() {
            let sums = self.amounts.iter().filter(|sum| sum.limit == limit);
            return sums.map(|sum| sum.amount).sum();
        }
        let is_for = |charge: &&Charge| charge.limit == limit && charge.key == topic;
        let charges = self.charges.iter().filter(is_for);
        charges.map(|charge| charge.amount).sum()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub rule: String,
    pub reason: String,
    /// For a limit, its sum before this call.
    pub used: Option<Decimal>,
}

#[derive(Clone, Serialize)]
pub struct Decided {
    pub verdict: Verdict,
    pub by: String,
    pub note: String,
    pub at: Time,
}

#[derive(Clone)]
pub struct Request {
    pub id: i64,
    pub at: Time,
    pub session: String,
    pub kind: RequestKind,
    pub rule: String,
    pub detail: RequestDetail,
    pub status: Status,
    pub decided: Option<Decided>,
    pub is_told: bool,
}

impl Request {
    pub fn name(&self) -> String {
        Self::name_for(self.id)
    }

    pub fn name_for(id: i64) -> String {
        format!("req-{id}")
    }

    /// A grant lasts for `lifetime` from the decision.
    pub fn has_expired(&self, lifetime: chrono::TimeDelta, now: Time) -> bool {
        self.decided
            .as_ref()
            .is_some_and(|decided| now - decided.at >= lifetime)
    }
}
