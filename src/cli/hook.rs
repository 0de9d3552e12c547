//! `hookgate hook`: all that one event needs, in one process. The gate comes first.

use std::process::ExitCode;

use anyhow::Result;
use hookgate_core::{Answer, Event, EventKind};

use super::{format, gate};
use crate::clients::{self, Client};
use crate::setup::local;

pub fn run(args: &gate::Args) -> ExitCode {
    gate::on_events(args, |agent, events| {
        // Only a project's own wiring of Claude Code has a copy in the local settings.
        let is_copied =
            agent.id() == clients::DEFAULT.id() && !args.if_policy && args.project.is_none();
        let wired = match events.first().filter(|_| is_copied) {
            Some(event) if local::is_left_over(agent, event)? => return Ok(Answer::default()),
            Some(event) => at_start(agent, event)?,
            None => Answer::default(),
        };
        let answer = gate::answer_or_fault(agent, events, args).and(wired);
        gate::settle(&answer);
        Ok(answer.and(format::answer(
            agent,
            events,
            args.if_policy && !agent.is_plugin(),
        )))
    })
}

fn at_start(agent: &dyn Client, event: &Event) -> Result<Answer> {
    if !matches!(event.kind, EventKind::Start) || event.session == clients::PROBE_SESSION {
        return Ok(Answer::default());
    }
    Ok(
        match local::keep_up(&agent.start_folder(event.cwd.as_deref())?) {
            Ok(notice) => Answer::tell_user(notice.unwrap_or_default()),
            Err(cause) => Answer::tell_user(format!(
                "hookgate cannot gate a session that starts in a subfolder: {cause:#}"
            )),
        },
    )
}
