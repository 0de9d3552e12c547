//! One request: who, how much, why and what Claude recommends, with the decision beside them and the evidence below.

use anyhow::Result;
use hookgate_approvals::{Handoff, Listing, Queue};
use hookgate_core::text::one_line;
use hookgate_core::{Request, StepKind};
use hookgate_report::{call_line, plain, tool_name};
use maud::{Markup, html};
use serde_json::Value;

use super::access::Visitor;
use super::draft::Draft;
use super::lists::ListQuery;
use super::pages::{layout, live, state};
use super::words::{self, fields, gist, label, time};
use super::{charts, decision};

/// `alert` says why the visitor's last choice was refused.
pub fn page(
    visitor: &Visitor,
    queue: &Queue,
    request: &Request,
    list: &ListQuery,
    draft: &Draft,
    alert: Option<&str>,
) -> Result<Markup> {
    let handoff = queue.handoff(request)?;
    let listing = &handoff.request;
    let content = html! {
        p.line {
            span { (state(listing)) " " span.quiet { (listing.id) " · opened " (time(listing.opened_at)) } }
            a #next href={ "/next?after=" (request.id.max(0)) "&" (list.query()) } { "Next request" }
        }
        div.request {
            div #lead { (lead(request, &handoff)) }
            div #decision { (related(&handoff.related)) (decision::form(visitor, request, &handoff, list, draft)) (history(&handoff)) }
            div #evidence { (amounts(&handoff)) (evidence(&handoff)) }
        }
    };
    let content = html! {
        @if let Some(alert) = alert { p.card.bad role="alert" { (alert) } }
        @if draft.is_recorded { p #recorded.card role="status" { "Your decision is recorded." } }
        (live(&handoff.version(), &change_notice(listing), content))
    };
    Ok(layout(&listing.title, Some(visitor), content))
}

/// Tells a visitor who had the page open what has changed.
fn change_notice(request: &Listing) -> String {
    match request
        .decisions()
        .last()
        .filter(|_| !request.request_state.is_open())
    {
        Some(step) => format!(
            "Already {} by {}.",
            step.verb(request.kind),
            one_line(&step.by, 100)
        ),
        None => {
            "This request has changed while you had it open. The page shows it as it is now.".into()
        }
    }
}

/// Splits Claude's summary into its recommendation and the other fields.
fn split_summary(summary: &Value) -> (Option<Value>, Value) {
    let mut rest = summary.clone();
    let recommended = rest.as_object_mut().and_then(|fields| {
        let name = fields
            .keys()
            .find(|name| name.contains("recommend") || name.contains("suggest"))?
            .clone();
        fields.shift_remove(&name)
    });
    (recommended, rest)
}

fn lead(request: &Request, handoff: &Handoff) -> Markup {
    let listing = &handoff.request;
    let asked = request.change().and(request.detail.call.amount());
    let about = gist(&listing.call_fields(), listing.amount.as_ref());
    let last = listing
        .steps
        .last()
        .filter(|last| !last.note.is_empty() && listing.request_state.is_in_doubt());
    html! {
        @if let Some(advice) = listing.attention { div.card.attention.trouble[listing.request_state.is_in_doubt()] {
            @if let Some(last) = last { div { "The provider said: " q { (words::answer(last)) } } }
            (advice)
        } }
        section.card { dl.lead {
            @if !listing.customer.is_empty() { dt { "Who" } dd { (listing.customer) } }
            @if let Some(amount) = &listing.amount { dt { "How much" } dd {
                strong { (amount) } @if let Some(asked) = asked { ", lowered from " (asked) }
            } }
            @if !listing.held_by.is_empty() { dt { "Why" } dd { ul {
                @for (rule, words) in handoff.reasons() { li { (words) " " span.quiet { (rule) } } }
                @for obstacle in handoff.obstacles() { li.bad { (obstacle) } }
            } } }
            @if let Some(advice) = split_summary(&handoff.summary).0 { dt { "Claude recommends" } dd { (one_line(&plain(&advice), usize::MAX)) } }
            @if !about.is_empty() { dt { (label(&tool_name(&listing.tool))) } dd { (about) } }
        } }
    }
}

/// Refusals come first, since they are what an approver must not miss.
fn related(others: &[Listing]) -> Markup {
    let mut others = Vec::from_iter(others.iter().rev());
    others.sort_by_key(|other| (!other.is_refusal(), !other.request_state.is_pending()));
    let is_warning = others
        .first()
        .is_some_and(|other| other.is_refusal() || other.request_state.is_pending());
    html! { @if !others.is_empty() { section #related.card.attention[is_warning] {
        h2 { "Other requests for this order, customer or conversation" }
        ul { @for other in others { li {
            a href={ "/requests/" (other.id) } { (other.title) } " " (state(other)) " "
            span.quiet { (other.id) " · " (gist(&other.input, other.amount.as_ref())) }
            @for step in other.decisions() { div { (words::step(step, other.kind)) } }
        } } }
    } } }
}

