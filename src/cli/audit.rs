//! `hookgate audit`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hookgate_approvals::Opened;
use hookgate_core::text::counted;
use hookgate_ledger::{Checkpoint, Ledger, Unstarted};
use hookgate_report::reconcile::payments::{self, Columns, Payments};
use hookgate_report::reconcile::{Difference, reconcile};
use hookgate_report::{AuditRow, LogRow, Row, chain_lines, gap_note, unconfirmed_note};

use super::output::Selection;
use super::{exit_code, queue, say};

/// How many problems are listed again at the end.
const MAX_REPEATED: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print only the calls that should not have run
    #[arg(long)]
    problems: bool,
    /// Print the calls that were let through and are not known to have succeeded or failed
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
    /// The file's column of currencies [default: one that is named as providers name it]
    #[arg(long, value_name = "COLUMN", requires = "against")]
    currency: Option<String>,
    /// Compare only the file's rows that have this value. Repeat it for other columns, or other values of one
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = condition, requires = "against")]
    conditions: Vec<(String, String)>,
    /// Prove that nothing was rewritten up to this checkpoint, which an earlier audit has printed
    #[arg(long, value_name = "TEXT")]
    checkpoint: Option<Checkpoint>,
}

fn condition(text: &str) -> Result<(String, String)> {
    let (column, value) = text.split_once('=').context("write it like Type=Refund")?;
    Ok((column.trim().into(), value.trim().into()))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let Opened { ledger, policy, .. } = queue::open_pruned()?;
    // An empty ledger that stands in for a lost one must give no all-clear.
    ensure!(
        !policy.is_ok_and(|policy| policy.has_totals()) || ledger.origin().is_started()?,
        Unstarted
    );
    let is_clear = match (&args.against, &args.id, &args.amount) {
        (Some(file), Some(id), Some(amount)) => {
            let columns = Columns {
                id,
                amount,
                currency: args.currency.as_deref(),
                conditions: &args.conditions,
            };
            against(&ledger, &args.selection, payments::read(file, &columns)?)?
        }
        _ if args.unconfirmed => {
            let mut printer = args.selection.printer::<LogRow>()?;
            ledger
                .reports()
                .each_unconfirmed(&args.selection.filter(), &mut |entry, ending| {
                    printer.print(&LogRow::new(entry, ending))
                })?;
            printer.finish().map(|()| true)?
        }
        _ => calls(&ledger, args)?,
    };
    Ok(exit_code(chain(&ledger, args)? && is_clear))
}

/// Says whether the ledger is as it was written.
fn chain(ledger: &Ledger, args: &Args) -> Result<bool> {
    let verified = hookgate_ledger::verify(ledger, args.checkpoint.as_ref())?;
    let lines = chain_lines(&verified, args.checkpoint.is_some()).join("\n");
    let is_table = !args.selection.json && !args.selection.csv;
    let is_asked_for =
        args.checkpoint.is_some() || (is_table && args.against.is_none() && !args.unconfirmed);
    match verified.checkpoint {
        Some(_) if !is_asked_for => {}
        Some(_) if is_table => say!("{lines}")?,
        _ => writeln!(io::stderr(), "{lines}")?,
    }
    Ok(verified.checkpoint.is_some())
}

/// Says whether each call that ran had its decision.
fn calls(ledger: &Ledger, args: &Args) -> Result<bool> {
    let mut printer = args.selection.printer::<AuditRow>()?;
    let (mut calls, mut problems, mut listed) = (0, 0, Vec::new());
    ledger
        .reports()
        .each_run(&args.selection.filter(), &mut |result, decision| {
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
    if let Some(note) = unconfirmed_note(
        ledger
            .reports()
            .count_unconfirmed(&args.selection.filter())?,
    ) {
        writeln!(io::stderr(), "{note}")?;
    }
    for loss in ledger.losses().accepted(args.selection.filter().since)? {
        writeln!(io::stderr(), "{}", gap_note(&loss))?;
    }
    Ok(problems == 0)
}

fn against(ledger: &Ledger, selection: &Selection, payments: Payments) -> Result<bool> {
    let left_out = match payments.left_out {
        0 => String::new(),
        count => format!(" beside {} not compared", counted(count, "other row")),
    };
    let listed = counted(payments.rows.len(), "payment") + &left_out;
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
    Ok(found.differences.is_empty())
}
