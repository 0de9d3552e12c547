//! What a provider's further columns say of a row: its currency, whether it failed, and whether it is a refund at all.

use anyhow::{Result, bail};
use csv::StringRecord;
use hookgate_core::text::{self, brief, folded};

use super::payments::{Columns, columns, unquoted};

const CURRENCY: &[&str] = &[
    "Currency",
    "Currency Code",
    "Refund Currency",
    "amount_money.currency",
    "Währung",
    "Devise",
];
const STATUS: &[&str] = &["Refund Status", "Status", "Transaction Status", "State"];
const TYPE: &[&str] = &[
    "Type",
    "Transaction Type",
    "Event Type",
    "Reporting Category",
    "Typ",
];
/// How the words start that say that no money has moved.
const FAILURES: &[&str] = &[
    "fail", "cancel", "reject", "declin", "denied", "void", "reversed", "expired",
];
const REFUNDS: &[&str] = &["refund", "ruckzahlung", "erstattung", "remboursement"];
const SALES: &[&str] = &["charge", "payment", "sale"];

pub struct Further {
    currency: Option<usize>,
    status: Option<usize>,
    kind: Option<usize>,
    /// For each column that `--where` names, its values.
    conditions: Vec<(usize, Vec<String>)>,
}

/// The one column of this name.
pub fn named(header: &StringRecord, name: &str, flag: &str) -> Result<usize> {
    match columns(header, name)[..] {
        [column] => Ok(column),
        [] => bail!(
            "it has no column `{}`. Give {flag} one of: {}.",
            brief(name),
            text::one_line(&Vec::from_iter(header).join(", "), 1000)
        ),
        _ => bail!(
            "it has several columns `{}`. Rename all but the one for {flag}.",
            brief(name)
        ),
    }
}

fn cell(record: &StringRecord, column: Option<usize>) -> String {
    folded(unquoted(
        column.and_then(|column| record.get(column)).unwrap_or(""),
    ))
}

fn holds(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.contains(word))
}

impl Further {
    pub fn new(
        header: &StringRecord,
        wanted: &Columns,
        mut rows: impl Iterator<Item = StringRecord>,
    ) -> Result<Self> {
        let usual = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| columns(header, name).first().copied())
        };
        let mut conditions: Vec<(usize, Vec<String>)> = Vec::new();
        for (name, value) in wanted.conditions {
            let column = named(header, name, "--where")?;
            match conditions.iter_mut().find(|(known, _)| *known == column) {
                Some((_, values)) => values.push(folded(value)),
                None => conditions.push((column, vec![folded(value)])),
            }
        }
        let currency = wanted
            .currency
            .map(|name| named(header, name, "--currency"))
            .transpose()?;
        // A column of that name may tell other things apart, such as full from partial refunds.
        let kind = usual(TYPE).filter(|column| {
            conditions.iter().all(|(chosen, _)| chosen != column)
                && rows
                    .any(|record| holds(&cell(&record, Some(*column)), &[REFUNDS, SALES].concat()))
        });
        Ok(Self {
            currency: currency.or_else(|| usual(CURRENCY)),
            status: usual(STATUS),
            kind,
            conditions,
        })
    }

    pub fn is_compared(&self, record: &StringRecord) -> bool {
        let kind = cell(record, self.kind);
        (kind.is_empty() || (holds(&kind, REFUNDS) && !kind.contains("fee")))
            && self
                .conditions
                .iter()
                .all(|(column, values)| values.contains(&cell(record, Some(*column))))
    }

    pub fn has_failed(&self, record: &StringRecord) -> bool {
        [self.status, self.kind]
            .iter()
            .any(|column| holds(&cell(record, *column), FAILURES))
    }

    /// From its column, or else from a code beside the amount. A symbol says nothing, since a spreadsheet adds its own.
    pub fn currency(&self, record: &StringRecord, amount: &str) -> String {
        let code = |text: &str| {
            let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
            (letters.len() == 3).then(|| letters.to_uppercase())
        };
        code(&cell(record, self.currency))
            .or_else(|| code(amount))
            .unwrap_or_default()
    }
}
