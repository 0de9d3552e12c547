//! A helper that stays running between hooks, where starting it would cost more than its work. It listens on a
//! socket in a folder that is private to the user, and exits when it has been idle or its socket is gone.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use hookgate_core::text;

use super::{Deadline, locked, process, project};

const POLL_INTERVAL: Duration = Duration::from_millis(3);

pub struct Resident {
    folder: PathBuf,
    name: String,
}

impl Resident {
    /// There is one helper for each identity.
    pub fn new(identity: &str) -> Option<Self> {
        Some(Self {
            folder: project::state_home().ok()?.join("residents"),
            name: text::digest(identity)[..16].into(),
        })
    }

    /// Connects, and gives the helper's process id. If none is running, `command` is started in the socket's folder,
    /// with the socket's name as its last argument.
    pub fn connect(&self, command: &mut Command, deadline: Deadline) -> Option<(UnixStream, u32)> {
        let _lock = self.lock(deadline)?;
        if let Ok(stream) = self.dial() {
            return Some((stream, self.process()?));
        }
        let _ = fs::remove_file(self.file("sock"));
        let id = process::detach(
            command
                .arg(self.file("sock").file_name()?)
                .current_dir(&self.folder),
            b"",
        )
        .ok()?;
        fs::write(self.file("pid"), id.to_string()).ok()?;
        while process::is_running(id) && !deadline.is_over() {
            match self.dial() {
                Ok(stream) => return Some((stream, id)),
                Err(_) => thread::sleep(POLL_INTERVAL),
            }
        }
        process::end_group(id);
        None
    }

    /// Ends the helper with this process id, unless another hook has replaced it already.
    pub fn retire(&self, id: u32) {
        let lock = self.lock(Deadline::for_event());
        if lock.is_some()
            && self.process() == Some(id)
            && fs::remove_file(self.file("sock")).is_ok()
        {
            process::end_group(id);
        }
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(&self.name).with_extension(extension)
    }

    fn process(&self) -> Option<u32> {
        fs::read_to_string(self.file("pid")).ok()?.parse().ok()
    }

    /// When many hooks run at once, the lock lets only one start or retire the helper.
    fn lock(&self, deadline: Deadline) -> Option<File> {
        project::create_private(&self.folder).ok()?;
        let file = File::options()
            .create(true)
            .append(true)
            .open(self.file("pid"))
            .ok()?;
        while file.try_lock().is_err() {
            if deadline.is_over() {
                return None;
            }
            thread::sleep(POLL_INTERVAL);
        }
        Some(file)
    }

    fn dial(&self) -> io::Result<UnixStream> {
        if let Ok(address) = SocketAddr::from_pathname(self.file("sock")) {
            return UnixStream::connect_addr(&address);
        }
        // A socket's path may be only about 100 bytes long. Linux has a short name for any open folder.
        let folder = File::open(&self.folder)?;
        UnixStream::connect(format!("/dev/fd/{}/{}.sock", folder.as_raw_fd(), self.name))
    }
}

/// The helper's side. Gives each connection a thread, and calls `tidy` a few times a second.
pub fn serve(
    socket: &Path,
    max_idle: Duration,
    answer: impl Fn(UnixStream) + Send + Sync + 'static,
    tidy: impl Fn(),
) -> io::Result<()> {
    let (listener, answer) = (UnixListener::bind(socket)?, Arc::new(answer));
    let (last_used, shared) = (Arc::new(Mutex::new(Instant::now())), answer.clone());
    let used = last_used.clone();
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            *locked(&used) = Instant::now();
            let answer = shared.clone();
            let _ = thread::Builder::new().spawn(move || answer(stream));
        }
    })?;
    let wait = || {
        thread::sleep(Duration::from_millis(250));
        tidy();
    };
    while locked(&last_used).elapsed() < max_idle && socket.exists() {
        wait();
    }
    // With the socket gone no further hook connects, and those that have connected may finish. Two references to
    // `answer` always remain: this thread's and the listener's.
    let _ = fs::remove_file(socket);
    wait();
    while Arc::strong_count(&answer) > 2 {
        wait();
    }
    Ok(())
}
