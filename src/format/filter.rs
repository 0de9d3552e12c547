//! Runs a formatter, within its time.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use hookgate_host::{Deadline, process};

/// The formatter cannot run as the project needs it. With what to tell the user.
#[derive(Debug)]
pub struct Unusable(pub String);

impl std::fmt::Display for Unusable {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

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
    printed(start(command, folder, input, timeout, None)?)
}

/// `result` is a file that it writes, which counts toward the limit on its output.
pub fn start(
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

pub fn printed(
    Output {
        status,
        stdout,
        stderr,
    }: Output,
) -> Result<Vec<u8>> {
    // Some log on stderr when all is well, so it counts only after a failure.
    if status.success() {
        return Ok(stdout);
    }
    match String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr }).trim() {
        "" => bail!("it ended with {status}."),
        complaint => bail!("{complaint}"),
    }
}
