//! The queue and the history.

use anyhow::Result;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::access::Visitor;
use super::cache::Cache;
use super::pages::{duration, layout, live, state};
use crate::model::text::{counted, one_line};
use crate::model::{Expiry, Request, Standing, Time};
use crate::queue::Queue;
use crate::report::search::{STATUSES, Search};
use crate::report::{Listing, clock, plain};

const PAGE_SIZE: usize = 50;
/// The queue shows the oldest few of those that need attention, and the history has the rest.
const MAX_ATTENTION: usize = 5;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Place {
    after: i64,
    before: Option<i64>,
    status: String,
    search: String,
}

fn cards(requests: &[Request], expiry: Expiry, now: Time) -> Markup {
    let card = |request: Listing| {
        // A case that no call opened has only its rule's words.
        let words = request.held_by.first().filter(|_| request.input.is_null());
        let gist = words.map_or_else(|| plain(&request.input), |hold| hold.reason.clone());
        html! { li { a.card id=(request.id) href={ "/requests/" (request.id) } {
            span.line {
                span { strong { (request.title) } " " (state(&request)) }
                span.quiet { (request.id) " · " @if request.standing.is_pending() {
                    "waiting " (duration((now - request.since).num_milliseconds()))
                } @else { (clock(request.since)) } }
            }
            span { (one_line(&gist, 160)) }
            div.quiet {
                (Vec::from_iter(request.held_by.iter().map(|hold| hold.rule.as_str())).join(", "))
                @if let Some(decided) = &request.decision { " · decided by " (one_line(&decided.by, 100)) }
                @for approvers in &request.lacking { " · needs " (approvers) }
            }
        } } }
    };
    html! { ol.queue { @for request in requests { (card(Listing::of(request, expiry))) } } }
}

/// The last id of a page that has another after it.
fn cut(requests: &mut Vec<Request>) -> Option<i64> {
    let has_more = requests.len() > PAGE_SIZE;
    requests.truncate(PAGE_SIZE);
    requests.last().filter(|_| has_more).map(|last| last.id)
}

pub fn queue(visitor: &Visitor, queue: &Queue, cache: &mut Cache, place: &Place) -> Result<Markup> {
    let ids = |cache: &Cache, is_wanted: fn(Standing) -> bool, after, count| {
        let wanted = cache
            .pending()
            .filter(|(id, standing)| *id > after && is_wanted(*standing));
        Vec::from_iter(wanted.map(|(id, _)| id).take(count))
    };
    let mut open = cache.load(queue.ledger, |cache| {
        ids(cache, Standing::is_open, place.after, PAGE_SIZE + 1)
    })?;
    let attention = cache.load(queue.ledger, |cache| {
        ids(cache, Standing::needs_attention, 0, MAX_ATTENTION)
    })?;
    let [all_open, all_attention] = [Standing::is_open, Standing::needs_attention]
        .map(|is| ids(cache, is, 0, usize::MAX).len());
    let (next, expiry) = (cut(&mut open), queue.expiry()?);
    let content = html! {
        @if !attention.is_empty() && place.after == 0 {
            h2 { "Approved, and needing attention (" (all_attention) ")" }
            (cards(&attention, expiry, cache.now))
            @if all_attention > attention.len() { p { a href="/history?status=attention" { "See all that need attention" } } }
        }
        h2 { "Waiting for a decision (" (all_open) ")" }
        @if all_open == 0 {
            p.card { @if all_attention == 0 { "Nothing is waiting. " } "New requests appear here by themselves." }
        } @else if open.is_empty() {
            p.card { "This page has emptied. Earlier pages still hold " (counted(all_open, "request")) "." }
        }
        (cards(&open, expiry, cache.now))
        p.line {
            @if place.after > 0 { a href="/" { "Back to the first page" } }
            @if let Some(next) = next { a href={ "/?after=" (next) } { "Newer requests" } }
        }
    };
    Ok(layout("Queue", Some(visitor), live("", content)))
}

pub fn history(
    visitor: &Visitor,
    queue: &Queue,
    cache: &mut Cache,
    place: &Place,
) -> Result<Markup> {
    let expiry = queue.expiry()?;
    let (search, before) = (
        Search::new(&place.status, &place.search, expiry),
        place.before.unwrap_or(i64::MAX),
    );
    let mut found = cache.load(queue.ledger, |cache| {
        cache.search(&search, before).take(PAGE_SIZE + 1).collect()
    })?;
    let next = cut(&mut found);
    let [status, text] =
        [&place.status, &place.search].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
    let first_page = format!("/history?status={status}&search={text}");
    let content = html! {
        form.card.search role="search" action="/history" {
            label { "Search by customer, order or person" input type="search" name="search" value=(place.search); }
            label { "Status" select name="status" {
                option value="" { "Any" }
                @for (name, words, _) in STATUSES { option value=(name) selected[*name == place.status] { (words) } }
            } }
            button.primary { "Search" }
        }
        @if found.is_empty() { p.card { "No request is found. Try fewer words, or any status." } }
        (cards(&found, expiry, cache.now))
        p.line {
            @if place.before.is_some() { a href=(first_page) { "Back to the newest" } }
            @if let Some(next) = next { a href={ (first_page) "&before=" (next) } { "Older requests" } }
        }
    };
    Ok(layout("History", Some(visitor), content))
}
