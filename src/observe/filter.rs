//! Runs a command with its output passed through the secrets.
#![cfg(unix)]

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::secrets::{Secrets, Stream, Unparsed};
use crate::policy::Policy;
use crate::sys::project::Project;
use crate::sys::signals::{self, Signals};
use crate::sys::{Deadline, process};

const READ_BYTES: usize = 64 << 10;
const MAX_BATCH_BYTES: usize = 1 << 20;
/// Output is gathered until the command has been quiet for this long, since `tee` prints a key before it saves it.
const QUIET: Duration = Duration::from_millis(100);
/// Between two looks at the files while output is gathered. It is longer where a look is slow.
const LEAST_PAUSE: Duration = Duration::from_millis(2);
/// No output waits longer than this.
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// When the command ends, so few held bytes are its last word rather than half of what a child will finish.
const MAX_LAST_WORD_BYTES: usize = 7;

/// Filters the command's output, or without one the standard input, and ends as the command did.
pub fn run(
    command: &[OsString],
    load: impl FnOnce() -> Result<(Project, Policy)>,
) -> Result<ExitCode> {
    let read = || {
        let (project, policy) = load()?;
        let files = Unparsed::read(&policy, &project, Deadline::for_event())?;
        Ok((project, policy, files))
    };
    let (stdout, stderr) = (rustix::stdio::stdout(), rustix::stdio::stderr());
    let Some((program, arguments)) = command.split_first() else {
        let channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?, stdout)?;
        let mut filter = Filter::new(read(), vec![channel]);
        return filter.run_to_end().map(|()| ExitCode::SUCCESS);
    };
    // Before anything waits for git, which installs a handler that calls this one.
    let signals = Signals::watch()?;
    // Before the command starts, since it may remove a file whose values it prints. They are parsed while it runs.
    let read = read();
    let mut channels = Vec::new();
    let mut pipe_to = |output| -> io::Result<_> {
        let (reader, writer) = io::pipe()?;
        channels.push(Channel::new(reader.into(), output)?);
        Ok(writer)
    };
    let mut command = Command::new(program);
    let pipe = pipe_to(stdout)?;
    command.stderr(if identity(stdout)? == identity(stderr)? {
        pipe.try_clone()?
    } else {
        pipe_to(stderr)?
    });
    command.args(arguments).stdout(pipe);
    let mut child = process::wrap(command).with_context(|| {
        format!(
            "cannot run {}. Check its name and the PATH",
            program.display()
        )
    })?;
    let mut filter = Filter::new(read, channels);
    let status = filter.run_beside(&mut child, &signals)?;
    if !filter.channels.is_empty() && process::fork_detached()? {
        drop(signals);
        filter.run_to_end()?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(signal) = status.signal() {
        signals::end_by(signal);
    }
    // The command's caller is waiting, so nothing is freed.
    std::process::exit(status.code().unwrap_or(1))
}

fn identity(file: BorrowedFd) -> io::Result<(u64, u64)> {
    let metadata = File::from(file.try_clone_to_owned()?).metadata()?;
    Ok((metadata.dev(), metadata.ino()))
}

struct Filter {
    /// None where only the environment and the shapes are left to hide.
    source: Option<(Project, Policy)>,
    secrets: Secrets,
    channels: Vec<Channel>,
    next_look: Instant,
    /// When the first and the last of the gathered output came.
    batch: Option<(Instant, Instant)>,
    buffer: Vec<u8>,
    output: Vec<u8>,
}

impl Filter {
    fn new(read: Result<(Project, Policy, Unparsed)>, channels: Vec<Channel>) -> Self {
        let loaded = read.map(|(project, policy, files)| (Some((project, policy)), files.parse()));
        let (source, secrets) = loaded.unwrap_or_else(|error| {
            warn(
                "values from files are not hidden in this output",
                &error,
                &Secrets::of_environment(),
            );
            (None, Secrets::of_environment())
        });
        secrets.prepare();
        Self {
            source,
            secrets,
            channels,
            next_look: Instant::now(),
            batch: None,
            buffer: vec![0; READ_BYTES],
            output: Vec::new(),
        }
    }

    fn run_to_end(&mut self) -> Result<()> {
        while !self.channels.is_empty() {
            self.step(None)?;
        }
        Ok(())
    }

    /// Until the child has ended and all that it wrote is passed on. What stays open is held by its children.
    fn run_beside(&mut self, child: &mut Child, signals: &Signals) -> Result<ExitStatus> {
        let status = loop {
            signals.forward_to(child);
            match child.try_wait()? {
                Some(status) => break status,
                None => self.step(Some(signals.as_fd()))?,
            }
        };
        // A child that never stops writing must not keep the command from ending. The limit leaves room for the
        // open batch and two full pipes.
        while self.batch_bytes() < 4 * MAX_BATCH_BYTES && self.read(None, Some(Duration::ZERO))? {}
        self.pass_on();
        for channel in &mut self.channels {
            if channel.stream.held_bytes() <= MAX_LAST_WORD_BYTES {
                channel.pass_on(&self.secrets, true, &mut self.output);
            }
        }
        Ok(status)
    }

