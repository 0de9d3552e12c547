//! Removing what is older than `log.keep`.

use std::collections::BTreeSet;

use anyhow::Result;
use hookgate_core::{Request, Time};

use super::chain::{LOG, REQUESTS, STEPS};
use super::{Ledger, calls, cells};

/// How many old entries one transaction removes.
const PRUNED_AT_ONCE: i64 = 200;

impl Ledger {
    /// Removes some entries from before `cutoff`, each with its result, and what is left of sessions that then have
    /// none. A session keeps its story while a request is pending or a result in doubt, and sums are never removed. Says whether
    /// more remain.
    pub fn prune(&self, cutoff: Time) -> Result<bool> {
        let sql = "SELECT id, session, call_id FROM log WHERE at < ?1
                   AND session NOT IN (SELECT session FROM requests WHERE is_open = 1)
                   AND session NOT IN (SELECT session FROM payments WHERE has_result = 1) ORDER BY at LIMIT ?2";
        let old: Vec<(i64, String, String)> =
            self.rows(sql, cells![cutoff.timestamp_millis(), PRUNED_AT_ONCE])?;
        if old.is_empty() {
            return Ok(false);
        }
        self.transaction("", || {
            for (id, session, call_id) in &old {
                let condition = "session = ?1 AND call_id = ?2 AND (id = ?3 OR start = ?3)";
                self.remove_chained(&LOG, condition, cells![session, call_id, id])?;
                self.close_payment(*id)?;
            }
            for session in old
                .iter()
                .map(|(_, session, _)| session)
                .collect::<BTreeSet<_>>()
            {
                self.clear_marks(session, calls::MARK)?;
                if self
                    .row::<(i64,)>(
                        "SELECT id FROM log WHERE session = ?1 LIMIT 1",
                        cells![session],
                    )?
                    .is_some()
                {
                    continue;
                }
                for request in self.requests("r.session = ?1", cells![session])? {
                    self.prune_request(request)?;
                }
                for table in ["facts", "marks"] {
                    self.execute(
                        &format!("DELETE FROM {table} WHERE session = ?1"),
                        cells![session],
                    )?;
                }
            }
            Ok(old.len() as i64 == PRUNED_AT_ONCE)
        })
    }

    /// What a person has refused must go on holding, so only what was said about the customer goes.
    fn prune_request(&self, request: Request) -> Result<()> {
        let id = request.id;
        self.remove_chained(&STEPS, "request = ?1", cells![id])?;
        let Some(request) = request.into_refusal() else {
            self.execute(
                "DELETE FROM request_sessions WHERE request = ?1",
                cells![id],
            )?;
            return self.remove_chained(&REQUESTS, "id = ?1", cells![id]);
        };
        self.note_removal(&REQUESTS, "id = ?1", cells![id])?;
        let (sql, detail) = (
            "UPDATE requests SET detail = ?2 WHERE id = ?1",
            serde_json::to_string(&request.detail)?,
        );
        self.write_chained(&REQUESTS, sql, cells![id, detail])?;
        request
            .steps
            .iter()
            .try_for_each(|step| self.write_step(id, step))
    }
}