fn amounts(handoff: &Handoff) -> Markup {
    let lines = handoff.amount_lines();
    html! { @if !lines.is_empty() { section.card {
        h2 { (handoff.amounts_heading()) }
        ul { @for (sum, line) in lines { li { (line) (charts::limit(sum)) } } }
        p.quiet {
            (charts::key("refused", "counted before")) (charts::key("unconfirmed", "asked for elsewhere"))
            (charts::key("paid", "this call, within the limit")) (charts::key("waiting", "this call, past it")) (charts::key("mark", "the limit"))
        }
    } } }
}

fn evidence(handoff: &Handoff) -> Markup {
    let request = &handoff.request;
    html! {
        @if !handoff.summary.is_null() { section.card { h2 { "Claude's summary" } (fields(&split_summary(&handoff.summary).1, None)) } }
        @if !request.input.is_null() { section.card {
            h2 { "The call: " (label(&tool_name(&request.tool))) } (fields(&request.call_fields(), request.amount.as_ref()))
        } }
        section.card {
            h2 { "What was verified" }
            @if handoff.facts.is_empty() { p { "Nothing." } }
            @for cached in &handoff.facts {
                h3 { (label(cached.fact.name.rsplit(':').next().unwrap_or(""))) " " (plain(&cached.fact.key)) " " span.quiet { (time(cached.fact.earned_at)) } }
                (fields(&cached.fact.value, None))
            }
        }
        details.card {
            summary { "The calls as they were made" }
            p.quiet { "Session " (request.session) }
            @if let Some(asked) = &request.asked_input { p { "Claude had asked for " code { (one_line(&call_line(&request.tool, asked), usize::MAX)) } } }
            ol.timeline { @for step in &handoff.timeline {
                li.stopped[step.verdict.is_stop()] {
                    code { (one_line(&step.subject(), 300)) }
                    div.quiet { (time(step.at)) " · " (one_line(&step.ending(), 300)) }
                }
            } }
        }
    }
}

fn history(handoff: &Handoff) -> Markup {
    let request = &handoff.request;
    let changed = request.steps.iter().rposition(|step| !step.set.is_empty());
    html! { @if !request.steps.is_empty() || !request.lacking.is_empty() { section #history.card {
        h2 { "What has happened" }
        ol.timeline {
            @for (index, step) in request.steps.iter().enumerate() { li {
                (words::step(step, request.kind))
                @if Some(index) < changed && step.step == StepKind::Approved { ". It no longer counts, since the amount was changed." }
            } }
            @for approvers in &request.lacking { li { "It still needs " (approvers) "." } }
        }
        @if !request.request_state.is_open() && request.request_state.outcome.is_none() {
            @if let Some(resume) = &handoff.resume { details { summary { "Resume the session" } code { (resume) } } }
        }
    } } }
}
