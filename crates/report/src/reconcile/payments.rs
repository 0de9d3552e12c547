//! Reads a provider's list of payments, as providers and spreadsheets save it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use hookgate_core::text::{self, brief};
use rust_decimal::Decimal;

pub use super::columns::Columns;

use super::columns::{OptionalColumns, matching, named, unquoted};
use super::numbers;

const MAX_BYTES: u64 = 256 << 20;
/// This many rows of titles and notes may stand above the header.
const MAX_TITLE_ROWS: usize = 50;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub struct Payment {
    pub line: u64,
    pub id: String,
    pub amount: Decimal,
    /// The currency is empty if the file names none.
    pub currency: String,
    pub has_failed: bool,
}

pub struct Payments {
    pub rows: Vec<Payment>,
    /// An amount is written with decimals or a currency, so none is in minor units.
    pub is_major: bool,
    /// A row adds up all the refunds of one charge, as in Stripe's list of payments.
    pub is_summed: bool,
    /// This many rows are no refunds, or do not meet the conditions.
    pub left_out: usize,
}

pub fn read(file: &Path, columns: &Columns) -> Result<Payments> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| {
            anyhow!(
                "{} cannot be read: {cause}. Name the provider's CSV file.",
                file.display()
            )
        })?;
    from_bytes(&bytes, columns).with_context(|| file.display().to_string())
}

pub fn from_bytes(bytes: &[u8], columns: &Columns) -> Result<Payments> {
    match bytes {
        _ if bytes.len() as u64 > MAX_BYTES => {
            bail!("it is larger than 256 MiB. Export a shorter period.")
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, ..] => bail!("it is a workbook. Save it as CSV."),
        _ => parse(&text::decode(bytes), columns),
    }
}

/// Lists each row that is not blank, with its line number.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    let (mut line, mut counted) = (1, 0);
    let with_line = move |record: StringRecord| {
        // The library's own count is one short after a CRLF.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text[counted..start]
            .replace("\r\n", "\n")
            .matches(['\r', '\n'])
            .count() as u64;
        counted = start;
        (line, record)
    };
    // Text is valid UTF-8 and rows may be of any length, so no record fails.
    let records = builder
        .from_reader(text.as_bytes())
        .into_records()
        .flatten();
    records
        .map(with_line)
        .filter(|(_, record)| record.iter().any(|cell| !cell.is_empty()))
}

fn header(text: &str, id: &str, amount: &str) -> Result<(u8, u64, StringRecord)> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        rows(text, separator)
            .take(MAX_TITLE_ROWS)
            .map(move |(line, record)| (separator, line, record))
    });
    let found = |record: &StringRecord| [id, amount].map(|name| !matching(record, name).is_empty());
    let likeness = |(_, line, record): &(u8, u64, StringRecord)| {
        let found = found(record).into_iter().filter(|found| *found).count();
        (
            found,
            if found == 2 { 0 } else { record.len() },
            std::cmp::Reverse(*line),
        )
    };
    candidates
        .max_by_key(likeness)
        .context("it is empty. Export it again, with its header.")
}

fn parse(text: &str, wanted: &Columns) -> Result<Payments> {
    let (separator, first_line, header) = header(text, wanted.id, wanted.amount)?;
    let (id_column, amount_column) = (
        named(&header, wanted.id, "--id")?,
        named(&header, wanted.amount, "--amount")?,
    );
    let records =
        || rows(text, separator).filter(|(line, record)| *line > first_line && *record != header);
    let optional = OptionalColumns::new(&header, wanted, records().map(|(_, record)| record))?;
    let is_summed = wanted.amount.to_lowercase().contains("refunded");
    let (mut cells, mut left_out): (Vec<(Payment, String, bool)>, _) = (Vec::new(), 0);
    for (line, record) in records() {
        let [id, amount] =
            [id_column, amount_column].map(|column| unquoted(record.get(column).unwrap_or("")));
        let mut filled = record.iter().filter(|cell| !cell.is_empty());
        let is_note = record[0].starts_with('#')
            || (filled.next().is_some_and(|cell| cell.contains(' ')) && filled.next().is_none());
        if !numbers::is_amount(amount) && (is_note || (id.is_empty() && amount.is_empty())) {
            continue;
        }
        let is_nothing = is_summed && !amount.contains(|c| ('1'..='9').contains(&c));
        if is_nothing || !optional.is_compared(&record) {
            left_out += 1;
            continue;
        }
        ensure!(
            !amount.is_empty(),
            "line {line} has no amount. Fill it in, or remove the row."
        );
        ensure!(
            record.iter().skip(header.len()).all(str::is_empty),
            "line {line} has more cells than the header. Put quotes around a value that holds the separator."
        );
        let is_rounded = id
            .split_once("E+")
            .is_some_and(|(digits, _)| numbers::is_amount(digits));
        ensure!(
            !is_rounded,
            "a spreadsheet has rounded the id on line {line} to {}. Use the provider's own file.",
            brief(id)
        );
        let is_label = |cell: &str| {
            let cell = cell.to_lowercase();
            cell.contains("total") || cell.starts_with("sum")
        };
        let has_label = record
            .iter()
            .find(|cell| !cell.is_empty())
            .is_some_and(is_label);
        let has_only_figures = record
            .iter()
            .all(|cell| cell.is_empty() || numbers::is_amount(cell));
        let is_total = is_label(id) || (id.is_empty() && (has_label || has_only_figures));
        let payment = Payment {
            line,
            id: id.to_owned(),
            amount: Decimal::ZERO,
            currency: optional.currency(&record, amount),
            has_failed: optional.has_failed(&record),
        };
        cells.push((payment, amount.to_owned(), is_total));
    }
    let amounts = Vec::from_iter(
        cells
            .iter()
            .map(|(payment, amount, _)| (payment.line, amount.as_str())),
    );
    let mut amounts = numbers::column(&amounts, separator != b';')?;
    if let (Some((.., true)), Some((last, others @ [_, ..]))) = (cells.last(), amounts.split_last())
        && (left_out > 0
            || *last
                == others
                    .iter()
                    .copied()
                    .fold(Decimal::ZERO, Decimal::saturating_add))
    {
        amounts.pop();
    }
    let is_symbol = |c: char| !c.is_ascii_digit() && !c.is_whitespace() && !"+-(),.'".contains(c);
    let is_major = amounts.iter().any(|amount| amount.scale() > 0)
        || cells
            .iter()
            .any(|(_, amount, _)| amount.contains(is_symbol));
    let payment = |((payment, ..), amount): ((Payment, _, _), _)| Payment { amount, ..payment };
    Ok(Payments {
        rows: cells.into_iter().zip(amounts).map(payment).collect(),
        is_major,
        is_summed,
        left_out,
    })
}
