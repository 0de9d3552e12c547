//! Compares what a team's own cases expect with what the gate answers, and keeps the score.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use clap::ValueEnum;
use hookgate_core::policy::Policy;
use hookgate_core::text::{self, name_of};
use hookgate_core::{Answer, Time, Verdict};
use hookgate_host::project::Project;
use serde_json::Value;

use super::Simulation;
use crate::clients;

/// What a case says of one step.
pub(super) struct Expectation {
    pub verdict: String,
    pub rule: Option<String>,
    pub reason_has: Option<String>,
    /// A recorded `deny` is what the client saw, which a hold or a halt also gives.
    pub is_recorded: bool,
}

impl Expectation {
    fn is_met_by(&self, got: Verdict, position: &str) -> Result<bool> {
        Ok(
            match (
                self.verdict.as_str(),
                Verdict::from_str(&self.verdict, false),
            ) {
                ("stop", _) => got.is_stop(),
                ("deny", _) if self.is_recorded => {
                    matches!(got, Verdict::Deny | Verdict::Approve | Verdict::Halt)
                }
                ("pass", _) if self.is_recorded => matches!(got, Verdict::Pass | Verdict::Warn),
                (_, Ok(verdict)) => got == verdict,
                (other, _) => bail!(
                    "{position}: `{}` is no verdict. Expect pass, warn, ask, approve, deny, halt, withheld or stop.",
                    text::brief(other)
                ),
            },
        )
    }
}

pub struct TestRun<'a> {
    pub policy: &'a Policy,
    pub project: &'a Project,
    pub now: Option<Time>,
    pub passed: usize,
    /// Each difference, ready to print.
    pub failures: Vec<String>,
    /// The paths, rules and limits that have decided a step.
    pub exercised: BTreeSet<String>,
}

/// Plays a record, and returns the event's summary with its answer.
pub(super) fn judge(simulation: &mut Simulation, record: &Value) -> Result<(String, Answer)> {
    simulation
        .play(record)
        .map(|(event, answer)| (event.summary(), answer))
}

impl<'a> TestRun<'a> {
    pub(super) fn simulation(&self) -> Result<Simulation<'a>> {
        let mut simulation = Simulation::new(clients::DEFAULT, self.policy, self.project)?;
        simulation.gate.recorded_time = self.now;
        Ok(simulation)
    }

    pub(super) fn compare(
        &mut self,
        position: &str,
        what: &str,
        expected: &Expectation,
        answer: &Answer,
    ) -> Result<()> {
        // Cases that are written for enforcing still hold during a roll-out.
        let terms = self.policy.terms().find(|terms| terms.name == answer.rule);
        let would_be = terms
            .and_then(|terms| terms.would_be)
            .filter(|_| answer.verdict == Verdict::Warn);
        let has_verdict = expected.is_met_by(answer.verdict, position)?
            || expected.is_met_by(would_be.unwrap_or(answer.verdict), position)?;
        self.exercised.insert(answer.rule.clone());
        let has_rule = expected
            .rule
            .as_ref()
            .is_none_or(|rule| *rule == answer.rule);
        if has_verdict
            && has_rule
            && expected
                .reason_has
                .as_ref()
                .is_none_or(|words| answer.text().contains(words))
        {
            self.passed += 1;
            return Ok(());
        }
        let rule = expected
            .rule
            .as_ref()
            .map_or(String::new(), |rule| format!(" by {rule}"));
        let words = expected.reason_has.as_ref().map_or(String::new(), |words| {
            format!(", with {words:?} in the reason")
        });
        let got = format!(
            "{}{}{}",
            name_of(answer.verdict),
            if answer.text().is_empty() { "" } else { ": " },
            text::one_line(answer.text(), 600)
        );
        self.failures.push(format!(
            "{position}: {}\n  expected {}{rule}{words}\n  got      {got}",
            text::brief(what),
            expected.verdict
        ));
        Ok(())
    }
}
