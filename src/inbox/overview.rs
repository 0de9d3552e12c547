//! The overview and the audit, which cover the same period.

use maud::{Markup, html};
use rust_decimal::Decimal;

use super::access::Visitor;
use super::cache::Cache;
use super::charts;
use super::figures::{Figures, RuleFigures, STAGES};
use super::pages::{duration, layout};
use crate::model::money::Unit;
use crate::model::text::{counted, name_of, one_line};
use crate::report::{call_line, clock, unconfirmed_note};

fn period(cache: &Cache) -> String {
    format!(
        "from {} to {}",
        cache.since.date_naive(),
        cache.now.date_naive()
    )
}

fn download(cache: &Cache) -> Markup {
    html! { a href={ "/audit.csv?since=" (cache.since.date_naive()) } { "Download this period's audit as CSV" } }
}

pub fn overview(visitor: &Visitor, cache: &Cache) -> Markup {
    let total = cache.total();
    let content = html! {
        p.quiet { "The days " (period(cache)) ", in UTC. " (download(cache)) }
        @for (currency, sums) in &total.amounts { (amounts(cache, currency, sums)) }
        @if total.amounts.is_empty() { p.card { "No call had an amount in this period." } }
        (rules(&total))
    };
    layout("Overview", Some(visitor), content)
}

fn amounts(cache: &Cache, currency: &str, sums: &[Decimal]) -> Markup {
    let unit = Unit::major(currency);
    let dates = cache
        .since
        .date_naive()
        .iter_days()
        .take_while(|date| *date <= cache.now.date_naive());
    let mut days =
        std::collections::BTreeMap::from_iter(dates.map(|date| (date, Default::default())));
    days.extend(
        cache
            .days()
            .filter_map(|(date, figures)| Some((*date, *figures.amounts.get(currency)?))),
    );
    let days = Vec::from_iter(days);
    let cells = |amounts: &[Decimal]| {
        html! {
            @for (stage, amount) in STAGES.iter().zip(amounts) {
                @if amount.is_zero() { td.number.none { "–" } } @else { td.number data-label=(stage) { (unit.show(*amount)) } }
            }
        }
    };
    html! {
        section.card {
            @if currency.is_empty() {
                h2 { "Amounts by day, with no currency" }
                p.quiet { "These are as the calls gave them. To tell currencies apart, give the policy's limit a " code { "currency" } "." }
            } @else { h2 { "Amounts by day, in " (currency) } }
            div.columns {
                div { (charts::columns(&days, &unit)) }
                table {
                    thead { tr { th { "Day" } @for stage in STAGES { th.number { (stage) } } } }
                    tbody {
                        tr.total { th scope="row" { "All days" } (cells(sums)) }
                        @for (date, amounts) in days.iter().rev().filter(|(_, amounts)| amounts.iter().any(|amount| !amount.is_zero())) {
                            tr { th scope="row" { (date) } (cells(amounts)) }
                        }
                    }
                }
            }
        }
    }
}

fn rules(total: &Figures) -> Markup {
    let mut rules = Vec::from_iter(
        total
            .rules
            .iter()
            .filter(|(_, figures)| **figures != RuleFigures::default()),
    );
    rules.sort_by_key(|(_, figures)| -figures.stopped - figures.held);
    let most = rules
        .first()
        .map_or(1, |(_, figures)| figures.stopped + figures.held);
    let names = [
        "stopped",
        "held",
        "open",
        "approved",
        "rejected",
        "approval rate",
        "mean wait",
    ];
    let cells = |rule: &RuleFigures| {
        let decided = rule.approved + rule.rejected;
        let counts = [
            rule.stopped,
            rule.held,
            rule.open,
            rule.approved,
            rule.rejected,
        ];
        let counts = counts.map(|count| (count > 0).then(|| count.to_string()));
        let rate = (100 * rule.approved + decided / 2)
            .checked_div(decided)
            .map(|rate| format!("{rate}%"));
        counts.into_iter().chain([
            rate,
            rule.waited_milliseconds.checked_div(decided).map(duration),
        ])
    };
    html! {
        section.card {
            h2 { "Rules" }
            @if rules.is_empty() { p { "No rule stopped or held a call in this period." } } @else {
                p.quiet { "A request counts for each rule that held it." }
                table {
                    thead { tr { th { "Rule" } @for name in names { th.number { (name) } } } }
                    tbody { @for (name, rule) in rules { tr {
                        th scope="row" { (name) (charts::bar(rule.stopped, rule.held, most)) }
                        @for (label, cell) in names.iter().zip(cells(rule)) {
                            @if let Some(cell) = cell { td.number data-label=(label) { (cell) } } @else { td.number.none { "–" } }
                        }
                    } } }
                }
            }
        }
    }
}

pub fn audit(visitor: &Visitor, cache: &Cache) -> Markup {
    let Figures {
        calls,
        problems,
        unconfirmed,
        ..
    } = cache.total();
    let count = |count: i64| usize::try_from(count).unwrap_or(0);
    let content = html! {
        p.card.bad[problems > 0] {
            (counted(count(calls), "gated call")) " ran " (period(cache)) ", "
            @if problems > 0 { (problems) " of them without a passing decision for that input. " } @else { "each with a passing decision for exactly its input. " }
            (download(cache))
        }
        @if let Some(note) = unconfirmed_note((count(unconfirmed), 0)) { p.card { (note) } }
        section.card {
            h2 { "Problems first, then the latest calls" }
            ol.timeline { @for row in cache.audit_rows() { li.stopped[row.problem.is_some()] {
                @if let Some(amount) = &row.amount { strong { (amount) } " " }
                code { (one_line(&call_line(&row.tool, &row.input), 200)) }
                @if let Some(problem) = &row.problem { div.bad { "Problem: " (problem) } }
                div.quiet { (clock(row.at)) " · " (name_of(row.outcome)) " · decision: " (one_line(&row.basis(), 400)) }
            } } }
        }
    };
    layout("Audit", Some(visitor), content)
}