    fn step(&mut self, wake: Option<BorrowedFd>) -> io::Result<()> {
        let timeout = self
            .due()
            .map(|due| due.saturating_duration_since(Instant::now()));
        let (has_read, now) = (self.read(wake, timeout)?, Instant::now());
        if has_read {
            self.batch = Some((self.batch.map_or(now, |(first, _)| first), now));
        }
        if self.due().is_some_and(|due| now >= due)
            || self.batch_bytes() >= MAX_BATCH_BYTES
            || self.channels.iter().any(|channel| channel.has_ended)
        {
            self.pass_on();
        } else if has_read && now >= self.next_look {
            // The file that this came from may be gone when the batch is due.
            self.look_at_files();
        }
        Ok(())
    }

    fn due(&self) -> Option<Instant> {
        let (first, last) = self.batch?;
        Some((last + QUIET).min(first + MAX_PAUSE))
    }

    fn batch_bytes(&self) -> usize {
        self.channels.iter().map(|channel| channel.new_bytes).sum()
    }

    /// Waits for output or for `wake`, and reads once from each channel that is ready. False if none was.
    fn read(&mut self, wake: Option<BorrowedFd>, timeout: Option<Duration>) -> io::Result<bool> {
        let mut open: Vec<_> = self
            .channels
            .iter_mut()
            .filter(|channel| !channel.has_ended)
            .collect();
        let files = open.iter().map(|channel| channel.input.as_fd()).chain(wake);
        let ready = wait(files, PollFlags::IN, timeout)?;
        let mut has_read = false;
        for (channel, _) in open.iter_mut().zip(ready).filter(|(_, is_ready)| *is_ready) {
            has_read = true;
            match channel.input.read(&mut self.buffer) {
                Ok(length) => {
                    channel.stream.push(&self.buffer[..length]);
                    channel.new_bytes += length;
                    channel.has_ended = length == 0;
                    // A command that fills its pipe can then go on writing while a batch is searched.
                    #[cfg(target_os = "linux")]
                    if length == READ_BYTES {
                        let _ = rustix::pipe::fcntl_setpipe_size(&channel.input, MAX_BATCH_BYTES);
                    }
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(has_read)
    }

    fn look_at_files(&mut self) {
        let start = Instant::now();
        if let Some((project, policy)) = &self.source
            && let Err(error) = self.secrets.refresh(policy, project, Deadline::for_event())
        {
            warn(
                "new values in files are not hidden in this output",
                &error,
                &self.secrets,
            );
            self.source = None;
        }
        self.next_look = Instant::now() + (start.elapsed() * 10).clamp(LEAST_PAUSE, MAX_PAUSE);
    }

    /// The files are looked at after the output was read, so they hold any value that was saved before it was printed.
    fn pass_on(&mut self) {
        if self.batch_bytes() > 0 {
            self.look_at_files();
        }
        self.batch = None;
        for channel in &mut self.channels {
            channel.pass_on(&self.secrets, channel.has_ended, &mut self.output);
        }
        self.channels.retain(|channel| !channel.has_ended);
    }
}

fn warn(consequence: &str, error: &anyhow::Error, secrets: &Secrets) {
    let cause = format!("{error:#}");
    let cause = secrets.hide(
        cause.lines().next().unwrap_or("").trim_end_matches('.'),
        None,
    );
    let _ = writeln!(
        io::stderr(),
        "hookgate: {consequence}: {cause}. Run `hookgate doctor`."
    );
}

struct Channel {
    input: File,
    output: File,
    stream: Stream,
    new_bytes: usize,
    has_ended: bool,
}

impl Channel {
    fn new(input: OwnedFd, output: BorrowedFd) -> io::Result<Self> {
        Ok(Self {
            input: input.into(),
            output: output.try_clone_to_owned()?.into(),
            stream: Stream::default(),
            new_bytes: 0,
            has_ended: false,
        })
    }

    /// If the reader has gone, the channel ends, and the command meets a closed pipe as it would have.
    fn pass_on(&mut self, secrets: &Secrets, is_end: bool, buffer: &mut Vec<u8>) {
        buffer.clear();
        self.new_bytes = 0;
        self.stream.release(secrets, is_end, buffer);
        let mut rest = buffer.as_slice();
        while !rest.is_empty() {
            match self.output.write(rest) {
                Ok(length @ 1..) => rest = &rest[length..],
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
                {
                    let _ = wait([self.output.as_fd()].into_iter(), PollFlags::OUT, None);
                }
                _ => return self.has_ended = true,
            }
        }
    }
}

/// Which of the files are ready.
fn wait<'f>(
    files: impl Iterator<Item = BorrowedFd<'f>>,
    ready_for: PollFlags,
    timeout: Option<Duration>,
) -> io::Result<Vec<bool>> {
    let mut files: Vec<_> = files
        .map(|file| PollFd::from_borrowed_fd(file, ready_for))
        .collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut files, timeout.as_ref()))?;
    Ok(files
        .iter()
        .map(|file| !file.revents().is_empty())
        .collect())
}
