//! Whether secrets would stay hidden in a session: tries the filter, in the sandbox if that is on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hookgate_core::text;
use hookgate_host::{pathname, variable};

use super::hooks::job;
use super::scopes::AllSettings;
use crate::clients::json_text::items;
use crate::clients::{Findings, Level, probe};

const CANARY_NAME: &str = "HOOKGATE_DOCTOR_TOKEN";
const CANARY: &str = "m4Xq8Lz2Vt7Kd1Rw9Bn5Hs3";
/// A larger file that a hook names is a program, and no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The paths that the sandbox hides or shows again, each with whether it shows it. A longer path comes later, and wins.
struct Sandbox(Vec<(PathBuf, bool)>);

impl Sandbox {
    fn of(settings: &AllSettings, root: &Path) -> Option<Self> {
        let sandboxes =
            || (settings.files.iter()).map(|(path, file)| (path, &file.value()["sandbox"]));
        sandboxes()
            .find_map(|(_, sandbox)| sandbox["enabled"].as_bool())
            .filter(|is_on| *is_on)?;
        let mut paths = Vec::new();
        for (file, sandbox) in sandboxes() {
            let base = file
                .parent()
                .filter(|_| !file.starts_with(root))
                .unwrap_or(root);
            for (key, shows) in [("denyRead", false), ("allowRead", true)] {
                let texts = items(&sandbox["filesystem"][key])
                    .iter()
                    .filter_map(|item| item.as_str());
                paths.extend(texts.map(|text| {
                    (
                        pathname::real(&pathname::absolute(text.trim_end_matches("**"), base)),
                        shows,
                    )
                }));
            }
        }
        paths.sort();
        Some(Self(paths))
    }

    fn hides(&self, path: &Path) -> bool {
        let path = pathname::real(path);
        (self.0.iter().rfind(|(rule, _)| path.starts_with(rule))).is_some_and(|(_, shows)| !shows)
    }

    /// Builds the sandbox as the client does on Linux. Returns `None` where bubblewrap does not work.
    fn command(&self, temporary: &Path) -> Option<Command> {
        let bwrap = || {
            let mut bwrap = Command::new("bwrap");
            bwrap.args([
                "--ro-bind",
                "/",
                "/",
                "--dev",
                "/dev",
                "--unshare-pid",
                "--proc",
                "/proc",
            ]);
            bwrap
        };
        probe::run(bwrap().arg("true"), "", Duration::from_secs(5))
            .ok()
            .filter(|tried| tried.status.success())?;
        let mut command = bwrap();
        for (path, shows) in self
            .0
            .iter()
            .filter(|(path, _)| path.exists() && path.parent().is_some())
        {
            match (shows, path.is_dir()) {
                (true, _) => command.arg("--ro-bind").args([path, path]),
                (false, true) => command.arg("--tmpfs").arg(path),
                (false, false) => command.args(["--ro-bind", "/dev/null"]).arg(path),
            };
        }
        command
            .arg("--bind")
            .args([temporary, temporary])
            .env("TMPDIR", temporary);
        Some(command)
    }
}

/// Runs a failing command that prints a secret, after the `text` that the session would run first.
/// `folder` is the one that the filter must be able to read.
pub fn try_filter(
    settings: &AllSettings,
    text: &str,
    root: &Path,
    folder: &Path,
    findings: &mut Findings,
) {
    let (sandbox, temporary) = (Sandbox::of(settings, root), tempfile::tempdir());
    if sandbox
        .as_ref()
        .is_some_and(|sandbox| sandbox.hides(folder))
    {
        let folder = folder.display();
        let message = format!(
            "The sandbox hides {folder}, which the output filter needs, so no command would run."
        );
        return findings.add(
            Level::Error,
            message,
            format!("Add \"{folder}\" to sandbox.filesystem.allowRead."),
        );
    }
    let sandboxed = sandbox
        .zip(temporary.as_ref().ok())
        .and_then(|(sandbox, folder)| sandbox.command(folder.path()));
    let place = if sandboxed.is_some() {
        " in the sandbox"
    } else {
        ""
    };
    let shell = variable("SHELL").filter(|shell| shell.ends_with("zsh"));
    let shell = shell
        .or(cfg!(windows).then(|| super::probe::shell().0))
        .or(which::which("bash").ok())
        .unwrap_or("/bin/bash".into());
    let mut command = sandboxed.unwrap_or_else(|| Command::new(&shell));
    command.args((!place.is_empty()).then_some(&shell));
    let script = format!(
        "{}\n: && eval 'echo \"${CANARY_NAME}\"; exit 3'",
        text.trim_end()
    );
    command
        .args(["-c", &script])
        .env(CANARY_NAME, CANARY)
        .current_dir(root);
    let complaint = match probe::run(&mut command, "", Duration::from_secs(10)) {
        Ok(output)
            if output.status.code() == Some(3)
                && output.stdout == format!("[hidden: {CANARY_NAME}]\n").as_bytes() =>
        {
            return findings.ok(format!(
                "The output filter hid a secret in a failing command's output{place}."
            ));
        }
        Ok(output) if output.stderr.is_empty() => "a secret came through".into(),
        Ok(output) => text::one_line(String::from_utf8_lossy(&output.stderr).trim(), 400),
        Err(cause) => cause.to_string(),
    };
    findings.add(
        Level::Error,
        format!("The output filter does not work{place}: {complaint}"),
        probe::reinstall("hookgate init"),
    );
}

/// Each hook gets the original result, and the client takes the replacement of the one that ends last.
pub fn check_replacing_hooks(settings: &AllSettings, root: &Path, findings: &mut Findings) {
    let replaces =
        |text: &str| text.contains("updatedToolOutput") || text.contains("updatedMCPToolOutput");
    let is_replacing_script = |word: &str| {
        let word = word
            .replace("${CLAUDE_PROJECT_DIR}", ".")
            .replace("$CLAUDE_PROJECT_DIR", ".");
        let file = pathname::absolute(&word.replace("$HOME", "~"), root);
        file.metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= MAX_SCRIPT_BYTES)
            && std::fs::read_to_string(file).is_ok_and(|script| replaces(&script))
    };
    for (path, file) in settings.with_hooks() {
        let groups = items(&file.value()["hooks"]["PostToolUse"]).iter();
        for (group, hook) in
            groups.flat_map(|group| items(&group["hooks"]).iter().map(move |hook| (group, hook)))
        {
            let arguments = items(&hook["args"]).iter().filter_map(|word| word.as_str());
            let line = arguments.fold(
                hook["command"]
                    .as_str()
                    .unwrap_or("")
                    .replace(['"', '\''], ""),
                |line, word| line + " " + word,
            );
            if job(hook).is_none()
                && (replaces(&line) || line.split_whitespace().any(is_replacing_script))
            {
                let name = text::brief(&line);
                findings.add(
                    // A command's output has been through the filter by then.
                    Level::error_if(group["matcher"] != "Bash"),
                    format!("The hook `{name}` in {} also replaces results, and can bring back the secrets that hookgate has hidden in them.", path.strip_prefix(root).unwrap_or(path).display()),
                    "Remove it, or limit its matcher to Bash.",
                );
            }
        }
    }
}
