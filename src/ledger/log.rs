//! The log: what was decided about each call, and how it ended.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Ledger, cells};
use crate::decide::{PastCall, Prospect, Time};
use crate::policy::Otherwise;

/// What the gate answered to a call, or how the call ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Ask,
    Deny,
    Succeeded,
    Failed,
}

impl Verdict {
    pub fn of(outcome: Option<Otherwise>) -> Self {
        match outcome {
            None => Self::Pass,
            Some(Otherwise::Warn) => Self::Warn,
            Some(Otherwise::Ask) => Self::Ask,
            Some(Otherwise::Deny) => Self::Deny,
        }
    }

    pub fn lets_run(self) -> bool {
        matches!(self, Self::Pass | Self::Warn | Self::Ask)
    }

    pub fn is_ending(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or("").to_owned()
    }
}

#[derive(Clone, Deserialize)]
pub struct Entry {
    /// Given by the ledger.
    pub id: i64,
    pub session: String,
    /// Empty if the client sent none.
    pub call_id: String,
    pub tool: String,
    pub fingerprint: String,
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    #[serde(deserialize_with = "super::from_json_text")]
    pub detail: Detail,
}

/// What else is kept of a call. Absent fields are empty.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// By the name of each fact that the call may earn.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prospects: BTreeMap<String, Prospect>,
}

impl Ledger {
    /// Adds an entry and returns its id.
    pub fn record(&self, entry: &Entry, now: Time) -> Result<i64> {
        let sql = "INSERT INTO log (at, kind, session, call_id, tool, fingerprint, verdict, rule, reason, detail)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) RETURNING id";
        let Entry { session, call_id, tool, fingerprint, verdict, rule, reason, .. } = entry;
        let (at, kind) = (now.timestamp_millis(), if verdict.is_ending() { "result" } else { "call" });
        let row = self.row(
            sql,
            cells![
                at,
                kind,
                session,
                call_id,
                tool,
                fingerprint,
                verdict,
                rule,
                reason,
                serde_json::to_string(&entry.detail)?
            ],
        )?;
        row.map(|(id,)| id).context("the ledger did not keep the entry. Retry.")
    }

    /// Everything logged about one call, oldest first.
    pub fn history(&self, session: &str, call_id: &str) -> Result<Vec<Entry>> {
        if call_id.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT id, session, call_id, tool, fingerprint, verdict, rule, reason, detail FROM log
                   WHERE session = ?1 AND call_id = ?2 ORDER BY id";
        self.rows(sql, cells![session, call_id])
    }

    pub(super) fn past_calls(&self, session: &str, except: Option<&str>) -> Result<Vec<PastCall>> {
        let sql = "SELECT call_id, tool, verdict, rule FROM log WHERE session = ?1 ORDER BY id";
        let mut calls: Vec<PastCall> = Vec::new();
        let mut positions = HashMap::new();
        for (call_id, tool, verdict, rule) in self.rows::<(String, String, Verdict, String)>(sql, cells![session])? {
            if Some(call_id.as_str()) == except {
                continue;
            }
            let is_new_nameless_call = call_id.is_empty() && !verdict.is_ending();
            let position = positions.entry(call_id).or_insert(calls.len());
            if *position == calls.len() || is_new_nameless_call {
                *position = calls.len();
                calls.push(PastCall { tool, ok: false, stopped_by: String::new() });
            }
            let call = &mut calls[*position];
            call.ok = verdict == Verdict::Succeeded;
            // A call under `ask` counts as stopped until it is seen to have run.
            call.stopped_by = if matches!(verdict, Verdict::Ask | Verdict::Deny) { rule } else { String::new() };
        }
        Ok(calls)
    }
}
