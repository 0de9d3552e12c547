//! Finds the ways in which a gate is silently off.

mod probe;
mod surroundings;
mod wiring;

use serde::Serialize;

use crate::policy::Policy;
use crate::project::Project;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// The gate would not hold.
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub fix: String,
}

#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    fn add(&mut self, level: Level, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { level, message: message.into(), fix: fix.into() });
    }

    fn ok(&mut self, message: impl Into<String>) {
        self.add(Level::Ok, message, "");
    }
}

fn error_if(breaks_gate: bool) -> Level {
    if breaks_gate { Level::Error } else { Level::Warning }
}

pub fn examine(project: &Project) -> Findings {
    let mut findings = Findings::default();
    let policy = match Policy::check(&project.policy_file()) {
        Ok((policy, problems)) => {
            match problems.first() {
                Some(first) => findings.add(
                    Level::Error,
                    policy.source.one_line(first),
                    "Run `hookgate check`, and fix what it shows.",
                ),
                None => findings.ok("The policy is valid."),
            }
            policy
        }
        Err(cause) => {
            findings.add(Level::Error, cause.to_string(), "Then run `hookgate check`.");
            Policy::empty()
        }
    };
    wiring::examine(project, &policy, &mut findings);
    probe::client(&mut findings);
    surroundings::ledger(project, &policy, &mut findings);
    surroundings::formatters(project, &mut findings);
    surroundings::servers(project, &policy, &mut findings);
    findings
}
