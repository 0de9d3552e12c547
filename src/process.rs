//! Starting other programs. Their streams are files, which no stray child can hold open and no slow reader can fill.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use wait_timeout::ChildExt;

/// A nameless file that holds `content`, ready to be read.
pub fn stream(content: &[u8]) -> io::Result<File> {
    // In memory where the system allows it, which is quicker and leaves nothing on a disk.
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create("hookgate", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind().map(|()| file)
}

/// What the command prints for this input. `None` if its time ran out, and it was ended with all that it had started.
pub fn run(command: &mut Command, input: &[u8], timeout: Duration) -> io::Result<Option<Output>> {
    run_on(command, stream(input)?, timeout)
}

pub fn run_on(command: &mut Command, stdin: File, timeout: Duration) -> io::Result<Option<Output>> {
    let (stdout, stderr) = (stream(b"")?, stream(b"")?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(timeout)? else {
        #[cfg(unix)]
        end_group(child.id());
        return child.kill().and_then(|()| child.wait()).map(|_| None);
    };
    let printed = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Some(Output { status, stdout: printed(stdout)?, stderr: printed(stderr)? }))
}

/// Starts a process that outlives this one and the session, and so has no use for the session's keys.
/// The caller chooses its stdin.
#[cfg(unix)]
pub fn resident(command: &mut Command) -> io::Result<std::process::Child> {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ANTHROPIC_")) {
        command.env_remove(name);
    }
    // Nor may it hold a pipe or a lock that the hook's caller left open.
    close_fds::set_fds_cloexec(3, &[]);
    let nothing = std::process::Stdio::null;
    std::os::unix::process::CommandExt::process_group(command, 0).stdout(nothing()).stderr(nothing()).spawn()
}

/// Ends a process that was started in a group of its own, with all that it has started.
#[cfg(unix)]
pub fn end_group(leader: u32) {
    if let Some(group) = i32::try_from(leader).ok().and_then(rustix::process::Pid::from_raw) {
        // It may have ended by itself meanwhile.
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

/// git, for questions only: it takes no lock, fetches nothing, and starts no monitor that the repository names.
pub fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args([
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.quotePath=false",
        "-c",
        "log.showSignature=false",
    ]);
    git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
    git
}

/// What the command prints, if it succeeds.
pub fn answer(command: &mut Command) -> Option<Vec<u8>> {
    command.output().ok().filter(|answer| answer.status.success()).map(|answer| answer.stdout)
}
