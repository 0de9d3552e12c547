//! What the overview counts, for one day or for several.

use std::collections::BTreeMap;

use hookgate_core::money::Amount;
use rust_decimal::Decimal;

#[derive(Default)]
pub struct Figures {
    /// `calls` counts the gated calls that ran, and `problems` those that should not have.
    pub calls: i64,
    pub problems: i64,
    /// `without_result` counts the calls with no result seen, and `unproved` those whose result proved nothing.
    pub without_result: i64,
    pub unproved: i64,
    pub rules: BTreeMap<String, RuleFigures>,
    /// The key is the currency, which is empty where the policy names none.
    pub amounts: BTreeMap<String, [Decimal; STAGES.len()]>,
}

/// An amount is at one stage at a time, so nothing counts twice.
#[derive(Clone, Copy)]
pub enum Stage {
    Paid,
    Unconfirmed,
    Failed,
    Waiting,
    Refused,
    Lowered,
}

/// Each stage has a name and an explanation, in the order of [`Stage`].
pub const STAGES: [(&str, &str); 6] = [
    (
        "paid",
        "The result, or a person, has said that it succeeded.",
    ),
    (
        "unconfirmed",
        "It was let through, and nothing shows whether it was paid.",
    ),
    (
        "failed",
        "It ended in an error, or the provider refused it.",
    ),
    (
        "waiting",
        "It waits for a decision, or is approved and not yet paid.",
    ),
    (
        "refused",
        "A person has rejected it, or revoked its approval.",
    ),
    ("lowered", "The part that an approver has taken off."),
];

#[derive(Default, Clone, PartialEq)]
pub struct RuleFigures {
    /// A call that the rule held does not count as stopped.
    pub stopped: i64,
    pub held: i64,
    pub open: i64,
    pub approved: i64,
    pub rejected: i64,
    pub revoked: i64,
    /// This is the sum of every request's wait for its decision.
    pub waited_milliseconds: i64,
}

impl RuleFigures {
    /// `times` is 1 to add the other figures, or -1 to take them out again.
    pub fn add(&mut self, other: &Self, times: i64) {
        self.stopped += times * other.stopped;
        self.held += times * other.held;
        self.open += times * other.open;
        self.approved += times * other.approved;
        self.rejected += times * other.rejected;
        self.revoked += times * other.revoked;
        self.waited_milliseconds += times * other.waited_milliseconds;
    }
}

impl Figures {
    pub fn add_rule(&mut self, rule: &str, figures: &RuleFigures, times: i64) {
        self.rules
            .entry(rule.to_owned())
            .or_default()
            .add(figures, times);
    }

    pub fn add_amount(&mut self, amount: Option<&Amount>, stage: Stage, times: i64) {
        if let Some(amount) = amount {
            let sum = &mut self
                .amounts
                .entry(amount.unit.currency.clone())
                .or_default()[stage as usize];
            *sum = sum.saturating_add(amount.major() * Decimal::from(times));
        }
    }

    /// Keeps only what has not been decided or paid.
    pub fn into_waiting(self) -> Self {
        let open = |(rule, figures): (String, RuleFigures)| {
            (
                rule,
                RuleFigures {
                    open: figures.open,
                    ..RuleFigures::default()
                },
            )
        };
        let waiting = |(currency, sums): (String, [Decimal; STAGES.len()])| {
            (
                currency,
                std::array::from_fn(|stage| {
                    if stage == Stage::Waiting as usize {
                        sums[stage]
                    } else {
                        Decimal::ZERO
                    }
                }),
            )
        };
        Self {
            rules: self.rules.into_iter().map(open).collect(),
            amounts: self.amounts.into_iter().map(waiting).collect(),
            ..Self::default()
        }
    }

    pub fn total<'a>(days: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for day in days {
            total.calls += day.calls;
            total.problems += day.problems;
            total.without_result += day.without_result;
            total.unproved += day.unproved;
            day.rules
                .iter()
                .for_each(|(rule, figures)| total.add_rule(rule, figures, 1));
            for (currency, amounts) in &day.amounts {
                let sums = total
                    .amounts
                    .entry(currency.clone())
                    .or_default()
                    .iter_mut();
                sums.zip(amounts)
                    .for_each(|(sum, amount)| *sum = sum.saturating_add(*amount));
            }
        }
        total
            .amounts
            .retain(|_, sums| sums.iter().any(|sum| !sum.is_zero()));
        total
    }
}
