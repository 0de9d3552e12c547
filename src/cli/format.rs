//! `hookgate format`. As a hook it fails open, and says so.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use hookgate_core::{Answer, Event};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;

use super::{exit_code, say};
use crate::clients::{self, Client, Payload};
use crate::format::{self, Formatted, Trigger};
use crate::workspace::{self, Workspace};

/// How long `git status` may take at the start of a turn.
const STATUS_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct Args {
    /// Files to format. With none, a hook event is read from stdin
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// As a hook, do nothing where no policy exists
    #[arg(long)]
    pub if_policy: bool,
    /// As a hook, the client whose protocol to speak
    #[arg(long, value_name = "NAME", value_parser = super::agent_parser(), conflicts_with = "files")]
    pub agent: Option<&'static dyn Client>,
}

pub fn failed(cause: impl std::fmt::Display) -> Answer {
    Answer::tell_user(format!("hookgate formatted nothing because {cause:#}"))
}

pub fn answer(agent: &dyn Client, events: &[Event], if_policy: bool) -> Answer {
    let answers = events
        .iter()
        .map(|event| on_event(agent, event, if_policy).unwrap_or_else(failed));
    answers.fold(Answer::default(), Answer::and)
}

fn on_event(agent: &dyn Client, event: &Event, if_policy: bool) -> Result<Answer> {
    let start = || agent.start_folder(event.cwd.as_deref());
    if (if_policy && Project::find(&start()?).is_none()) || !format::acts_on(event) {
        return Ok(Answer::default());
    }
    let (project, policy) = match workspace::load(&start()?) {
        // A broken policy is reported after an edit, so there is no need to report it at every prompt.
        Err(_) if event.call().is_none() => return Ok(Answer::default()),
        loaded => loaded?,
    };
    let snapshot = Snapshot::new(&policy, &project, Deadline::after(STATUS_TIMEOUT));
    format::on_event(agent, event, &project, &policy, &snapshot)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.files.is_empty() {
        let payload = Payload::read(io::stdin().lock())?;
        let agent = args
            .agent
            .or_else(|| payload.borrower())
            .unwrap_or(clients::DEFAULT);
        let (stage, _) = payload.glance(agent);
        let answer = payload
            .records(agent)
            .and_then(|records| Ok(answer(agent, &records.events()?, args.if_policy)))
            .unwrap_or_else(failed);
        return Ok(agent.send(&answer, stage).into());
    }
    let start = clients::DEFAULT.start_folder(None)?;
    let (project, policy) = workspace::load(&start)?;
    let workspace = Workspace::new(&project, &policy, &start);
    let files = args
        .files
        .iter()
        .map(std::path::absolute)
        .collect::<io::Result<Vec<_>>>()?;
    for file in &files {
        ensure!(
            file.is_file(),
            "{} is not a file. Name each file to format.",
            file.display()
        );
    }
    let mut all_well = true;
    for file in &files {
        let formatted = format::format_file(&workspace, file, &Trigger::Request);
        all_well &= !matches!(
            formatted,
            Formatted::Failed { .. }
                | Formatted::Unusable(_)
                | Formatted::Missing {
                    is_doubtful: false,
                    ..
                }
        );
        if !matches!(formatted, Formatted::Unchanged) {
            say!("{}", formatted.describe(&project, file))?;
        }
    }
    Ok(exit_code(all_well))
}
