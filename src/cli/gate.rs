//! `hookgate gate`: reads one event and answers it, whatever goes wrong.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{io, panic, process, thread};

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::{Policy, Source};
use hookgate_core::{Action, Answer, Event, EventKind, Stage, Verdict, text};
use hookgate_host::project::{POLICY, Project};
use hookgate_host::session::Session;
use hookgate_host::{git, locked, pathname, policy_files, variable};
use hookgate_ledger as ledger;
use hookgate_queue::Queue;

use crate::clients::{self, Client, Payload};
use crate::gate::{Fault, Gate, Wiring};
use crate::replay;

/// The last resort, for work that does not keep to the event's own deadline.
const WATCHDOG_TIMEOUT: Duration = Duration::from_secs(5);

/// Locked while answering, so that the watchdog and the verdict cannot both speak.
static FAULT: Mutex<Fault> = Mutex::new(Fault::UNREAD);
static SETTLED: OnceLock<Answer> = OnceLock::new();
/// Who gets the answer, once that is known.
static SENDER: OnceLock<&dyn Client> = OnceLock::new();

#[derive(clap::Args, Default)]
pub struct Args {
    /// The client whose protocol to speak [default: Claude Code, or one that has borrowed its settings]
    #[arg(long, value_name = "NAME", value_parser = super::agent_parser_with(Some(clients::PLAIN)))]
    pub agent: Option<&'static dyn Client>,
    /// Pass where no policy exists, for wiring that spans repositories
    #[arg(long)]
    pub if_policy: bool,
    /// Judge by the policy of this root, wherever the session runs
    #[arg(long, value_name = "ROOT", conflicts_with = "if_policy")]
    pub project: Option<PathBuf>,
    /// Deny every call unless HOOKGATE_LEDGER is set
    #[arg(long)]
    pub shared_ledger: bool,
}

pub fn run(args: &Args) -> ExitCode {
    on_events(args, |agent, events| answer(agent, events, args))
}

/// Reads what the client has sent, and ends the process with the answer that `work` gives.
pub fn on_events(args: &Args, work: impl FnOnce(&dyn Client, &mut [Event]) -> Result<Answer>) -> ! {
    args.agent.map(|named| SENDER.set(named));
    answer_with(|| {
        let payload = Payload::read(io::stdin().lock())?;
        let agent = *SENDER.get_or_init(|| payload.borrower().unwrap_or(clients::DEFAULT));
        let (stage, tool) = payload.glance(agent);
        *locked(&FAULT) = Fault::before_policy(stage, tool.as_ref());
        work(agent, &mut payload.records(agent)?.events()?)
    })
}

pub fn answer_or_fault(agent: &dyn Client, events: &mut [Event], args: &Args) -> Answer {
    answer(agent, events, args).unwrap_or_else(|cause| locked(&FAULT).answer(&format!("{cause:#}")))
}

/// The gate has judged. What follows has its own time limits, and if that crashes, this is still the answer.
pub fn settle(answer: &Answer) {
    let _answering = locked(&FAULT);
    SETTLED.get_or_init(|| answer.clone());
}

/// Sends the answer that `work` gives, or else the one to a fault: an error, a panic, an abort or a hang.
fn answer_with(work: impl FnOnce() -> Result<Answer>) -> ! {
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
        Ok(answer) => exit_with(|_| answer),
        Err(cause) => give_up(&format!("{cause:#}")),
    }
}

fn give_up(cause: &str) -> ! {
    exit_with(|fault| match SETTLED.get() {
        Some(answer) => answer.clone().and(super::format::failed(cause)),
        None => fault.answer(cause),
    })
}

fn exit_with(answer: impl FnOnce(&Fault) -> Answer) -> ! {
    let fault = locked(&FAULT);
    let agent = SENDER.get().unwrap_or(&clients::DEFAULT);
    process::exit(agent.send(&answer(&fault), fault.stage).into())
}

