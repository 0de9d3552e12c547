//! What happens to a request after it is made, and who may make it happen.

use serde::{Deserialize, Serialize};

use crate::{Change, Hold, Time, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// One person has approved. The request may need more approvals.
    Approved,
    Rejected,
    Revoked,
    /// One person's approval no longer counts, since their token was revoked.
    Withdrawn,
    /// The call was let through, or claimed.
    Used,
    /// The call was let through again, with the same idempotency key.
    Retried,
    /// The call's result has proved nothing.
    Unconfirmed,
    Succeeded,
    Failed,
    /// The call that used the grant did not run, so the grant is given back.
    NeverRan,
    /// The call was made again after its grant had expired.
    Expired,
    Replaced,
    Met,
}

impl StepKind {
    /// The log's word for a step that a person takes.
    pub fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Approved => Some(Verdict::Approved),
            Self::Rejected => Some(Verdict::Rejected),
            Self::Revoked | Self::Withdrawn => Some(Verdict::Revoked),
            Self::Succeeded => Some(Verdict::Succeeded),
            Self::Failed => Some(Verdict::Failed),
            Self::NeverRan => Some(Verdict::NeverRan),
            Self::Used
            | Self::Retried
            | Self::Unconfirmed
            | Self::Expired
            | Self::Replaced
            | Self::Met => None,
        }
    }

    /// The step that a result in the log stands for.
    pub fn of_ending(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Succeeded | Verdict::Withheld => Some(Self::Succeeded),
            Verdict::Failed => Some(Self::Failed),
            Verdict::Unconfirmed => Some(Self::Unconfirmed),
            Verdict::NeverRan => Some(Self::NeverRan),
            Verdict::Retried => Some(Self::Retried),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Step {
    pub kind: StepKind,
    pub at: Time,
    /// The name is empty for a step that the gate takes.
    pub person: Person,
    pub note: String,
    /// The log entry of the call that used the grant.
    pub entry: Option<i64>,
    pub change: Option<Change>,
    /// The holds that the approver had before them, if newer than the request's own.
    pub shown: Option<Vec<Hold>>,
}

impl Step {
    pub fn new(kind: StepKind, at: Time) -> Self {
        let (person, note, entry, change, shown) = Default::default();
        Self {
            kind,
            at,
            person,
            note,
            entry,
            change,
            shown,
        }
    }
}

/// The approvals of the call as it stands after these steps. A change starts them afresh.
pub(super) fn approvals(steps: &[Step]) -> Vec<&Step> {
    let changed = steps.iter().rposition(|step| step.change.is_some());
    let mut approvals: Vec<&Step> = Vec::new();
    for step in &steps[changed.unwrap_or(0)..] {
        match step.kind {
            StepKind::Approved => approvals.push(step),
            StepKind::Withdrawn => {
                approvals.retain(|given| !Person::is_same(&given.person.name, &step.person.name))
            }
            _ => {}
        }
    }
    approvals
}

#[derive(Clone, Default)]
pub struct Person {
    pub name: String,
    /// A person who has shown no token has `None`.
    pub roles: Option<Vec<String>>,
}

impl Person {
    pub fn without_token(name: String) -> Self {
        Self { name, roles: None }
    }

    /// Case, accents, spaces and punctuation do not make a second person.
    pub fn is_same(first: &str, second: &str) -> bool {
        let letters = |name| crate::text::folded(name).replace(|c: char| !c.is_alphanumeric(), "");
        first == second
            || Some(letters(first)).filter(|letters| !letters.is_empty()) == Some(letters(second))
    }
}

/// Who must approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approvers {
    pub count: usize,
    pub role: Option<String>,
}

impl Approvers {
    pub fn admit(&self, person: &Person) -> bool {
        let has_role = |roles: &Vec<String>| self.role.iter().all(|role| roles.contains(role));
        person.roles.as_ref().is_some_and(has_role)
    }

    /// Those who must still approve after these approvals, each by another person.
    pub fn lacking(&self, approvals: &[&Step]) -> Option<Self> {
        let mut given: Vec<&str> = Vec::new();
        for Step { person, .. } in approvals {
            if self.admit(person) && !given.iter().any(|name| Person::is_same(name, &person.name)) {
                given.push(&person.name);
            }
        }
        let count = self.count.saturating_sub(given.len());
        (count > 0).then(|| Self {
            count,
            role: self.role.clone(),
        })
    }
}

/// Prints words such as `2 approvers with the role finance`.
impl std::fmt::Display for Approvers {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let approvers = crate::text::counted(self.count, "approver");
        match &self.role {
            Some(role) => write!(out, "{approvers} with the role {role}"),
            None => write!(out, "{approvers} with a token"),
        }
    }
}
