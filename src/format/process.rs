//! Runs a formatter, within its time.

use std::fs;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wait_timeout::ChildExt;

use crate::policy::CustomFormatter;

pub fn too_slow(timeout: Duration) -> anyhow::Error {
    anyhow!("it did not finish in {} s. Raise `[format] timeout` if it needs longer.", timeout.as_secs())
}

/// Ends a process that was started in a group of its own, with all that it has started.
#[cfg(unix)]
pub fn end_group(leader: u32) {
    if let Some(group) = i32::try_from(leader).ok().and_then(rustix::process::Pid::from_raw) {
        // It may have ended by itself meanwhile.
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

/// What the command prints for this input. Its streams are files, which no stray child can hold open.
pub fn filter(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Vec<u8>> {
    let [mut stdin, mut stdout, mut stderr] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input)?;
    stdin.rewind()?;
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(timeout)? else {
        #[cfg(unix)]
        end_group(child.id());
        child.kill().and_then(|()| child.wait())?;
        bail!(too_slow(timeout));
    };
    let mut printed = Vec::new();
    // Some log on stderr when all is well, so it counts only after a failure.
    let source = if status.success() || stderr.metadata()?.len() == 0 { &mut stdout } else { &mut stderr };
    source.rewind()?;
    source.read_to_end(&mut printed)?;
    let complaint = || Some(String::from_utf8_lossy(&printed).trim().to_owned()).filter(|text| !text.is_empty());
    ensure!(status.success(), complaint().unwrap_or_else(|| format!("it ended with {status}.")));
    Ok(printed)
}

/// A command with `{file}` rewrites a copy beside the file, so that neither its failure nor an edit made
/// meanwhile loses anything. One without, or one that is told to read stdin, is a filter.
pub fn custom(
    formatter: &CustomFormatter,
    program: &Path,
    file: &Path,
    input: &[u8],
    root: &Path,
    timeout: Duration,
) -> Result<Vec<u8>> {
    let arguments = formatter.command.get(1..).unwrap_or(&[]);
    let run = |target: &Path| {
        let arguments = arguments.iter().map(|word| word.replace("{file}", &target.to_string_lossy()));
        filter(Command::new(program).args(arguments).current_dir(root), input, timeout)
    };
    let reads_stdin = arguments.iter().any(|word| word == "-" || (word.starts_with("--") && word.contains("stdin")));
    if reads_stdin || !arguments.concat().contains("{file}") {
        return run(file);
    }
    let (folder, name) = file.parent().zip(file.file_name()).context("it has no folder")?;
    let scratch = tempfile::Builder::new().prefix("hookgate-").tempdir_in(folder)?;
    let copy = scratch.path().join(name);
    fs::write(&copy, input)?;
    run(&copy)
        .map_err(|error| anyhow!(error.to_string().replace(&*copy.to_string_lossy(), &file.to_string_lossy())))?;
    Ok(fs::read(copy)?)
}
