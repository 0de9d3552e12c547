//! `hookgate ledger`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::person::{account, require_person};
use super::say;
use crate::ledger::{self, Caller, Ledger};
use crate::model::text::counted;
use crate::sys::variable;

const UNSET: &str = "HOOKGATE_LEDGER is not set. Set it to postgres://user:password@host/database.";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Create the tables in the PostgreSQL database that HOOKGATE_LEDGER names, or bring them up to date
    Create,
    /// Print SQL for two roles: one for gates, and one for approvers
    Roles,
    /// Copy this project's SQLite ledger, whole, into the empty database that HOOKGATE_LEDGER names, and retire it
    Copy,
    /// Write this project's SQLite ledger to a new file, while hooks go on
    Backup { file: PathBuf },
    /// Go on with a SQLite ledger that has lost entries, has vanished or was retired
    Accept,
}

pub fn run(action: &Action) -> Result<ExitCode> {
    let shared = || Ledger::shared(Caller::Command).context(UNSET)?;
    match action {
        Action::Create => shared().and_then(|_| Ok(say!("The shared ledger is ready.")?))?,
        Action::Roles => say!("{}", ledger::ROLES.trim_end())?,
        Action::Copy => {
            let rows = Ledger::at(&own_file()?, Caller::Command)?.copy_to(&shared()?)?;
            say!(
                "Copied {}, and retired the SQLite ledger. Now set HOOKGATE_LEDGER for every gate, and \
                 `shared_ledger = true` under [gate] in the policy.",
                counted(rows, "row")
            )?;
        }
        Action::Backup { file } => {
            let own = file_in_use("back up the ledger")?;
            Ledger::back_up(&own, file)?;
            say!("Saved {} as {}.", own.display(), file.display())?;
        }
        Action::Accept => match Ledger::accept_loss(&file_in_use("accept a loss")?, &account())? {
            Some(loss) => say!(
                "The ledger is in use again. {loss} Check them against your own records. \
                 Held calls and unused approvals must be asked for again."
            )?,
            None => say!("The ledger has lost nothing. Nothing changed.")?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn own_file() -> Result<PathBuf> {
    let file = super::locate(None)?.0.ledger_file()?;
    ensure!(
        ledger::was_used(&file),
        "this project has no SQLite ledger at {}, so there is nothing to do.",
        file.display()
    );
    Ok(file)
}

fn file_in_use(job: &str) -> Result<PathBuf> {
    require_person(job)?;
    ensure!(
        variable("HOOKGATE_LEDGER").is_none(),
        "this is for a SQLite ledger, and HOOKGATE_LEDGER names a shared one. Use PostgreSQL's own backups, or unset it."
    );
    own_file()
}
