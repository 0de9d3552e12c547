//! The audit, as a page and as a file.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use anyhow::Result;
use hookgate_approvals::Queue;
use hookgate_approvals::search::Words;
use hookgate_core::Verdict;
use hookgate_core::text::{counted, name_of, one_line};
use hookgate_ledger::Filter;
use hookgate_report::{AuditRow, Csv, Row, chain_lines, tool_name};
use maud::{Markup, html};
use serde::Deserialize;

use super::access::Visitor;
use super::cache::Cache;
use super::chain::Checked;
use super::pages::{choice, layout, query};
use super::period::{Period, start};
use super::runs::{self, OUTCOMES};
use super::words::{gist, label, time};
use super::{compare, trouble};

const PAGE_SIZE: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AuditQuery {
    outcome: String,
    search: String,
    /// The page before ended with this call.
    before: Option<i64>,
}

pub fn days(cache: &Cache, period: Period) -> Markup {
    html! {
        "from " time { (period.first) } " to " time { (period.last) } "."
        @if let Some(kept) = cache.kept_from.filter(|kept| *kept > period.first) { " The log keeps only the days from " time { (kept) } "." }
    }
}

pub fn download(period: Period) -> Markup {
    html! { a href={ "/audit.csv?" (period.query()) } { "Download this period's audit as CSV" } }
}

pub fn call(row: &AuditRow) -> Markup {
    let decision = row.decision.as_ref();
    let request = decision.and_then(|decision| decision.request.clone());
    // A payment with no request has a page of its own for as long as it is in doubt.
    let is_in_doubt =
        row.amount.is_some() && matches!(row.outcome, Verdict::Unconfirmed | Verdict::Failed);
    let page = request.or(decision
        .filter(|_| is_in_doubt)
        .map(|decision| format!("pay-{}", decision.id)));
    html! {
        span.line {
            span {
                strong { (label(&tool_name(&row.tool))) @if let Some(amount) = &row.amount { " " (amount) } } " "
                span.tag.bad[is_in_doubt] { (name_of(row.outcome).replace('_', " ")) } " " (gist(&row.input, row.amount.as_ref()))
            }
            span.quiet { @if let Some(page) = page { a href={ "/requests/" (page) } { (page) } " · " } (time(row.at)) }
        }
        @if let Some(problem) = &row.problem { div.bad { "Problem: " (problem) "." } }
        div.quiet {
            @match decision.map(|decision| (decision.verdict, &decision.decided_by)) {
                Some((verdict, Some(by))) if verdict.lets_run() => { "Approved by " (one_line(by, 100)) "." },
                Some((verdict, _)) if verdict.lets_run() => "Within the policy.",
                Some((Verdict::Approve, _)) => "It was held for a person.",
                Some(_) => "It was denied.",
                None => {},
            }
            @for fact in decision.iter().flat_map(|decision| &decision.facts) { " " (label(&fact.name)) " (" (gist(&fact.value, None)) ")." }
            @if let Some(by) = &row.settled_by { " Settled by " (one_line(by, 100)) "." }
        }
    }
}

pub fn chain(visitor: &Visitor, checked: Option<&Checked>, has_earlier: bool) -> Markup {
    html! { form.card method="post" action="/audit/chain" {
        h2 { "Proof that nothing was edited" }
        @match checked {
            Some(Checked { verified, at, .. }) => {
                p.bad[verified.checkpoint.is_none()] { (chain_lines(verified, has_earlier).join(" ")) }
                p.quiet { "Checked " (time(*at)) ". Keep a checkpoint somewhere else. It later proves that nothing before it was rewritten." }
            },
            None => p { "The ledger's hash chain is still being checked." },
        }
        input type="hidden" name="key" value=(visitor.form_key);
        label { "An earlier checkpoint, if you have one" input name="checkpoint" autocomplete="off"; }
        button { "Check now" }
    } }
}

