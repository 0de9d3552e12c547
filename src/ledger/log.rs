//! Writing the log, and reading it for decisions.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::entry::COLUMNS;
use super::{Entry, Ledger, calls, cells};
use crate::model::Time;

/// How many old entries one transaction removes.
const PRUNED_AT_ONCE: i64 = 200;

impl Ledger {
    /// Adds an entry and returns its id.
    pub fn record(&self, entry: &Entry) -> Result<i64> {
        let columns = COLUMNS.trim_start_matches("id, ");
        let sql = format!(
            "INSERT INTO log ({columns}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) RETURNING id"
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
        let row = self.row(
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
        row.map(|(id,)| id)
            .context("the ledger did not keep the entry. Retry.")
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

    /// Removes some entries from before `cutoff`, each with its result, and what is left of sessions that then have
    /// none. A session with a pending request keeps its story, and sums are never removed. Says whether more remain.
    pub fn prune(&self, cutoff: Time) -> Result<bool> {
        let sql = "SELECT id, session, call_id FROM log WHERE at < ?1
                   AND session NOT IN (SELECT session FROM requests WHERE is_open = 1) ORDER BY at LIMIT ?2";
        let old: Vec<(i64, String, String)> =
            self.rows(sql, cells![cutoff.timestamp_millis(), PRUNED_AT_ONCE])?;
        if old.is_empty() {
            return Ok(false);
        }
        self.transaction("", || {
            for (id, session, call_id) in &old {
                let sql = "DELETE FROM log WHERE session = ?1 AND call_id = ?2 AND (id = ?3 OR start = ?3)";
                self.execute(sql, cells![session, call_id, id])?;
            }
            for session in old.iter().map(|(_, session, _)| session).collect::<BTreeSet<_>>() {
                self.clear_marks(session, calls::MARK)?;
                if self.row::<(i64,)>("SELECT id FROM log WHERE session = ?1 LIMIT 1", cells![session])?.is_some() {
                    continue;
                }
                let sql = "DELETE FROM steps WHERE request IN (SELECT id FROM requests WHERE session = ?1)";
                self.execute(sql, cells![session])?;
                for table in ["requests", "facts", "marks"] {
                    self.execute(&format!("DELETE FROM {table} WHERE session = ?1"), cells![session])?;
                }
            }
            Ok(old.len() as i64 == PRUNED_AT_ONCE)
        })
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
