//! A call that waits for a person, or a case.

pub mod refusal;
pub mod state;
pub mod step;

use std::path::PathBuf;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::amount::{self, Charge, Sum};
use crate::money::Amount;
use crate::{Approvers, Evidence, Step, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// A held call.
    Approval,
    /// A run that halted, or ended with an obligation unmet.
    Case,
    /// A payment that needed no grant, and is not known to have succeeded.
    Payment,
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
    /// With `agent_type`, what the call is judged under when nobody but hookgate makes it again.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub context: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent_type: String,
    /// `None` for the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    pub tool: String,
    #[serde(flatten)]
    pub call: HeldCall,
    pub held_by: Vec<Hold>,
    pub facts: Vec<Evidence>,
    /// The inputs of the calls that earned those facts, as the log has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Value>,
    /// Digests of the `per` values of its limits, but for the pooled ones.
    pub topics: Vec<String>,
}

/// The part of a request that an approver can change.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldCall {
    /// As the log has it: masked and shortened.
    pub input: Value,
    /// All of it but secret values, where that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_input: Option<Value>,
    /// What a limit calls it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    pub amounts: Vec<Sum>,
    /// What the call would add to each sum, under a digest of the key.
    pub charges: Vec<Charge>,
}

impl HeldCall {
    pub fn whole_input(&self) -> &Value {
        self.whole_input.as_ref().unwrap_or(&self.input)
    }

    pub fn amount(&self) -> Option<Amount> {
        amount::of_call(self.amount.as_ref(), &self.amounts)
    }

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

/// The call that an approver has put in place of the held one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// Such as `amount=400`.
    pub set: Vec<String>,
    pub fingerprint: String,
    pub call: HeldCall,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hold {
    pub rule: String,
    /// What Claude was told.
    pub reason: String,
    /// For a limit, its sum before this call.
    pub used: Option<Decimal>,
    /// The policy's words for the person who decides.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Approvers>,
    /// Unrelated calls share its sum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pooled: bool,
}

#[derive(Clone)]
pub struct Request {
    pub id: i64,
    pub at: Time,
    pub session: String,
    pub kind: RequestKind,
    /// Of the call as it was held. A case has its rule's name.
    pub fingerprint: String,
    pub rule: String,
    pub detail: RequestDetail,
    /// All that has happened to it since, oldest first.
    pub steps: Vec<Step>,
}

impl Request {
    pub fn name(&self) -> String {
        Self::name_for(self.id)
    }

    pub fn name_for(id: i64) -> String {
        Self::payment_of(id).map_or_else(|| format!("req-{id}"), |entry| format!("pay-{entry}"))
    }

    /// From a name. A request's may lack its prefix.
    pub fn id_of(name: &str) -> Option<i64> {
        let number = |digits: &str| digits.parse().ok().filter(|id| *id > 0);
        match name.strip_prefix("pay-") {
            Some(entry) => number(entry).map(Self::id_for_payment),
            None => number(name.trim_start_matches("req-")),
        }
    }

    /// A payment goes by its call's entry in the log. The sign keeps it apart from the requests.
    pub fn id_for_payment(entry: i64) -> i64 {
        -entry
    }

    /// The entry, if the id is a payment's.
    pub fn payment_of(id: i64) -> Option<i64> {
        id.checked_neg().filter(|entry| *entry > 0)
    }

    pub fn change(&self) -> Option<&Change> {
        self.steps
            .iter()
            .rev()
            .find_map(|step| step.change.as_ref())
    }

    /// The call that a grant is, or would be, for.
    pub fn call(&self) -> &HeldCall {
        self.change()
            .map_or(&self.detail.call, |change| &change.call)
    }

    /// Whether a grant is, or would be, for a call with one of these fingerprints.
    pub fn grants(&self, fingerprints: &[String]) -> bool {
        fingerprints.contains(
            self.change()
                .map_or(&self.fingerprint, |change| &change.fingerprint),
        )
    }

    /// The same, or it is the call that was held.
    pub fn is_about(&self, fingerprints: &[String]) -> bool {
        self.grants(fingerprints) || fingerprints.contains(&self.fingerprint)
    }

    /// If a person has refused the call or a part of it: only what keeps that refusal in force.
    pub fn into_refusal(mut self) -> Option<Self> {
        if self.kind != RequestKind::Approval
            || !(self.state().is_refused() || self.change().is_some())
        {
            return None;
        }
        (self.detail.facts, self.detail.lookups) = Default::default();
        self.detail
            .held_by
            .iter_mut()
            .for_each(|hold| hold.reason.clear());
        let mut calls = vec![&mut self.detail.call];
        for step in &mut self.steps {
            (step.note, step.shown) = Default::default();
            calls.extend(step.change.as_mut().map(|change| &mut change.call));
        }
        for call in calls {
            (call.input, call.whole_input) = Default::default();
        }
        Some(self)
    }

    /// Without what the log leaves out, for those who do not decide it.
    pub fn masked(mut self) -> Self {
        let changes = self
            .steps
            .iter_mut()
            .filter_map(|step| step.change.as_mut());
        for call in changes
            .map(|change| &mut change.call)
            .chain([&mut self.detail.call])
        {
            call.whole_input = None;
        }
        self
    }
}
