//! An MCP call that goes on in the background. Its notice ends nothing: the call ends when a prompt brings its result.

use anyhow::{Context as _, Result, ensure};
use hookgate_core::{Answer, EventKind, TaskEnding, Verdict, text};
use hookgate_ledger::Entry;

use super::transaction::Transaction;
use super::{Context, Fault};
use crate::clients::claude::record;

/// The mark that holds what Claude has yet to be told of results that it never got.
const WITHHELD: &str = "withheld";

fn task_mark(task: &str) -> String {
    format!("task {task}")
}

fn call_mark(start: &Entry) -> String {
    format!("background {}", start.id)
}

impl Context<'_> {
    /// Judges the result as if it had come at once.
    pub(super) fn end_task(&self, ending: &TaskEnding) -> Result<Answer> {
        let mut choosers = self.policy.choosers();
        if !choosers.any(|chooser| chooser.concerns(&ending.tool, &[])) {
            return Ok(Answer::default());
        }
        let ledger = self.gate.ledger(self.deadline)?;
        let Some(notice) = ledger.mark(&self.event.session, &task_mark(&ending.task))? else {
            ensure!(
                ending.outcome.is_err() || !Fault::guards(self.policy, &ending.tool),
                "this session has no record of the call that became task {}. Repeat the call only if that is harmless.",
                text::brief(&ending.task)
            );
            return Ok(Answer::default());
        };
        let json = record::late_ending(serde_json::from_str(&notice)?, ending)
            .context("the ledger's record of the call is damaged. Repeat the call only if that is harmless.")?
            .to_string();
        let event = record::parse(&json)?;
        let EventKind::After(call, outcome) = &event.kind else {
            return Ok(Answer::default());
        };
        let answer = Context::new(self.gate, &event).record_end(call, outcome)?;
        if answer.verdict == Verdict::Withheld {
            self.in_transaction(|transaction| transaction.note_withheld(ending, &answer))?;
        }
        Ok(answer)
    }
}

impl Transaction<'_> {
    pub(super) fn await_task(&self, task: &str) -> Result<()> {
        let notice = record::of(self.context.event).to_string();
        self.ledger
            .set_mark(self.session, &task_mark(task), &notice)?;
        let start = self.ledger.history(self.session, self.call_id)?.pop();
        start.map_or(Ok(()), |start| {
            self.ledger.set_mark(self.session, &call_mark(&start), task)
        })
    }

    pub(super) fn is_in_background(&self, start: &Entry) -> Result<bool> {
        Ok(self.ledger.mark(self.session, &call_mark(start))?.is_some())
    }

    /// The client shows the model nothing of a prompt that is refused, so the reason waits for the next one.
    fn note_withheld(&self, ending: &TaskEnding, answer: &Answer) -> Result<()> {
        let line = format!(
            "The result of task {} was withheld: {}",
            text::brief(&ending.task),
            text::one_line(&self.context.redactor.text(&answer.reason), usize::MAX)
        );
        let mut lines = self.take_withheld()?;
        if !lines.contains(&line) {
            lines.push(line);
        }
        self.ledger
            .set_mark(self.session, WITHHELD, &lines.join("\n"))
    }

    pub(super) fn take_withheld(&self) -> Result<Vec<String>> {
        let Some(lines) = self.ledger.mark(self.session, WITHHELD)? else {
            return Ok(Vec::new());
        };
        self.ledger.clear_marks(self.session, WITHHELD)?;
        Ok(lines.lines().map(str::to_owned).collect())
    }
}
