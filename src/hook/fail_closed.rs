//! The process gives exactly one answer, whatever goes wrong: an error, a panic, an abort or a hang.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{panic, process, thread};

use anyhow::Result;
use hookgate_core::{Answer, text};
use hookgate_host::locked;

use super::formatting;
use crate::clients::{self, Client};
use crate::gate::Fault;

/// The last resort, for work that does not keep to the event's own deadline.
const WATCHDOG_TIMEOUT: Duration = Duration::from_secs(5);

/// This is locked while answering, so that the watchdog and the main thread cannot both answer.
static FAULT: Mutex<Fault> = Mutex::new(Fault::UNREAD);
static SETTLED: OnceLock<Answer> = OnceLock::new();
/// The client that gets the answer, once it is known.
static CLIENT: OnceLock<&dyn Client> = OnceLock::new();

/// Names the client that gets the answer, unless one is named already. Gives the one that holds.
pub fn set_client(client: &'static dyn Client) -> &'static dyn Client {
    *CLIENT.get_or_init(|| client)
}

/// Notes what is known of the event by now, which decides how a fault is answered.
pub fn set_fault(fault: Fault) {
    *locked(&FAULT) = fault;
}

/// The answer to a fault that has not ended the process.
pub fn answer_fault(cause: &anyhow::Error) -> Answer {
    locked(&FAULT).answer(&format!("{cause:#}"))
}

/// Fixes the gate's answer. The work that follows has its own time limits, and if it crashes, this is still the answer.
pub fn settle(answer: &Answer) {
    let _answering = locked(&FAULT);
    SETTLED.get_or_init(|| answer.clone());
}

/// Sends the answer that `work` gives, or else the one to a fault.
pub fn run(work: impl FnOnce() -> Result<Answer>) -> ! {
    panic::set_hook(Box::new(|panic| {
        give_up(&format!(
            "it crashed: {}. Report this as a bug in hookgate.",
            text::brief(&panic.to_string())
        ));
    }));
    #[cfg(unix)]
    hookgate_host::signals::catch(|| give_up("it ran out of memory. Make the call smaller."));
    let watchdog = thread::Builder::new().stack_size(64 << 10).spawn(|| {
        thread::sleep(WATCHDOG_TIMEOUT);
        if SETTLED.get().is_none() {
            give_up("it took longer than 5 seconds. Retry, or make the call smaller.");
        }
    });
    if let Err(error) = watchdog {
        give_up(&format!("it could not start a thread: {error}. Retry."));
    }
    match work() {
        Ok(answer) => send(answer),
        Err(cause) => give_up(&format!("{cause:#}")),
    }
}

/// Ends the process with this answer. Nothing is freed first, since the client is waiting.
pub fn send(answer: Answer) -> ! {
    exit_with(|_| answer)
}

fn give_up(cause: &str) -> ! {
    exit_with(|fault| match SETTLED.get() {
        Some(answer) => answer.clone().and(formatting::failed(cause)),
        None => fault.answer(cause),
    })
}

fn exit_with(answer: impl FnOnce(&Fault) -> Answer) -> ! {
    let fault = locked(&FAULT);
    let client = CLIENT.get().unwrap_or(&clients::DEFAULT);
    process::exit(client.send(&answer(&fault), fault.stage).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHILD: &str = "HOOKGATE_TEST_PANIC";

    /// The handler ends its process, so the test runs itself again as a child.
    #[test]
    fn a_panic_denies() {
        if hookgate_host::variable(CHILD).is_some() {
            run(|| panic!("oops"));
        }
        let mut child = process::Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["--nocapture", "a_panic_denies"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let (stdout, stderr) = (
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        );
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr.starts_with(concat!(
            "hookgate blocked this call because it crashed: panicked at ",
            file!()
        )));
        assert!(
            stderr.ends_with(": oops. Report this as a bug in hookgate.\n"),
            "{stderr}"
        );
        assert!(
            stdout.contains(r#":"deny","#) && stdout.contains(stderr.trim_end()),
            "{stdout}"
        );
    }
}
