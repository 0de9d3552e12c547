//! `hookgate replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use crate::decide::Time;
use crate::gate::Gate;
use crate::ledger::{Ledger, Verdict, name_of};
use crate::policy::Policy;
use crate::protocol::{Kind, Recording, Wire};
use crate::text::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    /// Hook events as JSON, one a line; `-` reads stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to judge them by [default: the nearest .claude/hookgate.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The time of events that have no `at` field, such as 2026-03-14T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = super::time)]
    now: Option<Time>,
    /// Print one JSON object for each call
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (project, policy) = super::locate(args.policy.as_deref())?;
    let policy = Policy::load(&policy)?;
    let mut gate = Gate::rehearsal(&policy, &project, Ledger::scratch()?);
    gate.recorded_time = args.now;
    let mut out = BufWriter::new(io::stdout().lock());
    let (mut calls, mut stopped) = (0, 0);
    for file in &args.files {
        let mut recording = Recording::new(open(file)?, &project.root);
        while let Some((line, record)) = recording.next().with_context(|| file.display().to_string())? {
            let position = || format!("{}:{line}", file.display());
            let wire = Wire::new(recording.event(record).to_string().into_bytes());
            let event = wire.event().with_context(position)?;
            if let Some(at) = event.fields.text("at") {
                gate.recorded_time = Some(super::time(&at).with_context(position)?);
            }
            let ruling = gate.rule_on(&event);
            let is_call = matches!(event.kind, Kind::Before(_));
            if !is_call && ruling.verdict == Verdict::Pass {
                continue;
            }
            calls += usize::from(is_call);
            stopped += usize::from(is_call && ruling.verdict.is_stop());
            if args.json {
                let (tool, verdict, rule, reason) =
                    (event.call().map(|call| call.tool.full_name()), ruling.verdict, ruling.rule, ruling.reason);
                let row = json!({"line": line, "session": event.session, "event": event.moment.name(), "tool": tool, "verdict": verdict, "rule": rule, "reason": reason});
                writeln!(out, "{row}")?;
                continue;
            }
            let summary = event
                .call()
                .map_or(event.moment.name().into(), |call| call.summary())
                .replace(&format!("{}/", project.root.display()), "");
            let verdict = if ruling.verdict == Verdict::Approve { "held".into() } else { name_of(ruling.verdict) };
            writeln!(out, "{verdict:<7} {}", text::one_line(&summary, 110))?;
            ruling.reason.lines().try_for_each(|reason| writeln!(out, "        {}", text::one_line(reason, 2000)))?;
        }
    }
    if !args.json {
        writeln!(out, "\n{}: {} let through, {stopped} stopped.", counted(calls, "call"), calls - stopped)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn open(file: &Path) -> Result<Box<dyn BufRead>> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(BufReader::new(File::open(file).with_context(|| format!("{} cannot be read", file.display()))?)))
}
