//! The hook takes one event from stdin and answers it. [`run`] shows the whole path, and `steps.rs` has the steps for
//! each kind of event.

mod call_ids;
mod delivery;
mod fail_closed;
pub mod formatting;
mod policy;
mod recorder;
mod skills;
mod steps;

use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::{Answer, Event, EventKind};
use hookgate_host::project::Project;

use crate::clients::{self, Client, Payload};
use crate::gate::{Fault, Gate, Scope, Wiring};
use crate::setup::local;

#[derive(clap::Args, Default)]
pub struct Options {
    /// The client whose protocol to speak [default: Claude Code, or one that has borrowed its settings]
    #[arg(long = "agent", value_name = "NAME", value_parser = clients::parser(Some(clients::PLAIN)))]
    pub client: Option<&'static dyn Client>,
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

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Gate,
    GateAndFormat,
}

/// Answers the event on stdin, and ends the process.
pub fn run(options: &Options, job: Job) -> ! {
    options.client.map(fail_closed::set_client);
    fail_closed::run(|| {
        // Read the event.
        let payload = Payload::read(io::stdin().lock())?;
        let client = fail_closed::set_client(payload.borrower().unwrap_or(clients::DEFAULT));
        let (stage, tool) = payload.peek(client);
        fail_closed::set_fault(Fault::before_policy(stage, tool.as_ref()));
        let mut events = payload.events(client)?;
        let Some(first) = events
            .first()
            .filter(|event| !matches!(event.kind, EventKind::Other))
        else {
            return Ok(Answer::default());
        };
        let wiring = wiring(options, client);
        let Some(wired) = tend_local_wiring(client, first, job, wiring.scope)? else {
            return Ok(Answer::default());
        };

        // Find the project and its policy.
        fail_closed::set_fault(Fault::without_policy(first).hiding(first, client));
        let found = policy::find(client, &events, options)
            .unwrap_or_else(|cause| Break(fail_closed::answer_fault(&cause)));
        let (project, policy) = match found {
            Continue(found) => found,
            Break(answer) if job == Job::Gate => return Ok(answer),
            Break(answer) => {
                let answer = answer.and(wired);
                fail_closed::settle(&answer);
                return Ok(answer.and(formatting::load_and_answer(
                    client,
                    &events,
                    options.if_policy && !client.is_plugin(),
                )));
            }
        };

        // Judge the event, and take the other features' steps before and after that.
        let mut gate = Gate::new(client, &policy, &project);
        gate.wiring = wiring;
        let snapshot = gate.snapshot();
        let judged = delivery::answer(&gate, &snapshot, &mut events);
        let answer = judged
            .unwrap_or_else(|cause| fail_closed::answer_fault(&cause))
            .and(wired);
        gate.close();

        // Format and check what Claude has written. A policy that is only the user's or the system's does not ask for that.
        if job == Job::Gate || (wiring.scope == Scope::User && !Project::has_policy(&project.root))
        {
            fail_closed::send(answer);
        }
        fail_closed::settle(&answer);
        fail_closed::send(answer.and(formatting::answer(client, &events, snapshot)))
    })
}

fn wiring(options: &Options, client: &dyn Client) -> Wiring {
    let scope = match () {
        () if options.project.is_some() => Scope::Inline,
        () if client.is_plugin() => Scope::Plugin,
        () if options.if_policy => Scope::User,
        () => Scope::Project,
    };
    Wiring {
        scope,
        is_borrowed: options.client.is_none() && client.id() != clients::DEFAULT.id(),
    }
}

/// The local settings hold a copy of the project's hooks, which gates subfolders. This renews it when a session starts.
/// Gives `None` if that copy is all that is left of the wiring, and then nothing is judged.
fn tend_local_wiring(
    client: &dyn Client,
    event: &Event,
    job: Job,
    scope: Scope,
) -> Result<Option<Answer>> {
    let has_copy = job == Job::GateAndFormat
        && scope == Scope::Project
        && client.id() == clients::DEFAULT.id();
    if has_copy && local::is_left_over(client, event)? {
        return Ok(None);
    }
    let is_start =
        matches!(event.kind, EventKind::Start) && event.session != clients::PROBE_SESSION;
    if !has_copy || !is_start {
        return Ok(Some(Answer::default()));
    }
    let notice = match local::keep_up(&client.start_folder(event.cwd.as_deref())?) {
        Ok(notice) => notice.unwrap_or_default(),
        Err(cause) => {
            format!("hookgate cannot gate a session that starts in a subfolder: {cause:#}")
        }
    };
    Ok(Some(Answer::tell_user(notice)))
}
