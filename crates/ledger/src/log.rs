//! Writing the log, and reading it for decisions.

use anyhow::{Context, Result};

use super::chain::LOG;
use super::entry::COLUMNS;
use super::{Entry, Ledger, cells};

impl Ledger {
    /// Adds an entry and returns its id.
    pub fn record(&self, entry: &Entry) -> Result<i64> {
        let columns = COLUMNS.trim_start_matches("id, ");
        let sql = format!(
            "INSERT INTO log ({columns}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)"
        );
        let Entry {
            at,
            session,
            kind,
            call_id,
            tool,
            fingerprint,
            verdict,
            rule,
            reason,
            policy,
            start,
            ..
        } = entry;
        let (at, detail) = (at.timestamp_millis(), serde_json::to_string(&entry.detail)?);
        let id = self.write_chained(
            &LOG,
            &sql,
            cells![
                at,
                session,
                kind,
                call_id,
                tool,
                fingerprint,
                verdict,
                rule,
                reason,
                policy,
                start,
                detail
            ],
        )?;
        id.context("the ledger did not keep the entry. Retry.")
    }

    pub fn entry(&self, id: i64) -> Result<Option<Entry>> {
        self.row(
            &format!("SELECT {COLUMNS} FROM log WHERE id = ?1"),
            cells![id],
        )
    }

    /// Everything logged about one call, oldest first.
    pub fn history(&self, session: &str, call_id: &str) -> Result<Vec<Entry>> {
        if call_id.is_empty() {
            return Ok(Vec::new());
        }
        let sql =
            format!("SELECT {COLUMNS} FROM log WHERE session = ?1 AND call_id = ?2 ORDER BY id");
        self.rows(&sql, cells![session, call_id])
    }

    pub fn mark(&self, session: &str, name: &str) -> Result<Option<String>> {
        let row = self.row(
            "SELECT value FROM marks WHERE session = ?1 AND name = ?2",
            cells![session, name],
        )?;
        Ok(row.map(|(value,)| value))
    }

    pub fn set_mark(&self, session: &str, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO marks (session, name, value) VALUES (?1, ?2, ?3)
                   ON CONFLICT (session, name) DO UPDATE SET value = excluded.value";
        self.execute(sql, cells![session, name, value])
    }

    /// Clears the marks whose names start this way.
    pub fn clear_marks(&self, session: &str, start: &str) -> Result<()> {
        self.execute(
            "DELETE FROM marks WHERE session = ?1 AND name LIKE ?2",
            cells![session, format!("{start}%")],
        )
    }
}
