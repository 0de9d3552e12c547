//! The sums that limits keep.

use std::collections::HashSet;

use anyhow::Result;
use hookgate_core::amount::{self, Charge, KeptSum, RunningTotal};
use hookgate_core::{Request, RequestOutcome, Step, Time, text};
use rust_decimal::Decimal;

use super::chain::{AMOUNTS, RELEASES};
use super::{Ledger, cells, damaged};

pub struct Sums<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Sums<'_> {
    /// Locks a sum until the transaction ends, so that checking and counting are one step.
    pub fn lock(&self, limit: &str, key: &str) -> Result<()> {
        self.ledger.store.lock(&format!("sum {limit} {key}"))
    }

    pub fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        let since = since.map_or(i64::MIN, |since| since.timestamp_millis());
        self.lock(limit, key)?;
        let sql = "SELECT 'end', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT 'start', (SELECT running FROM amounts WHERE name = ?1 AND key = ?2 AND at <= ?3
                                          ORDER BY at DESC, entry DESC LIMIT 1)
                   UNION ALL SELECT 'released', amount FROM releases WHERE name = ?1 AND key = ?2 AND at > ?3";
        let terms: Vec<(String, Option<Decimal>)> =
            self.ledger.rows(sql, cells![limit, key, since])?;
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

    /// What requests have asked of a sum and not been paid, without those that are for the call being judged, which
    /// has these fingerprints. Ask after `used`, which takes the lock.
    pub fn held(
        &self,
        limit: &str,
        key: &str,
        since: Option<Time>,
        is_own: &dyn Fn(&Request) -> bool,
        fingerprints: &[String],
    ) -> Result<Decimal> {
        let (since, topic) = (
            since.map_or(i64::MIN, |since| since.timestamp_millis()),
            text::digest(key),
        );
        let condition =
            "r.id IN (SELECT request FROM request_topics WHERE topic = ?1) AND r.at > ?2";
        let mut requests = self
            .ledger
            .requests()
            .select(condition, cells![topic, since])?;
        requests.retain(|request| !is_own(request) || request.grants(fingerprints));
        let mut released = HashSet::<(i64,)>::new();
        if requests.iter().any(|request| request.last_use().is_some()) {
            let sql = "SELECT entry FROM releases WHERE name = ?1 AND key = ?2 AND at > ?3";
            released.extend(self.ledger.rows::<(i64,)>(sql, cells![limit, key, since])?);
        }
        let is_released =
            |used: &Step| used.entry.is_some_and(|entry| released.contains(&(entry,)));
        // What an approver has taken off stays unpaid, whatever becomes of the rest.
        let amounts = requests.iter().map(|request| {
            let state = request.state();
            let is_paid = state.outcome == Some(RequestOutcome::Succeeded)
                || (state.outcome.is_some() && !request.last_use().is_some_and(is_released));
            let asked = request.detail.call.amount_for(limit, &topic);
            match is_paid || state.is_superseded() || is_own(request) {
                true => asked - request.call().amount_for(limit, &topic),
                false => asked,
            }
        });
        Ok(amounts.fold(Decimal::ZERO, Decimal::saturating_add))
    }

    /// What the call logged as `entry` has given back.
    pub fn released(&self, entry: i64) -> Result<Vec<Charge>> {
        self.ledger.rows(
            "SELECT name, key, amount FROM releases WHERE entry = ?1 ORDER BY name || ''",
            cells![entry],
        )
    }

    /// Counts an amount for the call logged as `entry`.
    pub fn charge(&self, charge: &Charge, entry: i64, now: Time) -> Result<()> {
        let sql = "SELECT at, running FROM amounts WHERE name = ?1 AND key = ?2 ORDER BY at DESC, entry DESC LIMIT 1";
        let last = self
            .ledger
            .row(sql, cells![charge.limit, charge.key])?
            .unwrap_or(RunningTotal::START);
        let next = last
            .add(charge.amount, now.timestamp_millis())
            .ok_or_else(|| damaged("a total is out of range"))?;
        let sql = "INSERT INTO amounts (name, key, at, entry, amount, running) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.ledger
            .chain()
            .write(
                &AMOUNTS,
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
            .map(drop)
    }

    /// Counts what the call logged as `from` has given back, now under `entry`.
    pub fn charge_again(&self, from: i64, entry: i64, now: Time) -> Result<()> {
        for charge in self.released(from)? {
            self.lock(&charge.limit, &charge.key)?;
            self.charge(&charge, entry, now)?;
        }
        Ok(())
    }

    /// Gives back what a call has counted toward one limit, or else toward all.
    pub fn release(&self, limit: Option<&str>, entry: i64) -> Result<()> {
        let sql = "INSERT INTO releases (name, key, at, entry, amount)
                   SELECT name, key, at, entry, amount FROM amounts WHERE entry = ?1 AND name || '' = COALESCE(?2, name)
                   ON CONFLICT DO NOTHING";
        // `name || ''` keeps the planner on the index of entries, and off all the rows of that limit.
        self.ledger
            .chain()
            .write(&RELEASES, sql, cells![entry, limit])
            .map(drop)
    }

    pub fn kept(&self) -> Result<Vec<KeptSum>> {
        // The order keeps PostgreSQL on the index. Without it, a sum that has no amounts costs a scan of the table.
        let sql = "SELECT name, kept_as, definition, is_dropped,
                   (SELECT at FROM amounts WHERE name = s.kept_as ORDER BY key, at LIMIT 1) FROM sums s ORDER BY name";
        let sum =
            |(name, kept_as, definition, is_dropped, counted): (_, _, _, i64, Option<i64>)| {
                KeptSum {
                    name,
                    kept_as,
                    definition,
                    is_dropped: is_dropped != 0,
                    is_empty: counted.is_none(),
                }
            };
        Ok(self.ledger.rows(sql, &[])?.into_iter().map(sum).collect())
    }

    pub fn keep(&self, sum: &KeptSum) -> Result<()> {
        let sql = "INSERT INTO sums VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE SET definition = ?3, is_dropped = ?4";
        self.ledger.execute(
            sql,
            cells![
                sum.name,
                sum.kept_as,
                sum.definition,
                i64::from(sum.is_dropped)
            ],
        )
    }
}
