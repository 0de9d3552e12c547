//! `hookgate replay`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde_json::json;

use crate::decide::Time;
use crate::gate::{Gate, Ruling};
use crate::ledger::{Ledger, Verdict, name_of};
use crate::policy::Policy;
use crate::protocol::{Event, Kind, Recording};
use crate::rehearsal::{self, Session};
use crate::text::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    /// Hook events as JSON, Claude Code transcripts, or folders of them; `-` reads stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to judge them by [default: the nearest .claude/hookgate.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The time of events that have no `at` field, such as 2026-03-14T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = text::time)]
    now: Option<Time>,
    /// Leave out the calls that pass, and end with a count for each rule
    #[arg(long)]
    stops: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (project, policy) = super::locate(args.policy.as_deref())?;
    let policy = Policy::load(&policy)?;
    let mut gate = Gate::rehearsal(&policy, &project, Ledger::scratch()?);
    let files = super::files_in(&args.files, &["jsonl"]);
    // It is drawn only on a terminal.
    let progress = ProgressBar::new(files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum());
    let (mut out, shares_screen) = (BufWriter::new(io::stdout()), io::stdout().is_terminal());
    let (mut calls, mut stops) = (0, BTreeMap::<String, usize>::new());
    let root = format!("{}/", project.root.display());
    let read = |file: &Path| {
        let mut recording = Recording::new(BufReader::new(progress.wrap_read(open(file)?)), &project.root);
        recording.only_requests = policy.facts.is_empty() && policy.rules.is_empty() && policy.limits.is_empty();
        Ok(recording)
    };
    for files in rehearsal::with_subagents(&files) {
        gate.recorded_time = args.now;
        let mut session = Session::open(&files, read)?;
        while let Some((file, line, record)) = session.next()? {
            let played = rehearsal::play(&mut gate, &record, |event, ruling| {
                let is_call = matches!(event.kind, Kind::Before(_));
                calls += usize::from(is_call);
                if is_call && ruling.verdict.is_stop() {
                    *stops.entry(ruling.rule.clone()).or_default() += 1;
                }
                if ruling.verdict == Verdict::Pass && (args.stops || !is_call) {
                    return Ok(());
                }
                let text = if args.json { json_line(file, line, event, &ruling) } else { lines(event, &ruling, &root) };
                let written = if shares_screen {
                    progress.suspend(|| writeln!(io::stdout(), "{text}"))
                } else {
                    writeln!(out, "{text}")
                };
                Ok(written?)
            });
            played.with_context(|| format!("{}:{line}", file.display()))?;
        }
        session
            .warnings()
            .try_for_each(|warning| progress.suspend(|| writeln!(io::stderr(), "hookgate: {warning}")))?;
    }
    progress.finish_and_clear();
    let stopped: usize = stops.values().sum();
    if !args.json {
        writeln!(out, "\n{}: {} let through, {stopped} stopped.", counted(calls, "call"), calls - stopped)?;
        for (rule, count) in stops.iter().filter(|_| args.stops) {
            writeln!(out, "{count:>7}  {}", if rule.is_empty() { "(could not be judged)" } else { rule })?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn json_line(file: &Path, line: usize, event: &Event, ruling: &Ruling) -> String {
    let row = json!({
        "file": file.to_string_lossy(), "line": line, "session": event.session, "event": event.moment.name(),
        "tool": event.call().map(|call| call.tool.full_name()), "verdict": ruling.verdict, "rule": ruling.rule, "reason": ruling.reason,
    });
    row.to_string()
}

fn lines(event: &Event, ruling: &Ruling, root: &str) -> String {
    let verdict = if ruling.verdict == Verdict::Approve { "held".into() } else { name_of(ruling.verdict) };
    let reasons: String =
        ruling.reason.lines().map(|reason| format!("\n        {}", text::one_line(reason, 2000))).collect();
    format!("{verdict:<7} {}{reasons}", text::one_line(&event.summary().replace(root, ""), 110))
}

fn open(file: &Path) -> Result<Box<dyn Read>> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(file).with_context(|| format!("{} cannot be read", file.display()))?))
}
