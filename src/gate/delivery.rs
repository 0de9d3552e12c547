//! All that a client sends at once: one event, or one for each file of a patch. What it leaves unsaid is filled in here.

use std::cmp::Reverse;

use anyhow::Result;
use hookgate_core::text::name_of;
use hookgate_core::{Answer, Event, EventKind, Stage, ToolId, ToolPattern, Verdict, tool};
use hookgate_host::session::Session;

use super::Gate;
use super::deliveries::Deliveries;
use crate::clients::claude::record::{self, Notes};

impl Gate<'_> {
    /// `each` gets every event that was judged, with its own answer.
    pub fn answer_delivery(
        &self,
        events: &mut [Event],
        mut each: impl FnMut(&Event, &Answer),
    ) -> Result<Answer> {
        let Some(first) = events.first() else {
            return Ok(Answer::default());
        };
        let (stage, sent_at) = (first.stage, Notes::of(&first.fields).sent_at);
        let session = first.session.clone();
        let session = || Session::new(&session, &self.project.root).ok();
        events.iter_mut().for_each(|event| self.name_tool(event));
        let identified = sent_at.and_then(|sent_at| self.identify(events, &sent_at, session()?));
        let stops = self
            .agent
            .abilities()
            .repeats_stop_reason
            .then(session)
            .flatten();
        if let (Some(session), EventKind::Prompt { is_typed, text, .. }) =
            (&stops, &mut events[0].kind)
        {
            *is_typed &= !session.is_stop_reason(text);
        }

        let mut answer = Answer::default();
        let (ordered, deciding) = self.strictest_first(events);
        for (index, event) in ordered.into_iter().enumerate() {
            // What stopped the dry run may have gone since, and then the other parts must still be judged.
            if index >= deciding && !answer.verdict.lets_run() {
                break;
            }
            let own = self.answer_with_implied(event)?;
            each(event, &own);
            answer = if own == answer {
                answer
            } else {
                answer.and(own)
            };
        }
        // Without these notes a result may be set beside the wrong start, or a stop blocked more often.
        match (stage, identified, stops) {
            (Stage::BeforeCall, Some((deliveries, id)), _) if !answer.verdict.lets_run() => {
                drop(deliveries.deny(&id))
            }
            (Stage::Stop, _, Some(session)) if answer.verdict.is_stop() => {
                drop(session.add_stop_reason(&answer.reason))
            }
            _ => {}
        }
        Ok(answer)
    }

    /// A patch runs whole or not at all. So if any part is stopped, no other may be counted or use up a grant.
    /// Also gives how many of the parts are to be judged whatever the answer.
    fn strictest_first<'e>(&self, events: &'e [Event<'e>]) -> (Vec<&'e Event<'e>>, usize) {
        if events.len() == 1 || events[0].stage != Stage::BeforeCall {
            return (events.iter().collect(), events.len());
        }
        self.is_dry_run.set(true);
        let stop = |event| Some(self.answer(event).verdict).filter(|verdict| !verdict.lets_run());
        let mut parts = Vec::from_iter(events.iter().map(|event| (stop(event), event)));
        self.is_dry_run.set(false);
        parts.sort_by_key(|(stop, _)| Reverse(*stop));
        let deciding = match parts[0].0 {
            None => parts.len(),
            // A person gets every part that needs her at once.
            Some(Verdict::Approve) => parts.partition_point(|(stop, _)| stop.is_some()),
            Some(_) => 1,
        };
        (
            parts.into_iter().map(|(_, event)| event).collect(),
            deciding,
        )
    }

    /// Without a place to remember them, calls are counted and never paired with their ends.
    fn identify(
        &self,
        events: &mut [Event],
        sent_at: &str,
        session: Session,
    ) -> Option<(Deliveries, String)> {
        let deliveries = Deliveries::new(session, &events[0].call()?.fingerprint());
        let is_end = events[0].stage != Stage::BeforeCall;
        let id = deliveries
            .identify(sent_at, is_end, &self.wiring_name())
            .ok()?;
        for (index, call) in events.iter_mut().filter_map(Event::call_mut).enumerate() {
            call.id = Some(record::part_id(&id, index));
        }
        Some((deliveries, id))
    }

    /// Tells this process from the others that get the same event.
    pub(super) fn wiring_name(&self) -> String {
        name_of(self.wiring) + if self.is_borrowed { " borrowed" } else { "" }
    }

    /// Of the names that an MCP tool may have, takes the one that the policy knows best.
    fn name_tool(&self, event: &mut Event) {
        let names = Notes::of(&event.fields).tools;
        let Some(call) = event
            .call_mut()
            .filter(|call| call.tool.is_mcp() && !names.is_empty())
        else {
            return;
        };
        let patterns: Vec<&ToolPattern> = self
            .policy
            .choosers()
            .flat_map(|chooser| &chooser.tools)
            .collect();
        let fit = |tool: &ToolId| {
            let matching = patterns.iter().filter(|pattern| pattern.matches(tool));
            let exactness = |pattern: &&ToolPattern| {
                (
                    !pattern.name.contains('*'),
                    pattern.server.as_deref() == tool.server(),
                )
            };
            matching.map(exactness).max()
        };
        let tools = names.iter().map(|name| ToolId::parse(name));
        let tools: Vec<ToolId> = tools
            .flat_map(|tool| [respelled(&tool, &patterns), tool])
            .collect();
        let best = tools.into_iter().rev().max_by_key(fit);
        call.tool = best.unwrap_or_else(|| call.tool.clone());
    }
}

/// As the policy spells it, since some clients turn each `-` into `_`.
fn respelled(tool: &ToolId, patterns: &[&ToolPattern]) -> ToolId {
    let spelled = |own: &str, part: fn(&ToolPattern) -> Option<&str>| {
        let known = || patterns.iter().filter_map(|pattern| part(pattern));
        let found = known()
            .find(|known| *known == own)
            .or_else(|| known().find(|known| known.replace('-', "_") == own));
        found.unwrap_or(own).to_owned()
    };
    let server = spelled(tool.server().unwrap_or(""), |pattern| {
        pattern.server.as_deref()
    });
    ToolId::parse(&tool::full_name(
        &server,
        &spelled(tool.name(), |pattern| Some(&pattern.name)),
    ))
}
