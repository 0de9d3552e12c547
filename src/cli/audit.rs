//! `hookgate audit`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::output::{self, Selection};
use super::{exit_code, say};
use crate::model::text::{counted, one_line};
use crate::report::{AuditRow, LogRow, Row, clock, unconfirmed_note};

/// How many problems are listed again at the end.
const MAX_REPEATED: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print only the calls that should not have run
    #[arg(long)]
    problems: bool,
    /// Print the calls that were let through and whose end was never reported
    #[arg(long, conflicts_with = "problems")]
    unconfirmed: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let ledger = output::open_ledger()?;
    if args.unconfirmed {
        let mut printer = args.selection.printer::<LogRow>()?;
        ledger.each_unconfirmed(&args.selection.filter(), &mut |entry| {
            printer.print(&LogRow::new(entry, None))
        })?;
        return printer.finish().map(|()| ExitCode::SUCCESS);
    }
    let mut printer = args.selection.printer::<AuditRow>()?;
    let (mut calls, mut problems, mut listed) = (0, 0, Vec::new());
    ledger.each_run(&args.selection.filter(), &mut |result, decision| {
        let row = AuditRow::new(result, decision);
        calls += 1;
        problems += usize::from(row.problem.is_some());
        if row.problem.is_some() && listed.len() < MAX_REPEATED && !args.problems {
            listed.push(row.line());
        }
        if args.problems && row.problem.is_none() {
            Ok(())
        } else {
            printer.print(&row)
        }
    })?;
    printer.finish()?;
    let calls = counted(calls, "gated call");
    if problems > 0 {
        listed.insert(
            0,
            format!("\n{calls} ran, {problems} of them without a passing decision for that input."),
        );
        listed.extend(
            (problems > MAX_REPEATED && !args.problems)
                .then(|| "Run `hookgate audit --problems` for all of them.".into()),
        );
        writeln!(io::stderr(), "{}", listed.join("\n"))?;
    } else if !args.selection.json && !args.selection.csv {
        say!("\n{calls} ran, each with a passing decision for exactly its input.")?;
    }
    if let Some(note) = unconfirmed_note(ledger.count_unconfirmed(&args.selection.filter())?) {
        writeln!(io::stderr(), "{note}")?;
    }
    for loss in ledger.accepted_losses(args.selection.filter().since)? {
        let (at, person) = (clock(loss.at), loss.detail.person.unwrap_or_default());
        let note = format!(
            "This log has a gap, which {person} accepted at {at}. {}",
            loss.reason
        );
        writeln!(io::stderr(), "{}", one_line(&note, 400))?;
    }
    Ok(exit_code(problems == 0))
}
