//! A call that waits for a person, or a case.

mod allowed;
pub mod state;
pub mod step;

use std::path::PathBuf;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use allowed::{require_approver, require_step};

use crate::amount::{self, Charge, Sum};
use crate::money::Amount;
use crate::{Approvers, Evidence, RequestState, Step, StepKind, Time, Verdict};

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
    /// The root that `hookgate settings` had wired the session to. A session that resumes without those settings may
    /// have no gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inline_root: Option<PathBuf>,
    /// The context and `agent_type` are what the call is judged under when hookgate itself makes it again.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub context: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent_type: String,
    /// The client's id, or `None` for the default client.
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
    /// Digests of the `per` values of the call's limits, except the pooled limits.
    pub topics: Vec<String>,
}

/// The part of a request that an approver can change.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldCall {
    /// The input as the log has it: masked and shortened.
    pub input: Value,
    /// The whole input without its secret values, if that is more than `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_input: Option<Value>,
    /// What a limit calls the payment.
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
    /// Each changed field with its value, such as `amount=400`.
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
    /// Unrelated calls share the limit's sum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pooled: bool,
}

/// What people have decided.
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
    /// The fingerprint of the call as it was held. A case has its rule's name here.
    pub fingerprint: String,
    pub rule: String,
    pub detail: RequestDetail,
    /// All that has happened to the request since it was made, oldest first.
    pub steps: Vec<Step>,
}

impl Request {
    pub fn name(&self) -> String {
        Self::name_for(self.id)
    }

    pub fn name_for(id: i64) -> String {
        Self::payment_of(id).map_or_else(|| format!("req-{id}"), |entry| format!("pay-{entry}"))
    }

    /// Reads an id from a name such as `req-7` or `pay-12`. The prefix `req-` may be left out.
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

    /// The call's entry in the log, if the id is a payment's.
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

    /// Whether one of these fingerprints is that of the held call, or of the call that a grant is for.
    pub fn is_about(&self, fingerprints: &[String]) -> bool {
        self.grants(fingerprints) || fingerprints.contains(&self.fingerprint)
    }

    pub fn state(&self) -> RequestState {
        RequestState::of(self)
    }

    pub fn approvals(&self) -> Vec<&Step> {
        step::approvals(&self.steps)
    }

    /// Each different `approvers` of the rules that hold the call.
    pub fn approvers(&self) -> Vec<&Approvers> {
        let mut all = Vec::new();
        for approvers in self.detail.held_by.iter().flat_map(|hold| &hold.approvers) {
            if !all.contains(&approvers) {
                all.push(approvers);
            }
        }
        all
    }

    /// Who must still approve.
    pub fn lacking(&self) -> Vec<Approvers> {
        match self.state().is_open() {
            true => self.lacking_after(&self.steps),
            false => Vec::new(),
        }
    }

    fn lacking_after(&self, steps: &[Step]) -> Vec<Approvers> {
        let (given, needed) = (step::approvals(steps), self.approvers().into_iter());
        needed
            .filter_map(|approvers| approvers.lacking(&given))
            .collect()
    }

    pub fn decided(&self) -> Option<Decided> {
        let is_refusal = |step: &&Step| matches!(step.kind, StepKind::Rejected | StepKind::Revoked);
        let steps = match self.steps.iter().rfind(is_refusal) {
            Some(refusal) => vec![refusal],
            None if self.lacking_after(&self.steps).is_empty() => self.approvals(),
            None => return None,
        };
        let names: Vec<&str> = steps.iter().map(|step| step.person.name.as_str()).collect();
        let notes = steps.iter().map(|step| step.note.as_str());
        let notes: Vec<&str> = notes.filter(|note| !note.is_empty()).collect();
        let last = steps.last()?;
        Some(Decided {
            verdict: last.kind.verdict()?,
            by: names.join(" and "),
            note: notes.join(" / "),
            at: last.at,
        })
    }

    /// The latest use of the request's grant.
    pub fn last_use(&self) -> Option<&Step> {
        self.steps
            .iter()
            .rfind(|step| matches!(step.kind, StepKind::Used | StepKind::Retried))
    }

    /// Strips the request to what keeps a refusal in force. Returns `None` unless a person has refused the call or a
    /// part of it.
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

    /// Removes what the log leaves out, for readers who do not decide the request.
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
