//! A session's earlier calls.

use anyhow::Result;
use hookgate_core::Verdict;
use hookgate_core::history::{self, PastCall, RECENT, Row};

use super::{EntryKind, Ledger, cells};

/// Holds a log id, and the recent calls as of that entry, so that a long session is not read again for each call.
/// It can always be worked out anew.
pub const MARK: &str = "recent";
/// The mark is written again once the log has grown by this many entries.
const MARK_INTERVAL: i64 = 32;

impl Ledger {
    pub fn all_calls(&self, session: &str, except: Option<&str>) -> Result<Vec<PastCall>> {
        let mut calls = Vec::new();
        self.extend_calls(&mut calls, session, 0)?;
        history::remove(&mut calls, except);
        Ok(calls)
    }

    pub fn recent_calls(
        &self,
        session: &str,
        except: Option<&str>,
        may_write: bool,
    ) -> Result<Vec<PastCall>> {
        let mark = self
            .mark(session, MARK)?
            .and_then(|mark| serde_json::from_str(&mark).ok());
        let (marked, mut calls): (i64, Vec<PastCall>) = mark.unwrap_or_default();
        let newest = self.extend_calls(&mut calls, session, marked)?;
        // One more, since the call being judged may be among them.
        let mut calls = history::recent(calls, RECENT + 1);
        if may_write && newest - marked >= MARK_INTERVAL {
            self.set_mark(session, MARK, &serde_json::to_string(&(newest, &calls))?)?;
        }
        history::remove(&mut calls, except);
        Ok(history::recent(calls, RECENT))
    }

    /// Adds the session's entries after this id, and returns the id of its newest.
    fn extend_calls(&self, calls: &mut Vec<PastCall>, session: &str, after: i64) -> Result<i64> {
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
            self.rows(&sql, cells![session, after])?;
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
