//! Fields, times and steps as a person reads them.

use hookgate_approvals::StepRow;
use hookgate_core::money::Amount;
use hookgate_core::text::one_line;
use hookgate_core::{RequestKind, Time};
use hookgate_report::{clock, leaves, plain};
use maud::{Markup, html};
use serde_json::Value;

const ACRONYMS: &[&str] = &["id", "sku", "url", "vat", "iban"];

/// `order_id` and `orderId` give `Order ID`.
pub fn label(name: &str) -> String {
    let mut spaced = String::new();
    for letter in one_line(name, 200).chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if "_.".contains(letter) { ' ' } else { letter });
    }
    let word = |word: &str| match word.to_lowercase() {
        word if word == "ids" => "IDs".into(),
        word if ACRONYMS.contains(&word.as_str()) => word.to_uppercase(),
        word => word,
    };
    let words = Vec::from_iter(spaced.split_whitespace().map(word)).join(" ");
    let mut letters = words.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// inbox.js puts the time in the reader's own time zone.
pub fn time(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)) { (clock(at)) } }
}

/// A field is money if it holds the call's amount, or that amount's currency.
fn is_money(name: &str, text: &str, amount: &Amount) -> bool {
    let name = name.to_lowercase();
    (name.contains("amount") && text.parse() == Ok(amount.value))
        || (name.contains("currency") && text.eq_ignore_ascii_case(&amount.unit.currency))
}

/// Labels a record's fields, and leaves out the call's own amount.
fn labelled(record: &Value, amount: Option<&Amount>) -> Vec<(String, String)> {
    let mut fields = leaves(record);
    fields.retain(|(name, text)| amount.is_none_or(|amount| !is_money(name, text, amount)));
    let lines =
        |text: &str| Vec::from_iter(text.lines().map(|line| one_line(line, usize::MAX))).join("\n");
    fields
        .iter()
        .map(|(name, text)| (label(name), lines(text)))
        .collect()
}

pub fn fields(record: &Value, amount: Option<&Amount>) -> Markup {
    html! {
        @if record.is_object() || record.is_array() {
            dl {
                @if let Some(amount) = amount { dt { "Amount" } dd { (amount) } }
                @for (name, text) in labelled(record, amount) { dt { (name) } dd {
                    @match text.parse() {
                        Ok(at) => (time(at)),
                        Err(_) => (match text.as_str() { "true" => "yes", "false" => "no", other => other }),
                    }
                } }
            }
        } @else { p { (one_line(&plain(record), usize::MAX)) } }
    }
}

/// Writes a record on one line, like `Order ID: 54980 · Reason: torn`.
pub fn gist(record: &Value, amount: Option<&Amount>) -> String {
    let fields = labelled(record, amount)
        .into_iter()
        .map(|(name, text)| format!("{name}: {text}"));
    let line = Some(Vec::from_iter(fields).join(" · "))
        .filter(|_| record.is_object() || record.is_array());
    one_line(&line.unwrap_or_else(|| plain(record)), 200)
}

/// Writes a step like `Approved $400.00 by Sam, 14 Mar 2026, 12:00: “Half of it”`.
pub fn step(step: &StepRow, kind: RequestKind) -> Markup {
    html! {
        (label(step.verb(kind).trim_end_matches(',')))
        @match &step.amount {
            Some(amount) => { " and lowered to " (amount) },
            None if step.set.is_empty() => {},
            None => { " with " (step.set.join(" and ")) },
        }
        @if !step.by.is_empty() { " by " (one_line(&step.by, 100)) }
        ", " (time(step.at))
        @if !step.note.is_empty() { ": " q { (answer(step)) } }
    }
}

/// Gives a step's note. In a step that the gate took, the note is the provider's answer, which may be JSON.
pub fn answer(step: &StepRow) -> String {
    let record = step
        .note
        .parse::<Value>()
        .ok()
        .filter(|_| step.by.is_empty());
    record.map_or_else(
        || one_line(&step.note, usize::MAX),
        |record| gist(&record, None),
    )
}
