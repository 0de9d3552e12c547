//! Hands a request or a decision to a team's own command.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::Handoff;
use crate::agents;
use crate::ledger::Ledger;
use crate::model::Request;
use crate::policy::Policy;
use crate::sys::process;
use crate::sys::project::Project;

pub fn request(policy: &Policy, project: &Project, ledger: &Ledger, id: i64) -> Result<()> {
    if policy.approvals.notify.is_empty() {
        return Ok(());
    }
    send_all(
        &policy.approvals.notify,
        &project.root,
        &Handoff::of(ledger, ledger.request(&Request::name_for(id))?)?,
    )
}

/// The decision is on disk already, so a failure here is only reported.
pub fn decision(project: &Project, handoff: &Handoff) {
    let file = Some(project.policy_file()).filter(|file| file.exists());
    let policy = Policy::in_force(file.as_deref(), &[], agents::TOOL_NAMES);
    if let Err(cause) =
        policy.and_then(|policy| send_all(&policy.approvals.on_decision, &project.root, handoff))
    {
        let _ = writeln!(
            std::io::stderr(),
            "The decision stands, but `on_decision` did not run: {cause:#}"
        );
    }
}

/// One that fails does not keep the others from starting.
fn send_all(commands: &[Vec<String>], root: &Path, handoff: &Handoff) -> Result<()> {
    let sent: Vec<_> = commands
        .iter()
        .map(|words| send(words, root, handoff))
        .collect();
    sent.into_iter().collect()
}

/// Starts `words` in `root` with the JSON on its stdin, and does not wait for it. A list is a program and its
/// arguments. One text is a program in the project, or else a line for the shell: nothing is ever put into it.
fn send(words: &[String], root: &Path, handoff: &Handoff) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else {
        return Ok(());
    };
    let mut command = if root.join(program).is_file() {
        Command::new(root.join(program))
    } else if arguments.is_empty() {
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
        shell.args([if cfg!(windows) { "/C" } else { "-c" }, program]);
        shell
    } else {
        Command::new(program)
    };
    // Its job is to reach a chat or resume a session, so it is given the credentials too.
    command
        .args(arguments)
        .current_dir(root)
        .envs(std::env::vars_os());
    let started = process::detach(
        &mut command,
        format!("{}\n", serde_json::to_string(handoff)?).as_bytes(),
    );
    started
        .map(drop)
        .with_context(|| format!("`{program}` could not be started"))
}
