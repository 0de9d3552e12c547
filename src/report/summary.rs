//! Which of Claude's escalations in a session is about one request.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::Value;

use super::{LogRow, plain, tool_name};
use crate::ledger::Kind;
use crate::model::{Request, RequestKind, Verdict};

/// A call to a tool whose name holds one of these is Claude's own handoff.
const ESCALATIONS: &[&str] = &["escalat", "handoff", "hand_off", "handover", "to_human"];

pub struct Summary<'a> {
    request: &'a Request,
    /// The requests seen to be held so far.
    held: HashSet<String>,
    rank: Option<(bool, usize, Reverse<usize>)>,
    pub best: Value,
}

impl<'a> Summary<'a> {
    pub fn of(request: &'a Request) -> Self {
        Self {
            request,
            held: HashSet::new(),
            rank: None,
            best: Value::Null,
        }
    }

    /// Takes the session's steps in order. The best escalation follows the hold, repeats most of the call's values,
    /// and has no other hold in between; among equals, it is the last.
    pub fn read(&mut self, step: &LogRow) {
        self.held.extend(
            step.request
                .clone()
                .filter(|_| step.verdict == Verdict::Approve),
        );
        let tool = tool_name(&step.tool).to_lowercase();
        if step.event != Kind::Call
            || !step.verdict.lets_run()
            || !ESCALATIONS.iter().any(|word| tool.contains(word))
        {
            return;
        }
        let (is_case, follows) = (
            self.request.kind == RequestKind::Case,
            self.held.contains(&self.request.name()),
        );
        let (text, values) = (
            step.input.to_string(),
            self.request.detail.input.as_object().into_iter().flatten(),
        );
        let repeats = values
            .filter(|(_, value)| text.contains(&plain(value)))
            .count();
        let rank = Some((follows, repeats, Reverse(self.held.len()))).filter(|_| !is_case);
        // One that follows only other holds is about those.
        if is_case || ((follows || self.held.is_empty()) && rank >= self.rank) {
            (self.rank, self.best) = (rank, step.input.clone());
        }
    }
}
