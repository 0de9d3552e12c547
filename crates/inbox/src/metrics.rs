//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;

use hookgate_core::Expiry;

use super::cache::Cache;
use super::figures::STAGES;
use super::period::Period;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Each of these states has a series, even while no request is in it.
const PENDING: [&str; 5] = ["open", "approved", "expired", "unconfirmed", "failed"];

fn label(name: &str, value: &str) -> String {
    format!(
        "{name}=\"{}\"",
        value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    )
}

fn gauge<T: ToString>(
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (String, T)>,
) -> String {
    let line = |(labels, value): (String, T)| match labels.is_empty() {
        true => format!("hookgate_{name} {}\n", value.to_string()),
        false => format!("hookgate_{name}{{{labels}}} {}\n", value.to_string()),
    };
    let lines: String = series.into_iter().map(line).collect();
    format!("# HELP hookgate_{name} {help}\n# TYPE hookgate_{name} gauge\n{lines}")
}

pub fn text(cache: &Cache, expiry: Expiry) -> String {
    let mut pending = BTreeMap::from(PENDING.map(|state| (state.to_owned(), (0, 0))));
    for state in cache.pending().map(|cached| cached.state) {
        let (count, longest) = pending.entry(state.word(expiry)).or_default();
        (*count, *longest) = (
            *count + 1,
            (cache.now - state.since).num_seconds().max(*longest),
        );
    }
    let by_status = |pick: fn(&(i64, i64)) -> i64| {
        pending
            .iter()
            .map(move |(state, figures)| (label("status", state), pick(figures)))
    };
    let total = cache.total(Period::ending(cache.now.date_naive()));
    let stops = total
        .rules
        .iter()
        .map(|(rule, figures)| (label("rule", rule), figures.stopped));
    let holds = total
        .rules
        .iter()
        .map(|(rule, figures)| (label("rule", rule), figures.held));
    let amounts = total.amounts.iter().flat_map(|(currency, sums)| {
        let labels =
            move |(stage, _)| format!("{},{}", label("currency", currency), label("stage", stage));
        STAGES
            .into_iter()
            .map(labels)
            .zip(sums.map(|sum| sum.normalize()))
    });
    let alone = |value: i64| [(String::new(), value)];
    [
        gauge(
            "requests",
            "Requests that wait for a person, for their call, or for its result.",
            by_status(|figures| figures.0),
        ),
        gauge(
            "longest_wait_seconds",
            "How long one of those has waited.",
            by_status(|figures| figures.1),
        ),
        gauge(
            "period_calls",
            "Gated calls that ran in the overview's period.",
            alone(total.calls),
        ),
        gauge(
            "period_problems",
            "Those of them without a passing decision.",
            alone(total.problems),
        ),
        gauge(
            "period_unconfirmed",
            "Calls that were let through, and are not known to have succeeded or failed.",
            alone(total.without_result + total.unproved),
        ),
        gauge(
            "period_stops",
            "Calls and results that a rule stopped, without those that it held.",
            stops,
        ),
        gauge("period_holds", "Requests that a rule held.", holds),
        gauge("period_amount", "Amounts, in major units.", amounts),
    ]
    .concat()
}
