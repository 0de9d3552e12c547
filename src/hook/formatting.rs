//! The step that formats and checks what Claude has written. Unlike the gate it fails open, and says so.

use std::io;
use std::time::Duration;

use anyhow::Result;
use hookgate_core::{Answer, Event};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;

use crate::clients::{self, Client, Payload};
use crate::{format, workspace};

/// How long `git status` may take at the start of a turn.
const STATUS_TIMEOUT: Duration = Duration::from_secs(8);

/// Runs `hookgate format` as a hook of its own. Gives the exit code.
pub fn run(named: Option<&dyn Client>, if_policy: bool) -> Result<u8> {
    let payload = Payload::read(io::stdin().lock())?;
    let client = named
        .or_else(|| payload.borrower())
        .unwrap_or(clients::DEFAULT);
    let (stage, _) = payload.peek(client);
    let answer = payload
        .events(client)
        .map_or_else(failed, |events| load_and_answer(client, &events, if_policy));
    Ok(client.send(&answer, stage))
}

/// Formats under the policy that the gate has read, and with the gate's look at the tree.
pub fn answer(client: &dyn Client, events: &[Event], snapshot: Snapshot) -> Answer {
    let snapshot = snapshot.with_deadline(Deadline::after(STATUS_TIMEOUT));
    let of_event = |event| {
        format::on_event(client, event, snapshot.project, snapshot.policy, &snapshot)
            .unwrap_or_else(failed)
    };
    events
        .iter()
        .filter(|event| format::acts_on(event))
        .map(of_event)
        .fold(Answer::default(), Answer::and)
}

/// Formats where the gate has read no policy. With `if_policy`, a project that has none is left alone.
pub fn load_and_answer(client: &dyn Client, events: &[Event], if_policy: bool) -> Answer {
    let Some(event) = events.iter().find(|event| format::acts_on(event)) else {
        return Answer::default();
    };
    let loaded = client.start_folder(event.cwd.as_deref()).and_then(|start| {
        (!if_policy || Project::find(&start).is_some())
            .then(|| workspace::load(&start))
            .transpose()
    });
    match loaded {
        Ok(Some((project, policy))) => answer(
            client,
            events,
            Snapshot::new(&policy, &project, Deadline::for_event()),
        ),
        // A broken policy is reported after an edit, so there is no need to report it at every prompt.
        Err(cause) if event.call().is_some() => failed(cause),
        _ => Answer::default(),
    }
}

pub fn failed(cause: impl std::fmt::Display) -> Answer {
    Answer::tell_user(format!("hookgate formatted nothing because {cause:#}"))
}
