//! The default store: one SQLite file for each project, private to the user.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use serde_json::Value;

use super::{FORMAT_VERSION, SCHEMA, Store};
use crate::project;

/// Folding the write-ahead log into the database costs two more disk syncs, and leaving it means that each
/// process rereads it. So it is left until it reaches this size.
const MAX_LOG_BYTES: u64 = 256 << 10;

/// Waiting for another process ends in time to say so before the deadline.
const BUSY_STEP: Duration = Duration::from_millis(4);
const BUSY_STEPS: i32 = 800;

pub struct Sqlite {
    connection: Connection,
    name: String,
}

impl Sqlite {
    pub fn open(file: &Path) -> Result<Self> {
        let name = file.display().to_string();
        if file.symlink_metadata().is_err() {
            create(file).map_err(|cause| {
                anyhow!(
                    "the ledger {name} cannot be created: {cause}. Make its folder writable, or set HOOKGATE_STATE_DIR."
                )
            })?;
        }
        let (connection, version) = connect(file).map_err(|error| explain(&name, &error))?;
        ensure!(version > 0, "the ledger {name} is damaged: it has no format version. {RESTORE}");
        ensure!(
            version <= FORMAT_VERSION,
            "the ledger {name} has format version {version}, from a newer hookgate. Upgrade hookgate."
        );
        Ok(Self { connection, name })
    }

    pub fn scratch() -> Result<Self> {
        // With no name, SQLite spills to a temporary file, so that a long replay needs no more memory.
        let connection = Connection::open("")?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self { connection, name: "for this replay".into() })
    }
}

/// Builds the database under another name, so that no process ever sees half of one, and an empty file
/// can only mean damage.
fn create(file: &Path) -> Result<()> {
    let folder = file.parent().context("it has no folder")?;
    project::create_private(folder)?;
    let draft = tempfile::Builder::new().prefix("draft-").tempfile_in(folder)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    let version = format!("PRAGMA user_version = {FORMAT_VERSION};");
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} {version} COMMIT;"))?;
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE);")?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(()),
    }
}

fn connect(file: &Path) -> rusqlite::Result<(Connection, i64)> {
    // SQLite would take an emptied file for a new database, and delete the log beside it.
    if file.metadata().is_ok_and(|file| file.len() == 0) {
        return Ok((Connection::open_in_memory()?, 0));
    }
    let mut connection =
        Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(BUSY_STEP);
        tries < BUSY_STEPS
    }))?;
    let log_bytes = file.with_extension("db-wal").metadata().map_or(0, |log| log.len());
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, log_bytes < MAX_LOG_BYTES)?;
    connection.execute_batch("PRAGMA synchronous = FULL;")?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
}

const RESTORE: &str = "Ask the user to restore it from a backup, or to move its folder away, which resets every total.";

fn explain(name: &str, error: &rusqlite::Error) -> anyhow::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            anyhow!("the ledger {name} is locked by another process. A retry may work.")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
            anyhow!("the ledger {name} is damaged: {error}. {RESTORE}")
        }
        _ => anyhow!(
            "the ledger {name} cannot be used: {error}. Check that its disk has room and its folder is writable."
        ),
    }
}

impl Store for Sqlite {
    fn query(&self, sql: &str, parameters: &[Value], row: &mut dyn FnMut(Vec<Value>) -> Result<()>) -> Result<()> {
        let failed = |error| explain(&self.name, &error);
        let parameters = parameters.iter().map(|value| match value {
            Value::String(text) => Cell::Text(text.clone()),
            other => other.as_i64().map_or(Cell::Null, Cell::Integer),
        });
        let mut statement = self.connection.prepare_cached(sql).map_err(failed)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters)).map_err(failed)?;
        while let Some(found) = rows.next().map_err(failed)? {
            let cell = |column| match found.get_ref(column) {
                Ok(ValueRef::Integer(number)) => number.into(),
                Ok(ValueRef::Text(text)) => String::from_utf8_lossy(text).into(),
                _ => Value::Null,
            };
            row((0..columns).map(cell).collect())?;
        }
        Ok(())
    }

    fn begin(&self, _session: &str) -> Result<()> {
        self.query("BEGIN IMMEDIATE", &[], &mut |_| Ok(()))
    }

    /// A transaction holds the whole file already.
    fn lock(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    fn clock(&self) -> Option<&'static str> {
        None
    }
}
