//! Which of Claude's escalations in a session is about one request.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hookgate_core::{Request, RequestKind, scalars};
use hookgate_ledger::EntryKind;
use hookgate_report::{LogRow, plain, tool_name};
use serde_json::Value;

/// A call to a tool whose name holds one of these is Claude's own handoff.
const ESCALATIONS: &[&str] = &["escalat", "handoff", "hand_off", "handover", "to_human"];

pub struct Summary<'a> {
    request: &'a Request,
    /// The session's other held calls.
    others: &'a [Request],
    rank: Option<(usize, Reverse<usize>, bool)>,
    pub best: Value,
}

impl<'a> Summary<'a> {
    pub fn of(request: &'a Request, others: &'a [Request]) -> Self {
        Self {
            request,
            others,
            rank: None,
            best: Value::Null,
        }
    }

    /// Takes the session's steps in order. An escalation is about the calls whose values it repeats. Of calls that it
    /// fits equally, it is about the last one held before it, or else the next.
    pub fn read(&mut self, step: &LogRow) {
        let tool = tool_name(&step.tool).to_lowercase();
        if step.event != EntryKind::Call
            || !step.verdict.lets_run()
            || !ESCALATIONS.iter().any(|word| tool.contains(word))
        {
            return;
        }
        let text = plain(&step.input);
        let nearness = |request: &Request| match request.at <= step.at {
            true => (true, request.id),
            false => (false, -request.id),
        };
        let (own, mut foreign) = (repeated(self.request, &text), BTreeSet::new());
        for other in self
            .others
            .iter()
            .filter(|_| self.request.kind == RequestKind::Approval)
        {
            let its = repeated(other, &text);
            // The same call, asked for again, has the same story.
            let is_rival = other.fingerprint != self.request.fingerprint
                && nearness(other) > nearness(self.request);
            if own.is_subset(&its) && (own != its || is_rival) {
                return;
            }
            foreign.extend(its.difference(&own).cloned());
        }
        let rank = Some((
            own.len(),
            Reverse(foreign.len()),
            self.request.at <= step.at,
        ));
        if rank >= self.rank {
            (self.rank, self.best) = (rank, step.input.clone());
        }
    }
}

/// The values of the request's call that stand in the text as whole words.
fn repeated(request: &Request, text: &str) -> BTreeSet<String> {
    let stands = |value: &String| {
        text.match_indices(value.as_str()).any(|(at, _)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + value.len()..].starts_with(char::is_alphanumeric)
        })
    };
    let values = scalars(&request.detail.call.input)
        .into_iter()
        .map(|(_, value)| plain(value));
    values
        .filter(|value| !value.is_empty())
        .filter(stands)
        .collect()
}
