//! Runs the project's linters and type checkers, and tells Claude only the findings that its turn has added.

mod compare;
mod copy;
mod findings;
mod run;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use hookgate_core::policy::{Check, CheckOn};
use hookgate_core::{Answer, Verdict, text};
use hookgate_host::Deadline;
use serde::{Deserialize, Serialize};

use crate::secrets::Secrets;
use crate::workspace::Workspace;

/// After Claude has been sent back this many times in a row, the user takes over.
const MAX_RETURNS: u32 = 3;
const MAX_SHOWN: usize = 20;
/// The name under which the session keeps an [`Unfinished`].
const UNFINISHED: &str = "checks";

/// Each changed file of a checkout, with its text when the turn began. A new file has no such text.
pub type Changes = BTreeMap<String, Option<String>>;

/// What a stop that has sent Claude back leaves for the next stop.
#[derive(Default, Serialize, Deserialize)]
struct Unfinished {
    changes: Changes,
    returns: u32,
}

/// The policy's checks, for one event of a session.
pub struct Checks<'a> {
    workspace: &'a Workspace<'a>,
    session: &'a str,
    deadline: Deadline,
}

impl<'a> Checks<'a> {
    pub fn new(workspace: &'a Workspace<'a>, session: &'a str, deadline: Deadline) -> Self {
        Self {
            workspace,
            session,
            deadline,
        }
    }

    pub fn any_run_on(&self, on: CheckOn) -> bool {
        self.running_on(on).next().is_some()
    }

    /// A new prompt starts a new count of how often Claude has been sent back.
    pub fn at_prompt(&self) -> Result<()> {
        let session = self.workspace.session(self.session)?;
        session.take::<Unfinished>(UNFINISHED);
        Ok(())
    }

    pub fn after_edit(&self, top: &Path, changes: &Changes) -> Answer {
        let (found, notices) = self.run(CheckOn::Edit, top, changes);
        Answer::tell_model(found).and(notices)
    }

    /// `can_return` is whether the client lets a hook send the model back.
    pub fn at_stop(&self, top: &Path, mut changes: Changes, can_return: bool) -> Result<Answer> {
        let session = self.workspace.session(self.session)?;
        let mut last: Unfinished = session.take(UNFINISHED).unwrap_or_default();
        changes.append(&mut last.changes);
        let (found, notices) = self.run(CheckOn::Stop, top, &changes);
        let returns = last.returns + 1;
        let answer = if found.is_empty() {
            Answer::default()
        } else if returns > MAX_RETURNS || !can_return {
            Answer::tell_user(format!(
                "Claude finished with findings that it has not fixed. {found}"
            ))
        } else {
            session.write(UNFINISHED, &Unfinished { changes, returns })?;
            Answer::new(
                Verdict::Deny,
                format!(
                    "{found}\nFix these before you finish. Earlier findings are not listed, and need no fix."
                ),
            )
        };
        Ok(answer.and(notices))
    }

    fn running_on(&self, on: CheckOn) -> impl Iterator<Item = &Check> {
        let checks = self.workspace.policy.checks.iter();
        checks.filter(move |check| check.on == on)
    }

    /// Returns the new findings as text, and what the user must be told.
    fn run(&self, on: CheckOn, top: &Path, changes: &Changes) -> (String, Answer) {
        let workspace = self.workspace;
        let (mut found, mut notices) = (Vec::new(), Vec::new());
        for check in self.running_on(on) {
            let mut tell_once = |topic: &str, notice: String| {
                if workspace.is_first_notice(self.session, &format!("{topic} {}", check.name)) {
                    notices.push(format!("hookgate's check {} {notice}", check.name));
                }
            };
            match compare::new_findings(workspace, check, top, changes, self.deadline) {
                Ok(new) => {
                    if let Some(cause) = new.earlier_failure {
                        tell_once(
                            "earlier",
                            format!(
                                "could not be run on the earlier code, so Claude is told only of the lines that it has changed: {cause:#}"
                            ),
                        );
                    }
                    if !new.lines.is_empty() {
                        found.push(summary(&check.name, new.lines));
                    }
                }
                Err(cause) => tell_once("failed", format!("was skipped, because {cause:#}")),
            }
        }
        // A check's message may quote code that holds a secret.
        let secrets = Secrets::new(workspace.policy, workspace.project);
        (
            secrets.hide(&found.join("\n")),
            Answer::tell_user(secrets.hide(&notices.join("\n"))),
        )
    }
}

fn summary(name: &str, lines: Vec<String>) -> String {
    let shown = lines
        .iter()
        .take(MAX_SHOWN)
        .map(|line| text::one_line(line, 300));
    let more = lines.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0);
    let all = std::iter::once(format!("The check {name} has new findings from this turn:"))
        .chain(shown)
        .chain(more.map(|more| format!("And {more} more.")));
    Vec::from_iter(all).join("\n")
}
