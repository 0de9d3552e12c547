//! What a person does to a SQLite ledger: back it up, move it to PostgreSQL, and go on after a loss.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use hookgate_host::project;
use rusqlite::Connection;

use super::loss::{self, HighWater, Loss, Lost};
use super::{NAMED, RETIRED, Sqlite, create, draft_in, folded_entry};
use crate::{Caller, FORMAT_VERSION, Ledger, cells};

/// Writes the ledger as it stands to one new file, while hooks go on.
pub fn back_up(file: &Path, copy: &Path) -> Result<()> {
    let ledger = Ledger::at(file, Caller::Command)?;
    let name = copy.display();
    ensure!(
        copy.symlink_metadata().is_err(),
        "{name} exists already. Name a new file."
    );
    let unwritable = |cause: anyhow::Error| {
        anyhow!("{name} cannot be written: {cause}. Name a file in a writable folder.")
    };
    let draft = draft_in(&std::path::absolute(copy)?).map_err(unwritable)?;
    ledger.execute("VACUUM INTO ?1", cells![draft.to_string_lossy()])?;
    let finish = || -> Result<()> {
        // The copy gets the ledger's journal mode, so that it works the same when it is put in the ledger's place.
        Connection::open(&draft)?.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(draft.persist_noclobber(copy)?)
    };
    finish().map_err(unwritable)
}

/// Moves a ledger that was kept by its project's path to the file that its name gives.
pub fn move_to_name(file: &Path, named: &Path) -> Result<()> {
    let ledger = Ledger::at(file, Caller::Command)?;
    named.parent().map(project::create_private).transpose()?;
    // No hook may count in the old ledger between the copy and the mark.
    ledger.transaction("", || {
        back_up(file, named)?;
        retire_as(&ledger, NAMED)
    })
}

/// Call this within a transaction. No gate uses the ledger afterwards, and its earlier copies are an entry behind.
pub(crate) fn retire(ledger: &Ledger) -> Result<()> {
    retire_as(ledger, RETIRED)
}

fn retire_as(ledger: &Ledger, mark: i64) -> Result<()> {
    skip_ids(ledger, "log", 1)?;
    ledger.execute(
        &format!("PRAGMA user_version = {}", mark + FORMAT_VERSION),
        &[],
    )
}

fn skip_ids(ledger: &Ledger, table: &str, count: u64) -> Result<()> {
    let sql = "INSERT INTO sqlite_sequence SELECT ?1, 0 WHERE ?1 NOT IN (SELECT name FROM sqlite_sequence)";
    ledger.execute(sql, cells![table])?;
    let sql = "UPDATE sqlite_sequence SET seq = seq + ?2 WHERE name = ?1";
    ledger.execute(sql, cells![table, count])
}

/// Puts a ledger that has lost entries, or was retired, back in use. Returns what it logged, or `None` if
/// nothing was wrong.
pub fn accept_loss(file: &Path, person: &str) -> Result<Option<String>> {
    let loss = match Sqlite::open(file, None) {
        Ok(_) => return Ok(None),
        Err(error) => error.downcast::<Lost>()?.loss,
    };
    let folded = HighWater::folded(file);
    if loss == Loss::Vanished || folded_entry(file).is_some_and(|last| last < folded.entry) {
        loss::set_log_aside(file)?;
    }
    if loss == Loss::Vanished {
        create(file)?;
    }
    folded.forget()?;
    let store = Sqlite::connect(file, None)?;
    let reached = HighWater::committed(file).entry;
    let last = store.last_entry()?;
    store.fold_on_close()?;
    // `Ledger::transaction` would refuse a retired ledger. If anything fails, closing rolls back.
    store.run("BEGIN IMMEDIATE")?;
    let version = store.number("PRAGMA user_version")? % RETIRED;
    ensure!(
        version <= FORMAT_VERSION,
        "the ledger has format version {version}, from a newer hookgate. Upgrade hookgate."
    );
    store.migrate(version)?;
    let ledger = Ledger::new(store);
    let what = match reached.saturating_sub(last) {
        _ if loss == Loss::Retired => "What the shared ledger counted is missing".into(),
        _ if loss == Loss::Named => "What was counted under the ledger's name is missing".into(),
        0 => "An unknown number of entries is lost".into(),
        1 => format!("Entry {reached} is lost"),
        _ => format!("Entries {} to {reached} are lost", last + 1),
    };
    let reason = format!("{what}, so totals may be too low.");
    // An approver may still hold the id of a lost request, and each of those had an entry.
    for table in ["log", "requests"] {
        skip_ids(&ledger, table, reached.saturating_sub(last))?;
    }
    ledger.losses().record(&reason, person)?;
    ledger.commit()?;
    Ok(Some(reason))
}
