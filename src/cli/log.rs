//! `hookgate log`.

use std::process::ExitCode;

use anyhow::Result;
use hookgate_core::Verdict;
use hookgate_core::text::{brief, name_of};
use hookgate_ledger::{Filter, Summary};
use hookgate_report::{LogRow, tool_name};

use super::output::Selection;
use super::{queue, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only what this rule decided
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only this verdict
    #[arg(long)]
    verdict: Option<Verdict>,
    /// Show stops by rule, error rate by tool, and repeated calls
    #[arg(long, conflicts_with = "csv")]
    summary: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let ledger = queue::open_pruned()?.ledger;
    let filter = Filter {
        rule: args.rule.clone(),
        verdict: args.verdict,
        ..args.selection.filter()
    };
    if args.summary && args.selection.json {
        say!(
            "{:#}",
            serde_json::to_value(ledger.reports().summary(&filter)?)?
        )?;
    } else if args.summary {
        print_summary(&ledger.reports().summary(&filter)?)?;
    } else {
        let mut printer = args.selection.printer::<LogRow>()?;
        ledger.reports().each_entry(&filter, &mut |entry, ending| {
            printer.print(&LogRow::new(entry, ending))
        })?;
        printer.finish()?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_summary(summary: &Summary) -> Result<()> {
    let stops = summary.stops.iter().map(|stops| {
        format!(
            "{:>7}  {} ({})",
            stops.count,
            stops.rule,
            name_of(stops.verdict)
        )
    });
    let warnings =
        (summary.warnings.iter()).map(|warned| format!("{:>7}  {}", warned.count, warned.rule));
    let tools = summary.tools.iter().map(|tool| {
        format!(
            "{:>6.1}%  {} ({} of {} failed)",
            100.0 * tool.failed as f64 / tool.ran as f64,
            tool_name(&tool.tool),
            tool.failed,
            tool.ran
        )
    });
    let repeats = summary.repeats.iter().map(|repeat| {
        format!(
            "{:>7}  {} in session {}, first as entry {}",
            repeat.count,
            tool_name(&repeat.tool),
            repeat.session,
            repeat.entry
        )
    });
    let sections: [(&str, Vec<String>); 4] = [
        ("Stops by rule", stops.collect()),
        ("\nWarnings by rule", warnings.collect()),
        ("\nError rate by tool", tools.collect()),
        ("\nRepeated calls", repeats.collect()),
    ];
    for (heading, lines) in sections {
        say!(
            "{heading}{}",
            if lines.is_empty() { "\n   none" } else { "" }
        )?;
        lines.iter().try_for_each(|line| say!("{}", brief(line)))?;
    }
    Ok(())
}
