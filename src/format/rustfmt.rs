//! Stable rustfmt passes over the options that only nightly has, and so would apply a style that is not the project's.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use hookgate_host::Deadline;
use hookgate_host::process::{self, stream};

use crate::workspace::runner;

/// These nightly options have no bearing on the style. hookgate applies `ignore` itself.
#[rustfmt::skip]
const NOT_STYLE: &[&str] = &[
    "ignore", "unstable_features", "error_on_line_overflow", "error_on_unformatted",
    "format_generated_files", "color", "skip_children", "show_parse_errors", "hide_parse_errors",
];

/// rustfmt cannot run as the project needs it. The text tells the user what to install.
#[derive(Debug)]
pub struct WrongToolchain(String);

impl std::fmt::Display for WrongToolchain {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// Runs the command `stable`, and again with a nightly toolchain if the config needs one.
pub fn run(
    stable: &mut Command,
    folder: &Path,
    input: &[u8],
    timeout: Duration,
) -> Result<Vec<u8>> {
    let output = runner::run(stable, folder, &stream(input)?, timeout, None)?;
    let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
    let Some(option) = nightly_option(&warnings) else {
        return runner::stdout_of(output).map_err(wrong_toolchain);
    };
    let on = |toolchain: &str| {
        let mut command = Command::new(stable.get_program());
        command
            .arg(format!("+{toolchain}"))
            .env("RUSTUP_AUTO_INSTALL", "0");
        command
    };
    let ask = |command: &mut Command| {
        let printed = process::stdout(command, b"", Deadline::after(timeout));
        String::from_utf8_lossy(&printed.unwrap_or_default()).into_owned()
    };
    let has_rustfmt = |toolchain: &&str| ask(on(toolchain).arg("--version")).contains("nightly");
    let dated = || {
        let list = ask(Command::new("rustup").args(["toolchain", "list"]));
        let names = list
            .split_whitespace()
            .filter(|name| name.starts_with("nightly-2"));
        names.rev().find(has_rustfmt).map(str::to_owned)
    };
    let Some(nightly) = Some("nightly")
        .filter(has_rustfmt)
        .map(str::to_owned)
        .or_else(dated)
    else {
        bail!(WrongToolchain(format!(
            "This project's rustfmt config sets `{option}`, which needs nightly, so Rust files are not formatted. \
             Run `rustup toolchain install nightly --component rustfmt`."
        )));
    };
    runner::stdout(
        on(&nightly).args(stable.get_args()),
        folder,
        &stream(input)?,
        timeout,
    )
    .map_err(wrong_toolchain)
}

fn nightly_option(warnings: &str) -> Option<&str> {
    let lines = warnings
        .lines()
        .filter(|line| line.starts_with("Warning") && line.contains("nightly"));
    lines
        .filter_map(|line| line.split('`').nth(1)?.split(' ').next())
        .find(|option| !NOT_STYLE.contains(option))
}

/// Recognises the error for a missing toolchain or version, which is no fault of the file.
fn wrong_toolchain(error: anyhow::Error) -> anyhow::Error {
    let cause = error.to_string();
    let first = cause.lines().next().unwrap_or("");
    if first.contains("is not installed") || first.contains("required version") {
        let cause = first
            .split_once(": ")
            .map_or(first, |(_, cause)| cause)
            .trim_end_matches('.');
        return anyhow::anyhow!(WrongToolchain(format!(
            "Rust files are not formatted, because {cause}. Install the project's toolchain with its rustfmt."
        )));
    }
    error
}
