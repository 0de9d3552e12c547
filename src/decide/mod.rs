//! Policy, call and state in; verdict out. Nothing here writes: the gate stores what a decision asks for.

pub mod amount;
mod commands;
pub mod facts;
mod guard;
pub mod limits;
pub mod paths;
mod rules;
mod scope;
mod value;
mod watch;

use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, Utc};
use rust_decimal::Decimal;

pub use commands::Prospect;
pub use guard::self_approval;
pub use limits::Charge;
pub use scope::Scope;

use crate::effects::{Deadline, Effects};
use crate::ledger::Tally;
use crate::policy::{On, Otherwise, Span, Terms};
use crate::protocol::Call;

pub type Time = DateTime<Utc>;

/// What is being judged.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub call: Option<&'a Call<'a>>,
    pub effects: &'a Effects,
    pub cwd: &'a Path,
    pub fences: &'a paths::Fences<'a>,
    pub deadline: Deadline,
}

/// What has happened so far, as one session sees it.
pub trait State {
    /// The record of a fact under this key, or else its newest record.
    fn fact(&self, name: &str, key: Option<&str>) -> Result<Option<Held>>;
    /// The calls that the policy chose or stopped, oldest first, without the one being judged.
    fn calls(&self) -> Result<Vec<PastCall>>;
    /// What has counted toward a sum after `since`.
    fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal>;
    fn session(&self) -> &str;
}

/// The state of a session in which nothing has happened.
pub struct Stateless;

impl State for Stateless {
    fn fact(&self, _: &str, _: Option<&str>) -> Result<Option<Held>> {
        Ok(None)
    }

    fn calls(&self) -> Result<Vec<PastCall>> {
        Ok(Vec::new())
    }

    fn used(&self, _: &str, _: &str, _: Option<Time>) -> Result<Decimal> {
        Ok(Decimal::ZERO)
    }

    fn session(&self) -> &str {
        ""
    }
}

#[derive(Clone)]
pub struct Held {
    pub key: String,
    /// What may be logged of the value.
    pub summary: serde_json::Value,
    /// The log entry of the call that earned it.
    pub entry: i64,
    pub value: serde_json::Value,
    pub earned_at: Time,
    /// The watched files when it was earned.
    pub snapshot: Option<String>,
}

pub struct PastCall {
    pub tool: String,
    pub ok: bool,
    pub stopped_by: String,
}

/// A broken path, rule or limit.
pub struct Breach {
    pub outcome: Otherwise,
    pub name: String,
    /// The policy's words, then any detail.
    pub words: String,
    /// Where the policy says so, unless it is built in.
    pub span: Option<Span>,
    /// For a limit, its sum before this call.
    pub used: Option<Decimal>,
}

impl Breach {
    fn new(terms: &Terms, scope: &mut Scope, detail: &str) -> Self {
        Self {
            span: Some(terms.span.clone()),
            ..Self::built_in(&terms.name, terms.otherwise, &scope.words(&terms.reason), detail)
        }
    }

    /// What cannot be evaluated denies, unless the policy asked only for a warning.
    fn unjudged(terms: &Terms, scope: &mut Scope, cause: &str) -> Self {
        let outcome = if terms.otherwise == Otherwise::Warn { Otherwise::Warn } else { Otherwise::Deny };
        Self { outcome, ..Self::new(terms, scope, cause) }
    }

    pub fn built_in(name: &str, outcome: Otherwise, words: &str, detail: &str) -> Self {
        let gap = if detail.is_empty() || words.is_empty() { "" } else { " " };
        Self { outcome, name: name.to_owned(), words: format!("{words}{gap}{detail}"), span: None, used: None }
    }

    pub fn reason(&self) -> String {
        format!("{} Rule: {}", self.words, self.name)
    }
}

#[derive(Default)]
#[must_use]
pub struct Decision {
    /// Whether a rule or limit chose the call.
    pub chosen: bool,
    /// Paths, then rules, then limits, each in file order.
    pub breaches: Vec<Breach>,
    /// What the call adds to each sum, if it may run.
    pub charges: Vec<Charge>,
    pub tallies: Vec<Tally>,
}

impl Decision {
    /// The first of the strongest breaches.
    pub fn decisive(&self) -> Option<&Breach> {
        self.breaches.iter().rev().max_by_key(|breach| breach.outcome)
    }

    pub fn outcome(&self) -> Option<Otherwise> {
        self.decisive().map(|breach| breach.outcome)
    }

    pub fn may_run(&self) -> bool {
        self.outcome() <= Some(Otherwise::Ask)
    }
}

/// Judges a call that is about to run, given the paths that it would trespass on.
pub fn call(scope: &mut Scope, trespasses: &[paths::Trespass]) -> Decision {
    let mut decision = without_state(scope, trespasses);
    decision.chosen = scope.is_chosen_by_rule_or_limit();
    decision.breaches.extend(rules::broken(On::Call, scope));
    limits::judge(scope, &mut decision);
    decision
}

/// The part of that which needs no ledger.
pub fn without_state(scope: &mut Scope, trespasses: &[paths::Trespass]) -> Decision {
    let own = self_approval(scope.subject.effects);
    Decision {
        breaches: trespasses.iter().map(|trespass| trespass.breach(scope)).chain(own).collect(),
        ..Decision::default()
    }
}

/// Judges a result, or Claude's wish to finish.
pub fn rules_on(on: On, scope: &mut Scope) -> Decision {
    Decision { breaches: rules::broken(on, scope), ..Decision::default() }
}
