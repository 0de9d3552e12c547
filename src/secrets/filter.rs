//! Follows a command's output, and passes it on with the secrets hidden.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::hider::Hider;
use super::known::Known;
use super::shell::WRITERS;
use super::spool::{READ_BYTES, Spool};
use crate::observe::index::{self, Index};
use crate::policy::Policy;
use crate::sys::project::Project;
use crate::sys::signals::{self, Signals};
use crate::sys::{Deadline, process, store};

const MAX_BATCH_BYTES: usize = 1 << 20;
/// Output is gathered until the command has been quiet for this long, since `tee` prints a key before it saves it.
const QUIET: Duration = Duration::from_millis(100);
/// No output waits longer than this.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// Between two reads of a file that has not grown. The pause lengthens while the command is quiet.
const LEAST_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Follows the files that the [shell text](super::shell) has opened, until the command's exit code comes on stdin.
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
    filter.go_on_behind()?;
    // The command's caller is waiting, so nothing is freed. Without a code, its shell was terminated.
    std::process::exit(code.trim().parse().unwrap_or(128 + Signal::TERM.as_raw()))
}

/// Runs the command, and ends as it did.
pub fn run(command: &[OsString], project: &Project, policy: Option<&Policy>) -> Result<ExitCode> {
    let cat = OsString::from("cat");
    let (program, arguments) = command.split_first().unwrap_or((&cat, &[]));
    let mut command = Command::new(program);
    // Before anything waits for git, which installs a handler that calls this one.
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
    // Before the command starts, since it may remove a file whose values it prints.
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
    filter.go_on_behind()?;
    status.signal().inspect(|signal| signals::end_by(*signal));
    std::process::exit(status.code().unwrap_or(1))
}

/// Says what is lost where the policy cannot be read.
pub fn warn(cause: &anyhow::Error) {
    let cause = format!("{cause:#}");
    let cause = cause.lines().next().unwrap_or("").trim_end_matches('.');
    let cause = Hider::new(None, &[]).hide(cause, None);
    let _ = writeln!(
        io::stderr(),
        "hookgate: values from files are not hidden in this output: {cause}. Run `hookgate doctor`."
    );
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

struct Filter<'a> {
    project: &'a Project,
    /// Without it, no new secret file is found.
    policy: Option<&'a Policy>,
    checkouts: Vec<PathBuf>,
    known: Known,
    hider: Hider,
    spools: Vec<Spool>,
    next_look: Instant,
    /// When the first and the last of the gathered output came.
    batch: Option<(Instant, Instant)>,
    batch_bytes: usize,
    buffer: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Filter<'a> {
    fn new(
        known: Known,
        project: &'a Project,
        policy: Option<&'a Policy>,
        spools: Vec<Spool>,
    ) -> Self {
        let public_names = policy.map_or(&[][..], |policy| &policy.public_names);
        let mut filter = Self {
            project,
            policy,
            checkouts: index::checkouts(project, std::env::current_dir().ok().as_deref()),
            known,
            hider: Hider::new(Some(&project.root), public_names),
            spools,
            next_look: Instant::now(),
            batch: None,
            batch_bytes: 0,
            buffer: vec![0; READ_BYTES],
            output: Vec::new(),
        };
        filter.look_at_files();
        filter
    }

    /// Until `is_over`, which may wait as long as it is told. Then it passes on all that has been written.
    fn follow(
        &mut self,
        mut is_over: impl FnMut(&Self, Duration) -> io::Result<bool>,
    ) -> io::Result<()> {
        let mut pause = LEAST_PAUSE;
        while !is_over(self, pause)? {
            let (count, now) = (self.read()?, Instant::now());
            pause = match count {
                0 => (pause + pause / 4).clamp(LEAST_PAUSE, MAX_PAUSE),
                _ if count < READ_BYTES / 2 => LEAST_PAUSE,
                _ => Duration::ZERO,
            };
            if count > 0 {
                self.batch = Some((self.batch.map_or(now, |(first, _)| first), now));
            }
            let is_due = |(first, last)| now >= last + QUIET || now >= first + MAX_WAIT;
            if self.batch.is_some_and(is_due) || self.batch_bytes >= MAX_BATCH_BYTES {
                self.pass_on(false);
            } else if count > 0 && now >= self.next_look {
                // The file that this came from may be gone when the batch is due.
                self.look_at_files();
            }
        }
        // A child that never stops writing must not keep the command from ending.
        let unread = self.spools.iter().map(Spool::unread_bytes);
        let mut left = unread.sum::<io::Result<u64>>()?;
        while let count @ 1.. = self.read()? as u64 {
            if self.batch_bytes >= MAX_BATCH_BYTES {
                self.pass_on(false);
            }
            let Some(rest) = left.checked_sub(count) else {
                break;
            };
            left = rest;
        }
        self.pass_on(true);
        Ok(())
    }

    /// Leaves a copy of this process to follow what the command has left running.
    fn go_on_behind(&mut self) -> io::Result<()> {
        let is_written = |filter: &Self| filter.spools.iter().any(Spool::has_writer);
        if is_written(self) && process::fork_detached()? {
            self.follow(|filter, pause| {
                std::thread::sleep(pause);
                Ok(!is_written(filter))
            })?;
            std::process::exit(0);
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<usize> {
        let counts = self
            .spools
            .iter_mut()
            .map(|spool| spool.read(&mut self.buffer));
        let count = counts.sum::<io::Result<usize>>()?;
        self.batch_bytes += count;
        Ok(count)
    }

    fn look_at_files(&mut self) {
        let start = Instant::now();
        for (policy, checkout) in self.policy.iter().flat_map(|policy| {
            self.checkouts
                .iter()
                .map(move |checkout| (policy, checkout))
        }) {
            let index = Index::new(policy, self.project, checkout);
            if !self.known.look(&index) {
                self.known
                    .add_found(checkout, &index.refresh(Deadline::for_event()));
            }
        }
        self.hider.update(&self.known, self.policy);
        self.next_look = Instant::now() + (start.elapsed() * 10).clamp(LEAST_PAUSE, MAX_WAIT);
    }

    /// The files are looked at after the output was read, so they hold any value that was saved before it was printed.
    fn pass_on(&mut self, is_end: bool) {
        if self.batch_bytes > 0 {
            self.look_at_files();
        }
        (self.batch, self.batch_bytes) = (None, 0);
        for spool in &mut self.spools {
            spool.pass_on(&self.hider, is_end, &mut self.output);
        }
    }
}
