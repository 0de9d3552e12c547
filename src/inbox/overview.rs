//! The overview and the audit, over the last 30 days.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use chrono::{NaiveTime, TimeDelta};
use maud::{Markup, html};

use super::access::Visitor;
use super::charts::{self, Day};
use super::pages::{duration, layout};
use crate::ledger::{Filter, Ledger};
use crate::model::Verdict;
use crate::model::text::{counted, name_of, one_line};
use crate::report::{AuditRow, call_line, clock, unconfirmed_note};

const DAYS: usize = 30;
const MAX_ROWS: usize = 50;

fn window(ledger: &Ledger) -> Result<Filter> {
    let first_day = (ledger.now()? - TimeDelta::days(DAYS as i64 - 1)).date_naive();
    Ok(Filter {
        since: Some(first_day.and_time(NaiveTime::MIN).and_utc()),
        ..Filter::default()
    })
}

pub fn overview(visitor: &Visitor, ledger: &Ledger) -> Result<Markup> {
    let filter = window(ledger)?;
    let since = filter.since.unwrap_or_default();
    let stops: Vec<_> = ledger
        .stops_by_rule(&filter)?
        .into_iter()
        .map(|stops| (stops.rule, stops.count))
        .collect();
    let mut days: Vec<Day> = since
        .date_naive()
        .iter_days()
        .take(DAYS)
        .map(|date| Day {
            date,
            passed: 0.into(),
            held: 0.into(),
        })
        .collect();
    let mut requests = HashSet::new();
    ledger.each_amount(since, &mut |at, verdict, detail| {
        let day = usize::try_from((at - since).num_days())
            .ok()
            .and_then(|day| days.get_mut(day));
        if let Some((day, tally)) = day.zip(detail.amounts.iter().find(|tally| !tally.counts_calls))
        {
            match verdict {
                // A held call counts once, however often it was retried.
                Verdict::Approve => {
                    day.held += if requests.insert(detail.request) {
                        tally.amount
                    } else {
                        0.into()
                    }
                }
                _ => day.passed += tally.amount,
            }
        }
    })?;
    let records = ledger.rule_records(since)?;
    let content = html! {
        p.quiet { "The last 30 days, in UTC. Amounts are as the calls gave them, with no change of unit or currency, less those that the policy released." }
        div.columns {
            section.card { h2 { "Stops by rule" } @if stops.is_empty() { p { "None." } } (charts::bars(&stops)) }
            section.card { h2 { "Amounts by day" } (charts::columns(&days)) }
        }
        section.card.wide tabindex="0" {
            h2 { "Approvals by rule" }
            table {
                tr { th { "Rule" } @for name in ["Open", "Approved", "Rejected", "Approval rate", "Mean wait"] { th.number { (name) } } }
                @for record in &records { tr {
                    th scope="row" { (record.rule) }
                    @for count in [record.open, record.approved, record.rejected] { td.number { (count) } }
                    td.number { ((100 * record.approved).checked_div(record.approved + record.rejected).map_or("–".into(), |rate| format!("{rate}%"))) }
                    td.number { (record.waited_milliseconds.map_or("–".into(), duration)) }
                } }
            }
        }
        p { a href="/audit" { "See the audit" } " or " a href="/audit.csv" { "download it as CSV" } "." }
    };
    Ok(layout("Overview", Some(visitor), content))
}

pub fn audit(visitor: &Visitor, ledger: &Ledger) -> Result<Markup> {
    let (mut calls, mut problems) = (0, 0);
    let (mut flagged, mut latest) = (VecDeque::new(), VecDeque::new());
    ledger.each_run(&window(ledger)?, &mut |result, decision| {
        let row = AuditRow::new(result, decision);
        calls += 1;
        problems += usize::from(row.problem.is_some());
        let list = if row.problem.is_some() {
            &mut flagged
        } else {
            &mut latest
        };
        list.push_front(row);
        list.truncate(MAX_ROWS);
        Ok(())
    })?;
    let content = html! {
        p.card.bad[problems > 0] {
            (counted(calls, "gated call")) " ran in the last 30 days, "
            @if problems > 0 { (problems) " of them without a passing decision for that input. " } @else { "each with a passing decision for exactly its input. " }
            a href="/audit.csv" { "Download the whole audit as CSV" }
        }
        @if let Some(note) = unconfirmed_note(ledger.count_unconfirmed(&window(ledger)?)?) { p.card { (note) } }
        section.card {
            h2 { "Problems first, then the latest calls" }
            ol.timeline { @for row in flagged.iter().chain(&latest) { li.stopped[row.problem.is_some()] {
                code { (one_line(&call_line(&row.tool, &row.input), 200)) }
                @if let Some(problem) = &row.problem { div.bad { "Problem: " (problem) } }
                div.quiet { (clock(row.at)) " · " (name_of(row.outcome)) " · decision: " (one_line(&row.basis(), 400)) }
            } } }
        }
    };
    Ok(layout("Audit", Some(visitor), content))
}
