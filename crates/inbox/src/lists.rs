//! The queue and the history.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use chrono::TimeDelta;
use hookgate_approvals::search::{STATUSES, Search, Words};
use hookgate_approvals::{Listing, Queue};
use hookgate_core::text::{counted, one_line};
use hookgate_core::{Expiry, Request, RequestKind, RequestState, Time};
use maud::{Markup, html};
use serde::Deserialize;

use super::access::Visitor;
use super::cache::{Cache, CachedRequest};
use super::chain::Checked;
use super::pages::{choice, duration, layout, live, query, state};
use super::period::{Period, start};
use super::{audit, runs, trouble, words};

const PAGE_SIZE: usize = 50;
/// Beside the open requests, the queue shows this many of each other kind. A link leads to the rest.
const MAX_BESIDE: usize = 10;
/// Most calls have their result within this time, and would only flash by.
const USUAL_CALL: TimeDelta = TimeDelta::seconds(3);
const SORTS: [(&str, &str); 3] = [
    ("", "Oldest first"),
    ("newest", "Newest first"),
    ("largest", "Largest first"),
];

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct ListQuery {
    /// Pages count from 0.
    page: usize,
    status: String,
    search: String,
    rule: String,
    sort: String,
    /// The visitor has just decided the request with this id.
    after: i64,
}

impl ListQuery {
    pub fn query(&self) -> String {
        query(&[
            ("search", &self.search),
            ("status", &self.status),
            ("rule", &self.rule),
            ("sort", &self.sort),
        ])
    }

    /// Takes one id more than a page holds, which shows whether another page follows.
    fn page_of(&self, ids: impl Iterator<Item = i64>) -> Vec<i64> {
        ids.skip(self.page.saturating_mul(PAGE_SIZE))
            .take(PAGE_SIZE + 1)
            .collect()
    }

    /// Cuts `found` to one page, and links to the first and the next.
    fn links(&self, path: &str, found: &mut Vec<Request>) -> Markup {
        let (has_more, query) = (found.len() > PAGE_SIZE, self.query());
        found.truncate(PAGE_SIZE);
        html! { p.line {
            @if self.page > 0 { a href={ (path) "?" (query) } { "Back to the first page" } }
            @if has_more { a href={ (path) "?" (query) "&page=" (self.page + 1) } { "Next page" } }
        } }
    }

    /// Lists the pending requests that match the visitor's search, in the order that the visitor chose.
    fn pending(&self, cache: &Cache, is_wanted: impl Fn(RequestState) -> bool) -> Vec<i64> {
        let words = Words::new(&self.search);
        let wanted = cache.pending().filter(|cached| {
            is_wanted(cached.state) && (self.rule.is_empty() || cached.rules.contains(&self.rule))
        });
        let mut found: Vec<(usize, &CachedRequest)> = wanted
            .filter_map(|cached| Some((words.rank(&cached.text)?, cached)))
            .collect();
        match self.sort.as_str() {
            "newest" => {
                found.sort_by_key(|(rank, cached)| (*rank, Reverse((cached.at, cached.id))))
            }
            "largest" => found.sort_by_key(|(rank, cached)| (*rank, Reverse(cached.size))),
            _ => found.sort_by_key(|(rank, cached)| (*rank, cached.at)),
        }
        found.iter().map(|(_, cached)| cached.id).collect()
    }

    /// Gives the address of the next request that waits, or else that of the queue.
    pub fn next(&self, cache: &Cache) -> String {
        let mut open = self.pending(cache, RequestState::is_open);
        open.retain(|id| *id != self.after);
        let later = open
            .iter()
            .find(|id| **id > self.after && self.sort.is_empty());
        later.or(open.first()).map_or_else(
            || format!("/?{}", self.query()),
            |id| address(&Request::name_for(*id), &self.query()),
        )
    }
}

/// The query goes along, so that the next request is one of the same list.
fn address(name: &str, query: &str) -> String {
    format!(
        "/requests/{name}{}{query}",
        if query.is_empty() { "" } else { "?" }
    )
}

