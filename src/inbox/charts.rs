//! Charts as SVG. Each value is also there as text, for screen readers.

use maud::{Markup, html};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::model::amount::show;

pub fn bars(rows: &[(String, i64)]) -> Markup {
    let most = rows.iter().map(|(_, count)| *count).max().unwrap_or(1);
    html! { table.bars { @for (label, count) in rows { tr {
        th scope="row" { (label) }
        td { svg viewBox={ "0 0 " (most) " 1" } preserveAspectRatio="none" aria-hidden="true" { rect.passed width=(count) height="1" {} } }
        td.number { (count) }
    } } } }
}

pub struct Day {
    pub date: chrono::NaiveDate,
    pub passed: Decimal,
    pub held: Decimal,
}

/// Two columns for each day.
pub fn columns(days: &[Day]) -> Markup {
    let most = days
        .iter()
        .map(|day| day.passed.max(day.held))
        .max()
        .unwrap_or_default();
    let height = |amount: Decimal| {
        amount
            .checked_div(most)
            .and_then(|share| share.to_f64())
            .unwrap_or(0.0)
            * 100.0
    };
    let words = |day: &Day| {
        format!(
            "{}: {} let through, {} held",
            day.date,
            show(day.passed),
            show(day.held)
        )
    };
    let busy: Vec<String> = days
        .iter()
        .filter(|day| !(day.passed + day.held).is_zero())
        .map(words)
        .collect();
    html! {
        p.line.quiet { span { "Highest: " (show(most)) } span { span.key.passed {} " let through " span.key.held {} " held" } }
        svg.days viewBox={ "0 0 " (days.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(busy.join("; ")) {
            @for (index, day) in days.iter().enumerate() { g {
                title { (words(day)) }
                @for (class, offset, amount) in [("passed", 1, day.passed), ("held", 5, day.held)] {
                    rect class=(class) x=(index * 10 + offset) y=(100.0 - height(amount)) width="4" height=(height(amount)) {}
                }
            } }
        }
        p.line.quiet { @for day in days.first().into_iter().chain(days.last()) { span { (day.date) } } }
    }
}
