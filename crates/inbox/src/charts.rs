//! Draws charts as SVG. Each stands beside a table of its figures, so screen readers skip it.

use chrono::NaiveDate;
use hookgate_core::amount::Sum;
use hookgate_core::money::Unit;
use maud::{Markup, html};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::figures::STAGES;

pub fn bar(stopped: i64, held: i64, most: i64) -> Markup {
    html! {
        svg.bar viewBox={ "0 0 " (most.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            rect.refused width=(stopped) height="1" {}
            rect.waiting x=(stopped) width=(held) height="1" {}
        }
    }
}

/// Draws what a limit's sum holds already, what else is asked for, and this call. A line marks the limit.
pub fn limit(sum: &Sum) -> Markup {
    let [held, used, amount, max] =
        [sum.held, sum.used, sum.amount, sum.max].map(|figure| figure.to_f64().unwrap_or(0.0));
    let share = |figure: f64| figure * 100.0 / max.max(used + amount);
    html! {
        svg.bar.limit viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            rect.refused width=(share(used - held)) height="1" {}
            rect.unconfirmed x=(share(used - held)) width=(share(held)) height="1" {}
            rect class=(if used + amount > max { "waiting" } else { "paid" }) x=(share(used)) width=(share(amount)) height="1" {}
            rect.mark x=(share(max).min(99.4)) width="0.6" height="1" {}
        }
    }
}

/// Draws one entry of a chart's legend.
pub fn key(colour: &str, words: &str) -> Markup {
    html! { span.legend { span class={ "key " (colour) } {} " " (words) } " " }
}

/// Draws one column for each day, with the stages on top of each other.
pub fn columns(days: &[(NaiveDate, [Decimal; STAGES.len()])], unit: &Unit) -> Markup {
    let total = |amounts: &[Decimal]| {
        amounts
            .iter()
            .copied()
            .fold(Decimal::ZERO, Decimal::saturating_add)
    };
    let most = days
        .iter()
        .map(|(_, amounts)| total(amounts))
        .max()
        .unwrap_or_default();
    let height = |amount: Decimal| {
        amount
            .checked_div(most)
            .and_then(|share| share.to_f64())
            .unwrap_or(0.0)
            * 100.0
    };
    html! {
        p.line.quiet {
            span { "Tallest column: " (unit.show(most)) }
        }
        svg.days viewBox={ "0 0 " (days.len() * 10) " 100" } preserveAspectRatio="none" aria-hidden="true" {
            @for (index, (_, amounts)) in days.iter().enumerate() {
                @for (stage, amount) in amounts.iter().enumerate().filter(|(_, amount)| !amount.is_zero()) {
                    rect class=(STAGES[stage].0) x=(index * 10 + 1) y=(100.0 - height(total(&amounts[..=stage]))) width="8" height=(height(*amount)) {}
                }
            }
        }
        p.line.quiet { @for (date, _) in days.first().into_iter().chain(days.last()) { span { (date) } } }
    }
}
