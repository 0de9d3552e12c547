//! A session's earlier calls, from the rows of its log.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Verdict;

/// How many of the newest calls `session.recent` holds in full.
pub const RECENT: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct PastCall {
    /// The id is empty if the client sent none.
    pub id: String,
    /// The tool's full name.
    pub tool: String,
    pub ok: bool,
    pub stopped_by: String,
}

/// What the log says of a call's start or end.
pub struct Row {
    pub is_start: bool,
    pub call_id: String,
    pub tool: String,
    pub verdict: Verdict,
    pub rule: String,
}

/// Adds later rows to the calls.
pub fn extend(calls: &mut Vec<PastCall>, rows: impl IntoIterator<Item = Row>) {
    let mut positions: HashMap<String, usize> =
        calls.iter().map(|call| call.id.clone()).zip(0..).collect();
    for Row {
        is_start,
        call_id,
        tool,
        verdict,
        rule,
    } in rows
    {
        let position = positions.entry(call_id.clone()).or_insert(calls.len());
        // An id may be used again, or be missing.
        if *position == calls.len() || is_start {
            *position = calls.len();
            calls.push(PastCall {
                id: call_id,
                tool,
                ok: false,
                stopped_by: String::new(),
            });
        }
        let call = &mut calls[*position];
        call.ok = verdict == Verdict::Succeeded;
        // A call under `ask` counts as stopped until it is seen to have run.
        call.stopped_by = if verdict.is_stop() {
            rule
        } else {
            String::new()
        };
    }
}

/// Leaves out the last call with this id.
pub fn remove(calls: &mut Vec<PastCall>, id: Option<&str>) {
    if let Some(at) = calls.iter().rposition(|call| Some(call.id.as_str()) == id) {
        calls.remove(at);
    }
}

/// The last `count` calls, and before them the newest of each tool that ended in another way.
pub fn recent(calls: Vec<PastCall>, count: usize) -> Vec<PastCall> {
    let mut seen = HashSet::new();
    let is_kept = |(age, call): &(usize, PastCall)| {
        seen.insert((call.tool.clone(), call.ok, call.stopped_by.clone())) || *age < count
    };
    let mut kept: Vec<PastCall> = calls
        .into_iter()
        .rev()
        .enumerate()
        .filter(is_kept)
        .map(|(_, call)| call)
        .collect();
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(call_id: &str, tool: &str, verdict: Verdict) -> Row {
        let is_start = verdict < Verdict::Succeeded;
        Row {
            is_start,
            call_id: call_id.into(),
            tool: tool.into(),
            verdict,
            rule: "r".into(),
        }
    }

    fn shown(calls: &[PastCall]) -> Vec<String> {
        calls
            .iter()
            .map(|call| format!("{} {} {}", call.id, call.ok, call.stopped_by))
            .collect()
    }

    #[test]
    fn rows_become_calls_in_the_order_that_they_started() {
        let mut calls = Vec::new();
        extend(
            &mut calls,
            [
                row("a", "t", Verdict::Ask),
                row("b", "t", Verdict::Deny),
                row("", "t", Verdict::Pass),
            ],
        );
        extend(
            &mut calls,
            [
                row("a", "t", Verdict::Succeeded),
                row("", "t", Verdict::Pass),
            ],
        );
        extend(&mut calls, [row("", "t", Verdict::Withheld)]);
        assert_eq!(
            shown(&calls),
            ["a true ", "b false r", " false ", " false r"]
        );
    }

    #[test]
    fn an_old_call_stays_recent_until_another_ends_as_it_did() {
        let mut calls = Vec::new();
        let held = [
            row("1", "refund", Verdict::Approve),
            row("2", "refund", Verdict::Approve),
        ];
        extend(
            &mut calls,
            held.into_iter()
                .chain(["3", "4", "5"].map(|id| row(id, "refund", Verdict::Succeeded))),
        );
        assert_eq!(
            shown(&recent(calls, 2)),
            ["2 false r", "4 true ", "5 true "]
        );
    }
}
