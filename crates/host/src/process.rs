//! The one place where other programs are started. Each gets a process group of its own, so that it can be ended
//! with all that it has started, and none of this process's credentials. Only [`wrap`] shares both.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use hookgate_core::secret;
use wait_timeout::ChildExt;

use super::Deadline;

pub const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const OUTPUT_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// A nameless file that holds `content`, ready to be read. Unlike a pipe, no stray child can hold it open and no
/// slow reader can fill it.
pub fn stream(content: &[u8]) -> io::Result<File> {
    // The file is in memory where the system allows it, which is quicker and leaves nothing on a disk.
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create(
        "hookgate",
        rustix::fs::MemfdFlags::CLOEXEC,
    )?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind().map(|()| file)
}

/// A credential reaches the program only if the caller has set it on the command.
fn start(command: &mut Command) -> io::Result<Child> {
    let given: Vec<OsString> = command
        .get_envs()
        .map(|(name, _)| name.to_owned())
        .collect();
    for (name, value) in std::env::vars_os() {
        if secret::is_credential(&name.to_string_lossy(), &value.to_string_lossy())
            && !given.contains(&name)
        {
            command.env_remove(name);
        }
    }
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    // CREATE_NO_WINDOW gives it a console of its own, which nobody sees.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(command, 0x0800_0000);
    command.spawn()
}

/// What the program prints for this input. Fails with `TimedOut` past the deadline.
pub fn run(command: &mut Command, input: &File, deadline: Deadline) -> io::Result<Output> {
    run_into(command, input, deadline, None)
}

/// Runs a program like [`run`]. If it writes its result to a file, that file counts towards the limit on its output.
pub fn run_into(
    command: &mut Command,
    input: &File,
    deadline: Deadline,
    result: Option<&Path>,
) -> io::Result<Output> {
    let (stdout, stderr) = (stream(b"")?, stream(b"")?);
    let mut child = start(
        command
            .stdin(input.try_clone()?)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?),
    )?;
    let mut wait = || loop {
        let status = child.wait_timeout(deadline.left().min(OUTPUT_CHECK_INTERVAL))?;
        let written = result
            .and_then(|file| file.metadata().ok())
            .map_or(0, |found| found.len());
        if written + stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_BYTES {
            return Err(io::Error::new(
                ErrorKind::FileTooLarge,
                "it printed more than 64 MiB",
            ));
        } else if let Some(status) = status {
            return Ok(status);
        } else if deadline.is_over() {
            return Err(io::Error::new(
                ErrorKind::TimedOut,
                "it did not answer within its timeout",
            ));
        }
    };
    let status = wait().inspect_err(|_| end(&mut child))?;
    let printed = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .map(|_| bytes)
    };
    Ok(Output {
        status,
        stdout: printed(stdout)?,
        stderr: printed(stderr)?,
    })
}

/// What the program prints for this input, if it succeeds in time.
pub fn stdout(command: &mut Command, input: &[u8], deadline: Deadline) -> Option<Vec<u8>> {
    let output = run(command, &stream(input).ok()?, deadline).ok()?;
    output.status.success().then_some(output.stdout)
}

/// Starts a program that nothing waits for, and returns its id. It may outlive this process.
pub fn detach(command: &mut Command, input: &[u8]) -> io::Result<u32> {
    // The program must not hold a pipe or a lock that this process's caller left open.
    #[cfg(unix)]
    close_fds::set_fds_cloexec(3, &[]);
    let mut child = start_quietly(command, input)?;
    let id = child.id();
    std::thread::Builder::new()
        .spawn(move || child.wait())
        .map(|_| id)
}

/// Runs a program for as long as it takes, and drops what it prints.
pub fn finish(command: &mut Command, input: &[u8]) -> io::Result<ExitStatus> {
    start_quietly(command, input)?.wait()
}

fn start_quietly(command: &mut Command, input: &[u8]) -> io::Result<Child> {
    start(
        command
            .stdin(stream(input)?)
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    )
}

/// Starts the user's own command in this process's place: in its group, and with its environment.
#[allow(unsafe_code, reason = "only the child can ask to end with its parent")]
pub fn wrap(mut command: Command) -> io::Result<Child> {
    // SIGKILL cannot be forwarded, so the child asks to be killed when this process ends.
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        use rustix::process::{Signal, set_parent_process_death_signal};
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        });
    }
    command.spawn()
}

/// A file that this process's caller has left open for it.
#[cfg(unix)]
#[allow(unsafe_code, reason = "a descriptor is known only by its number")]
pub fn inherited(descriptor: i32) -> io::Result<File> {
    // SAFETY: the descriptor is checked to be open, and nothing else in this process owns it.
    match unsafe { libc::fcntl(descriptor, libc::F_GETFD) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(descriptor) }),
    }
}

/// Copies this process into a session of its own, without the standard streams. True in the copy.
#[cfg(unix)]
#[allow(
    unsafe_code,
    reason = "a new program would not know the values that files no longer hold"
)]
pub fn fork_detached() -> io::Result<bool> {
    // SAFETY: the caller has no other thread, so the copy inherits no held lock.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let null = File::options().read(true).write(true).open("/dev/null")?;
            rustix::stdio::dup2_stdin(&null)?;
            rustix::stdio::dup2_stdout(&null)?;
            rustix::stdio::dup2_stderr(&null)?;
            rustix::process::setsid()?;
            Ok(true)
        }
        _ => Ok(false),
    }
}

/// A program that answers on stdout what it is asked on stdin, and keeps to the deadline that it is told. It ends
/// when this is dropped.
pub struct Conversation(pub Child);

impl Conversation {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        start(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null()),
        )
        .map(Self)
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        end(&mut self.0);
    }
}

fn end(child: &mut Child) {
    #[cfg(unix)]
    end_group(child.id());
    // The child may have ended by itself meanwhile.
    let _ = child.kill().and_then(|()| child.wait());
}

#[cfg(unix)]
fn group(leader: u32) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(leader.try_into().ok()?)
}

/// Ends a process that was started here, with all that it has started.
#[cfg(unix)]
pub fn end_group(leader: u32) {
    let _ = group(leader)
        .map(|group| rustix::process::kill_process_group(group, rustix::process::Signal::KILL));
}

#[cfg(unix)]
pub fn is_running(leader: u32) -> bool {
    group(leader).is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
}
