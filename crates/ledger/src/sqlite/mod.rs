//! The default store: one SQLite file for each project, private to the user.

mod loss;
pub mod upkeep;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hookgate_host::{Deadline, project};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use serde_json::Value;
use tempfile::TempPath;

pub use self::loss::{Loss, Lost};

use self::loss::HighWater;
use super::{FORMAT_VERSION, SCHEMA, Store, migration};

/// Added to the format version of a ledger that has been copied, so that an earlier hookgate refuses it too.
const RETIRED: i64 = 1_000_000;
/// Added instead to the version of a ledger that has moved to its name.
const NAMED: i64 = 2 * RETIRED;
const LAST_ENTRY: &str = "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = 'log'";

/// SQLite's own waiting backs off for too long, so that a hook could lose its turn again and again.
const BUSY_INTERVAL: Duration = Duration::from_millis(4);

pub struct Sqlite {
    connection: Connection,
    name: String,
    deadline: Option<Deadline>,
    /// A scratch ledger has none.
    committed: Option<HighWater>,
}

/// Whether there is a ledger, or has been one.
pub fn was_used(file: &Path) -> bool {
    has_traces(file) || file.symlink_metadata().is_ok()
}

fn has_traces(file: &Path) -> bool {
    HighWater::committed(file).entry > 0 || loss::log_file(file).exists()
}

impl Sqlite {
    pub fn open(file: &Path, deadline: Option<Deadline>) -> Result<Self> {
        let lost = |loss| {
            let name = file.display().to_string();
            Lost { name, loss }
        };
        if file.symlink_metadata().is_err() {
            // Traces come after the file, so another hook may have made both just now.
            ensure!(!has_traces(file) || file.exists(), lost(Loss::Vanished));
            create(file)?;
        }
        let (committed, folded) = (HighWater::committed(file), HighWater::folded(file));
        let reached = committed.entry.max(folded.entry);
        // With no log beside it, the file itself holds all that had been committed by now.
        let last_folded = match loss::log_file(file).exists() {
            true => folded_entry(file),
            false => Some(reached),
        };
        let store = Self::connect(file, deadline)?;
        let version = store.version()?;
        let last = store.last_entry()?;
        ensure!(last >= reached, lost(Loss::Behind { last, reached }));
        if let Some(last) = last_folded {
            ensure!(last >= folded.entry, lost(Loss::OlderThanLog));
            folded.raise(last)?;
        }
        committed.raise(last)?;
        store.fold_on_close()?;
        if version < FORMAT_VERSION {
            store.run("BEGIN IMMEDIATE")?;
            // Another process may have got there first. If anything fails, closing rolls back.
            store.migrate(store.version()?)?;
            store.run("COMMIT")?;
        }
        Ok(store)
    }

    /// The caller must have begun a transaction.
    fn migrate(&self, from: i64) -> Result<()> {
        let sql = format!(
            "{} PRAGMA user_version = {FORMAT_VERSION};",
            migration(from)
        );
        let done = self.connection.execute_batch(&sql);
        done.map_err(|error| explain(&self.name, &error))
    }

    /// Changes neither file, so that what is found wrong can still be repaired.
    fn connect(file: &Path, deadline: Option<Deadline>) -> Result<Self> {
        let name = file.display().to_string();
        let connection =
            while_busy(deadline, || connect(file)).map_err(|error| explain(&name, &error))?;
        Ok(Self {
            connection,
            name,
            deadline,
            committed: Some(HighWater::committed(file)),
        })
    }

    pub fn scratch() -> Result<Self> {
        // With no name, SQLite spills to a temporary file, so that a long replay needs no more memory.
        let connection = Connection::open("")?;
        connection.execute_batch(SCHEMA)?;
        connection.pragma_update(None, "user_version", FORMAT_VERSION)?;
        Ok(Self {
            connection,
            name: "for this replay".into(),
            deadline: None,
            committed: None,
        })
    }

    fn version(&self) -> Result<i64> {
        let name = self.name.clone();
        match self.number("PRAGMA user_version")? {
            version @ 1..=FORMAT_VERSION => Ok(version),
            NAMED.. => bail!(Lost {
                name,
                loss: Loss::Named
            }),
            RETIRED.. => bail!(Lost {
                name,
                loss: Loss::Retired
            }),
            ..=0 => bail!("the ledger {name} is damaged: it has no format version. {RESTORE}"),
            version => bail!(
                "the ledger {name} has format version {version}, from a newer hookgate. Upgrade hookgate."
            ),
        }
    }

    /// The last process to close the ledger then leaves all of it in the one file.
    fn fold_on_close(&self) -> Result<()> {
        let keeps_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        Ok(self.connection.set_db_config(keeps_log, false).map(drop)?)
    }

    fn last_entry(&self) -> Result<u64> {
        self.number(LAST_ENTRY).map(i64::unsigned_abs)
    }

