//! Charts as SVG. Each stands beside a table of its figures, so screen readers skip it.

use chrono::NaiveDate;
use maud::{Markup, html};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::figures::STAGES;
use crate::model::money::Unit;

pub fn bar(stopped: i64, held: i64, most: i64) -> Markup {
    html! {
        svg.bar viewBox={ "0 0 " (most.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            rect.refused width=(stopped) height="1" {}
            rect.waiting x=(stopped) width=(held) height="1" {}
        }
    }
}

/// One column for each day, with the stages on top of each other.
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
            span { @for stage in STAGES { span.legend { span class={ "key " (stage) } {} " " (stage) } " " } }
        }
        svg.days viewBox={ "0 0 " (days.len() * 10) " 100" } preserveAspectRatio="none" aria-hidden="true" {
            @for (index, (_, amounts)) in days.iter().enumerate() {
                @for (stage, amount) in amounts.iter().enumerate().filter(|(_, amount)| !amount.is_zero()) {
                    rect class=(STAGES[stage]) x=(index * 10 + 1) y=(100.0 - height(total(&amounts[..=stage]))) width="8" height=(height(*amount)) {}
                }
            }
        }
        p.line.quiet { @for (date, _) in days.first().into_iter().chain(days.last()) { span { (date) } } }
    }
}
