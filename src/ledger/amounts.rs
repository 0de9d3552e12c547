//! The sums that limits keep.

use anyhow::Result;
use rust_decimal::Decimal;

use super::{Ledger, cells, damaged};
use crate::model::Time;
use crate::model::amount::{self, Charge, RunningTotal};

impl Ledger {
    pub fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        let since = since.map_or(i64::MIN, |since| since.timestamp_millis());
        // Held until the call is counted, so that checking and counting are one step.
        self.store.lock(&format!("sum {limit} {key}"))?;
        let sql = "SELECT 'end', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT 'start', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 AND at <= ?3
                                          ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT 'released', amount FROM releases WHERE name = ?1 AND key = ?2 AND at > ?3";
        let terms: Vec<(String, Option<Decimal>)> = self.rows(sql, cells![limit, key, since])?;
        let named = |wanted| {
            terms
                .iter()
                .filter(move |(name, _)| name == wanted)
                .filter_map(|(_, term)| *term)
        };
        Ok(amount::used(
            named("end").sum(),
            named("start").sum(),
            named("released"),
        ))
    }

    /// Counts an amount for the call logged as `entry`.
    pub fn charge(&self, charge: &Charge, entry: i64, now: Time) -> Result<()> {
        let sql = "SELECT at, running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1";
        let last = self
            .row(sql, cells![charge.limit, charge.key])?
            .unwrap_or(RunningTotal::START);
        let next = last
            .add(charge.amount, now.timestamp_millis())
            .ok_or_else(|| damaged("a total is out of range"))?;
        let sql = "INSERT INTO amounts (name, key, at, entry, amount, running) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(
            sql,
            cells![
                charge.limit,
                charge.key,
                next.at_milliseconds,
                entry,
                charge.amount,
                next.total
            ],
        )
    }

    pub fn release(&self, limit: &str, entry: i64) -> Result<()> {
        let sql = "INSERT INTO releases (name, key, at, entry, amount)
                   SELECT name, key, at, entry, amount FROM amounts WHERE entry = ?1 AND name || '' = ?2
                   ON CONFLICT DO NOTHING";
        // `name || ''` keeps the planner on the index of entries, and off all the rows of that limit.
        self.execute(sql, cells![entry, limit])
    }
}
