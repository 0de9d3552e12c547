//! The queue and the handoff. maud escapes every value, and nothing here is marked as markup.

use anyhow::Result;
use maud::{DOCTYPE, Markup, html};
use serde_json::Value;

use super::access::Visitor;
use crate::ledger::Ledger;
use crate::model::text::{name_of, one_line};
use crate::model::{RequestKind, Status};
use crate::report::{Handoff, Listing, amount, clock, plain, tool_name};

const PAGE_SIZE: usize = 50;

pub fn layout(title: &str, visitor: Option<&Visitor>, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · hookgate" }
                link rel="stylesheet" href="/inbox.css";
                script src="/inbox.js" defer {}
            }
            body {
                header {
                    strong { "hookgate" }
                    @if let Some(visitor) = visitor {
                        nav aria-label="Main" {
                            @for (name, address) in [("Queue", "/"), ("Overview", "/overview"), ("Audit", "/audit")] {
                                a href=(address) aria-current=[(name == title).then_some("page")] { (name) }
                            }
                        }
                        form method="post" action="/sign-out" { span.quiet { (visitor.name) } " " button { "Sign out" } }
                    }
                }
                main { h1 { (title) } (content) }
            }
        }
    }
}

pub fn notice(visitor: Option<&Visitor>, text: &str) -> Markup {
    layout(
        "Nothing was changed",
        visitor,
        html! { p role="alert" { (text) } a href="/" { "Back to the queue" } },
    )
}

pub fn sign_in(was_refused: bool, request: Option<i64>) -> Markup {
    let form = html! {
        form.card method="post" action="/sign-in" {
            @if was_refused { p.bad role="alert" { "That token is unknown or revoked. Ask for a new one." } }
            @if let Some(id) = request { input type="hidden" name="request" value=(id); }
            label for="token" { "Your token" }
            input #token name="token" type="password" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
        }
    };
    layout("Sign in", None, form)
}

/// `3 d`, `4 h`, `12 min`.
pub fn duration(milliseconds: i64) -> String {
    let (length, unit) = [
        (172_800_000, (86_400_000, "d")),
        (7_200_000, (3_600_000, "h")),
        (120_000, (60_000, "min")),
    ]
    .into_iter()
    .find_map(|(from, unit)| (milliseconds >= from).then_some(unit))
    .unwrap_or((1000, "s"));
    format!("{} {unit}", milliseconds.max(0) / length)
}

fn heading(request: &Listing) -> String {
    match request.kind {
        RequestKind::Approval => {
            format!("{} {}", tool_name(&request.tool), amount(&request.amounts))
        }
        RequestKind::Case if request.tool.is_empty() => request.title(),
        RequestKind::Case => format!("The run was halted at {}", tool_name(&request.tool)),
    }
}

/// A case that no call opened has only its rule's words.
fn gist(request: &Listing) -> String {
    let words = request.held_by.first().filter(|_| request.input.is_null());
    words.map_or_else(|| plain(&request.input), |hold| hold.reason.clone())
}

pub fn queue(visitor: &Visitor, ledger: &Ledger, after: i64) -> Result<Markup> {
    let mut requests = ledger.queue(true, after, PAGE_SIZE as i64 + 1)?;
    let next = requests
        .split_off(PAGE_SIZE.min(requests.len()))
        .first()
        .and(requests.last())
        .map(|last| last.id);
    let now = ledger.now()?;
    let content = html! {
        p #stale.bad role="status" hidden { "The queue could not be refreshed. Trying again." }
        div #live {
            @if requests.is_empty() { p.card { "Nothing is waiting. New requests appear here by themselves." } }
            ol.queue {
                @for request in requests.into_iter().map(Listing::of) {
                    li { a.card id=(request.id) href={ "/requests/" (request.id) } {
                        span.line {
                            strong { (heading(&request)) }
                            span.quiet { (request.id) " · waiting " (duration((now - request.opened_at).num_milliseconds())) }
                        }
                        span { span.tag { (name_of(request.kind)) ": " (request.rule) } " " (one_line(&gist(&request), 160)) }
                    } }
                }
            }
            @if let Some(next) = next { a href={ "/?after=" (next) } { "Newer requests" } }
        }
    };
    Ok(layout("Queue", Some(visitor), content))
}

fn fields(value: &Value) -> Markup {
    html! { dl { @for (name, field) in value.as_object().into_iter().flatten() {
        dt { (one_line(name, 100)) } dd { (one_line(&plain(field), usize::MAX)) }
    } } }
}

pub fn handoff(visitor: &Visitor, handoff: &Handoff) -> Markup {
    let request = &handoff.request;
    let content = html! {
        p.quiet { (request.id) " · " (name_of(request.status)) " · opened " (clock(request.opened_at)) " · session " (request.session) }
        div.columns {
            div {
                section.card {
                    h2 { "Why it needs you" }
                    ul { @for hold in &request.held_by { li { span.tag { (hold.rule) } " " (hold.reason) } } }
                    @if !request.tool.is_empty() { h2 { "The call" } (fields(&request.call_fields())) }
                    ul.quiet { @for line in request.amount_lines() { li { (line) } } }
                }
                @if !handoff.summary.is_null() { section.card { h2 { "Claude's summary" } (fields(&handoff.summary)) } }
                (decision(visitor, handoff))
            }
            div {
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
                        li { a href={ "/requests/" (other.id) } { (heading(other)) } ", " (other.decision_line().unwrap_or_default()) }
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
    };
    layout(&heading(request), Some(visitor), content)
}

fn decision(visitor: &Visitor, handoff: &Handoff) -> Markup {
    let request = &handoff.request;
    html! {
        @if request.status == Status::Open {
            form.card method="post" {
                h2 { "Your decision" }
                input type="hidden" name="key" value=(visitor.form_key);
                label for="note" { "Note, for Claude and the log" }
                textarea #note name="note" rows="2" maxlength="1000" {}
                @if request.kind == RequestKind::Case {
                    button.primary name="action" value="approve" { "Close the case" }
                } @else {
                    button.primary name="action" value="approve" { "Approve" } " " button name="action" value="reject" { "Reject" }
                }
            }
        } @else {
            section.card role="status" {
                h2 { "Decision" }
                p { (request.decision_line().unwrap_or_else(|| "None was needed.".into())) }
                p.quiet { "To resume the session: " code { (handoff.resume) } }
            }
        }
    }
}
