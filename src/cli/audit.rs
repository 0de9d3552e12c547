//! `hookgate audit`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{self, Selection};
use super::{exit_code, say};
use crate::ledger::Ledger;
use crate::model::text::{counted, one_line};
use crate::report::reconcile::payments::{self, Payments};
use crate::report::reconcile::{Difference, reconcile};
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
    /// Set the payment provider's own list beside the log, and print the differences
    #[arg(long, value_name = "FILE.csv", requires_all = ["id", "amount"], conflicts_with_all = ["problems", "unconfirmed"])]
    against: Option<PathBuf>,
    /// The file's column of ids that the calls or their results hold, such as an order's or a refund's
    #[arg(long, value_name = "COLUMN", requires = "against")]
    id: Option<String>,
    /// The file's column of amounts
    #[arg(long, value_name = "COLUMN", requires = "against")]
    amount: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let ledger = output::open_ledger()?;
    if let (Some(file), Some(id), Some(amount)) = (&args.against, &args.id, &args.amount) {
        return against(&ledger, &args.selection, payments::read(file, id, amount)?);
    } else if args.unconfirmed {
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

fn against(ledger: &Ledger, selection: &Selection, payments: Payments) -> Result<ExitCode> {
    let listed = counted(payments.rows.len(), "payment");
    let found = reconcile(ledger, &selection.filter(), payments)?;
    let is_table = !selection.json && !selection.csv;
    if !found.differences.is_empty() || !is_table {
        let mut printer = selection.printer::<Difference>()?;
        found
            .differences
            .iter()
            .try_for_each(|difference| printer.print(difference))?;
        printer.finish()?;
    }
    let units = if found.is_minor {
        ", in minor units"
    } else {
        ""
    };
    if !found.differences.is_empty() {
        let advice = match found.matched {
            0 => {
                "Check that --id names ids which the calls or their results hold. If no limit reads the amount, add --tool."
            }
            _ => "If the file covers another period than the log, add --since and --until.",
        };
        let differences = counted(found.differences.len(), "difference");
        writeln!(
            io::stderr(),
            "\nThe file lists {listed}{units}: {} matched, and {differences}. {advice}",
            found.matched
        )?;
    } else if is_table {
        say!(
            "The file lists {listed}{units}. Each has a passing decision, and each decision has its payment."
        )?;
    }
    Ok(exit_code(found.differences.is_empty()))
}
