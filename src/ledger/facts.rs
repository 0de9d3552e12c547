//! The facts that sessions hold. A fact without a key, and the mark of a whole list's start, use the key `""`.

use anyhow::Result;

use super::{Ledger, cells, damaged, time};
use crate::decide::Held;
use crate::decide::facts::Claim;

impl Ledger {
    pub(super) fn fact(&self, session: &str, name: &str, key: Option<&str>) -> Result<Option<Held>> {
        let held =
            "SELECT value, earned_at, snapshot FROM facts WHERE session = ?1 AND name = ?2 AND value IS NOT NULL";
        let row: Option<(String, i64, Option<String>)> = match key {
            Some(key) => self.row(&format!("{held} AND key = ?3"), cells![session, name, key])?,
            None => self.row(&format!("{held} ORDER BY started DESC LIMIT 1"), cells![session, name])?,
        };
        row.map(|(value, at, snapshot)| {
            Ok(Held { value: serde_json::from_str(&value).map_err(damaged)?, earned_at: time(at), snapshot })
        })
        .transpose()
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

    /// Stores what the call logged as `started` earned, unless a call that started later decides it.
    pub fn earn(&self, session: &str, name: &str, key: &str, held: &Held, started: i64) -> Result<()> {
        let sql = "INSERT INTO facts (session, name, key, started, value, earned_at, snapshot) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7
                   WHERE NOT EXISTS (SELECT 1 FROM facts WHERE session = ?1 AND name = ?2 AND key IN (?3, '') AND started > ?4)
                   ON CONFLICT (session, name, key) DO UPDATE
                   SET started = excluded.started, value = excluded.value, earned_at = excluded.earned_at,
                       snapshot = excluded.snapshot";
        self.execute(
            sql,
            cells![
                session,
                name,
                key,
                started,
                held.value.to_string(),
                held.earned_at.timestamp_millis(),
                held.snapshot
            ],
        )
    }
}
