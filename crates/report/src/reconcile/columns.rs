//! Finds the columns of a provider's file by their names, and reads the optional ones.

use anyhow::{Result, bail};
use csv::StringRecord;
use hookgate_core::text::{self, brief, folded};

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
/// A status that contains one of these says that no money has moved.
const FAILURES: &[&str] = &[
    "fail", "cancel", "reject", "declin", "denied", "void", "reversed", "expired",
];
const REFUNDS: &[&str] = &["refund", "ruckzahlung", "erstattung", "remboursement"];
const SALES: &[&str] = &["charge", "payment", "sale"];

/// The user names the file's columns with these.
pub struct Columns<'a> {
    pub id: &'a str,
    pub amount: &'a str,
    pub currency: Option<&'a str>,
    /// Each condition names a column, and a value that a row must have in it.
    pub conditions: &'a [(String, String)],
}

/// These columns say a row's currency, whether it failed, and whether it is a refund at all.
pub struct OptionalColumns {
    currency: Option<usize>,
    status: Option<usize>,
    kind: Option<usize>,
    /// A row must have one of these values in each column that `--where` names.
    conditions: Vec<(usize, Vec<String>)>,
}

/// Strips the marks that keep a cell as text in a spreadsheet, and the quotes after a padded separator.
pub fn unquoted(cell: &str) -> &str {
    cell.trim_start_matches(['=', '\''])
        .trim_matches('"')
        .trim()
}

/// Finds the columns of this name. If none is exact, case and what stands between the words are ignored.
pub fn matching(header: &StringRecord, name: &str) -> Vec<usize> {
    let plain = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let named = |is_same: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..header.len()).filter(|index| is_same(&header[*index])))
    };
    let exact = named(&|cell| unquoted(cell) == name);
    if exact.is_empty() {
        named(&|cell| plain(cell) == plain(name))
    } else {
        exact
    }
}

/// Finds the one column of this name. An error tells the user what to give `flag`.
pub fn named(header: &StringRecord, name: &str, flag: &str) -> Result<usize> {
    match matching(header, name)[..] {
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

fn contains_any(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.contains(word))
}

impl OptionalColumns {
    pub fn new(
        header: &StringRecord,
        wanted: &Columns,
        mut rows: impl Iterator<Item = StringRecord>,
    ) -> Result<Self> {
        let usual = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| matching(header, name).first().copied())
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
        // A column called Type may tell other things apart, such as full from partial refunds.
        let kind = usual(TYPE).filter(|column| {
            conditions.iter().all(|(chosen, _)| chosen != column)
                && rows.any(|record| {
                    contains_any(&cell(&record, Some(*column)), &[REFUNDS, SALES].concat())
                })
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
        (kind.is_empty() || (contains_any(&kind, REFUNDS) && !kind.contains("fee")))
            && self
                .conditions
                .iter()
                .all(|(column, values)| values.contains(&cell(record, Some(*column))))
    }

    pub fn has_failed(&self, record: &StringRecord) -> bool {
        [self.status, self.kind]
            .iter()
            .any(|column| contains_any(&cell(record, *column), FAILURES))
    }

    /// Reads the currency's column, or else a code beside the amount. A symbol is ignored, as a spreadsheet adds its own.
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
