//! The facts that sessions hold. A fact without a key, and the mark of a whole list's start, use the key `""`.

use anyhow::Result;

use super::{Ledger, cells, damaged, time};
use crate::decide::Held;
use crate::decide::facts::Claim;

impl Ledger {
    /// The record under this key, or else the newest ones, newest first.
    pub fn records(&self, session: &str, name: &str, key: Option<&str>, most: usize) -> Result<Vec<Held>> {
        let held = "SELECT key, value, summary, earned_at, snapshot, started FROM facts
                    WHERE session = ?1 AND name = ?2 AND value IS NOT NULL";
        let rows: Vec<(String, String, String, i64, Option<String>, i64)> = match key {
            Some(key) => self.rows(&format!("{held} AND key = ?3"), cells![session, name, key])?,
            None => self.rows(&format!("{held} ORDER BY started DESC LIMIT ?3"), cells![session, name, most])?,
        };
        let json = |text: String| serde_json::from_str(&text).map_err(damaged);
        let held = |(key, value, summary, at, snapshot, entry)| {
            Ok(Held { key, value: json(value)?, summary: json(summary)?, earned_at: time(at), snapshot, entry })
        };
        rows.into_iter().map(held).collect()
    }

    /// The call logged as `started` has begun, and now decides these records.
    pub fn withdraw(&self, session: &str, claim: &Claim, started: i64) -> Result<()> {
        let name = &claim.fact.name;
        if claim.fact.keep_on_failure {
            return Ok(());
        } else if claim.key.is_none() {
            self.execute("DELETE FROM facts WHERE session = ?1 AND name = ?2", cells![session, name])?;
        }
        let sql = "INSERT INTO facts (session, name, key, started, earned_at) VALUES (?1, ?2, ?3, ?4, 0)
                   ON CONFLICT (session, name, key) DO UPDATE SET started = excluded.started, value = NULL";
        self.execute(sql, cells![session, name, claim.key.as_deref().unwrap_or(""), started])
    }

    /// Stores what a call earned, unless a call that started later decides it.
    pub fn earn(&self, session: &str, name: &str, held: &Held) -> Result<()> {
        let sql = "SELECT started FROM facts WHERE session = ?1 AND name = ?2 AND key IN (?3, '') AND started > ?4";
        if self.row::<(i64,)>(sql, cells![session, name, held.key, held.entry])?.is_some() {
            return Ok(());
        }
        let sql = "INSERT INTO facts (session, name, key, started, value, earned_at, snapshot, summary)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (session, name, key) DO UPDATE
                   SET started = ?4, value = ?5, earned_at = ?6, snapshot = ?7, summary = ?8";
        let (value, summary, at) =
            (held.value.to_string(), held.summary.to_string(), held.earned_at.timestamp_millis());
        self.execute(sql, cells![session, name, held.key, held.entry, value, at, held.snapshot, summary])
    }
}
