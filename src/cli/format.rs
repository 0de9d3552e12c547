//! `hookgate format`. As a hook it fails open, and says so.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hookgate_core::{Answer, Event};
use hookgate_host::project::Project;

use super::{exit_code, say};
use crate::clients::{self, Client, Payload};
use crate::format::{self, Formatted, Trigger, Workspace};

#[derive(clap::Args)]
pub struct Args {
    /// Files to format. With none, a hook event is read from stdin
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// As a hook, do nothing where no policy exists
    #[arg(long)]
    pub if_policy: bool,
    /// As a hook, the client whose protocol to speak
    #[arg(long, value_name = "NAME", value_parser = clients::parser(None), conflicts_with = "files")]
    pub agent: Option<&'static dyn Client>,
}

pub fn failed(cause: impl std::fmt::Display) -> Answer {
    Answer::tell_user(format!("hookgate formatted nothing because {cause:#}"))
}

pub fn answer(agent: &dyn Client, events: &[Event], if_policy: bool) -> Answer {
    let of_event = |event: &Event| match !if_policy
        || Project::find(&agent.start_folder(event.cwd.as_deref())?).is_some()
    {
        true => format::on_event(agent, event),
        false => Ok(Answer::default()),
    };
    let answers = events
        .iter()
        .map(|event| of_event(event).unwrap_or_else(failed));
    answers.fold(Answer::default(), Answer::and)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.files.is_empty() {
        let payload = Payload::read(io::stdin().lock())?;
        let agent = args
            .agent
            .or_else(|| payload.borrower())
            .unwrap_or(clients::DEFAULT);
        let (stage, _) = payload.peek(agent);
        let answer = payload
            .events(agent)
            .map(|events| answer(agent, &events, args.if_policy))
            .unwrap_or_else(failed);
        return Ok(agent.send(&answer, stage).into());
    }
    let workspace = Workspace::at(&clients::DEFAULT.start_folder(None)?)?;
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
        let formatted = workspace.format(file, &Trigger::Request);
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
            say!("{}", workspace.describe(file, &formatted))?;
        }
    }
    Ok(exit_code(all_well))
}