fn cards(requests: &[Request], expiry: Expiry, now: Time, query: &str) -> Markup {
    let card = |request: Listing| {
        // A case that no call opened has only its rule's words.
        let words = request.held_by.first().filter(|_| request.input.is_null());
        let gist = words.map_or_else(
            || words::gist(&request.input, request.amount.as_ref()),
            |hold| one_line(&hold.reason, 200),
        );
        let why = request
            .held_by
            .iter()
            .map(|hold| &hold.why)
            .find(|why| !why.is_empty());
        let is_in_doubt = request.request_state.is_in_doubt();
        html! { li id={ "item-" (request.id) } { a.card.trouble[is_in_doubt] id=(request.id) href=(address(&request.id, query)) {
            span.line {
                span { strong { (request.title) } " " (state(&request)) " " (request.customer) }
                span.quiet { (request.id) " · " @if request.request_state.is_pending() {
                    "waiting " (duration((now - request.since).num_milliseconds()))
                } @else { (words::time(request.since)) } }
            }
            span.quiet { (gist) }
            @if is_in_doubt {
                @if let Some(last) = request.steps.last().filter(|last| !last.note.is_empty()) { div { "The provider said: " q { (words::answer(last)) } } }
                div { (request.attention.unwrap_or("")) }
            } @else { div.quiet {
                @match why {
                    Some(why) => (why),
                    None => (Vec::from_iter(request.held_by.iter().map(|hold| hold.rule.as_str())).join(", ")),
                }
                @if let Some(decided) = &request.decision { " · decided by " (one_line(&decided.by, 100)) }
                @for approvers in &request.lacking { " · needs " (approvers) }
            } }
        } } }
    };
    html! { ol.queue { @for request in requests { (card(Listing::of(request, expiry))) } } }
}

/// Shows what needs attention. The visitor's search does not narrow it.
fn trouble(queue: &Queue, cache: &mut Cache, checked: Option<&Checked>) -> Result<Markup> {
    let (now, period) = (cache.now, Period::ending(cache.now.date_naive()));
    let is_in_doubt = |state: RequestState| {
        state.is_in_doubt()
            && (state.kind != RequestKind::Payment
                || state.has_result
                || now - state.since > USUAL_CALL)
    };
    let in_doubt = |cache: &Cache| ListQuery::default().pending(cache, is_in_doubt);
    let payments = cache.load(queue.ledger, |cache| {
        in_doubt(cache).into_iter().take(PAGE_SIZE).collect()
    })?;
    let problems = Vec::from_iter(
        cache
            .runs()
            .find(period, "problem", &Words::new(""), i64::MAX),
    );
    let of_ledger = trouble::of_ledger(queue, checked, Some(start(period.first)))?;
    let count = in_doubt(cache).len() + problems.len() + of_ledger.len();
    if count == 0 {
        return Ok(html! {});
    }
    let rows = runs::load(queue.ledger, &problems[..problems.len().min(MAX_BESIDE)])?;
    Ok(html! { section #trouble {
        h2.bad { "Trouble that needs attention (" (count) ")" }
        (trouble::cards(&of_ledger))
        @for row in &rows { div.card.trouble { (audit::call(row)) div { "Ask the provider whether it was paid, or paid twice." } } }
        @if problems.len() > rows.len() { p { a href="/audit?outcome=problem" { "See all " (problems.len()) " calls that should not have run" } } }
        (cards(&payments, queue.expiry()?, now, ""))
        @if in_doubt(cache).len() > payments.len() { p { a href="/history?status=attention" { "See all that need attention" } } }
    } })
}

