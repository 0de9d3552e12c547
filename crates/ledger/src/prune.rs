//! Removing what is older than `log.keep`.

use std::collections::BTreeSet;

use anyhow::Result;
use hookgate_core::{Request, Time};

use super::chain::{LOG, REQUESTS, STEPS};
use super::{Ledger, calls, cells};

/// How many old entries one transaction removes.
const PRUNED_AT_ONCE: i64 = 200;

/// Removes some entries from before `cutoff`, each with its result, and the state of sessions that then have no entry.
/// A session keeps its entries while a request is pending or a result is in doubt, and sums are never removed. Says
/// whether more entries remain.
pub fn prune(ledger: &Ledger, cutoff: Time) -> Result<bool> {
    let sql = "SELECT id, session, call_id FROM log WHERE at < ?1
               AND session NOT IN (SELECT session FROM requests WHERE is_open = 1)
               AND session NOT IN (SELECT session FROM payments WHERE has_result = 1) ORDER BY at LIMIT ?2";
    let old: Vec<(i64, String, String)> =
        ledger.rows(sql, cells![cutoff.timestamp_millis(), PRUNED_AT_ONCE])?;
    if old.is_empty() {
        return Ok(false);
    }
    ledger.transaction("", || {
        for (id, session, call_id) in &old {
            let condition = "session = ?1 AND call_id = ?2 AND (id = ?3 OR start = ?3)";
            ledger
                .chain()
                .remove(&LOG, condition, cells![session, call_id, id])?;
            ledger.payments().close(*id)?;
        }
        for session in old
            .iter()
            .map(|(_, session, _)| session)
            .collect::<BTreeSet<_>>()
        {
            ledger.marks().clear(session, calls::MARK)?;
            if ledger
                .row::<(i64,)>(
                    "SELECT id FROM log WHERE session = ?1 LIMIT 1",
                    cells![session],
                )?
                .is_some()
            {
                continue;
            }
            for request in ledger
                .requests()
                .select("r.session = ?1", cells![session])?
            {
                prune_request(ledger, request)?;
            }
            for table in ["facts", "marks"] {
                ledger.execute(
                    &format!("DELETE FROM {table} WHERE session = ?1"),
                    cells![session],
                )?;
            }
        }
        Ok(old.len() as i64 == PRUNED_AT_ONCE)
    })
}

/// A person's refusal must go on holding, so a refused request loses only what was said about the customer.
fn prune_request(ledger: &Ledger, request: Request) -> Result<()> {
    let id = request.id;
    ledger.chain().remove(&STEPS, "request = ?1", cells![id])?;
    let Some(request) = request.into_refusal() else {
        ledger.execute(
            "DELETE FROM request_sessions WHERE request = ?1",
            cells![id],
        )?;
        return ledger.chain().remove(&REQUESTS, "id = ?1", cells![id]);
    };
    ledger
        .chain()
        .note_removal(&REQUESTS, "id = ?1", cells![id])?;
    let (sql, detail) = (
        "UPDATE requests SET detail = ?2 WHERE id = ?1",
        serde_json::to_string(&request.detail)?,
    );
    ledger.chain().write(&REQUESTS, sql, cells![id, detail])?;
    request
        .steps
        .iter()
        .try_for_each(|step| ledger.requests().write_step(id, step))
}
