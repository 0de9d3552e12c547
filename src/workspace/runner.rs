//! Runs a formatter or a check within its time limit.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use hookgate_host::{Deadline, process};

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

/// What the command prints for this input, if it succeeds.
pub fn stdout(
    command: &mut Command,
    folder: &Path,
    input: &File,
    timeout: Duration,
) -> Result<Vec<u8>> {
    stdout_of(run(command, folder, input, timeout, None)?)
}

/// Runs the command to its end. `result` is a file that the command writes, which counts toward the limit on output.
pub fn run(
    command: &mut Command,
    folder: &Path,
    input: &File,
    timeout: Duration,
    result: Option<&Path>,
) -> Result<Output> {
    // To give the child a folder of its own, a static build would have to fork, which is slower.
    std::env::set_current_dir(folder)?;
    process::run_into(command, input, Deadline::after(timeout), result).map_err(|error| match error
        .kind()
    {
        ErrorKind::TimedOut => anyhow!(TooSlow(timeout)),
        _ => anyhow!("{error}."),
    })
}

/// What a program has printed, or its complaint as an error if it failed.
pub fn stdout_of(
    Output {
        status,
        stdout,
        stderr,
    }: Output,
) -> Result<Vec<u8>> {
    // Some programs log on stderr when all is well, so stderr counts only after a failure.
    if status.success() {
        return Ok(stdout);
    }
    match String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr }).trim() {
        "" => bail!("it ended with {status}."),
        complaint => bail!("{complaint}"),
    }
}
