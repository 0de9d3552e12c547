//! Starts the filter on Linux and macOS, where it can also follow what a command leaves running.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use hookgate_core::policy::Policy;
use hookgate_host::project::Project;
use hookgate_host::signals::{self, Signals};
use hookgate_host::{process, store};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::Filter;
use super::spool::Spool;
use crate::secrets::known::Known;
use crate::secrets::shell::WRITERS;

/// Follows the files that the [shell text](crate::secrets::shell) has opened, until the command's exit code comes on stdin.
pub fn follow(
    spool: &Path,
    known: &Path,
    project: &Project,
    policy: Option<&Policy>,
) -> Result<ExitCode> {
    // What the command prints as it is stopped must still get through.
    signals::ignore_endings();
    let cannot = "the command's output is withheld, because it could not be searched for secrets. Run `hookgate doctor`";
    let mut spools = Vec::new();
    for ((ending, writer), output) in WRITERS.into_iter().zip(outputs()?) {
        let writer = process::inherited(writer).context(cannot)?;
        spools.push(
            Spool::follow(&spool.with_added_extension(ending), &writer, output).context(cannot)?,
        );
    }
    let mut filter = Filter::new(store::read(known).context(cannot)?, project, policy, spools);
    filter.follow(|_, pause| wait(io::stdin().as_fd(), pause))?;
    let mut code = String::new();
    io::stdin().read_line(&mut code)?;
    go_on_behind(&mut filter)?;
    // The command's caller is waiting, so nothing is freed. Without a code, its shell was terminated.
    std::process::exit(code.trim().parse().unwrap_or(128 + Signal::TERM.as_raw()))
}

/// Runs the command, and ends as it did.
pub fn run(command: &[OsString], project: &Project, policy: Option<&Policy>) -> Result<ExitCode> {
    let cat = OsString::from("cat");
    let (program, arguments) = command.split_first().unwrap_or((&cat, &[]));
    let mut command = Command::new(program);
    // This must come before anything waits for git, which installs a handler that calls this one.
    let signals = Signals::watch()?;
    let mut spools = Vec::new();
    let mut spool_to = |output: File| -> io::Result<File> {
        let (writer, path) = tempfile::Builder::new().append(true).tempfile()?.keep()?;
        spools.push(Spool::follow(&path, &writer, output)?);
        Ok(writer)
    };
    let [stdout, stderr] = outputs()?;
    let identity = |file: &File| file.metadata().map(|found| (found.dev(), found.ino()));
    let is_one_file = identity(&stdout)? == identity(&stderr)?;
    let writer = spool_to(stdout)?;
    command.stderr(if is_one_file {
        writer.try_clone()?
    } else {
        spool_to(stderr)?
    });
    command.args(arguments).stdout(writer);
    // The files are read before the command starts, since it may remove one whose values it prints.
    let mut filter = Filter::new(Known::open(project), project, policy, spools);
    let cannot = || {
        format!(
            "cannot run {}. Check its name and the PATH",
            program.display()
        )
    };
    let mut child = process::wrap(command).with_context(cannot)?;
    filter.follow(|filter, pause| {
        wait(signals.as_fd(), pause)?;
        signals.forward_to(&child);
        if !filter.spools.iter().all(Spool::has_reader) {
            kill_process(Pid::from_child(&child), Signal::PIPE)?;
        }
        Ok(child.try_wait()?.is_some())
    })?;
    let status = child.wait()?;
    drop(signals);
    go_on_behind(&mut filter)?;
    status.signal().inspect(|signal| signals::end_by(*signal));
    std::process::exit(status.code().unwrap_or(1))
}

fn outputs() -> io::Result<[File; 2]> {
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    Ok([
        stdout.into(),
        io::stderr().as_fd().try_clone_to_owned()?.into(),
    ])
}

/// Whether the file has become readable.
fn wait(file: BorrowedFd, timeout: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    let mut files = [PollFd::from_borrowed_fd(file, PollFlags::IN)];
    Ok(rustix::io::retry_on_intr(|| poll(&mut files, Some(&timeout)))? > 0)
}

/// Leaves a copy of this process to follow what the command has left running.
fn go_on_behind(filter: &mut Filter) -> io::Result<()> {
    let is_written = |filter: &Filter| filter.spools.iter().any(Spool::has_writer);
    if is_written(filter) && process::fork_detached()? {
        filter.follow(|filter, pause| {
            std::thread::sleep(pause);
            Ok(!is_written(filter))
        })?;
        std::process::exit(0);
    }
    Ok(())
}
