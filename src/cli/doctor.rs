//! `hookgate doctor`.

use std::process::ExitCode;

use anyhow::Result;

use super::{exit_code, say};
use crate::agents;
use crate::install::doctor;
use crate::model::Level;
use crate::model::text::name_of;

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let findings = doctor::examine(agents::DEFAULT, &super::locate(None)?.0).0;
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
