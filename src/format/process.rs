//! Runs a formatter as a filter.

use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use wait_timeout::ChildExt;

const TIMEOUT: Duration = Duration::from_secs(20);

pub fn filter(mut command: Command, input: &[u8]) -> Result<Vec<u8>> {
    let [mut stdin, mut stdout, mut stderr] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input)?;
    stdin.rewind()?;
    // rustup would otherwise fetch a toolchain that the project names.
    command.env("RUSTUP_AUTO_INSTALL", "0");
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(TIMEOUT)? else {
        child.kill()?;
        bail!("it did not finish in {} seconds.", TIMEOUT.as_secs());
    };
    let mut printed = Vec::new();
    let source = if status.success() { &mut stdout } else { &mut stderr };
    source.rewind()?;
    source.read_to_end(&mut printed)?;
    ensure!(status.success(), "{}", String::from_utf8_lossy(&printed).trim());
    Ok(printed)
}
