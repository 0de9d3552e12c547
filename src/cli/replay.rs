//! `hookgate replay`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use hookgate_core::text::{self, counted, name_of};
use hookgate_core::{Answer, Event, EventKind, Time, Verdict};
use indicatif::ProgressBar;
use serde_json::json;

use super::locate;
use crate::clients;
use crate::clients::claude::{self, Recording};
use crate::replay::{RecordedSession, Simulation};

#[derive(clap::Args)]
pub struct Args {
    /// Hook events as JSON, Claude Code transcripts, or folders of them; `-` reads stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to judge them by [default: the nearest .claude/hookgate.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// List only the calls that this older policy gives another verdict
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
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
    let (project, policy) = locate::project_and_policy(args.policy.as_deref())?;
    let policy = locate::load_policy(&policy, &project)?;
    let mut simulation = Simulation::new(clients::DEFAULT, &policy, &project)?;
    let old_policy = args
        .against
        .as_deref()
        .map(|old| locate::load_policy(old, &project))
        .transpose()?;
    let mut old_simulation = match &old_policy {
        Some(old) => Some(Simulation::new(clients::DEFAULT, old, &project)?),
        None => None,
    };
    let files = locate::files_in(&args.files, &["jsonl"]);
    // The bar is drawn only on a terminal.
    let progress = ProgressBar::new(
        files
            .iter()
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum(),
    );
    let (mut out, shares_screen) = (BufWriter::new(io::stdout()), io::stdout().is_terminal());
    let (mut calls, mut changes, mut stops) = (0, 0, BTreeMap::<String, usize>::new());
    let root = format!("{}/", project.root.display());
    let read = |file: &Path| {
        let mut recording = Recording::new(
            BufReader::new(progress.wrap_read(open(file)?)),
            &project.root,
        );
        recording.only_requests = old_policy.iter().chain([&policy]).all(|policy| {
            policy.facts.is_empty() && policy.rules.is_empty() && policy.limits.is_empty()
        });
        Ok(recording)
    };
    for files in claude::with_subagents(&files) {
        for simulation in old_simulation.iter_mut().chain([&mut simulation]) {
            simulation.gate.recorded_time = args.now;
        }
        let mut session = RecordedSession::open(&files, read)?;
        while let Some((file, line, record)) = session.next()? {
            let position = || format!("{}:{line}", file.display());
            let old = old_simulation
                .as_mut()
                .map(|old| old.play(&record).map(|(_, answer)| answer));
            let old = old.transpose().with_context(position)?;
            let played = simulation.play(&record).and_then(|(event, answer)| {
                let is_call = matches!(event.kind, EventKind::Before(_));
                calls += usize::from(is_call);
                if old
                    .as_ref()
                    .is_some_and(|old| old.verdict == answer.verdict)
                {
                    return Ok(());
                }
                changes += 1;
                if is_call && answer.verdict.is_stop() {
                    *stops.entry(answer.rule.clone()).or_default() += 1;
                }
                if answer.verdict == Verdict::Pass && (args.stops || (!is_call && old.is_none())) {
                    return Ok(());
                }
                let text = if args.json {
                    json_line(file, line, &event, &answer, old.as_ref())
                } else {
                    lines(&event, &answer, old.as_ref(), &root)
                };
                let written = if shares_screen {
                    progress.suspend(|| writeln!(io::stdout(), "{text}"))
                } else {
                    writeln!(out, "{text}")
                };
                Ok(written?)
            });
            played.with_context(position)?;
        }
        session.warnings().try_for_each(|warning| {
            progress.suspend(|| writeln!(io::stderr(), "hookgate: {warning}"))
        })?;
    }
    progress.finish_and_clear();
    let stopped: usize = stops.values().sum();
    if !args.json {
        let outcome = match old_policy {
            Some(_) => format!("{} changed", counted(changes, "verdict")),
            None => format!("{} let through, {stopped} stopped", calls - stopped),
        };
        writeln!(out, "\n{}: {outcome}.", counted(calls, "call"))?;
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

fn json_line(
    file: &Path,
    line: usize,
    event: &Event,
    answer: &Answer,
    old: Option<&Answer>,
) -> String {
    let mut row = json!({
        "file": file.to_string_lossy(), "line": line, "session": event.session, "event": event.name,
        "tool": event.call().map(|call| call.tool.full_name()), "verdict": answer.verdict, "rule": answer.rule, "reason": answer.text(),
    });
    if let Some(old) = old {
        row["was"] = json!({"verdict": old.verdict, "rule": old.rule});
    }
    row.to_string()
}

fn lines(event: &Event, answer: &Answer, old: Option<&Answer>, root: &str) -> String {
    let word = |answer: &Answer| match answer.verdict {
        Verdict::Approve => "held".into(),
        other => name_of(other),
    };
    let verdict = old.map_or(word(answer), |old| {
        format!("{} -> {} ", word(old), word(answer))
    });
    // A call that now passes has only the reason for which it was stopped.
    let reasons: String = old
        .filter(|_| answer.verdict == Verdict::Pass)
        .unwrap_or(answer)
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
    let opened = File::open(file).map_err(|cause| {
        anyhow!("{} cannot be read: {cause}. Name a recording, a transcript or a folder in ~/.claude/projects.", file.display())
    });
    Ok(Box::new(opened?))
}
