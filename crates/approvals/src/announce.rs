//! Hands a request or a decision to a team's own command, and logs it if that fails.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use hookgate_core::text::brief;
use hookgate_core::{Request, Verdict};
use hookgate_host::project::Project;
use hookgate_host::{Deadline, process};
use hookgate_ledger::{Caller, Entry, EntryKind, Ledger};
use serde::{Deserialize, Serialize};

use super::Handoff;

pub const NOTIFY: &str = "notify";
pub const ON_DECISION: &str = "on_decision";
const INTERPRETERS: &[&str] = &[
    "bash", "bun", "node", "perl", "php", "pwsh", "python", "python3", "ruby", "sh",
];
const SCRIPT_ENDINGS: &[&str] = &[
    "bash", "cjs", "js", "mjs", "php", "pl", "ps1", "py", "rb", "sh", "ts",
];

/// One command to run. A second hookgate process gets this on stdin and waits for the command, so that no hook does.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    key: String,
    words: Vec<String>,
    root: PathBuf,
    /// The policy's name for the ledger.
    ledger: Option<String>,
    session: String,
    request: String,
    /// The JSON for the command's stdin.
    handoff: String,
}

/// A command that fails does not keep the others from starting.
pub fn start_all(
    key: &str,
    commands: &[Vec<String>],
    project: &Project,
    ledger: Option<&str>,
    handoff: &Handoff,
) -> Result<()> {
    let start = |words: &Vec<String>| {
        let announcement = Announcement {
            key: key.into(),
            words: words.clone(),
            root: project.root.clone(),
            ledger: ledger.map(str::to_owned),
            session: handoff.request.session.clone(),
            request: handoff.request.id.clone(),
            handoff: serde_json::to_string(handoff)?,
        };
        announcement.start().inspect_err(|cause| {
            let _ = announcement.log(cause, Caller::Hook(Deadline::for_event()));
        })
    };
    let started: Vec<_> = commands.iter().map(start).collect();
    started.into_iter().collect()
}

impl Announcement {
    fn start(&self) -> Result<()> {
        // A line of several commands may work even if its first program is missing.
        let is_one = shell_line(&self.words, &self.root)
            .is_none_or(|line| !line.contains([';', '|', '&', '\n']));
        if let Some(fault) = is_one
            .then(|| cannot_start(&self.words, &self.root))
            .flatten()
        {
            anyhow::bail!(fault);
        }
        // The inbox is another executable in the same folder.
        let mut program = std::env::current_exe()?;
        if program
            .file_stem()
            .is_some_and(|name| name == "hookgate-inbox")
        {
            program.set_file_name(format!("hookgate{}", std::env::consts::EXE_SUFFIX));
        }
        let mut watcher = Command::new(program);
        // The command's job is to reach a chat or resume a session, so it is given the credentials too.
        watcher.arg("announce").envs(std::env::vars_os());
        process::detach(&mut watcher, &serde_json::to_vec(self)?)
            .context("hookgate could not be started")?;
        Ok(())
    }

    /// Runs the command to its end.
    pub fn watch(&self) -> Result<()> {
        self.run()
            .or_else(|cause| self.log(&cause, Caller::Command))
    }

    /// What the command prints is not kept, since it may hold its credentials.
    fn run(&self) -> Result<()> {
        let (program, arguments) = self.words.split_first().context("it is empty")?;
        let mut command = match shell_line(&self.words, &self.root) {
            Some(line) => {
                let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
                shell.args([if cfg!(windows) { "/C" } else { "-c" }, line]);
                shell
            }
            None if self.root.join(program).is_file() => Command::new(self.root.join(program)),
            None => Command::new(program),
        };
        command
            .args(arguments)
            .current_dir(&self.root)
            .envs(std::env::vars_os());
        // Only the first word is logged, since a later word may be a webhook's address.
        let name = brief(program.split_whitespace().next().unwrap_or(""));
        let status = process::finish(&mut command, format!("{}\n", self.handoff).as_bytes())
            .with_context(|| format!("`{name}` could not be started"))?;
        match status.code() {
            Some(0) => Ok(()),
            Some(127) => {
                anyhow::bail!("`{name}` ended with code 127, for a program that is not found")
            }
            Some(code) => anyhow::bail!("`{name}` ended with code {code}"),
            None => anyhow::bail!("`{name}` was ended by a signal"),
        }
    }

    fn log(&self, cause: &anyhow::Error, caller: Caller) -> Result<()> {
        let ledger = Ledger::open(&Project::at(&self.root), self.ledger.as_deref(), caller)?;
        let mut entry = Entry {
            rule: self.key.clone(),
            reason: format!("{cause:#}."),
            ..Entry::new(
                EntryKind::Announcement,
                Verdict::Failed,
                &self.session,
                ledger.now()?,
            )
        };
        entry.detail.request = Request::id_of(&self.request);
        ledger.transaction(&self.session, || ledger.log().record(&entry).map(drop))
    }
}

/// A list is a program and its arguments. One text is a program in the project, or else a line for the shell: nothing
/// is ever put into it.
fn shell_line<'a>(words: &'a [String], root: &Path) -> Option<&'a str> {
    match words {
        [line] if !root.join(line).is_file() => Some(line),
        _ => None,
    }
}

/// What is wrong with the command's first program, or with the script that it is given.
pub fn cannot_start(words: &[String], root: &Path) -> Option<String> {
    let line = shell_line(words, root);
    let is_plain = |word: &&str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || "._-/".contains(c))
    };
    let words: Vec<&str> = match line {
        // cmd has commands of its own, and no way to list them.
        Some(_) if cfg!(windows) => return None,
        Some(line) => line.split_whitespace().take_while(is_plain).collect(),
        None => words.iter().map(String::as_str).collect(),
    };
    let program = *words.first()?;
    let is_local = program.contains('/') || (line.is_none() && root.join(program).is_file());
    let is_built_in = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"command -v "$0""#, program]);
        line.is_some() && process::stdout(&mut shell, b"", Deadline::for_event()).is_some()
    };
    let is_script = |word: &&&str| {
        word.rsplit_once('.')
            .is_some_and(|(_, end)| SCRIPT_ENDINGS.contains(&end))
    };
    let is_interpreter = INTERPRETERS.contains(&program);
    let (word, fault) = match is_local {
        true if which::which(root.join(program)).is_ok() => return None,
        true if root.join(program).exists() => (program, "is not executable"),
        true => (program, "does not exist"),
        false if which::which(program).is_err() && !is_built_in() => (program, "is not on PATH"),
        false => {
            let script = words
                .get(1)
                .filter(|word| is_interpreter && is_script(word));
            (
                *script.filter(|script| !root.join(script).exists())?,
                "does not exist",
            )
        }
    };
    Some(format!("`{}` {fault}", brief(word)))
}
