//! Noticing that a ledger has lost entries. SQLite takes an older copy, or a file without its write-ahead log, for a
//! sound database, so how far the ledger has come is noted outside its folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The highest id of an entry that has been seen. It is kept as a file's length, which no late writer can lower.
pub struct HighWater {
    file: PathBuf,
    /// This is read before the ledger is, so that another hook's commit cannot look like a loss.
    pub entry: u64,
}

impl HighWater {
    /// The highest entry of the whole ledger.
    pub fn committed(ledger: &Path) -> Self {
        Self::read(ledger, "committed")
    }

    /// The highest entry of the database file alone. A log that is laid over an older file hides what is missing between the two.
    pub fn folded(ledger: &Path) -> Self {
        Self::read(ledger, "folded")
    }

    fn read(ledger: &Path, extension: &str) -> Self {
        let file = ledger.parent().unwrap_or(ledger).with_extension(extension);
        let entry = file.metadata().map_or(0, |file| file.len());
        Self { file, entry }
    }

    /// It needs no sync: a note that is behind raises no alarm.
    pub fn raise(&self, entry: u64) -> Result<()> {
        if entry <= self.entry {
            return Ok(());
        }
        let write = || {
            let mut options = File::options();
            let mut file = options.create(true).write(true).open(&self.file)?;
            file.seek(SeekFrom::Start(entry - 1))?;
            file.write_all(b"\n")
        };
        write().map_err(|cause| {
            anyhow::anyhow!(
                "{} cannot be written: {cause}. {}",
                self.file.display(),
                super::MAKE_ROOM
            )
        })
    }

    pub fn forget(&self) -> Result<()> {
        unless_absent(fs::remove_file(&self.file))
            .with_context(|| format!("{} cannot be removed", self.file.display()))
    }
}

/// Why a ledger that SQLite would open is not to be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Vanished,
    Behind {
        last: u64,
        reached: u64,
    },
    OlderThanLog,
    /// `hookgate ledger copy` has moved it.
    Retired,
    /// `hookgate ledger create` has moved it to the policy's name for it.
    Named,
    /// A shared ledger is an earlier copy of itself.
    Restored,
}

#[derive(Debug)]
pub struct Lost {
    pub name: String,
    pub loss: Loss,
}

impl std::error::Error for Lost {}

impl std::fmt::Display for Lost {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = &self.name;
        let cause = match self.loss {
            Loss::Retired => {
                return write!(
                    out,
                    "the ledger {name} was retired by `hookgate ledger copy`. Set HOOKGATE_LEDGER to the database that it was copied to."
                );
            }
            Loss::Named => {
                return write!(
                    out,
                    "the ledger {name} has moved to the name that `ledger` under [gate] gave it. Put that line back in the policy."
                );
            }
            Loss::Restored => {
                return write!(
                    out,
                    "the ledger {name} was restored from a backup, and may have lost payments. Ask the user to put its \
                     latest state back, or to run `hookgate ledger accept` as its owner, which goes on without what was lost."
                );
            }
            Loss::Vanished => "has vanished".into(),
            Loss::Behind { last, reached } => {
                format!("has lost entries: it ends at {last}, and had reached {reached}")
            }
            Loss::OlderThanLog => "is older than the -wal file beside it".into(),
        };
        write!(
            out,
            "the ledger {name} {cause}. Ask the user to put its latest files back, or to run `hookgate ledger accept`, \
             which goes on without what was lost."
        )
    }
}

pub fn log_file(ledger: &Path) -> PathBuf {
    ledger.with_extension("db-wal")
}

/// Keeps a write-ahead log that does not belong to the database, under a name that SQLite ignores.
pub fn set_log_aside(ledger: &Path) -> Result<()> {
    let aside = format!("db-wal.{}", chrono::Utc::now().timestamp_millis());
    let log = log_file(ledger);
    unless_absent(fs::rename(&log, ledger.with_extension(aside)))
        .with_context(|| format!("{} cannot be moved", log.display()))
}

fn unless_absent(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| match error.kind() {
        ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}
