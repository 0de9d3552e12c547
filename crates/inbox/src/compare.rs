//! Compares the provider's own list with the log, as `hookgate audit --against` does.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use axum::body::Bytes;
use axum::extract::Multipart;
use hookgate_core::money::Unit;
use hookgate_core::text::{counted, one_line};
use hookgate_ledger::{Filter, Ledger};
use hookgate_report::reconcile::payments::{self, Columns};
use hookgate_report::reconcile::{Difference, Problem, reconcile};
use maud::{Markup, html};

use super::access::Visitor;
use super::pages::layout;
use super::period::Period;
use super::words::{gist, label, time};

pub const MAX_FILE_BYTES: usize = 64 << 20;
/// A page lists at most this many differences.
const MAX_ROWS: usize = 1000;
/// Each field has a name, a label, and the flag that the terminal's messages call it by.
const FIELDS: [(&str, &str, &str); 4] = [
    ("id", "Column of ids", "--id"),
    ("amount", "Column of amounts", "--amount"),
    ("currency", "Column of currencies", "--currency"),
    ("where", "Only rows with, as Column=Value", "--where"),
];

#[derive(Default)]
pub struct Upload {
    file: Bytes,
    fields: HashMap<String, String>,
}

impl Upload {
    pub async fn read(mut form: Multipart) -> Result<Self> {
        let mut upload = Self::default();
        while let Some(field) = form.next_field().await? {
            match field.name().unwrap_or("").to_owned() {
                name if name == "file" => upload.file = field.bytes().await?,
                name => drop(upload.fields.insert(name, field.text().await?)),
            }
        }
        Ok(upload)
    }

    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |text| text.trim())
    }

    fn payments(&self) -> Result<payments::Payments> {
        let condition = Some(self.field("where"))
            .filter(|text| !text.is_empty())
            .map(|text| {
                let (column, value) = text.split_once('=').ok_or_else(|| {
                    anyhow!("`{text}` names no value. Write it like Type=Refund.")
                })?;
                anyhow::Ok((column.trim().to_owned(), value.trim().to_owned()))
            });
        let columns = Columns {
            id: self.field("id"),
            amount: self.field("amount"),
            currency: Some(self.field("currency")).filter(|name| !name.is_empty()),
            conditions: &Vec::from_iter(condition.transpose()?),
        };
        payments::from_bytes(&self.file, &columns)
    }
}

fn form_with(visitor: &Visitor, query: &str, sent: &Upload) -> Markup {
    let field = |(name, words, _): &(&str, &str, &str), is_required| html! { label { (words) input name=(name) value=(sent.field(name)) required[is_required]; } };
    html! { form.card method="post" action={ "/audit/compare?" (query) } enctype="multipart/form-data" {
        h2 { "Compare with the provider's list" }
        input type="hidden" name="key" value=(visitor.form_key);
        label { "The provider's CSV file for this period" input type="file" name="file" accept=".csv,.tsv,.txt" required; }
        div.search { @for one in &FIELDS[..2] { (field(one, true)) } }
        details { summary { "More columns" } @for one in &FIELDS[2..] { (field(one, false)) } }
        button { "Compare" }
    } }
}

pub fn form(visitor: &Visitor, period: Period) -> Markup {
    form_with(visitor, &period.query(), &Upload::default())
}

fn meaning(problem: Problem) -> &'static str {
    match problem {
        Problem::NoDecision => "The provider paid, and the gate let no such call through.",
        Problem::NoPayment => "The gate let a call through, and the provider does not list it.",
        Problem::PaidAnyway => "The provider paid for a call whose amount was given back.",
        Problem::Failed => "The provider lists it as failed, and the log does not.",
        Problem::OtherCurrency => "The provider paid in another currency than the call's.",
    }
}

fn difference(found: &Difference, is_minor: bool) -> Markup {
    let unit = Unit::major(if is_minor { "" } else { &found.currency });
    html! { li.stopped {
        strong { (label(found.problem.words())) } " " span.quiet { (meaning(found.problem)) }
        @if let (Some(line), Some(id), Some(amount)) = (found.line, &found.id, found.amount) {
            div { "The file, line " (line) ": " (one_line(id, 200)) ", " (unit.show(amount)) }
        }
        @if let Some(call) = &found.decision { div {
            "The log, " (time(call.at)) ": " @if let Some(amount) = &call.amount { (amount) ", " } (gist(&call.input, call.amount.as_ref()))
            @if let Some(request) = &call.request { " " a href={ "/requests/" (request) } { (request) } }
        } }
    } }
}

/// Returns whether the file could be read, and the page. `query` names the period.
pub fn page(
    visitor: &Visitor,
    ledger: &Ledger,
    filter: &Filter,
    query: &str,
    upload: &Upload,
) -> Result<(bool, Markup)> {
    let payments = upload.payments();
    let is_read = payments.is_ok();
    let outcome = match payments {
        Err(cause) => {
            let words = FIELDS
                .iter()
                .fold(format!("{cause:#}"), |words, (_, label, flag)| {
                    words.replace(flag, &format!("“{label}”"))
                });
            html! { p.card.bad role="alert" { "The file was not compared, because " (words) } }
        }
        Ok(payments) => {
            let (listed, left_out) = (payments.rows.len(), payments.left_out);
            let found = reconcile(ledger, filter, payments)?;
            html! { section.card.trouble[!found.differences.is_empty()] {
                p {
                    "The file lists " (counted(listed, "payment")) @if found.is_minor { ", in minor units" } ". "
                    @if left_out > 0 { "It has " (counted(left_out, "other row")) ", not compared. " }
                    @match found.differences.len() {
                        0 => "Each has a passing decision, and each decision has its payment.",
                        count => { (found.matched) " matched, and " (counted(count, "difference")) ". Check that the file covers the same days." },
                    }
                    @if found.differences.len() > MAX_ROWS { " Only the first " (MAX_ROWS) " are shown. Choose a shorter period for the rest." }
                }
                ol.timeline { @for one in found.differences.iter().take(MAX_ROWS) { (difference(one, found.is_minor)) } }
            } }
        }
    };
    let content = html! { (outcome) (form_with(visitor, query, upload)) a href={ "/audit?" (query) } { "Back to the audit" } };
    Ok((
        is_read,
        layout("The provider's list", Some(visitor), content),
    ))
}
