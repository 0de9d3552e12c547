//! Runs the hook as the client would, and asks the client for its version.

use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Findings, Level};
use crate::process;
use crate::project::{POLICY, Project};
use crate::text::{self, version};

/// The oldest client in which `onFailure` was seen to work. Version 2.1.197 ignores it.
const CLIENT_WITH_ON_FAILURE: &str = "2.1.358";
const INSTALL: &str = "Install this version of hookgate where the hook finds it, and run `hookgate init`.";

fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Output> {
    process::run(command, input.as_bytes(), timeout)?.context("it did not answer within its timeout")
}

/// Provokes a denial that every policy gives, on a ledger that is then thrown away.
pub fn hook(project: &Project, hook: &Value, findings: &mut Findings) {
    let line = hook["command"].as_str().unwrap_or("");
    let answer = |asks_version: bool| {
        let placed = |word: &str| word.replace("${CLAUDE_PROJECT_DIR}", &project.root.to_string_lossy());
        let mut command = Command::new(if hook["args"].is_array() { placed(line) } else { "sh".into() });
        match (hook["args"].as_array(), asks_version) {
            (Some(_), true) => command.arg("--version"),
            (Some(arguments), false) => command.args(arguments.iter().filter_map(Value::as_str).map(placed)),
            (None, true) => command
                .args(["-c", &format!("{} --version", line.rsplit_once(" gate").map_or(line, |(program, _)| program))]),
            (None, false) => command.args(["-c", line]),
        };
        let scratch = tempfile::tempdir()?;
        command
            .current_dir(&project.root)
            .env("CLAUDE_PROJECT_DIR", &project.root)
            .env("HOOKGATE_STATE_DIR", scratch.path());
        // An address that leads nowhere keeps the probe out of a shared log, and the denial needs no ledger.
        command
            .envs(crate::project::variable("HOOKGATE_LEDGER").map(|_| ("HOOKGATE_LEDGER", "none")))
            .env_remove("HOOKGATE_RECORD");
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "doctor", "tool_use_id": "doctor", "cwd": project.root,
            "tool_name": "Bash", "tool_input": {"command": format!("rm {POLICY}")},
        });
        let timeout = hook["timeout"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        run(&mut command, &event.to_string(), timeout.unwrap_or(Duration::from_secs(10)))
    };
    let failure = match answer(false) {
        Ok(output)
            if output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(" Rule: ") =>
        {
            None
        }
        Ok(output) if output.status.success() => Some("it let through a call that it must deny".into()),
        Ok(output) => Some(text::one_line(String::from_utf8_lossy(&output.stderr).trim(), 400)),
        Err(cause) => Some(format!("it is missing, is not executable, or has CRLF line ends ({cause})")),
    };
    if let Some(failure) = failure {
        return findings.add(
            Level::Error,
            format!("The hook `{}` does not work: {failure}", text::brief(line)),
            INSTALL,
        );
    }
    findings.ok(format!("The hook `{}` denied a forbidden call.", text::brief(line)));
    let printed = answer(true).map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let (found, own) = (printed.split_whitespace().last().unwrap_or(""), env!("CARGO_PKG_VERSION"));
    if version(found).is_some() && version(found) < version(own) {
        findings.add(
            Level::Warning,
            format!("The hook runs hookgate {found}, which is older than this {own}."),
            INSTALL,
        );
    }
}

pub fn client(findings: &mut Findings) {
    let printed = which::which("claude")
        .ok()
        .and_then(|claude| run(Command::new(claude).arg("--version"), "", Duration::from_secs(10)).ok());
    let printed = printed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    match printed.split_whitespace().find(|word| version(word).is_some()) {
        Some(found) if version(found) >= version(CLIENT_WITH_ON_FAILURE) => {
            findings.ok(format!("Claude Code {found} honours onFailure."))
        }
        Some(found) => findings.add(
            Level::Warning,
            format!(
                "Claude Code {found} may ignore onFailure, and then runs a call whose gate was killed or timed out."
            ),
            format!("Upgrade it to {CLIENT_WITH_ON_FAILURE} or later."),
        ),
        None => findings.add(
            Level::Warning,
            "`claude` is not on PATH, so its version was not checked.",
            "Run this where Claude Code is installed.",
        ),
    }
}