    fn number(&self, sql: &str) -> Result<i64> {
        let ask = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            statement.query_row([], |row| row.get(0))
        };
        while_busy(self.deadline, ask).map_err(|error| explain(&self.name, &error))
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.query(sql, &[], &mut |_| Ok(()))
    }
}

/// The last entry in the database file itself. It takes no lock, so it may fail while the log is being folded in.
fn folded_entry(file: &Path) -> Option<u64> {
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)
        .and_then(|connection| connection.query_row(LAST_ENTRY, [], |row| row.get(0)))
        .map(i64::unsigned_abs)
        .ok()
}

/// A private file beside this one, which is removed unless it is given a name.
fn draft_in(file: &Path) -> Result<TempPath> {
    let folder = file.parent().context("it has no folder")?;
    let draft = tempfile::Builder::new()
        .prefix("draft-")
        .tempfile_in(folder)?;
    Ok(draft.into_temp_path())
}

fn create(file: &Path) -> Result<()> {
    build(file).map_err(|cause| {
        anyhow!(
            "the ledger {} cannot be created: {cause}. Make its folder writable, or set HOOKGATE_STATE_DIR.",
            file.display()
        )
    })
}

/// Builds the database under another name, so that no process ever sees half of one, and an empty file
/// can only mean damage.
fn build(file: &Path) -> Result<()> {
    project::create_private(file.parent().context("it has no folder")?)?;
    let draft = draft_in(file)?;
    let connection = Connection::open(&draft)?;
    let version = format!("PRAGMA user_version = {FORMAT_VERSION};");
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} {version} COMMIT;"
    ))?;
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE);")?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(()),
    }
}

fn connect(file: &Path) -> rusqlite::Result<Connection> {
    // SQLite would take an emptied file for a new database, and delete the log beside it.
    if file.metadata().is_ok_and(|file| file.len() == 0) {
        return Connection::open_in_memory();
    }
    let connection = Connection::open_with_flags(
        file,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // On macOS a plain sync leaves the data in the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    Ok(connection)
}

/// Tries again while another process holds the lock. With no deadline, each statement may wait as long as a hook.
fn while_busy<T>(
    deadline: Option<Deadline>,
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let deadline = deadline.unwrap_or_else(Deadline::for_event);
    loop {
        match attempt() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && !deadline.is_over() =>
            {
                std::thread::sleep(BUSY_INTERVAL);
            }
            done => return done,
        }
    }
}

const RESTORE: &str = "Ask the user to restore it from a backup, or to move its folder away, and then to run `hookgate ledger accept`.";
const MAKE_ROOM: &str = "Check that its disk has room and its folder is writable.";

fn explain(name: &str, error: &rusqlite::Error) -> anyhow::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            anyhow!("the ledger {name} is locked by another process. A retry may work.")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
            anyhow!("the ledger {name} is damaged: {error}. {RESTORE}")
        }
        _ => anyhow!("the ledger {name} cannot be used: {error}. {MAKE_ROOM}"),
    }
}

impl Store for Sqlite {
    fn query(
        &self,
        sql: &str,
        parameters: &[Value],
        row: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        let attempt = || {
            let parameters = parameters.iter().map(|value| match value {
                Value::String(text) => Cell::Text(text.clone()),
                other => other.as_i64().map_or(Cell::Null, Cell::Integer),
            });
            let mut statement = self.connection.prepare_cached(sql)?;
            let columns = statement.column_count();
            let mut rows = statement.query(params_from_iter(parameters))?;
            // A statement waits for its lock before its first row, so no row is seen twice.
            while let Some(found) = rows.next()? {
                let cell = |column| match found.get_ref(column) {
                    Ok(ValueRef::Integer(number)) => number.into(),
                    Ok(ValueRef::Text(text)) => String::from_utf8_lossy(text).into(),
                    _ => Value::Null,
                };
                if let Err(refusal) = row((0..columns).map(cell).collect()) {
                    return Ok(Err(refusal));
                }
            }
            Ok(Ok(()))
        };
        while_busy(self.deadline, attempt).map_err(|error| explain(&self.name, &error))??;
        if let Some(committed) = &self.committed
            && self.connection.is_autocommit()
            && (sql == "COMMIT" || sql.starts_with("INSERT"))
        {
            // What is committed stands. The next process tries again, and reports a failure before it counts.
            let _ = self.last_entry().and_then(|last| committed.raise(last));
        }
        Ok(())
    }

    fn begin(&self, _session: &str) -> Result<()> {
        self.run("BEGIN IMMEDIATE")?;
        // It may have been retired while this process waited.
        self.version()
            .map(drop)
            .inspect_err(|_| drop(self.run("ROLLBACK")))
    }

    /// A transaction holds the whole file already.
    fn lock(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Only one writes at a time, so ids are committed in order.
    fn wait_for_transactions(&self) -> Result<()> {
        Ok(())
    }

    fn place(&self) -> &'static str {
        "''"
    }

    fn clock(&self) -> Option<&'static str> {
        None
    }
}
