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
use crate::sys::{Deadline, project};

/// Folding the write-ahead log into the database costs two more disk syncs, and leaving it means that each
/// process rereads it. So it is left until it reaches this size.
const MAX_LOG_BYTES: u64 = 256 << 10;

/// SQLite's own waiting backs off for too long, so that a hook could lose its turn again and again.
const BUSY_INTERVAL: Duration = Duration::from_millis(4);

pub struct Sqlite {
    connection: Connection,
    name: String,
    deadline: Option<Deadline>,
}

impl Sqlite {
    pub fn open(file: &Path, deadline: Option<Deadline>) -> Result<Self> {
        let name = file.display().to_string();
        if file.symlink_metadata().is_err() {
            create(file).map_err(|cause| {
                anyhow!(
                    "the ledger {name} cannot be created: {cause}. Make its folder writable, or set HOOKGATE_STATE_DIR."
                )
            })?;
        }
        let (connection, version) =
            while_busy(deadline, || connect(file)).map_err(|error| explain(&name, &error))?;
        ensure!(
            version > 0,
            "the ledger {name} is damaged: it has no format version. {RESTORE}"
        );
        ensure!(
            version <= FORMAT_VERSION,
            "the ledger {name} has format version {version}, from a newer hookgate. Upgrade hookgate."
        );
        Ok(Self {
            connection,
            name,
            deadline,
        })
    }

    pub fn scratch() -> Result<Self> {
        // With no name, SQLite spills to a temporary file, so that a long replay needs no more memory.
        let connection = Connection::open("")?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self {
            connection,
            name: "for this replay".into(),
            deadline: None,
        })
    }
}

/// Builds the database under another name, so that no process ever sees half of one, and an empty file
/// can only mean damage.
fn create(file: &Path) -> Result<()> {
    let folder = file.parent().context("it has no folder")?;
    project::create_private(folder)?;
    let draft = tempfile::Builder::new()
        .prefix("draft-")
        .tempfile_in(folder)?
        .into_temp_path();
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

fn connect(file: &Path) -> rusqlite::Result<(Connection, i64)> {
    // SQLite would take an emptied file for a new database, and delete the log beside it.
    if file.metadata().is_ok_and(|file| file.len() == 0) {
        return Ok((Connection::open_in_memory()?, 0));
    }
    let connection = Connection::open_with_flags(
        file,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(Duration::ZERO)?;
    let log_bytes = file
        .with_extension("db-wal")
        .metadata()
        .map_or(0, |log| log.len());
    connection.set_db_config(
        DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
        log_bytes < MAX_LOG_BYTES,
    )?;
    connection.execute_batch("PRAGMA synchronous = FULL;")?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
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
        while_busy(self.deadline, attempt).map_err(|error| explain(&self.name, &error))?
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
