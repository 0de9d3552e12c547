//! The log beside a provider's own list: each payment needs a passing decision, and each decision a payment.

mod columns;
mod numbers;
pub mod payments;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use hookgate_core::amount::show;
use hookgate_core::text::{name_of, one_line};
use hookgate_core::{Verdict, scalars};
use hookgate_ledger::{Filter, Ledger};
use rust_decimal::Decimal;
use serde::Serialize;

use self::payments::{Payment, Payments};
use super::rows::json_cell;
use super::{LogRow, Row, call_line, clock, plain};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    NoDecision,
    NoPayment,
    /// The call was taken not to have paid, so its amount counts toward no total.
    PaidAnyway,
    /// The provider lists the payment as failed, and the log does not.
    Failed,
    OtherCurrency,
}

impl Problem {
    pub fn words(self) -> &'static str {
        match self {
            Self::NoDecision => "no passing decision",
            Self::NoPayment => "no payment",
            Self::PaidAnyway => "paid but not counted",
            Self::Failed => "failed",
            Self::OtherCurrency => "another currency",
        }
    }
}

#[derive(Serialize)]
pub struct Difference {
    pub problem: Problem,
    /// The line, id, amount and currency come from the provider's file.
    pub line: Option<u64>,
    pub id: Option<String>,
    pub amount: Option<Decimal>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub currency: String,
    pub decision: Option<LogRow>,
}

pub struct Reconciled {
    pub matched: usize,
    pub differences: Vec<Difference>,
    /// The file's amounts were taken to be in the calls' minor units.
    pub is_minor: bool,
}

struct PassedCall {
    row: LogRow,
    /// The call's input or result holds these of the file's ids.
    ids: HashSet<String>,
    is_given_back: bool,
}

impl PassedCall {
    /// Calls that are known to have paid rank first, and those that are taken not to have paid rank last.
    fn rank(&self) -> u8 {
        match self.row.outcome {
            _ if self.is_given_back => 3,
            Some(Verdict::Failed) => 2,
            None | Some(Verdict::Unconfirmed) => 1,
            Some(_) => 0,
        }
    }

    fn is_owed_a_payment(&self) -> bool {
        self.rank() < 2
    }

    fn has_currency(&self, currency: &str) -> bool {
        let own = self
            .row
            .amount
            .as_ref()
            .map_or("", |amount| &amount.unit.currency);
        own.is_empty() || currency.is_empty() || own == currency
    }

    /// If no limit names the amount, any number in the input may be it.
    fn amounts(&self, is_minor: bool) -> Vec<Decimal> {
        match &self.row.amount {
            Some(amount) => vec![if is_minor {
                amount.value
            } else {
                amount.major()
            }],
            None => scalars(&self.row.input)
                .into_iter()
                .filter_map(|(_, value)| plain(value).parse().ok())
                .collect(),
        }
    }
}

/// Drops the zeros that a spreadsheet drops from an id that it takes for a number.
fn comparable(id: &str) -> String {
    let is_number = id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let number = Decimal::from_str_exact(id).ok().filter(|_| is_number);
    number.map_or_else(|| id.to_owned(), |number| number.normalize().to_string())
}

/// An id may be any value of the call, or any word of a result that is only text.
fn ids(row: &LogRow) -> impl Iterator<Item = String> {
    let values = [&row.input, &row.result]
        .into_iter()
        .flat_map(scalars)
        .map(|(_, value)| plain(value));
    let words = row
        .result
        .as_str()
        .unwrap_or("")
        .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    values
        .chain(words.map(str::to_owned))
        .filter(|id| !id.is_empty())
        .map(|id| comparable(&id))
}

