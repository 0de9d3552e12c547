//! `hookgate finish`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use hookgate_core::RequestKind;
use hookgate_core::text::brief;
use hookgate_host::Deadline;

use super::say;
use crate::clients;
use crate::gate::{Gate, Wiring};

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
    let root = super::named_project(args.project.as_deref())?.root;
    let (project, policy) = super::session_policy(&root, &args.session);
    let policy = policy?;
    hookgate_ledger::require_shared(&policy)?;
    let mut gate = Gate::new(clients::DEFAULT, &policy, &project);
    gate.wiring = Wiring::Inline;
    gate.finish(&args.session)?;
    super::gate::announce_queued(&gate, &policy, &project);
    let mut cases = gate
        .ledger(Deadline::for_event())?
        .requests_of(&args.session)?;
    cases.retain(|case| case.kind == RequestKind::Case && case.standing().is_open());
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
