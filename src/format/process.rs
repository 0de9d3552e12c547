//! Runs a formatter, within its time.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use crate::policy::CustomFormatter;
use crate::process;

pub fn too_slow(timeout: Duration) -> anyhow::Error {
    anyhow!("it did not finish in {} s. Raise `[format] timeout` if it needs longer.", timeout.as_secs())
}

/// What the command prints for this input.
pub fn filter(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Vec<u8>> {
    let Output { status, stdout, stderr } = process::run(command, input, timeout)?.ok_or_else(|| too_slow(timeout))?;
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
    let run = |target: &Path| {
        let arguments = arguments.iter().map(|word| word.replace("{file}", &target.to_string_lossy()));
        filter(Command::new(program).args(arguments).current_dir(root), input, timeout)
    };
    let reads_stdin = arguments.iter().any(|word| word == "-" || (word.starts_with("--") && word.contains("stdin")));
    if reads_stdin || !arguments.concat().contains("{file}") {
        return run(file);
    }
    let (folder, name) = file.parent().zip(file.file_name()).context("it has no folder")?;
    let scratch = tempfile::Builder::new().prefix("hookgate-").tempdir_in(folder)?;
    let copy = scratch.path().join(name);
    fs::write(&copy, input)?;
    run(&copy)
        .map_err(|error| anyhow!(error.to_string().replace(&*copy.to_string_lossy(), &file.to_string_lossy())))?;
    Ok(fs::read(copy)?)
}
