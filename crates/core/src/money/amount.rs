//! Exact amounts, and the sums that limits keep of them.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::money::{Amount, Unit};

/// Writes an amount as people do: 500, 219.90, 0.125.
pub fn show(amount: Decimal) -> String {
    let amount = amount.normalize();
    if amount.scale() == 1 {
        format!("{amount:.2}")
    } else {
        amount.to_string()
    }
}

/// How a call stood against one limit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sum {
    pub limit: String,
    pub amount: Decimal,
    /// The sum before this call.
    pub used: Decimal,
    /// The part of `used` that is requests, and has not been paid.
    #[serde(default, skip_serializing_if = "Decimal::is_zero")]
    pub held: Decimal,
    pub max: Decimal,
    /// The limit counts calls, and has no `amount`.
    pub counts_calls: bool,
    #[serde(flatten)]
    pub unit: Unit,
}

/// A call's own amount. Format 1 stored it only as that of the first sum.
pub fn of_call(stored: Option<&Amount>, sums: &[Sum]) -> Option<Amount> {
    stored.cloned().or_else(|| {
        let sum = sums.iter().find(|sum| !sum.counts_calls)?;
        Some(Amount {
            value: sum.amount,
            unit: sum.unit.clone(),
        })
    })
}

/// What a call adds to one sum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub limit: String,
    pub key: String,
    pub amount: Decimal,
}

/// What a ledger knows of a limit that has counted across sessions.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptSum {
    pub name: String,
    /// The name that the limit had first, which its amounts stay under.
    pub kept_as: String,
    /// Which calls the limit counts, and how.
    pub definition: String,
    /// The policy no longer has the limit.
    pub is_dropped: bool,
    pub is_empty: bool,
}

/// All that was ever added to one sum, up to a moment. Any window is the difference of two of these.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct RunningTotal {
    pub at_milliseconds: i64,
    pub total: Decimal,
}

impl RunningTotal {
    pub const START: Self = Self {
        at_milliseconds: i64::MIN,
        total: Decimal::ZERO,
    };

    /// Totals follow the order of time, even when the clock is set back. `None` if the total is out of range.
    pub fn add(self, amount: Decimal, now_milliseconds: i64) -> Option<Self> {
        Some(Self {
            at_milliseconds: now_milliseconds.max(self.at_milliseconds),
            total: self.total.checked_add(amount)?,
        })
    }
}

/// What counts in a window: the running total at its end, less the one at its start and what was given back.
pub fn used(
    at_end: Decimal,
    at_start: Decimal,
    released: impl IntoIterator<Item = Decimal>,
) -> Decimal {
    released
        .into_iter()
        .fold(at_end.saturating_sub(at_start), Decimal::saturating_sub)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    #[test]
    fn a_window_holds_what_was_added_in_it_and_not_given_back() {
        // Each amount with its time, the window's start, what was released in it, and the sum.
        type Case = (
            &'static [(&'static str, i64)],
            i64,
            &'static [&'static str],
            &'static str,
        );
        let cases: [Case; 6] = [
            (&[], 0, &[], "0"),
            (&[("0.1", 1), ("0.2", 2)], 0, &[], "0.3"),
            (&[("400", 1), ("50", 2), ("25", 3)], 1, &[], "75"),
            (&[("400", 1)], 1, &[], "0"),
            (&[("400", 1), ("50", 2), ("25", 3)], 1, &["50"], "25"),
            // The clock was set back before the second call, which must not leave the window early.
            (&[("400", 9), ("50", 2)], 5, &[], "450"),
        ];
        for (amounts, start, released, sum) in cases {
            let mut totals = vec![RunningTotal::START];
            for (amount, at) in amounts {
                totals.push(totals.last().unwrap().add(exact(amount), *at).unwrap());
            }
            let at_start = totals
                .iter()
                .rfind(|total| total.at_milliseconds <= start)
                .unwrap()
                .total;
            let released = released.iter().map(|amount| exact(amount));
            assert_eq!(
                used(totals.last().unwrap().total, at_start, released),
                exact(sum),
                "{amounts:?}"
            );
        }
    }

    #[test]
    fn a_total_past_the_range_is_refused() {
        assert_eq!(
            RunningTotal {
                at_milliseconds: 0,
                total: Decimal::MAX
            }
            .add(Decimal::ONE, 1),
            None
        );
    }
}
