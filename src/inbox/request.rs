//! One request: the evidence, and then what can be done about it.

use anyhow::Result;
use maud::{Markup, html};
use serde_json::Value;

use super::access::Visitor;
use super::form::Draft;
use super::pages::{layout, live, state};
use crate::model::text::one_line;
use crate::model::{Request, RequestKind, StepKind};
use crate::queue::{Queue, amount_field};
use crate::report::{Handoff, clock, leaves, plain, tool_name};

/// Each button's value, its step and its words. A request shows those that can follow.
pub const ACTIONS: &[(&str, StepKind, &str)] = &[
    ("approve", StepKind::Approved, "Approve"),
    ("reject", StepKind::Rejected, "Reject"),
    ("revoke", StepKind::Revoked, "Revoke the approval"),
    ("succeeded", StepKind::Succeeded, "It succeeded"),
    ("failed", StepKind::Failed, "It failed"),
    ("never-ran", StepKind::NeverRan, "It never ran"),
];

fn fields(value: &Value) -> Markup {
    let lines =
        |text: &str| Vec::from_iter(text.lines().map(|line| one_line(line, usize::MAX))).join("\n");
    html! {
        @if value.is_object() || value.is_array() {
            dl { @for (name, text) in leaves(value) { dt { (one_line(&name, usize::MAX)) } dd { (lines(&text)) } } }
        } @else { p { (lines(&plain(value))) } }
    }
}

/// `alert` says why the visitor's last choice was refused.
pub fn page(
    visitor: &Visitor,
    queue: &Queue,
    request: &Request,
    draft: &Draft,
    alert: Option<&str>,
) -> Result<Markup> {
    let handoff = queue.handoff(request)?;
    let (listing, version) = (&handoff.request, handoff.version());
    let content = html! {
        p { (state(listing)) " " span.quiet { (listing.id) " · opened " (clock(listing.opened_at)) " · session " (listing.session) } }
        @if let Some(advice) = listing.attention { p.card.attention { (advice) } }
        div.request {
            div.call { (call(&handoff)) }
            div.evidence { (evidence(&handoff)) }
            div.decision { (history(&handoff)) (form(visitor, request, &handoff, draft)) }
        }
    };
    let content = html! { @if let Some(alert) = alert { p.card.bad role="alert" { (alert) } } (live(&version, content)) };
    Ok(layout(&listing.title, Some(visitor), content))
}

fn call(handoff: &Handoff) -> Markup {
    let (request, amounts) = (&handoff.request, handoff.amount_lines());
    html! {
        section.card {
            h2 { @if request.standing.is_open() { "Why it needs you" } @else { "Why it needed a person" } }
            ul { @for (rule, words) in handoff.reasons() { li { (words) " " span.quiet { (rule) } } } }
            @for obstacle in handoff.obstacles() { p.bad { (obstacle) } }
            @if !request.tool.is_empty() { h2 { "The call: " (tool_name(&request.tool)) } (fields(&request.call_fields())) }
            @if let Some(asked) = &request.asked_input { h2 { "Claude had asked for" } (fields(asked)) }
            @if !amounts.is_empty() { h2 { (handoff.amounts_heading()) } ul { @for line in amounts { li { (line) } } } }
        }
        @if !handoff.summary.is_null() { section.card { h2 { "Claude's summary" } (fields(&handoff.summary)) } }
    }
}

fn evidence(handoff: &Handoff) -> Markup {
    html! {
        section.card {
            h2 { "What was verified" }
            @if handoff.facts.is_empty() { p { "Nothing." } }
            @for known in &handoff.facts {
                h3 { (known.title()) } (fields(&known.fact.value))
                p.quiet { "From " (known.earned_by) " at " (clock(known.fact.earned_at)) }
            }
        }
        @if !handoff.earlier_rejections.is_empty() { section.card {
            h2 { "Earlier rejections" }
            ul { @for other in &handoff.earlier_rejections {
                li { a href={ "/requests/" (other.id) } { (other.title) } " (" (one_line(&plain(&other.input), 160)) "), " (other.history().pop().unwrap_or_default()) }
            } }
        } }
        section.card {
            h2 { "Timeline" }
            ol.timeline { @for step in &handoff.timeline {
                li.stopped[step.verdict.is_stop()] {
                    code { (one_line(&step.subject(), 140)) }
                    div.quiet { (step.at.format("%H:%M:%S")) " · " (one_line(&step.ending(), 300)) }
                }
            } }
        }
    }
}

fn history(handoff: &Handoff) -> Markup {
    let (lines, standing) = (handoff.request.history(), handoff.request.standing);
    html! { @if !lines.is_empty() { section.card {
        h2 { "Decision" }
        ol.timeline { @for line in lines { li { (line) } } }
        @if !standing.is_open() && standing.outcome.is_none() { p.quiet { "To resume the session: " code { (handoff.resume) } } }
    } } }
}

fn form(visitor: &Visitor, request: &Request, handoff: &Handoff, draft: &Draft) -> Markup {
    let standing = request.standing();
    let actions = ACTIONS.iter().filter(|(_, kind, _)| standing.allows(*kind));
    let buttons =
        Vec::from_iter(
            actions.filter_map(|(value, kind, words)| match (request.kind, kind) {
                (RequestKind::Case, StepKind::Approved) => Some((value, "Close the case")),
                (RequestKind::Case, _) => None,
                (RequestKind::Approval | RequestKind::Payment, _) => Some((value, *words)),
            }),
        );
    let may_lower = standing.is_open()
        && request.kind == RequestKind::Approval
        && amount_field(request).is_some();
    html! { @if !buttons.is_empty() {
        form.card method="post" action={ "/requests/" (handoff.request.id) } {
            h2 { @if standing.outcome.is_some() { "How did it end?" } @else { "Your decision" } }
            // Enter in a field presses the first button, and must decide nothing.
            button hidden disabled {}
            input type="hidden" name="key" value=(visitor.form_key);
            input type="hidden" name="version" value=(handoff.version());
            @if let Some(amount) = handoff.request.amount.as_ref().filter(|_| may_lower) {
                label for="amount" { "Amount, if less than " (amount) }
                input #amount name="amount" inputmode="decimal" autocomplete="off" value=(draft.amount);
            }
            label for="note" { "Note, for Claude and the log" }
            textarea #note name="note" rows="2" maxlength="1000" { (draft.note) }
            @for (value, words) in buttons { button.primary[*value == "approve"] name="action" value=(value) { (words) } " " }
            @if standing.outcome.is_some() { p.quiet { "If it never ran, its amount and its approval are given back." } }
        }
    } }
}