pub fn page(
    visitor: &Visitor,
    queue: &Queue,
    cache: &Cache,
    checked: Option<&Checked>,
    period: Period,
    filters: &AuditQuery,
) -> Result<Markup> {
    let (total, words) = (cache.total(period), Words::new(&filters.search));
    let [calls, problems, without_result, unproved] = [
        total.calls,
        total.problems,
        total.without_result,
        total.unproved,
    ]
    .map(|count| usize::try_from(count).unwrap_or(0));
    let found = cache.runs().find(
        period,
        &filters.outcome,
        &words,
        filters.before.unwrap_or(i64::MAX),
    );
    let mut found = Vec::from_iter(found.take(PAGE_SIZE + 1));
    let has_more = found.len() > PAGE_SIZE;
    found.truncate(PAGE_SIZE);
    let (rows, trouble) = (
        runs::load(queue.ledger, &found)?,
        trouble::of_ledger(queue, checked, Some(start(period.first)))?,
    );
    let address = |outcome: &str, search: &str| {
        format!(
            "/audit?{}&{}",
            period.query(),
            query(&[("outcome", outcome), ("search", search)])
        )
    };
    let outcomes = [("", "Any")]
        .into_iter()
        .chain(OUTCOMES.iter().map(|(name, words, _)| (*name, *words)));
    let narrow = html! {
        label { "Search the calls" input type="search" name="search" value=(filters.search); }
        (choice("Outcome", "outcome", &filters.outcome, outcomes))
    };
    let content = html! {
        (trouble::cards(&trouble))
        (period.form("/audit", cache.now.date_naive(), narrow))
        div.card.trouble[problems > 0] {
            p { (counted(calls, "gated call")) " ran " (days(cache, period)) " " @match () {
                () if problems > 0 => a.bad href=(address("problem", "")) { (problems) " of them had no passing decision for that input." },
                () if !trouble.is_empty() => "That is what the log holds, and it cannot be relied on to be whole.",
                () => "Each had a passing decision for exactly its input.",
            } }
            @if without_result + unproved > 0 { p {
                @if without_result > 0 { (counted(without_result, "more call")) @if without_result == 1 { " was" } @else { " were" } " let through with no result seen. " }
                @if unproved > 0 { (counted(unproved, "result")) " did not show whether money has moved. " }
                a href=(address("unconfirmed", "")) { "List the unconfirmed calls" }
            } }
            (download(period))
        }
        div.columns { (compare::form(visitor, period)) (chain(visitor, checked, false)) }
        section #calls.card {
            h2 { "Calls, newest first" }
            @if rows.is_empty() { p { "No call is found." } }
            ol.timeline { @for row in &rows { li.stopped[row.problem.is_some()] { (call(row)) } } }
            @let first_page = address(&filters.outcome, &filters.search);
            p.line {
                @if filters.before.is_some() { a href={ (first_page) "#calls" } { "Back to the newest" } }
                @if let Some((last, _)) = found.last().filter(|_| has_more) { a href={ (first_page) "&before=" (last) "#calls" } { "Older calls" } }
            }
        }
    };
    Ok(layout("Audit", Some(visitor), content))
}

/// The audit is written to a file first, so that a failure half way cannot pass for a short audit.
/// It starts with what is wrong with the ledger, and ends with the calls that have no result.
pub fn csv(queue: &Queue, checked: Option<&Checked>, filter: &Filter) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    // Without this mark, Excel does not read the file as UTF-8.
    file.write_all("\u{feff}".as_bytes())?;
    let mut csv = Csv::new(BufWriter::new(&file), AuditRow::COLUMNS)?;
    for (at, words) in trouble::of_ledger(queue, checked, filter.since)? {
        csv.write(&AuditRow::about_ledger(words, at))?;
    }
    queue
        .ledger
        .reports()
        .each_run(filter, &mut |result, decision| {
            csv.write(&AuditRow::new(result, decision))
        })?;
    queue
        .ledger
        .reports()
        .each_unconfirmed(filter, &mut |call, ending| match ending {
            None => csv.write(&AuditRow::without_result(call)),
            Some(_) => Ok(()),
        })?;
    csv.finish()?;
    file.rewind()?;
    Ok(file)
}
