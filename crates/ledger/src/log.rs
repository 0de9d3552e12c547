//! Writing the log, and reading it for decisions.

use anyhow::{Context, Result};

use super::chain::LOG;
use super::entry::COLUMNS;
use super::{Entry, Ledger, cells};

pub struct Log<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Log<'_> {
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
        let id = self.ledger.chain().write(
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
        self.ledger.row(
            &format!("SELECT {COLUMNS} FROM log WHERE id = ?1"),
            cells![id],
        )
    }

    /// Everything logged about one call, oldest first.
    pub fn of_call(&self, session: &str, call_id: &str) -> Result<Vec<Entry>> {
        if call_id.is_empty() {
            return Ok(Vec::new());
        }
        let sql =
            format!("SELECT {COLUMNS} FROM log WHERE session = ?1 AND call_id = ?2 ORDER BY id");
        self.ledger.rows(&sql, cells![session, call_id])
    }

    /// A call's results, oldest first. A call that was never judged is known by its own result.
    pub(super) fn results_of(&self, call: &Entry) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log WHERE session = ?1 AND call_id = ?2 AND kind = 'result'
             AND ?3 IN (id, start) ORDER BY id"
        );
        self.ledger
            .rows(&sql, cells![call.session, call.call_id, call.id])
    }
}
