//! The overview: a period's amounts by day, and what each rule has done.

use std::collections::BTreeMap;

use hookgate_core::money::Unit;
use maud::{Markup, html};
use rust_decimal::Decimal;

use super::access::Visitor;
use super::cache::Cache;
use super::figures::{Figures, RuleFigures, STAGES};
use super::pages::{duration, layout};
use super::period::Period;
use super::{audit, charts};

/// A longer period is drawn without its empty days.
const MAX_COLUMNS: usize = 400;
/// Each column of the table of rules has a heading and an explanation.
const RULE_COLUMNS: [(&str, &str); 8] = [
    (
        "stopped",
        "Calls that it denied, and results that it withheld.",
    ),
    (
        "held",
        "Requests that it made. One request counts for each rule that held it.",
    ),
    ("open", "Those that still wait, from before the period too."),
    ("approved", "Those whose approval stands."),
    ("rejected", "Those that a person turned down."),
    ("revoked", "Those whose approval was taken back."),
    (
        "approval rate",
        "The approved ones, of all that were decided.",
    ),
    ("mean wait", "From a request to its decision."),
];

pub fn overview(visitor: &Visitor, cache: &Cache, period: Period) -> Markup {
    let total = cache.total(period);
    let content = html! {
        (period.form("/overview", cache.now.date_naive(), html! {}))
        p.quiet { "The days " (audit::days(cache, period)) " " (audit::download(period)) }
        @for (currency, sums) in &total.amounts { (amounts(cache, period, currency, sums)) }
        @if total.amounts.is_empty() { p.card { "No call had an amount in this period." } }
        (rules(&total))
    };
    layout("Overview", Some(visitor), content)
}

fn amounts(cache: &Cache, period: Period, currency: &str, sums: &[Decimal]) -> Markup {
    let unit = Unit::major(currency);
    let dates = period
        .first
        .iter_days()
        .take_while(|date| *date <= period.last)
        .take(MAX_COLUMNS + 1);
    let mut days = BTreeMap::from_iter(dates.map(|date| (date, Default::default())));
    if days.len() > MAX_COLUMNS {
        days.clear();
    }
    days.extend(
        cache
            .days(period)
            .filter_map(|(date, figures)| Some((*date, *figures.amounts.get(currency)?))),
    );
    let days = Vec::from_iter(days);
    let has_any = |amounts: &[Decimal]| amounts.iter().any(|amount| !amount.is_zero());
    let earlier = cache
        .carried_over(period)
        .amounts
        .remove(currency)
        .filter(|amounts| has_any(amounts));
    let cells = |amounts: &[Decimal]| {
        html! {
            @for ((stage, _), amount) in STAGES.iter().zip(amounts) {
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
            (charts::columns(&days, &unit))
            dl.quiet { @for (stage, meaning) in STAGES { dt { (charts::key(stage, stage)) } dd { (meaning) } } }
            table {
                thead { tr { th { "Day" } @for (stage, _) in STAGES { th.number { (stage) } } } }
                tbody {
                    tr.total { th scope="row" { "All days" } (cells(sums)) }
                    @for (date, amounts) in days.iter().rev().filter(|(_, amounts)| has_any(amounts)) {
                        tr { th scope="row" { time { (date) } } (cells(amounts)) }
                    }
                    @if let Some(earlier) = earlier { tr { th scope="row" { "Still waiting from before" } (cells(&earlier)) } }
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
    let cells = |rule: &RuleFigures| {
        let decided = rule.approved + rule.rejected + rule.revoked;
        let counts = [
            rule.stopped,
            rule.held,
            rule.open,
            rule.approved,
            rule.rejected,
            rule.revoked,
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
                p.quiet { (charts::key("refused", "stopped")) (charts::key("waiting", "held")) }
                table {
                    thead { tr { th { "Rule" } @for (name, _) in RULE_COLUMNS { th.number { (name) } } } }
                    tbody { @for (name, rule) in rules { tr {
                        th scope="row" { (name) (charts::bar(rule.stopped, rule.held, most)) }
                        @for ((label, _), cell) in RULE_COLUMNS.iter().zip(cells(rule)) {
                            @if let Some(cell) = cell { td.number data-label=(label) { (cell) } } @else { td.number.none { "–" } }
                        }
                    } } }
                }
                dl.quiet { @for (name, meaning) in RULE_COLUMNS { dt { (name) } dd { (meaning) } } }
            }
        }
    }
}