fn answer(agent: &dyn Client, events: &mut [Event], args: &Args) -> Result<Answer> {
    let Some(event) = events
        .first()
        .filter(|event| !matches!(event.kind, EventKind::Other))
    else {
        return Ok(Answer::default());
    };
    *locked(&FAULT) = Fault::without_policy(event).hiding(event, agent);
    let start = agent.start_folder(event.cwd.as_deref())?;
    let named = args.project.as_ref().map(std::path::absolute).transpose()?;
    let (project, kept) = match &named {
        Some(root) => project_at(&pathname::tidy(root), event),
        None => (pathname::tidy(&start).ancestors()).find_map(|root| project_at(root, event)),
    }
    .unzip();
    let missing = || match &named {
        Some(root) => Err(anyhow!(
            "there is no {POLICY} in {}. Put it back, or run `hookgate settings` again.",
            root.display()
        )),
        None => Project::require(&start),
    };
    let is_personal = || args.if_policy && policy_files::has_other_layers();
    let project =
        project.or_else(|| is_personal().then(|| Project::at(git::top(&start).unwrap_or(&start))));
    let project = match (project.map_or_else(missing, Ok), &event.kind) {
        (Err(_), EventKind::Start) => return Ok(Answer::default()),
        (Err(_), _) if args.if_policy => return Ok(Answer::default()),
        // This needs no policy, so a broken one does not let the gate be switched off.
        (_, EventKind::SettingsChange(file)) => {
            let refusal = agent.refuse_change(event, file, &start, args.if_policy);
            return Ok(refusal
                .map(|reason| Answer::new(Verdict::Deny, reason))
                .unwrap_or_default());
        }
        (found, _) => found?,
    };
    if let EventKind::Start | EventKind::Resume = event.kind {
        agent.accept_settings(event, &start, args.if_policy);
    }
    match super::policy_in_force(&project, kept.flatten().as_deref()) {
        Ok(policy) => judge(agent, events, args, &policy, &project),
        Err(_) if events.iter().all(|event| reads_policy(event, &project)) => Ok(Answer::default()),
        Err(broken) => Err(broken),
    }
}

/// The project, if this folder has a policy or had one in this session. Also the policy that holds in place of its file.
fn project_at(root: &Path, event: &Event) -> Option<(Project, Option<Vec<Source>>)> {
    let kept = Session::new(&event.session, root)
        .ok()
        .and_then(|session| session.policy(Some(event)));
    (kept.is_some() || Project::has_policy(root)).then(|| (Project::at(root), kept))
}

fn judge(
    agent: &dyn Client,
    events: &mut [Event],
    args: &Args,
    policy: &Policy,
    project: &Project,
) -> Result<Answer> {
    if !policy.hides() || events[0].stage != Stage::AfterSuccess {
        *locked(&FAULT) = Fault::on(&events[0], policy);
    }
    hookgate_ledger::require_shared(policy)?;
    ensure!(
        !args.shared_ledger || ledger::is_shared(),
        "it was wired for the shared ledger, and HOOKGATE_LEDGER has not reached it. Pass that variable on in the application's `env` option."
    );
    let mut gate = Gate::new(agent, policy, project);
    gate.wiring = match () {
        () if args.project.is_some() => Wiring::Inline,
        () if agent.is_plugin() => Wiring::Plugin,
        () if args.if_policy => Wiring::User,
        () => Wiring::Project,
    };
    gate.is_borrowed = args.agent.is_none() && agent.id() != clients::DEFAULT.id();
    // Neither recording nor announcing may change a verdict, and the requests are safe in the queue.
    let answer = gate.answer_delivery(events, |event, answer| {
        if let Some(file) = variable("HOOKGATE_RECORD") {
            let _ = replay::record(&file, event, answer, &gate, &project.root);
        }
    })?;
    announce_queued(&gate, policy, project);
    Ok(answer)
}

pub fn announce_queued(gate: &Gate, policy: &Policy, project: &Project) {
    if let Some(ledger) = gate.used_ledger() {
        let queue = Queue {
            project,
            policy: Ok(policy),
            ledger,
            judge: &crate::gate::QueueJudge,
        };
        queue.announce(&gate.take_queued());
        queue.remind();
    }
}

/// Claude can always read a broken policy, and so help to repair it.
fn reads_policy(event: &Event, project: &Project) -> bool {
    let Some(Action::Read(path)) = event.call().map(|call| &call.action) else {
        return false;
    };
    let file = pathname::absolute(path, event.cwd.as_ref().unwrap_or(&project.root));
    pathname::real(&file) == pathname::real(&project.policy_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHILD: &str = "HOOKGATE_TEST_PANIC";

    /// The handler ends its process, so the test runs itself again as a child.
    #[test]
    fn a_panic_denies() {
        if variable(CHILD).is_some() {
            answer_with(|| panic!("oops"));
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
