//! `hookgate test`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hookgate_core::Time;
use hookgate_host::pathname;
use hookgate_host::project::{CASES, POLICY, Project};

use super::{exit_code, locate, say};
use crate::replay::{self, TestRun};

#[derive(clap::Args)]
pub struct Args {
    /// Scenarios (.toml), recorded events with `expect` (.jsonl), or folders of them [default: hookgate-tests beside the policy]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The policy to test [default: the nearest .claude/hookgate.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The time of steps that have no `at`, such as 2026-03-14T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = hookgate_core::text::time)]
    now: Option<Time>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (project, file) = locate::project_and_policy(args.policy.as_deref())?;
    let policy = locate::load_policy(&file, &project)?;
    // Another project's policy is about that project's files.
    let whole = pathname::tidy(&std::path::absolute(&file)?);
    let project = match whole.ancestors().nth(2) {
        Some(root) if whole.ends_with(POLICY) => Project::at(root),
        _ => project,
    };
    // A draft with no cases of its own is tried on the project's.
    let folders = [
        file.with_file_name("hookgate-tests"),
        project.root.join(CASES),
    ];
    let paths = if args.paths.is_empty() {
        Vec::from_iter(folders.into_iter().find(|folder| folder.exists()))
    } else {
        args.paths.clone()
    };
    let (passed, failures, exercised) = Default::default();
    let mut run = TestRun {
        policy: &policy,
        project: &project,
        now: args.now,
        passed,
        failures,
        exercised,
    };
    locate::files_in(&paths, &["toml", "jsonl", "json"])
        .iter()
        .try_for_each(|file| replay::run_cases(&mut run, file))?;
    ensure!(
        run.passed + run.failures.len() > 0,
        "there is no case to run. Put scenarios in {CASES}, or give recorded events an `expect`."
    );
    run.failures
        .iter()
        .try_for_each(|failure| say!("{failure}\n"))?;
    let idle: Vec<&str> = policy
        .terms()
        .filter(|terms| !policy.sources.is_in_pack(&terms.span))
        .map(|terms| terms.name.as_str())
        .filter(|name| !run.exercised.contains(*name))
        .collect();
    if !idle.is_empty() {
        say!("No case exercises: {}", idle.join(", "))?;
    }
    say!("{} passed, {} failed", run.passed, run.failures.len())?;
    Ok(exit_code(run.failures.is_empty()))
}
