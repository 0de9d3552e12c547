//! The sums that limits keep.

use anyhow::Result;
use rust_decimal::Decimal;

use super::{Ledger, cells, damaged};
use crate::decide::{Charge, Time};

impl Ledger {
    pub(super) fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        let since = since.map_or(i64::MIN, |since| since.timestamp_millis());
        // Held until the call is counted, so that checking and counting are one step.
        self.store.lock(&format!("sum {limit} {key}"))?;
        let sql = "SELECT '+', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT '-', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 AND at <= ?3
                                          ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT '-', amount FROM releases WHERE name = ?1 AND key = ?2 AND at > ?3";
        let terms: Vec<(char, Option<Decimal>)> = self.rows(sql, cells![limit, key, since])?;
        let signed =
            terms.into_iter().filter_map(|(sign, term)| term.map(|term| if sign == '+' { term } else { -term }));
        Ok(signed.fold(Decimal::ZERO, Decimal::saturating_add))
    }

    /// Counts an amount for the call logged as `entry`.
    pub fn charge(&self, charge: &Charge, entry: i64, now: Time) -> Result<()> {
        let sql = "SELECT at, running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1";
        let (last_at, running) = self.row(sql, cells![charge.limit, charge.key])?.unwrap_or((i64::MIN, Decimal::ZERO));
        let running = running.checked_add(charge.amount).ok_or_else(|| damaged("a total is out of range"))?;
        // Running totals follow the order of time, even when the clock is set back.
        let at = now.timestamp_millis().max(last_at);
        let sql = "INSERT INTO amounts (name, key, at, entry, amount, running) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(sql, cells![charge.limit, charge.key, at, entry, charge.amount, running])
    }

    pub fn release(&self, limit: &str, entry: i64) -> Result<()> {
        let sql = "INSERT INTO releases (name, key, at, entry, amount)
                   SELECT name, key, at, entry, amount FROM amounts WHERE entry = ?1 AND name || '' = ?2
                   ON CONFLICT DO NOTHING";
        // `name || ''` keeps the planner on the index of entries, and off all the rows of that limit.
        self.execute(sql, cells![entry, limit])
    }
}
