//! What only the inbox asks of the ledger: its approvers, and figures for its overview.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Detail, Ledger, cells, damaged, time};
use crate::model::{Time, Verdict};

/// The requests that one rule has queued.
#[derive(Deserialize)]
pub struct RuleRecord {
    pub rule: String,
    pub open: i64,
    pub approved: i64,
    pub rejected: i64,
    /// The mean, until a decision.
    pub waited_milliseconds: Option<i64>,
}

impl Ledger {
    /// Gives an approver this token, in place of any earlier one. Only its digest is kept.
    pub fn add_approver(&self, name: &str, digest: &str) -> Result<()> {
        let sql = "INSERT INTO approvers (name, token_digest, at) VALUES (?1, ?2, ?3)
                   ON CONFLICT (name) DO UPDATE SET token_digest = ?2, at = ?3";
        self.execute(sql, cells![name, digest, self.now()?.timestamp_millis()])
    }

    pub fn may_decide(&self) -> Result<()> {
        self.may_add_to("decisions")
    }

    pub fn revoke_approver(&self, name: &str) -> Result<()> {
        let removed = self.row::<(String,)>(
            "DELETE FROM approvers WHERE name = ?1 RETURNING name",
            cells![name],
        )?;
        ensure!(
            removed.is_some(),
            "there is no approver named {name}. Run `hookgate-inbox token list`."
        );
        Ok(())
    }

    pub fn approvers(&self) -> Result<Vec<(String, Time)>> {
        let rows: Vec<(String, i64)> =
            self.rows("SELECT name, at FROM approvers ORDER BY name", &[])?;
        Ok(rows
            .into_iter()
            .map(|(name, at)| (name, time(at)))
            .collect())
    }

    pub fn approver(&self, digest: &str) -> Result<Option<String>> {
        Ok(self
            .row(
                "SELECT name FROM approvers WHERE token_digest = ?1",
                cells![digest],
            )?
            .map(|(name,)| name))
    }

    pub fn rule_records(&self, since: Time) -> Result<Vec<RuleRecord>> {
        let sql = "SELECT r.rule, COUNT(CASE WHEN r.is_open = 1 THEN 1 END), COUNT(CASE WHEN d.verdict = 'approved' THEN 1 END),
                          COUNT(CASE WHEN d.verdict = 'rejected' THEN 1 END), CAST(AVG(d.at - r.at) AS BIGINT)
                   FROM requests r LEFT JOIN decisions d ON d.request = r.id
                   WHERE r.kind = 'approval' AND r.at >= ?1 GROUP BY r.rule ORDER BY r.rule";
        self.rows(sql, cells![since.timestamp_millis()])
    }

    /// The time, verdict and detail of each call that had an amount and was held, or let through and not released.
    pub fn each_amount(
        &self,
        since: Time,
        visit: &mut dyn FnMut(Time, Verdict, Detail),
    ) -> Result<()> {
        let released = self.rows(
            "SELECT entry FROM releases WHERE at >= ?1",
            cells![since.timestamp_millis()],
        )?;
        let released: HashSet<(i64,)> = released.into_iter().collect();
        let sql = r#"SELECT id, at, verdict, detail FROM log WHERE at >= ?1 AND kind = 'call'
                     AND verdict IN ('pass', 'warn', 'ask', 'approve') AND detail LIKE '%"counts_calls":false%'"#;
        self.store
            .query(sql, cells![since.timestamp_millis()], &mut |row| {
                let (id, at, verdict, detail): (i64, i64, Verdict, String) =
                    serde_json::from_value(row.into()).map_err(damaged)?;
                if !released.contains(&(id,)) {
                    visit(
                        time(at),
                        verdict,
                        serde_json::from_str(&detail).map_err(damaged)?,
                    );
                }
                Ok(())
            })
    }
}
