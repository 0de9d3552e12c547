//! Runs a hook as its client would, to see whether it denies.

use std::io::{ErrorKind, Result};
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use hookgate_core::text;
use hookgate_host::project::POLICY;
use hookgate_host::{Deadline, process, variable};
use serde_json::Value;

/// A client gives a hook's line to this shell, whatever PATH holds.
pub const SHELL: &str = if cfg!(windows) { "sh" } else { "/bin/sh" };

/// Every policy denies this command.
pub fn forbidden_command() -> String {
    format!("rm {POLICY}")
}

pub fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Output> {
    process::run(
        command,
        &process::stream(input.as_bytes())?,
        Deadline::after(timeout),
    )
}

/// Sends an event to a hook, with a state folder that is then thrown away.
pub fn send(mut command: Command, cwd: &Path, event: &Value, timeout: Duration) -> Result<Output> {
    let scratch = tempfile::tempdir()?;
    command
        .current_dir(cwd)
        .env("HOOKGATE_STATE_DIR", scratch.path())
        .env_remove("HOOKGATE_RECORD");
    // An address that leads nowhere keeps the probe out of a shared log, and the denial needs no ledger.
    if variable("HOOKGATE_LEDGER").is_some()
        || command
            .get_envs()
            .any(|(name, _)| name == "HOOKGATE_LEDGER")
    {
        command
            .env("HOOKGATE_LEDGER", "none")
            .env("HOOKGATE_RELAY", "off");
    }
    run(&mut command, &event.to_string(), timeout)
}

/// What is wrong with an answer to the forbidden command.
pub fn failure(answer: Result<Output>) -> Option<String> {
    Some(match answer {
        Ok(output) if output.status.success() => {
            let said: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            let reason = said["reason"]
                .as_str()
                .filter(|_| said["decision"] == "block");
            if reason.is_some_and(|reason| reason.contains(" Rule: ")) {
                return None;
            }
            // An optional launcher says why it let the call through.
            let why = said["systemMessage"].as_str();
            text::one_line(
                reason
                    .or(why)
                    .unwrap_or("it let through a call that it must deny"),
                400,
            )
        }
        Ok(output) => match String::from_utf8_lossy(&output.stderr).trim() {
            reason if output.status.code() == Some(2) && reason.contains(" Rule: ") => return None,
            complaint => text::one_line(complaint, 400),
        },
        Err(cause) if cause.kind() != ErrorKind::TimedOut => {
            format!("it is missing, is not executable, or has CRLF line ends ({cause})")
        }
        Err(cause) => cause.to_string(),
    })
}

/// `init` is the command that wires the hook.
pub fn fix(failure: &str, init: &str) -> String {
    match failure.starts_with("hookgate blocked this call because") {
        true => "See to the cause that it names.".into(),
        false => reinstall(init),
    }
}

pub fn reinstall(init: &str) -> String {
    format!("Install this version of hookgate where the hook finds it, and run `{init}`.")
}
