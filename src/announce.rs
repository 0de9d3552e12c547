//! Hands a request or a decision to a team's own command.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::policy::Policy;
use crate::process;
use crate::project::Project;
use crate::report::Handoff;

/// The decision is on disk already, so a failure here is only reported.
pub fn decision(project: &Project, handoff: &Handoff) {
    let policy = project.policy_file().exists().then(|| Policy::load(&project.policy_file()));
    if let Some(Err(cause)) = policy.map(|policy| send(&policy?.approvals.on_decision, &project.root, handoff)) {
        let _ = writeln!(std::io::stderr(), "The decision stands, but `on_decision` did not run: {cause:#}");
    }
}

/// Starts `command` in `root` with the JSON on its stdin, and does not wait for it. A list is a program and its
/// arguments. One text is a program in the project, or else a line for the shell: nothing is ever put into it.
pub fn send(command: &[String], root: &Path, message: &impl Serialize) -> Result<()> {
    let Some((program, arguments)) = command.split_first() else { return Ok(()) };
    let mut child = if root.join(program).is_file() {
        Command::new(root.join(program))
    } else if arguments.is_empty() {
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
        shell.args([if cfg!(windows) { "/C" } else { "-c" }, program]);
        shell
    } else {
        Command::new(program)
    };
    let input = process::stream(format!("{}\n", serde_json::to_string(message)?).as_bytes())?;
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut child, 0);
    let child =
        child.args(arguments).current_dir(root).stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("`{program}` could not be started"))?;
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(())
}