pub fn queue(
    visitor: &Visitor,
    queue: &Queue,
    cache: &mut Cache,
    checked: Option<&Checked>,
    list: &ListQuery,
) -> Result<Markup> {
    let mut open = cache.load(queue.ledger, |cache| {
        list.page_of(list.pending(cache, RequestState::is_open).into_iter())
    })?;
    let unused = cache.load(queue.ledger, |cache| {
        list.pending(cache, RequestState::is_unused)
            .into_iter()
            .take(MAX_BESIDE)
            .collect()
    })?;
    let [all_open, all_unused] =
        [RequestState::is_open, RequestState::is_unused].map(|is| list.pending(cache, is).len());
    let (links, expiry, is_narrowed) = (
        list.links("/", &mut open),
        queue.expiry()?,
        !list.search.is_empty() || !list.rule.is_empty(),
    );
    let trouble = trouble(queue, cache, checked)?;
    let rules = BTreeSet::from_iter(
        cache
            .pending()
            .flat_map(|cached| &cached.rules)
            .chain([&list.rule])
            .filter(|rule| !rule.is_empty()),
    );
    let content = html! {
        @if !cache.is_whole() { p.card { "The inbox is still reading the ledger. You can decide requests now, and the other pages will open when it is done." } }
        (trouble)
        h2 #waiting { "Waiting for a decision (" (all_open) ")" }
        @if all_unused > 0 { p.quiet { a href="#unused" { (counted(all_unused, "more request")) } " approved, and not yet paid." } }
        form #narrow.search role="search" action="/" {
            label { "Search by customer, order or person" input type="search" name="search" value=(list.search); }
            (choice("Held by", "rule", &list.rule, [("", "Any rule")].into_iter().chain(rules.iter().map(|rule| (rule.as_str(), rule.as_str())))))
            (choice("Sort", "sort", &list.sort, SORTS))
            button { "Search" }
        }
        @if all_open == 0 && is_narrowed {
            p.card { "No waiting request is found. " a href={ "/history?" (list.query()) } { "Search the history" } }
        } @else if all_open == 0 {
            p.card { @if cache.pending().next().is_none() { "Nothing is waiting. " } "New requests appear here by themselves." }
        } @else if open.is_empty() {
            p.card { "This page has emptied. Earlier pages still hold " (counted(all_open, "request")) "." }
        }
        div #open { (cards(&open, expiry, cache.now, &list.query())) (links) }
        @if all_unused > 0 { section #unused {
            h2 { "Approved, and not yet paid (" (all_unused) ")" }
            p.quiet { "Claude makes the call when its session goes on." }
            (cards(&unused, expiry, cache.now, ""))
            @if all_unused > unused.len() { p { a href="/history?status=attention" { "See them all" } } }
        } }
    };
    Ok(layout("Queue", Some(visitor), live("", "", content)))
}

pub fn history(
    visitor: &Visitor,
    queue: &Queue,
    cache: &mut Cache,
    list: &ListQuery,
) -> Result<Markup> {
    let expiry = queue.expiry()?;
    let search = Search::new(&list.status, &list.search, expiry);
    let mut found = cache.load(queue.ledger, |cache| {
        let found = cache
            .all()
            .filter_map(|cached| Some((search.rank(cached.state, &cached.text)?, cached.id)));
        if search.words.is_empty() {
            return list.page_of(found.map(|(_, id)| id));
        }
        let mut ranked = Vec::from_iter(found);
        ranked.sort_by_key(|(rank, _)| *rank);
        list.page_of(ranked.into_iter().map(|(_, id)| id))
    })?;
    let links = list.links("/history", &mut found);
    let statuses = STATUSES.iter().map(|(name, words, _)| (*name, *words));
    let content = html! {
        form.card.search role="search" action="/history" {
            label { "Search by customer, order or person" input type="search" name="search" value=(list.search); }
            (choice("Status", "status", &list.status, [("", "Any")].into_iter().chain(statuses)))
            button.primary { "Search" }
        }
        @if found.is_empty() { p.card { "No request is found. Try fewer words, or any status." } }
        (cards(&found, expiry, cache.now, ""))
        (links)
    };
    Ok(layout("History", Some(visitor), content))
}
