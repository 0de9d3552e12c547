//! One run of a check's command.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::Check;
use hookgate_host::{Deadline, process};

use super::findings::{self, Finding};
use crate::workspace::Workspace;
use crate::workspace::runner::{self, TooSlow};

/// More files than this would not fit on a command line on Windows.
const MAX_ARGUMENTS: usize = 200;

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What the check printed, if it failed without naming a line.
    pub failure: Option<String>,
}

/// Runs the check in `folder`, on those of the named files that exist under `top`.
pub fn check(
    workspace: &Workspace,
    check: &Check,
    program: &Path,
    folder: &Path,
    top: &Path,
    names: &[&String],
    deadline: Deadline,
) -> Result<Report> {
    let files = names
        .iter()
        .map(|name| top.join(name))
        .filter(|file| file.is_file());
    // With `./`, no name can be taken for an option.
    let files = Vec::from_iter(
        files.map(|file| Path::new(".").join(file.strip_prefix(folder).unwrap_or(&file))),
    );
    let batches = match check.takes_files() {
        true => files.chunks(MAX_ARGUMENTS).collect(),
        false => vec![&files[..0]],
    };
    let mut report = Report::default();
    for batch in batches {
        let mut command = command(check, program, batch);
        if top != workspace.top_of(top).unwrap_or("".as_ref()) {
            // If all projects shared one target folder, the copy's build would be taken for the project's own.
            command.env("CARGO_TARGET_DIR", top.join("target"));
        }
        let timeout = workspace
            .policy
            .format
            .check_timeout
            .to_std()
            .unwrap_or_default();
        let output = runner::run(
            &mut command,
            folder,
            &process::stream(b"")?,
            timeout.min(deadline.left()),
            None,
        );
        let output = output.map_err(|cause| match cause.is::<TooSlow>() && deadline.is_over() {
                true => anyhow!("the hook's time ran out. Give it fewer files, or run it once yourself to fill its cache."),
                false => cause,
            })?;
        ensure!(
            output.status.code().is_some(),
            "it ended with {}. Run `{}` to see why.",
            output.status,
            check.command.join(" ")
        );
        let printed = [output.stdout, output.stderr].join(&b'\n');
        let printed = String::from_utf8_lossy(&printed);
        let findings = findings::read(&printed, folder, top);
        if findings.is_empty() && !output.status.success() {
            report.failure = Some(
                Some(printed.trim().to_owned())
                    .filter(|text| !text.is_empty())
                    .unwrap_or(format!("It ended with {}.", output.status)),
            );
        }
        report.findings.extend(findings);
    }
    Ok(report)
}

fn command(check: &Check, program: &Path, files: &[PathBuf]) -> Command {
    let mut command = Command::new(program);
    for (index, word) in check.command.iter().enumerate().skip(1) {
        match word.as_str() {
            Check::FILES => command.args(files),
            // A project's ruff may be set to fix what it finds.
            "check" if check.command[index - 1].ends_with("ruff") => command.args(
                ["check", "--no-fix", "--no-cache", "--force-exclude"]
                    .into_iter()
                    .filter(|word| {
                        *word == "check" || !check.command.iter().any(|given| given == word)
                    }),
            ),
            _ => command.arg(word),
        };
    }
    command.envs([("NO_COLOR", "1"), ("RUSTUP_AUTO_INSTALL", "0")]);
    command
}