/// A call is a payment if a limit reads an amount from it, or if the filter names its tool.
pub fn reconcile(ledger: &Ledger, filter: &Filter, payments: Payments) -> Result<Reconciled> {
    let listed: HashSet<String> = payments
        .rows
        .iter()
        .map(|payment| comparable(&payment.id))
        .collect();
    let mut calls = Vec::new();
    ledger
        .reports()
        .each_passed(filter, &mut |entry, ending, is_released| {
            // A call counts again once a person says that it has paid.
            let is_counted = ending.as_ref().is_some_and(|ending| {
                ending.verdict == Verdict::Succeeded && ending.detail.person.is_some()
            });
            let mut row = LogRow::new(entry, ending);
            if (row.amount.is_some() || !filter.tools.is_empty())
                && row.outcome != Some(Verdict::Retried)
            {
                // The facts and sums are most of a row's size, and a difference does not show them.
                (row.facts, row.amounts) = Default::default();
                let is_given_back =
                    (is_released && !is_counted) || row.outcome == Some(Verdict::NeverRan);
                let ids = ids(&row).filter(|id| listed.contains(id)).collect();
                calls.push(PassedCall {
                    row,
                    ids,
                    is_given_back,
                });
            }
            Ok(())
        })?;
    // A whole file is in one unit. Whole numbers may be either, and the wrong one matches next to nothing.
    let count = |pairs: &[Vec<usize>]| pairs.iter().filter(|calls| !calls.is_empty()).count();
    let major = pair(&payments, &calls, false);
    let minor = (!payments.is_major).then(|| pair(&payments, &calls, true));
    let minor = minor.filter(|minor| count(minor) > count(&major));
    let (is_minor, pairs) = (minor.is_some(), minor.unwrap_or(major));

    let (mut calls, mut differences) = (Vec::from_iter(calls.into_iter().map(Some)), Vec::new());
    let total = payments.rows.len();
    for (payment, indices) in payments.rows.into_iter().zip(pairs) {
        let call =
            Vec::from_iter(indices.into_iter().filter_map(|index| calls[index].take())).pop();
        let problem = match &call {
            Some(call) if payment.has_failed && call.is_owed_a_payment() => Problem::Failed,
            _ if payment.has_failed => continue,
            Some(call) if !call.has_currency(&payment.currency) => Problem::OtherCurrency,
            Some(call) if call.is_given_back => Problem::PaidAnyway,
            Some(_) => continue,
            None => Problem::NoDecision,
        };
        differences.push(Difference {
            problem,
            line: Some(payment.line),
            id: Some(payment.id),
            amount: Some(payment.amount.normalize()),
            currency: payment.currency,
            decision: call.map(|call| call.row),
        });
    }
    let matched = total - differences.len();
    differences.extend(
        calls
            .into_iter()
            .flatten()
            .filter(PassedCall::is_owed_a_payment)
            .map(|call| Difference {
                problem: Problem::NoPayment,
                line: None,
                id: None,
                currency: String::new(),
                amount: call
                    .amounts(is_minor)
                    .pop()
                    .filter(|_| call.row.amount.is_some()),
                decision: Some(call.row),
            }),
    );
    Ok(Reconciled {
        matched,
        differences,
        is_minor,
    })
}

/// Gives the indices of each row's calls. No call answers for two rows.
fn pair(payments: &Payments, calls: &[PassedCall], is_minor: bool) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..calls.len());
    order.sort_by_key(|index| calls[*index].rank());
    // A summed row stands for all the calls with its id, whatever their amounts.
    let key = |id: &str, amount: Decimal| (comparable(id), (!payments.is_summed).then_some(amount));
    let mut candidates: HashMap<_, Vec<usize>> = HashMap::new();
    for index in order.into_iter().rev() {
        for amount in calls[index].amounts(is_minor) {
            for id in &calls[index].ids {
                candidates.entry(key(id, amount)).or_default().push(index);
            }
        }
    }
    let (mut taken, mut pairs) = (HashSet::new(), vec![Vec::new(); payments.rows.len()]);
    // Rows that were paid choose their calls before rows that failed.
    let (failed, paid): (Vec<_>, Vec<_>) = payments
        .rows
        .iter()
        .enumerate()
        .partition(|(_, row)| row.has_failed);
    for (row, Payment { id, amount, .. }) in paid.into_iter().chain(failed) {
        let Some(left) = candidates.get_mut(&key(id, *amount)) else {
            continue;
        };
        let mut sum = Decimal::ZERO;
        while sum < *amount
            && let Some(index) = left.pop()
        {
            if taken.insert(index) {
                let own = calls[index]
                    .amounts(is_minor)
                    .pop()
                    .filter(|_| payments.is_summed);
                sum = sum.saturating_add(own.unwrap_or(*amount));
                pairs[row].push(index);
            }
        }
        if sum != *amount {
            pairs[row].clear();
        }
    }
    pairs
}

impl Row for Difference {
    const COLUMNS: &[&str] = &[
        "problem", "line", "id", "amount", "entry", "at", "session", "tool", "input", "outcome",
        "request", "currency",
    ];
    const HEADING: &str = "DIFFERENCE           WHAT";

    fn cells(&self) -> Vec<String> {
        let decided =
            |cell: fn(&LogRow) -> String| self.decision.as_ref().map(cell).unwrap_or_default();
        vec![
            name_of(self.problem),
            self.line.map(|line| line.to_string()).unwrap_or_default(),
            self.id.clone().unwrap_or_default(),
            self.amount.map(show).unwrap_or_default(),
            decided(|call| call.id.to_string()),
            decided(|call| clock(call.at)),
            decided(|call| call.session.clone()),
            decided(|call| call.tool.clone()),
            decided(|call| json_cell(&call.input)),
            decided(|call| name_of(call.outcome)),
            decided(|call| call.request.clone().unwrap_or_default()),
            self.currency.clone(),
        ]
    }

    fn line(&self) -> String {
        let payment = self.line.zip(self.id.as_ref()).map(|(line, id)| {
            format!(
                "line {line}: {id}, {} {}",
                self.amount.map(show).unwrap_or_default(),
                self.currency
            )
            .trim_end()
            .to_owned()
        });
        let call = self.decision.as_ref().map(|call| {
            let outcome = call.outcome.map_or("unconfirmed".into(), name_of);
            format!(
                "entry {} on {}, {outcome}: {}",
                call.id,
                clock(call.at),
                call_line(&call.tool, &call.input)
            )
        });
        let problem = self.problem.words();
        one_line(
            &format!(
                "{problem:<20} {}",
                Vec::from_iter(payment.into_iter().chain(call)).join("; ")
            ),
            400,
        )
    }
}
