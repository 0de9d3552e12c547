//! Trying a policy without Claude: a team's own cases, and recordings of live sessions.

mod recorder;
mod scenario;
mod session;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::Value;

pub use recorder::record;
pub use session::{Session, with_subagents};

use crate::gate::{Gate, Ruling};
use crate::ledger::{Ledger, RequestKind, Status, Verdict, name_of};
use crate::policy::Policy;
use crate::project::Project;
use crate::protocol::{Event, Recording, Wire};
use crate::text;

/// What a case says of one step.
struct Expectation {
    verdict: String,
    rule: Option<String>,
    reason_has: Option<String>,
    /// A recorded `deny` is what the client saw, which a hold or a halt also gives.
    is_recorded: bool,
}

pub struct Trial<'a> {
    pub policy: &'a Policy,
    pub project: &'a Project,
    pub now: Option<crate::decide::Time>,
    pub passed: usize,
    /// Each difference, ready to print.
    pub failures: Vec<String>,
    /// The paths, rules and limits that have decided a step.
    pub exercised: BTreeSet<String>,
}

/// Judges one recorded event, at its own time.
pub fn play<T>(gate: &mut Gate, record: &Value, then: impl FnOnce(&Event, Ruling) -> Result<T>) -> Result<T> {
    if let Some(at) = record["at"].as_str() {
        gate.recorded_time = Some(text::time(at)?);
    }
    if record["granted"] == true {
        let ledger = gate.ledger()?;
        let requests = ledger.requests_of(record["session_id"].as_str().unwrap_or(""))?;
        for request in
            requests.iter().filter(|request| request.status == Status::Open && request.kind == RequestKind::Approval)
        {
            ledger.decide(&request.name(), Verdict::Approved, "the recording", "")?;
        }
    }
    let wire = Wire::new(record.to_string().into_bytes());
    let event = wire.event()?;
    then(&event, gate.rule_on(&event))
}

/// What the event was, and its ruling.
fn judge(gate: &mut Gate, record: &Value) -> Result<(String, Ruling)> {
    play(gate, record, |event, ruling| Ok((event.summary(), ruling)))
}

impl<'a> Trial<'a> {
    pub fn run(&mut self, file: &Path) -> Result<()> {
        let shown = self.project.show(file);
        let unreadable = || format!("{shown} cannot be read");
        if file.extension().is_some_and(|extension| extension == "toml") {
            return self.run_scenarios(&shown, &std::fs::read_to_string(file).with_context(unreadable)?);
        }
        let mut recording =
            Recording::new(BufReader::new(File::open(file).with_context(unreadable)?), &self.project.root);
        let mut gate = self.gate()?;
        while let Some((line, record)) = recording.next().context(shown.clone())? {
            let (position, text) = (format!("{shown}:{line}"), |field: &str| record[field].as_str().map(str::to_owned));
            ensure!(
                record.get("run").is_none(),
                "{position}: `run` steps are not supported, since a test runs nothing. Remove it."
            );
            let has_odd_key = record.as_object().into_iter().flatten().any(|(key, value)| {
                if key == "expect" { !value.is_string() } else { strsim::damerau_levenshtein(key, "expect") <= 2 }
            });
            ensure!(!has_odd_key, "{position}: its expectation cannot be read. Write it like \"expect\": \"deny\".");
            let (what, ruling) = judge(&mut gate, &record).context(position.clone())?;
            if let Some(verdict) = text("expect") {
                self.compare(
                    &position,
                    &what,
                    &Expectation { verdict, rule: text("rule"), reason_has: text("reason_has"), is_recorded: true },
                    &ruling,
                )?;
            }
        }
        Ok(())
    }

    fn gate(&self) -> Result<Gate<'a>> {
        let mut gate = Gate::rehearsal(self.policy, self.project, Ledger::scratch()?);
        gate.recorded_time = self.now;
        Ok(gate)
    }

    fn compare(&mut self, position: &str, what: &str, expected: &Expectation, ruling: &Ruling) -> Result<()> {
        let has_verdict = match (expected.verdict.as_str(), Verdict::from_str(&expected.verdict, false)) {
            ("stop", _) => ruling.verdict.is_stop(),
            ("deny", _) if expected.is_recorded => {
                matches!(ruling.verdict, Verdict::Deny | Verdict::Approve | Verdict::Halt)
            }
            ("pass", _) if expected.is_recorded => matches!(ruling.verdict, Verdict::Pass | Verdict::Warn),
            (_, Ok(verdict)) => ruling.verdict == verdict,
            (other, _) => bail!(
                "{position}: `{}` is no verdict. Expect pass, warn, ask, approve, deny, halt, withheld or stop.",
                text::brief(other)
            ),
        };
        self.exercised.insert(ruling.rule.clone());
        let has_rule = expected.rule.as_ref().is_none_or(|rule| *rule == ruling.rule);
        if has_verdict && has_rule && expected.reason_has.as_ref().is_none_or(|words| ruling.reason.contains(words)) {
            self.passed += 1;
            return Ok(());
        }
        let rule = expected.rule.as_ref().map_or(String::new(), |rule| format!(" by {rule}"));
        let words =
            expected.reason_has.as_ref().map_or(String::new(), |words| format!(", with {words:?} in the reason"));
        let got = format!(
            "{}{}{}",
            name_of(ruling.verdict),
            if ruling.reason.is_empty() { "" } else { ": " },
            text::one_line(&ruling.reason, 600)
        );
        self.failures.push(format!(
            "{position}: {}\n  expected {}{rule}{words}\n  got      {got}",
            text::brief(what),
            expected.verdict
        ));
        Ok(())
    }
}
