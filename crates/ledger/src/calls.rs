//! A session's earlier calls.

use anyhow::Result;
use hookgate_core::Verdict;
use hookgate_core::history::{self, PastCall, RECENT, Row};

use super::{EntryKind, Ledger, cells};

/// This mark holds a log id and the recent calls as of that entry, so that a long session is not read again for each
/// call. The mark can always be rebuilt from the log.
pub const MARK: &str = "recent";
/// The mark is written again once the log has grown by this many entries.
const MARK_INTERVAL: i64 = 32;

pub struct Calls<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Calls<'_> {
    pub fn all(&self, session: &str, except: Option<&str>) -> Result<Vec<PastCall>> {
        let mut calls = Vec::new();
        self.extend(&mut calls, session, 0)?;
        history::remove(&mut calls, except);
        Ok(calls)
    }

    pub fn recent(
        &self,
        session: &str,
        except: Option<&str>,
        may_write: bool,
    ) -> Result<Vec<PastCall>> {
        let mark = self
            .ledger
            .marks()
            .get(session, MARK)?
            .and_then(|mark| serde_json::from_str(&mark).ok());
        let (marked, mut calls): (i64, Vec<PastCall>) = mark.unwrap_or_default();
        let newest = self.extend(&mut calls, session, marked)?;
        // One extra call is kept, since the call being judged may be among them.
        let mut calls = history::recent(calls, RECENT + 1);
        if may_write && newest - marked >= MARK_INTERVAL {
            self.ledger
                .marks()
                .set(session, MARK, &serde_json::to_string(&(newest, &calls))?)?;
        }
        history::remove(&mut calls, except);
        Ok(history::recent(calls, RECENT))
    }

    /// Adds the session's entries after this id, and returns the id of its newest.
    fn extend(&self, calls: &mut Vec<PastCall>, session: &str, after: i64) -> Result<i64> {
        // `|| ''` keeps the planner on the log's last rows, and off all the rows of that session.
        let condition = if after > 0 {
            "session || '' = ?1 AND id > ?2"
        } else {
            "session = ?1 AND ?2 = 0"
        };
        let sql = format!(
            "SELECT id, kind, call_id, tool, verdict, rule FROM log
             WHERE {condition} AND kind IN ('call', 'result') ORDER BY id"
        );
        let rows: Vec<(i64, EntryKind, String, String, Verdict, String)> =
            self.ledger.rows(&sql, cells![session, after])?;
        let newest = rows.last().map_or(after, |(id, ..)| *id);
        let row = |(_, kind, call_id, tool, verdict, rule)| Row {
            is_start: kind == EntryKind::Call,
            call_id,
            tool,
            verdict,
            rule,
        };
        history::extend(calls, rows.into_iter().map(row));
        Ok(newest)
    }
}
