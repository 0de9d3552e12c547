//! The resident Prettier worker. Starting Node and loading Prettier is nearly all that a direct call costs.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::json;

use super::process::TooSlow;
use crate::process::{end_group, resident};
use crate::{pathname, project, text};

const SOURCE: &str = include_str!("worker.cjs");

#[derive(Deserialize, Default)]
struct Reply {
    text: Option<String>,
    error: Option<String>,
}

struct Worker<'a> {
    /// Private to the user.
    folder: PathBuf,
    name: String,
    prettier: PathBuf,
    project: &'a Path,
}

/// `None` if no worker can do it, so that Prettier is called directly.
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
    let name = text::digest(format!("{prettier:?} {top:?} {SOURCE}"))[..20].to_owned();
    let worker = Worker { folder: project::state_home().ok()?.join("workers"), name, prettier, project: top };
    project::create_private(&worker.folder).ok()?;
    // A socket's path may be only about 100 bytes long, so it is named from its own folder.
    std::env::set_current_dir(&worker.folder).ok()?;
    let request =
        json!({"file": file.to_str()?, "text": std::str::from_utf8(text).ok()?, "cwd": cwd.to_str()?}).to_string();
    for _ in 0..2 {
        let (stream, process) = worker.connect(timeout)?;
        match ask(stream, &request, timeout) {
            Ok(Reply { text: Some(text), .. }) => return Some(Ok(text.into_bytes())),
            Ok(Reply { error: Some(error), .. }) => return Some(Err(anyhow!(error))),
            Ok(_) => worker.retire(process),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                worker.retire(process);
                return Some(Err(anyhow!(TooSlow(timeout))));
            }
            // It went idle, or was retired, just as it was asked.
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
    stream.read_to_end(&mut reply)?;
    Ok(serde_json::from_slice(&reply)?)
}

impl Worker<'_> {
    fn socket(&self) -> String {
        format!("{}.sock", self.name)
    }

    /// The file with the worker's process id, locked so that only one is started or retired at a time.
    fn record(&self) -> Option<(File, PathBuf)> {
        let path = self.folder.join(format!("{}.pid", self.name));
        let file = File::options().create(true).append(true).open(&path).ok()?;
        file.lock().ok().map(|()| (file, path))
    }

    fn connect(&self, timeout: Duration) -> Option<(UnixStream, u32)> {
        let (_lock, record) = self.record()?;
        if let Ok(stream) = UnixStream::connect(self.socket()) {
            return Some((stream, fs::read_to_string(record).ok()?.parse().ok()?));
        }
        let _ = fs::remove_file(self.socket());
        let mut node = Command::new("node");
        let mut child = resident(
            node.args(["-e", SOURCE, &self.socket()]).arg(&self.prettier).arg(self.project).stdin(Stdio::null()),
        )
        .ok()?;
        fs::write(record, child.id().to_string()).ok()?;
        let started = Instant::now();
        while child.try_wait().ok()?.is_none() {
            match UnixStream::connect(self.socket()) {
                Ok(stream) => return Some((stream, child.id())),
                Err(_) if started.elapsed() > timeout => end_group(child.id()),
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        None
    }

    fn retire(&self, process: u32) {
        // Another edit may have replaced it already.
        if self.record().is_some_and(|(_lock, record)| {
            fs::read_to_string(record).is_ok_and(|id| id == process.to_string())
                && fs::remove_file(self.socket()).is_ok()
        }) {
            end_group(process);
        }
    }
}
