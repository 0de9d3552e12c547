//! `hookgate replay`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde_json::json;

use crate::agents::claude::{self, Recording};
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::model::text::{self, counted, name_of};
use crate::model::{Answer, Event, EventKind, Time, Verdict};
use crate::replay::{self, Session};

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
    let policy = super::load_policy(&policy)?;
    let mut gate = Gate::for_replay(&policy, &project, Ledger::scratch()?);
    let files = super::files_in(&args.files, &["jsonl"]);
    // It is drawn only on a terminal.
    let progress = ProgressBar::new(
        files
            .iter()
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum(),
    );
    let (mut out, shares_screen) = (BufWriter::new(io::stdout()), io::stdout().is_terminal());
    let (mut calls, mut stops) = (0, BTreeMap::<String, usize>::new());
    let root = format!("{}/", project.root.display());
    let read = |file: &Path| {
        let mut recording = Recording::new(
            BufReader::new(progress.wrap_read(open(file)?)),
            &project.root,
        );
        recording.only_requests =
            policy.facts.is_empty() && policy.rules.is_empty() && policy.limits.is_empty();
        Ok(recording)
    };
    for files in claude::with_subagents(&files) {
        gate.recorded_time = args.now;
        let mut session = Session::open(&files, read)?;
        while let Some((file, line, record)) = session.next()? {
            let played = replay::play(&mut gate, &record, |event, answer| {
                let is_call = matches!(event.kind, EventKind::Before(_));
                calls += usize::from(is_call);
                if is_call && answer.verdict.is_stop() {
                    *stops.entry(answer.rule.clone()).or_default() += 1;
                }
                if answer.verdict == Verdict::Pass && (args.stops || !is_call) {
                    return Ok(());
                }
                let text = if args.json {
                    json_line(file, line, event, &answer)
                } else {
                    lines(event, &answer, &root)
                };
                let written = if shares_screen {
                    progress.suspend(|| writeln!(io::stdout(), "{text}"))
                } else {
                    writeln!(out, "{text}")
                };
                Ok(written?)
            });
            played.with_context(|| format!("{}:{line}", file.display()))?;
        }
        session.warnings().try_for_each(|warning| {
            progress.suspend(|| writeln!(io::stderr(), "hookgate: {warning}"))
        })?;
    }
    progress.finish_and_clear();
    let stopped: usize = stops.values().sum();
    if !args.json {
        writeln!(
            out,
            "\n{}: {} let through, {stopped} stopped.",
            counted(calls, "call"),
            calls - stopped
        )?;
        for (rule, count) in stops.iter().filter(|_| args.stops) {
            writeln!(
                out,
                "{count:>7}  {}",
                if rule.is_empty() {
                    "(could not be judged)"
                } else {
                    rule
                }
            )?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn json_line(file: &Path, line: usize, event: &Event, answer: &Answer) -> String {
    let row = json!({
        "file": file.to_string_lossy(), "line": line, "session": event.session, "event": event.name,
        "tool": event.call().map(|call| call.tool.full_name()), "verdict": answer.verdict, "rule": answer.rule, "reason": answer.text(),
    });
    row.to_string()
}

fn lines(event: &Event, answer: &Answer, root: &str) -> String {
    let verdict = if answer.verdict == Verdict::Approve {
        "held".into()
    } else {
        name_of(answer.verdict)
    };
    let reasons: String = answer
        .text()
        .lines()
        .map(|reason| format!("\n        {}", text::one_line(reason, 2000)))
        .collect();
    format!(
        "{verdict:<7} {}{reasons}",
        text::one_line(&event.summary().replace(root, ""), 110)
    )
}

fn open(file: &Path) -> Result<Box<dyn Read>> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(file).with_context(|| {
        format!("{} cannot be read", file.display())
    })?))
}
