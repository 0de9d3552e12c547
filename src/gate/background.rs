//! An MCP call that goes on in the background. The client's first answer only says so, and the call ends when a prompt
//! brings its result.

use anyhow::{Context as _, Result};
use hookgate_core::{Answer, Event, TaskEnding, text};
use hookgate_ledger::Ledger;

use super::transaction::{Transaction, background_mark};
use crate::clients::{self, claude::record};

/// The mark that holds what Claude has yet to be told of results that it never got.
const WITHHELD: &str = "withheld";

fn task_mark(task: &str) -> String {
    format!("task {task}")
}

/// The event that would have ended the task's call, had that stayed in the foreground. `None` if the session has no
/// record of the call.
pub fn ending_event(
    ledger: &Ledger,
    session: &str,
    ending: &TaskEnding,
) -> Result<Option<Event<'static>>> {
    let Some(notice) = ledger.marks().get(session, &task_mark(&ending.task))? else {
        return Ok(None);
    };
    let record = record::late_ending(serde_json::from_str(&notice)?, ending).context(
        "the ledger's record of the call is damaged. Repeat the call only if that is harmless.",
    )?;
    clients::recorded_event(&record).map(Some)
}

pub fn await_task(transaction: &Transaction, task: &str) -> Result<()> {
    let notice = record::of(transaction.gathered.event).to_string();
    transaction
        .ledger
        .marks()
        .set(transaction.session, &task_mark(task), &notice)?;
    let start = transaction
        .ledger
        .log()
        .of_call(transaction.session, transaction.call_id)?
        .pop();
    start.map_or(Ok(()), |start| {
        transaction
            .ledger
            .marks()
            .set(transaction.session, &background_mark(&start), task)
    })
}

/// The client shows the model nothing of a prompt that is refused, so the reason waits for the next one.
pub fn note_withheld(
    transaction: &Transaction,
    ending: &TaskEnding,
    answer: &Answer,
) -> Result<()> {
    let line = format!(
        "The result of task {} was withheld: {}",
        text::brief(&ending.task),
        text::one_line(
            &transaction.gathered.redactor.text(&answer.reason),
            usize::MAX
        )
    );
    let mut lines = take_withheld(transaction)?;
    if !lines.contains(&line) {
        lines.push(line);
    }
    transaction
        .ledger
        .marks()
        .set(transaction.session, WITHHELD, &lines.join("\n"))
}

pub fn take_withheld(transaction: &Transaction) -> Result<Vec<String>> {
    let Some(lines) = transaction
        .ledger
        .marks()
        .get(transaction.session, WITHHELD)?
    else {
        return Ok(Vec::new());
    };
    transaction
        .ledger
        .marks()
        .clear(transaction.session, WITHHELD)?;
    Ok(lines.lines().map(str::to_owned).collect())
}
