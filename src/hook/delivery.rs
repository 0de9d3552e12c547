//! All that a client sends at once: one event, or one for each file of a patch. Some clients leave out a call's id or
//! its server, and those are filled in here.

use std::cmp::Reverse;

use anyhow::Result;
use hookgate_core::policy::Policy;
use hookgate_core::{Answer, Event, EventKind, Stage, ToolId, ToolPattern, Verdict, tool};
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::variable;

use super::call_ids::CallIds;
use super::steps::Steps;
use super::{recorder, skills};
use crate::clients;
use crate::context::Context;
use crate::gate::Gate;

/// The strictest of the answers to the events, of which there is at least one.
pub fn answer(gate: &Gate, snapshot: &Snapshot, events: &mut [Event]) -> Result<Answer> {
    let (files, stage) = (&gate.files, events[0].stage);
    let session = Session::new(&events[0].session, &files.project.root)
        .ok()
        .filter(|_| !events[0].session.is_empty());
    let session = session.as_ref();
    events
        .iter_mut()
        .for_each(|event| resolve_tool_name(files.policy, event));
    let identified = session.and_then(|session| identify(events, session, &gate.wiring.name()));
    let stops = session.filter(|_| files.client.abilities().repeats_stop_reason);
    if let (Some(session), EventKind::Prompt { is_typed, text, .. }) = (stops, &mut events[0].kind)
    {
        *is_typed &= !session.is_stop_reason(text);
    }

    let contexts = Vec::from_iter(
        events
            .iter()
            .map(|event| Context::new(files, snapshot, event, session)),
    );
    let (ordered, deciding) = strictest_first(gate, contexts);
    let mut answer = Answer::default();
    for (index, context) in ordered.iter().enumerate() {
        // The reason that was foreseen to stop the patch may have gone since. Then the other parts must still be
        // judged.
        if index >= deciding && !answer.verdict.lets_run() {
            break;
        }
        let own = skills::add_calls(gate, context, Steps::new(gate, context).run())?;
        // A recording that fails must not change the verdict.
        let _ = variable("HOOKGATE_RECORD")
            .map(|file| recorder::record(&file, context.event, &own, gate));
        answer = if own == answer {
            answer
        } else {
            answer.and(own)
        };
    }
    // Without these notes a result may be set beside the wrong start, or a stop blocked more often.
    match (stage, identified, stops) {
        (Stage::BeforeCall, Some((ids, id)), _) if !answer.verdict.lets_run() => {
            drop(ids.deny(&id))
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
fn strictest_first<'a>(gate: &Gate, parts: Vec<Context<'a>>) -> (Vec<Context<'a>>, usize) {
    let count = parts.len();
    if count == 1 || parts[0].event.stage != Stage::BeforeCall {
        return (parts, count);
    }
    let stop = |part: &Context| {
        Some(Steps::new(gate, part).foresee(part.event.call()?).verdict)
            .filter(|verdict| !verdict.lets_run())
    };
    let mut parts = Vec::from_iter(parts.into_iter().map(|part| (stop(&part), part)));
    parts.sort_by_key(|(stop, _)| Reverse(*stop));
    let deciding = match parts[0].0 {
        None => count,
        // A person gets all the parts that need approval at once.
        Some(Verdict::Approve) => parts.partition_point(|(stop, _)| stop.is_some()),
        Some(_) => 1,
    };
    (parts.into_iter().map(|(_, part)| part).collect(), deciding)
}

/// Gives an id to calls that came without one. If that fails, they are counted and never paired with their ends.
fn identify<'s>(
    events: &mut [Event],
    session: &'s Session,
    wiring: &str,
) -> Option<(CallIds<'s>, String)> {
    let first = &events[0];
    let (sent_at, ids) = (
        first.sent_at.as_ref()?,
        CallIds::new(session, &first.call()?.fingerprint()),
    );
    let id = ids
        .identify(sent_at, first.stage != Stage::BeforeCall, wiring)
        .ok()?;
    for (index, call) in events.iter_mut().filter_map(Event::call_mut).enumerate() {
        call.id = Some(clients::part_id(&id, index));
    }
    Some((ids, id))
}

/// Where an MCP tool may have one of several names, chooses the one that the policy matches most exactly.
fn resolve_tool_name(policy: &Policy, event: &mut Event) {
    let Some(call) = event
        .call_mut()
        .filter(|call| call.tool.is_mcp() && !call.possible_names.is_empty())
    else {
        return;
    };
    let patterns: Vec<&ToolPattern> = policy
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
    let tools = call.possible_names.iter().map(|name| ToolId::parse(name));
    let tools: Vec<ToolId> = tools
        .flat_map(|tool| [respelled(&tool, &patterns), tool])
        .collect();
    let best = tools.into_iter().rev().max_by_key(fit);
    call.tool = best.unwrap_or_else(|| call.tool.clone());
}

/// The tool as the policy spells it, since some clients turn each `-` into `_`.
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
