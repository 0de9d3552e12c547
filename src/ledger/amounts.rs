//! The sums that limits keep.

use std::collections::HashSet;

use anyhow::Result;
use rust_decimal::Decimal;

use super::{Detail, Ledger, cells, damaged};
use crate::model::amount::{self, Charge, RunningTotal};
use crate::model::{RequestDetail, Status, Time, text};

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

    /// What the requests that have not been paid would add to a sum, without those that `is_own` picks by their
    /// session and fingerprint. Ask after `used`, which takes the lock.
    pub fn held(
        &self,
        limit: &str,
        key: &str,
        since: Option<Time>,
        is_own: impl Fn(&str, &str) -> bool,
    ) -> Result<Decimal> {
        let since = since.map_or(i64::MIN, |since| since.timestamp_millis());
        // A replaced request has a successor, or its call has passed and been counted.
        let sql = "SELECT r.id, r.session, r.fingerprint, r.detail, c.how FROM request_topics t
                   JOIN requests r ON r.id = t.request LEFT JOIN closings c ON c.request = r.id
                   WHERE t.topic = ?1 AND r.at > ?2 AND (c.how IS NULL OR c.how <> 'replaced')";
        let topic = text::digest(key);
        let mut requests: Vec<(i64, String, String, String, Option<Status>)> =
            self.rows(sql, cells![topic, since])?;
        let is_any_used = requests.iter().any(|(.., how)| *how == Some(Status::Used));
        if is_any_used {
            let released = self.released_requests(limit, key, since)?;
            requests.retain(|(id, .., how)| *how != Some(Status::Used) || released.contains(id));
        }
        let mut held = Decimal::ZERO;
        for (_, session, fingerprint, detail, _) in requests {
            if !is_own(&session, &fingerprint) {
                let detail: RequestDetail = serde_json::from_str(&detail).map_err(damaged)?;
                held = held.saturating_add(detail.amount_for(limit, &topic));
            }
        }
        Ok(held)
    }

    /// The requests whose call ran, and gave its amount back.
    fn released_requests(&self, limit: &str, key: &str, since: i64) -> Result<HashSet<i64>> {
        let sql = "SELECT l.detail FROM releases r JOIN log l ON l.id = r.entry
                   WHERE r.name = ?1 AND r.key = ?2 AND r.at > ?3";
        let request = |(detail,): (String,)| {
            let detail = serde_json::from_str::<Detail>(&detail).map_err(damaged);
            detail.map(|detail| detail.request).transpose()
        };
        let calls = self.rows(sql, cells![limit, key, since])?;
        calls.into_iter().filter_map(request).collect()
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
