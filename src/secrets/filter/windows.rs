//! Runs a command under the filter on Windows, where no process can be left behind to follow what it has started.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::io::AsHandle;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use hookgate_core::policy::Policy;
use hookgate_host::project::Project;
use hookgate_host::{process, variable};
use wait_timeout::ChildExt;

use super::Filter;
use super::spool::Spool;
use crate::secrets::known::Known;

/// What the command's children print after it has ended is not passed on.
pub fn run(command: &[OsString], project: &Project, policy: Option<&Policy>) -> Result<ExitCode> {
    let (program, arguments) = command
        .split_first()
        .context("there is no command to run. Name one after `--`.")?;
    let mut spools = Vec::new();
    let mut spool_to = |output: File| -> io::Result<File> {
        let (writer, path) = tempfile::NamedTempFile::new()?.keep()?;
        spools.push(Spool::follow(&path, &writer, output)?);
        Ok(writer)
    };
    let stdout = spool_to(io::stdout().as_handle().try_clone_to_owned()?.into())?;
    let stderr = spool_to(io::stderr().as_handle().try_clone_to_owned()?.into())?;
    // The files are read before the command starts, since it may remove one whose values it prints.
    let mut filter = Filter::new(Known::open(project), project, policy, spools);
    let mut command = Command::new(program);
    command.args(arguments).stdout(stdout).stderr(stderr);
    let child = process::wrap(command);
    let mut child = child.with_context(|| {
        format!(
            "cannot run {}. Check its name and the PATH",
            program.display()
        )
    })?;
    filter.follow(|_, pause| Ok(child.wait_timeout(pause)?.is_some()))?;
    // The shell text has saved the command's script there.
    let _ = variable("__hookgate").map(std::fs::remove_file);
    std::process::exit(child.wait()?.code().unwrap_or(1))
}
