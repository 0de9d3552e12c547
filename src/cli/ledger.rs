//! `hookgate ledger`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::say;
use crate::ledger::{self, Caller, Ledger};
use crate::model::text::counted;

const UNSET: &str = "HOOKGATE_LEDGER is not set. Set it to postgres://user:password@host/database.";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Create the tables in the PostgreSQL database that HOOKGATE_LEDGER names
    Create,
    /// Print SQL for two roles: one for gates, and one for approvers
    Roles,
    /// Copy this project's SQLite ledger, whole, into the empty database that HOOKGATE_LEDGER names
    Copy,
}

pub fn run(action: &Action) -> Result<ExitCode> {
    let shared = || Ledger::shared(Caller::Command).context(UNSET)?;
    match action {
        Action::Create => shared().and_then(|_| Ok(say!("The shared ledger is ready.")?))?,
        Action::Roles => say!("{}", ledger::ROLES.trim_end())?,
        Action::Copy => {
            let file = super::locate(None)?.0.ledger_file()?;
            ensure!(
                file.exists(),
                "this project has no SQLite ledger at {}, so there is nothing to copy.",
                file.display()
            );
            let rows = Ledger::at(&file, Caller::Command)?.copy_to(&shared()?)?;
            say!(
                "Copied {}. Now set HOOKGATE_LEDGER for every gate, and `shared_ledger = true` under [gate] in the policy. \
                 Until then, a gate without the variable goes on using the SQLite ledger's totals and grants.",
                counted(rows, "row")
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
