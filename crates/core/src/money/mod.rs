//! Amounts as people read them.

pub mod amount;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::amount::show;

const NO_DECIMALS: &[&str] = &[
    "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "UGX", "VND",
    "VUV", "XAF", "XOF", "XPF",
];
const THREE_DECIMALS: &[&str] = &["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"];
const SYMBOLS: &[(&str, &str)] = &[("USD", "$"), ("EUR", "€"), ("GBP", "£"), ("JPY", "¥")];

/// What a limit's amounts count.
#[derive(Clone, Copy, PartialEq)]
pub enum Units {
    Major,
    Minor,
    /// Amounts are in hundredths, whatever the currency's own minor unit is.
    Hundredths,
}

/// The default is a plain number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub currency: String,
    /// How many of an amount's last digits are decimals.
    #[serde(skip_serializing_if = "is_zero")]
    pub minor_digits: u32,
}

fn is_zero(digits: &u32) -> bool {
    *digits == 0
}

fn decimals(currency: &str) -> u32 {
    match () {
        () if NO_DECIMALS.contains(&currency) => 0,
        () if THREE_DECIMALS.contains(&currency) => 3,
        () => 2,
    }
}

impl Unit {
    /// Returns `None` unless the currency is three letters.
    pub fn new(currency: &str, units: Units) -> Option<Self> {
        let is_code = currency.len() == 3 && currency.bytes().all(|c| c.is_ascii_alphabetic());
        let currency = is_code.then(|| currency.to_uppercase())?;
        let minor_digits = match units {
            Units::Major => 0,
            Units::Minor => decimals(&currency),
            Units::Hundredths => 2,
        };
        Some(Self {
            currency,
            minor_digits,
        })
    }

    pub fn major(currency: &str) -> Self {
        Self::new(currency, Units::Major).unwrap_or_default()
    }

    fn per_major(&self) -> Decimal {
        10_u64.saturating_pow(self.minor_digits).into()
    }

    fn to_major(&self, amount: Decimal) -> Decimal {
        (amount / self.per_major()).normalize()
    }

    pub fn to_own(&self, major: Decimal) -> Decimal {
        major.saturating_mul(self.per_major()).normalize()
    }

    /// How many decimals an amount can have. `None` without a currency.
    pub fn max_decimals(&self) -> Option<u32> {
        (!self.currency.is_empty())
            .then(|| decimals(&self.currency).saturating_sub(self.minor_digits))
    }

    pub fn symbol(&self) -> Option<&'static str> {
        SYMBOLS
            .iter()
            .find(|(code, _)| *code == self.currency)
            .map(|(_, symbol)| *symbol)
    }

    /// `$1,750.00`, `80.00 CHF`, or with no currency `1750`. Nothing is rounded away.
    pub fn show(&self, amount: Decimal) -> String {
        if self.currency.is_empty() {
            return show(amount);
        }
        let mut major = self.to_major(amount);
        major.rescale(major.scale().max(decimals(&self.currency)));
        let mut digits = major.to_string();
        let mut end = digits.find('.').unwrap_or(digits.len());
        while end > 3 {
            end -= 3;
            digits.insert(end, ',');
        }
        match self.symbol() {
            Some(symbol) => format!("{symbol}{digits}"),
            None => format!("{digits} {}", self.currency),
        }
    }
}

/// A call's own amount, as it was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub value: Decimal,
    #[serde(flatten)]
    pub unit: Unit,
}

impl Amount {
    pub fn major(&self) -> Decimal {
        self.unit.to_major(self.value)
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.unit.show(self.value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_reads_in_its_currency() {
        for (amount, currency, units, shown) in [
            ("75000", "usd", Units::Minor, "$750.00"),
            ("1234567.5", "EUR", Units::Major, "€1,234,567.50"),
            ("0.125", "GBP", Units::Major, "£0.125"),
            ("50000", "jpy", Units::Minor, "¥50,000"),
            ("5120", "KWD", Units::Minor, "5.120 KWD"),
            ("500", "ISK", Units::Hundredths, "5 ISK"),
            ("1750.5", "<b>", Units::Minor, "1750.50"),
        ] {
            let unit = Unit::new(currency, units).unwrap_or_default();
            assert_eq!(unit.show(amount.parse().unwrap()), shown);
        }
    }
}
