//! Runs the hook as the client would, and asks the client for its version.

use std::io::Result;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use hookgate_core::text::{self, version};
use hookgate_host::project::Project;
use hookgate_host::variable;
use serde_json::{Value, json};

use super::{PROJECT_VARIABLE, hooks};
use crate::clients::{Findings, Level, PROBE_SESSION, probe};

/// The oldest client in which `onFailure` was seen to work. Version 2.1.197 ignores it.
const CLIENT_WITH_ON_FAILURE: &str = "2.1.358";

/// A variable's settings file, name and value.
type Variable<'a> = (&'a Path, &'a str, String);

struct Probe<'a> {
    project: &'a Project,
    hook: &'a Value,
    /// What the settings add to a hook's environment.
    variables: &'a [Variable<'a>],
}

impl Probe<'_> {
    fn line(&self) -> &str {
        self.hook["command"].as_str().unwrap_or("")
    }

    fn command(&self, asks_version: bool) -> Command {
        let (line, arguments) = (self.line(), self.hook["args"].as_array());
        let placed = |word: &str| {
            word.replace(
                "${CLAUDE_PROJECT_DIR}",
                &self.project.root.to_string_lossy(),
            )
        };
        let (shell, option) = shell();
        let mut command = Command::new(if arguments.is_some() {
            placed(line).into()
        } else {
            shell
        });
        let program = ["gate", "hook"]
            .iter()
            .find_map(|job| line.rsplit_once(&format!(" {job}")));
        match (arguments, asks_version) {
            (Some(_), true) => command.arg("--version"),
            (Some(arguments), false) => {
                command.args(arguments.iter().filter_map(Value::as_str).map(placed))
            }
            (None, true) if hooks::program(self.hook) == hooks::LAUNCHER_PATH => command.args([
                option,
                &format!(
                    "HOOKGATE_LAUNCHER=\"{}\"; set -- --version; . \"$HOOKGATE_LAUNCHER\"",
                    hooks::LAUNCHER_PATH
                ),
            ]),
            (None, true) => command.args([
                option,
                &format!("{} --version", program.map_or(line, |(program, _)| program)),
            ]),
            (None, false) if option == "-c" => command.args([option, line]),
            (None, false) => command.args([
                "-NoProfile",
                "-ExecutionPolicy",
                "Bypass",
                option,
                &line.replace("${", "${env:"),
            ]),
        };
        command
            .envs(self.variables.iter().map(|(_, name, value)| (name, value)))
            .env(
                PROJECT_VARIABLE,
                dunce::simplified(&self.project.root)
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/"),
            );
        command
    }

    /// Sends a call that every policy denies.
    fn answer(&self, command: Command, cwd: &Path) -> Result<Output> {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": PROBE_SESSION, "tool_use_id": "doctor", "cwd": self.project.root,
            "tool_name": "Bash", "tool_input": {"command": probe::forbidden_command()},
        });
        self.send(command, cwd, &event)
    }

    fn send(&self, command: Command, cwd: &Path, event: &Value) -> Result<Output> {
        let timeout = self.hook["timeout"]
            .as_f64()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.min(600.0)).ok());
        probe::send(
            command,
            cwd,
            event,
            timeout.unwrap_or(Duration::from_secs(10)),
        )
    }

    fn failure(&self, cwd: &Path) -> Option<String> {
        probe::failure(self.answer(self.command(false), cwd))
    }
}

/// The shell that the client gives a hook's line to, and its option for that. On Windows it is Git Bash, or else PowerShell.
pub fn shell() -> (PathBuf, &'static str) {
    if !cfg!(windows) {
        return (probe::SHELL.into(), "-c");
    }
    let beside_git = || {
        Some(which::which("git").ok()?.parent()?.join("../bin/bash.exe"))
            .filter(|bash| bash.is_file())
    };
    match variable("CLAUDE_CODE_GIT_BASH_PATH").or_else(beside_git) {
        Some(bash) => (bash, "-c"),
        None => (
            which::which("pwsh").unwrap_or_else(|_| "powershell".into()),
            "-Command",
        ),
    }
}

pub fn hook(project: &Project, hook: &Value, variables: &[Variable], findings: &mut Findings) {
    let probe = Probe {
        project,
        hook,
        variables,
    };
    let name = text::brief(hooks::program(hook));
    let init = if hook.to_string().contains("--if-policy") {
        "hookgate init --user"
    } else {
        "hookgate init"
    };
    if let Some(failure) = probe.failure(&project.root) {
        let fix = probe::fix(&failure, init);
        return findings.add(
            Level::Error,
            format!("The hook `{name}` does not work: {failure}"),
            fix,
        );
    } else if probe.failure(&project.root.join(".claude")).is_some() {
        let message = format!(
            "The hook `{name}` works only from the root, and a hook's folder follows `cd`."
        );
        return findings.add(
            Level::Error,
            message,
            format!("Run `{init}` to restore the wiring."),
        );
    }
    findings.ok(format!("The hook `{name}` denied a forbidden call."));
    let printed = probe
        .answer(probe.command(true), &project.root)
        .map(|output| output.stdout)
        .unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let (found, own) = (
        printed.split_whitespace().last().unwrap_or(""),
        env!("CARGO_PKG_VERSION"),
    );
    if version(found).is_some() && version(found) < version(own) {
        findings.add(
            Level::Warning,
            format!("The hook runs hookgate {found}, which is older than this {own}."),
            probe::reinstall(init),
        );
    }
}

/// What a SessionStart hook adds to the text that the client runs before every command.
pub fn text_before_commands(
    project: &Project,
    hook: &Value,
    variables: &[Variable],
) -> Option<String> {
    let probe = Probe {
        project,
        hook,
        variables,
    };
    let event = json!({
        "hook_event_name": "SessionStart", "session_id": PROBE_SESSION, "source": "startup", "cwd": project.root,
    });
    let added = || -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        let mut command = probe.command(false);
        command.env("CLAUDE_ENV_FILE", file.path());
        probe.send(command, &project.root, &event)?;
        std::fs::read_to_string(file.path())
    };
    added().ok().filter(|text| !text.is_empty())
}

pub fn client(findings: &mut Findings) {
    let printed = which::which("claude").ok().and_then(|claude| {
        probe::run(
            Command::new(claude).arg("--version"),
            "",
            Duration::from_secs(10),
        )
        .ok()
    });
    let printed = printed
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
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
