//! The facts that sessions hold. A fact without a key, and the mark of a whole list's start, use the key `""`.

use anyhow::Result;
use hookgate_core::Record;

use super::{Ledger, cells, damaged, time};

pub struct Facts<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Facts<'_> {
    /// The record under this key, or else the newest ones, newest first.
    pub fn records(
        &self,
        session: &str,
        name: &str,
        key: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let held = "SELECT key, value, summary, earned_at, snapshot, started FROM facts
                    WHERE session = ?1 AND name = ?2 AND value IS NOT NULL";
        let rows: Vec<(String, String, String, i64, Option<String>, i64)> = match key {
            Some(key) => self
                .ledger
                .rows(&format!("{held} AND key = ?3"), cells![session, name, key])?,
            None => self.ledger.rows(
                &format!("{held} ORDER BY started DESC LIMIT ?3"),
                cells![session, name, limit],
            )?,
        };
        let json = |text: String| serde_json::from_str(&text).map_err(damaged);
        let held = |(key, value, summary, at, snapshot, entry)| {
            Ok(Record {
                key,
                value: json(value)?,
                summary: json(summary)?,
                earned_at: time(at),
                snapshot,
                entry,
            })
        };
        rows.into_iter().map(held).collect()
    }

    /// Whether any call has earned or withdrawn a record of this name.
    pub fn has_decided(&self, session: &str, name: &str) -> Result<bool> {
        let sql = "SELECT started FROM facts WHERE session = ?1 AND name = ?2 LIMIT 1";
        Ok(self
            .ledger
            .row::<(i64,)>(sql, cells![session, name])?
            .is_some())
    }

    /// The call logged as `started` has begun, and now decides the record under this key, or else all of them.
    pub fn withdraw(
        &self,
        session: &str,
        name: &str,
        key: Option<&str>,
        started: i64,
    ) -> Result<()> {
        if key.is_none() {
            self.ledger.execute(
                "DELETE FROM facts WHERE session = ?1 AND name = ?2",
                cells![session, name],
            )?;
        }
        let sql = "INSERT INTO facts (session, name, key, started, earned_at) VALUES (?1, ?2, ?3, ?4, 0)
                   ON CONFLICT (session, name, key) DO UPDATE SET started = excluded.started, value = NULL";
        self.ledger
            .execute(sql, cells![session, name, key.unwrap_or(""), started])
    }

    /// Stores what a call earned, unless a call that started later decides it. Says whether it did.
    pub fn earn(&self, session: &str, name: &str, record: &Record) -> Result<bool> {
        let sql = "SELECT started FROM facts WHERE session = ?1 AND name = ?2 AND key IN (?3, '') AND started > ?4";
        if self
            .ledger
            .row::<(i64,)>(sql, cells![session, name, record.key, record.entry])?
            .is_some()
        {
            return Ok(false);
        }
        let sql = "INSERT INTO facts (session, name, key, started, value, earned_at, snapshot, summary)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (session, name, key) DO UPDATE
                   SET started = ?4, value = ?5, earned_at = ?6, snapshot = ?7, summary = ?8";
        let (value, summary, at) = (
            record.value.to_string(),
            record.summary.to_string(),
            record.earned_at.timestamp_millis(),
        );
        self.ledger
            .execute(
                sql,
                cells![
                    session,
                    name,
                    record.key,
                    record.entry,
                    value,
                    at,
                    record.snapshot,
                    summary
                ],
            )
            .map(|()| true)
    }
}
