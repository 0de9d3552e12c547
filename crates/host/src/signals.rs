//! Handles the signals that would end a hook with no answer, which most clients take for a pass. Also forwards those
//! that are meant for a wrapped command.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};

const FORWARDED: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::ALARM,
    Signal::USR1,
    Signal::USR2,
];

static WATCHER: OnceLock<UnixStream> = OnceLock::new();
static ON_ABORT: OnceLock<fn() -> !> = OnceLock::new();

/// Makes a write past the file size limit fail as on a full disk, and an abort call `on_abort`.
/// Rust aborts when memory runs out.
#[allow(
    unsafe_code,
    reason = "the standard library cannot set a signal's handler"
)]
pub fn catch(on_abort: fn() -> !) {
    extern "C" fn handle(signal: libc::c_int) {
        if let (libc::SIGABRT, Some(on_abort)) = (signal, ON_ABORT.get()) {
            on_abort();
        }
    }
    ON_ABORT.get_or_init(|| on_abort);
    for signal in [libc::SIGXFSZ, libc::SIGABRT] {
        // SAFETY: the handler does nothing for SIGXFSZ. SIGABRT is raised by the failing thread itself, between two
        // calls of the allocator, and the handler never returns to it.
        unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) };
    }
}

/// A descriptor that is readable when a child has ended, or a signal has come for the child. Dropping it restores the
/// default actions.
pub struct Signals {
    numbers: UnixStream,
    caught: Vec<Signal>,
}

#[allow(
    unsafe_code,
    reason = "the standard library cannot set a signal's handler"
)]
fn set_action(signal: libc::c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the action is the default, ignoring, or a handler that makes one write to a socket that never blocks.
    unsafe { libc::signal(signal, action) }
}

/// Ignores the signals that would end this process, so that it outlasts the others of its group.
pub fn ignore_endings() {
    for signal in FORWARDED {
        set_action(signal.as_raw(), libc::SIG_IGN);
    }
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        extern "C" fn note(signal: libc::c_int) {
            let _ = WATCHER
                .get()
                .map(|mut watcher| watcher.write(&[signal as u8]));
        }
        let (numbers, watcher) = UnixStream::pair()?;
        numbers.set_nonblocking(true)?;
        watcher.set_nonblocking(true)?;
        WATCHER.get_or_init(|| watcher);
        let handler = note as *const () as libc::sighandler_t;
        set_action(libc::SIGCHLD, handler);
        let mut caught = FORWARDED.to_vec();
        // A signal that `nohup` has set to be ignored must stay ignored for the command.
        caught.retain(|signal| {
            let was_ignored = set_action(signal.as_raw(), handler) == libc::SIG_IGN;
            if was_ignored {
                set_action(signal.as_raw(), libc::SIG_IGN);
            }
            !was_ignored
        });
        Ok(Self { numbers, caught })
    }

    /// Passes on the signals that have come.
    pub fn forward_to(&self, child: &Child) {
        let mut numbers = [0; 64];
        let count = (&self.numbers).read(&mut numbers).unwrap_or(0);
        for signal in &self.caught {
            if numbers[..count].contains(&(signal.as_raw() as u8)) {
                let _ = kill_process(Pid::from_child(child), *signal);
            }
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.numbers.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for signal in &self.caught {
            set_action(signal.as_raw(), libc::SIG_DFL);
        }
    }
}

/// Ends this process as the signal ended another, but with no core file, which would hold secrets.
#[allow(
    unsafe_code,
    reason = "only libc raises a signal that is known by its number"
)]
pub fn end_by(signal: libc::c_int) {
    let _ = setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    );
    set_action(signal, libc::SIG_DFL);
    // SAFETY: the default action runs none of this process's code.
    unsafe { libc::raise(signal) };
}
