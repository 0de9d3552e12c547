//! `hookgate doctor`.

use std::process::ExitCode;

use anyhow::Result;
use hookgate_core::text::name_of;

use super::{exit_code, locate, say};
use crate::clients;
use crate::clients::{Client, Level};
use crate::setup::{self, doctor};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Examine this client [default: each one that is wired]
    #[arg(long = "agent", value_name = "NAME", value_parser = clients::parser(None), value_delimiter = ',')]
    clients: Vec<&'static dyn Client>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let project = locate::project_and_policy(None)?.0;
    let clients = match args.clients.is_empty() {
        true => setup::wired(&project.root, &[false, true]),
        false => args.clients.clone(),
    };
    let findings = doctor::examine(&clients, &project).0;
    let holds = findings.iter().all(|finding| finding.level != Level::Error);
    if args.json {
        say!("{:#}", serde_json::to_value(&findings)?)?;
        return Ok(exit_code(holds));
    }
    for finding in &findings {
        let fix = if finding.fix.is_empty() {
            String::new()
        } else {
            format!("\n         Fix: {}", finding.fix)
        };
        say!("{:<8} {}{fix}", name_of(finding.level), finding.message)?;
    }
    say!(
        "\n{}",
        if holds {
            "The gate holds."
        } else {
            "The gate does not hold."
        }
    )?;
    Ok(exit_code(holds))
}
