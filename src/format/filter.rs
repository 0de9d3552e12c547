//! Runs a formatter, within its time.

use std::fs::{self, File};
use std::io::{ErrorKind, Seek};
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::policy::CustomFormatter;
use crate::sys::{Deadline, process};

#[derive(Debug)]
pub struct TooSlow(pub Duration);

impl std::fmt::Display for TooSlow {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "it did not finish in {} s. Raise `[format] timeout` if it needs longer.",
            self.0.as_secs()
        )
    }
}

/// What the command prints for this input.
pub fn run(
    command: &mut Command,
    folder: &Path,
    input: &File,
    timeout: Duration,
) -> Result<Vec<u8>> {
    // To give the child a folder of its own, a static build would have to fork, which is slower.
    std::env::set_current_dir(folder)?;
    let Output {
        status,
        stdout,
        stderr,
    } = process::run(command, input, Deadline::after(timeout)).map_err(|error| {
        match error.kind() {
            ErrorKind::TimedOut => anyhow!(TooSlow(timeout)),
            _ => anyhow!("{error}."),
        }
    })?;
    // Some log on stderr when all is well, so it counts only after a failure.
    if status.success() {
        return Ok(stdout);
    }
    match String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr }).trim() {
        "" => bail!("it ended with {status}."),
        complaint => bail!("{complaint}"),
    }
}

/// A command with `{file}` rewrites a copy beside the file, so that neither its failure nor an edit made
/// meanwhile loses anything. One without, or one that is told to read stdin, is a filter.
pub fn custom(
    formatter: &CustomFormatter,
    program: &Path,
    file: &Path,
    input: &[u8],
    root: &Path,
    timeout: Duration,
) -> Result<Vec<u8>> {
    let arguments = formatter.command.get(1..).unwrap_or(&[]);
    let stdin = process::stream(input)?;
    let run_on = |target: &Path| {
        let arguments = arguments
            .iter()
            .map(|word| word.replace("{file}", &target.to_string_lossy()));
        run(Command::new(program).args(arguments), root, &stdin, timeout)
    };
    let reads_stdin = arguments
        .iter()
        .any(|word| word == "-" || (word.starts_with("--") && word.contains("stdin")));
    if reads_stdin || !arguments.concat().contains("{file}") {
        let printed = run_on(file)?;
        // What it printed is then a report, and must not replace the file.
        ensure!(
            (&stdin).stream_position()? > 0 || input.is_empty(),
            "its command did not read stdin. Add \"{{file}}\" to it."
        );
        return Ok(printed);
    }
    let (folder, name) = file
        .parent()
        .zip(file.file_name())
        .context("it has no folder")?;
    let scratch = tempfile::Builder::new()
        .prefix("hookgate-")
        .tempdir_in(folder)?;
    let copy = scratch.path().join(name);
    fs::write(&copy, input)?;
    run_on(&copy).map_err(|error| {
        anyhow!(
            error
                .to_string()
                .replace(&*copy.to_string_lossy(), &file.to_string_lossy())
        )
    })?;
    Ok(fs::read(copy)?)
}
