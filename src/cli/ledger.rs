//! `hookgate ledger`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hookgate_core::decide::sums;
use hookgate_core::text::counted;
use hookgate_host::project::Project;
use hookgate_host::{account, policy_files};
use hookgate_ledger::{self as ledger, Caller, Ledger};

use super::person::require_person;
use super::{locate, queue, say};

const SHARED_IS_READY: &str = "The shared ledger is ready.";
const UNSET: &str = "HOOKGATE_LEDGER is not set. Set it to postgres://user:password@host/database.";

#[derive(clap::Subcommand)]
pub enum LedgerCommand {
    /// Start the ledger, so that totals can be counted, or bring it up to date. With HOOKGATE_LEDGER set, the shared one
    Create,
    /// Print SQL for two roles: one for gates, and one for approvers
    Roles,
    /// Copy this project's SQLite ledger, whole, into the empty database that HOOKGATE_LEDGER names, and retire it
    Copy,
    /// Write this project's SQLite ledger to a new file, while hooks go on
    Backup { file: PathBuf },
    /// Go on with a ledger that has lost entries, has vanished, or was restored or retired
    Accept,
}

pub fn run(command: &LedgerCommand) -> Result<ExitCode> {
    let shared = || Ledger::shared(Caller::Command).context(UNSET)?;
    match command {
        LedgerCommand::Create => {
            require_person("start a ledger")?;
            match locate::project_and_policy(None) {
                Ok((project, _)) => say!("{}", create(&project)?)?,
                Err(cause) if !ledger::is_shared() => return Err(cause),
                // The owner of a shared ledger need not have the project.
                Err(_) => shared()?
                    .origin()
                    .start()
                    .and_then(|_| Ok(say!("{SHARED_IS_READY}")?))?,
            }
        }
        LedgerCommand::Roles => say!("{}", ledger::ROLES.trim_end())?,
        LedgerCommand::Copy => {
            let rows = ledger::copy(&Ledger::at(&own_file()?, Caller::Command)?, &shared()?)?;
            say!(
                "Copied {}, and retired the SQLite ledger. Now set HOOKGATE_LEDGER for every gate, and \
                 `shared_ledger = true` under [gate] in the policy.",
                counted(rows, "row")
            )?;
        }
        LedgerCommand::Backup { file } => {
            require_person("back up the ledger")?;
            ensure!(
                !ledger::is_shared(),
                "this is for a SQLite ledger, and HOOKGATE_LEDGER names a shared one. Use PostgreSQL's own backups, or unset it."
            );
            let own = own_file()?;
            ledger::back_up(&own, file)?;
            say!("Saved {} as {}.", own.display(), file.display())?;
        }
        LedgerCommand::Accept => match accept()? {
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
    let (project, _) = locate::project_and_policy(None)?;
    let file = ledger::file(&project, queue::ledger_name(&project, None).as_deref())?;
    ensure!(
        ledger::was_used(&file),
        "this project has no SQLite ledger at {}, so there is nothing to do.",
        file.display()
    );
    Ok(file)
}

/// Starts the project's ledger, and has each limit that is new to it count from zero. Says what it has done.
pub fn create(project: &Project) -> Result<String> {
    let policy = policy_files::in_force(project, &[])?;
    hookgate_ledger::require_shared(&policy)?;
    let name = policy.ledger.as_deref();
    let (ledger, file) = match Ledger::shared(Caller::Command) {
        Some(shared) => (shared?, None),
        None => {
            let (found, named) = (
                ledger::file(project, name)?,
                name.map(ledger::named_file).transpose()?,
            );
            let file = named.unwrap_or(found.clone());
            if file != found {
                ledger::move_to_name(&found, &file)?;
            }
            (Ledger::at(&file, Caller::Command)?, Some(file))
        }
    };
    let is_new = ledger.origin().start()?;
    while ledger.chain().add_old_rows()? {}
    ledger.transaction("", || {
        let changes = sums::changes(&policy, &ledger.sums().kept()?, true);
        changes.iter().try_for_each(|sum| ledger.sums().keep(sum))
    })?;
    Ok(match file {
        None => SHARED_IS_READY.into(),
        Some(file) if is_new => format!(
            "Started the ledger {}. Its totals count from zero.",
            file.display()
        ),
        Some(file) => format!(
            "The ledger {} is ready, and has kept its totals. A new limit counts from zero.",
            file.display()
        ),
    })
}

fn accept() -> Result<Option<String>> {
    require_person("accept a loss")?;
    match Ledger::shared(Caller::Command) {
        Some(shared) => shared?.losses().accept_restore(&account()),
        None => ledger::accept_loss(&own_file()?, &account()),
    }
}
