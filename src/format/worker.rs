//! The resident Prettier worker. Starting Node and loading Prettier is nearly all that a direct call costs.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use hookgate_host::resident::Resident;
use hookgate_host::{Deadline, pathname, process};
use serde::Deserialize;
use serde_json::json;

use crate::workspace::runner::TooSlow;

const SOURCE: &str = include_str!("worker.cjs");

#[derive(Deserialize, Default)]
struct Reply {
    text: Option<String>,
    error: Option<String>,
}

/// Returns `None` if no worker can format the text. Prettier must then be called directly.
pub fn format(
    program: &Path,
    file: &Path,
    text: &[u8],
    cwd: &Path,
    top: &Path,
    timeout: Duration,
) -> Option<Result<Vec<u8>>> {
    let prettier = Some(pathname::real(&program.parent()?.join("../prettier")))
        .filter(|folder| folder.join("package.json").is_file())?;
    let worker = Resident::new(&format!("{prettier:?} {top:?} {SOURCE}"))?;
    let (file, text, cwd) = (
        file.to_str()?,
        std::str::from_utf8(text).ok()?,
        cwd.to_str()?,
    );
    let request = json!({"file": file, "text": text, "cwd": cwd}).to_string();
    for _ in 0..2 {
        let mut node = Command::new("node");
        let (stream, process) = worker.connect(
            node.args(["-e", SOURCE]).arg(&prettier).arg(top),
            Deadline::after(timeout),
        )?;
        match ask(stream, &request, timeout) {
            Ok(Reply {
                text: Some(text), ..
            }) => return Some(Ok(text.into_bytes())),
            Ok(Reply {
                error: Some(error), ..
            }) => return Some(Err(anyhow!(error))),
            Ok(_) => worker.retire(process),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                worker.retire(process);
                return Some(Err(anyhow!(TooSlow(timeout))));
            }
            // The worker went idle, or was retired, just as it was asked.
            Err(_) => {}
        }
    }
    None
}

fn ask(mut stream: UnixStream, request: &str, timeout: Duration) -> std::io::Result<Reply> {
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    stream.write_all(request.as_bytes())?;
    stream.shutdown(std::net::Shutdown::Write)?;
    let mut reply = Vec::new();
    stream
        .take(process::MAX_OUTPUT_BYTES)
        .read_to_end(&mut reply)?;
    Ok(serde_json::from_slice(&reply)?)
}
