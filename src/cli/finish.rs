//! `hookgate finish`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use hookgate_core::text::brief;
use hookgate_core::{Event, EventKind, RequestKind, Stage};
use hookgate_host::Deadline;

use super::{locate, say};
use crate::clients;
use crate::context::Context;
use crate::gate::{self, Gate, Gathered, Scope};

#[derive(clap::Args)]
pub struct Args {
    /// The session's id
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// A folder in the project [default: this one]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = locate::named_project(args.project.as_deref())?.root;
    let (project, policy) = locate::session_policy(&root, &args.session);
    let policy = policy?;
    hookgate_ledger::require_shared(&policy)?;
    let mut gate = Gate::new(clients::DEFAULT, &policy, &project);
    gate.wiring.scope = Scope::Inline;
    // The stop rules are judged as the session's end would judge them, and the session stays free to go on.
    let (end, snapshot) = (
        Event {
            session: args.session.clone(),
            ..Event::new(Stage::End, EventKind::End)
        },
        gate.snapshot(),
    );
    let context = Context::new(&gate.files, &snapshot, &end, None);
    drop(gate::stop::judge(&Gathered::new(&gate, &context), true)?);
    gate.close();
    let mut cases = gate
        .ledger(Deadline::for_event())?
        .requests()
        .of_session(&args.session)?;
    cases.retain(|case| case.kind == RequestKind::Case && case.state().is_open());
    if cases.is_empty() {
        say!("Session {} has no open case.", brief(&args.session))?;
    }
    for case in cases {
        say!(
            "Case {} is open, under the rule {}.",
            case.name(),
            case.rule
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
