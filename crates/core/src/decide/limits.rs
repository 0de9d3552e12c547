//! Limits add calls up.

use cel::Value;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::evaluator::{Evaluated, Evaluator};
use super::{Decision, Violation, amount, turns, value};
use crate::amount::{Charge, Sum, show};
use crate::money::{Amount, Unit};
use crate::policy::{Currency, Expr, Limit, Max, Within};

/// Sums hold 28 digits. Amounts below this leave room for the decimals.
const TOO_LARGE: u64 = 10_u64.pow(18);

/// Whatever could be worked out, for the reason's placeholders.
#[derive(Default)]
struct Figures {
    amount: Option<Decimal>,
    max: Option<Decimal>,
    used: Option<Decimal>,
    /// The part of `used` that has not been paid.
    held: Decimal,
    is_amount_wrong: bool,
}

pub(super) fn judge(evaluator: &mut Evaluator, decision: &mut Decision) {
    for limit in &evaluator.subject.policy.limits {
        let turns = turns::of_limit(&evaluator.subject, limit);
        let broken = turns.iter().filter_map(|runs| {
            evaluator.on_run(runs.first().copied(), |evaluator| {
                judge_once(limit, evaluator, decision)
            })
        });
        let strongest = broken.reduce(|first, next| {
            if next.verdict > first.verdict {
                next
            } else {
                first
            }
        });
        decision.violations.extend(strongest);
    }
}

fn judge_once(
    limit: &Limit,
    evaluator: &mut Evaluator,
    decision: &mut Decision,
) -> Option<Violation> {
    let mut figures = Figures::default();
    let earlier = decision.charges.len();
    let verdict = holds(limit, evaluator, &mut figures, &mut decision.charges);
    let keys = decision.charges[earlier..]
        .iter()
        .map(|charge| charge.key.clone());
    decision
        .topics
        .extend(keys.filter(|key| !key.is_empty() && !limit.is_pooled));
    let unit = figures.amount.map(|value| {
        let unit = read_unit(limit, evaluator);
        describe(
            decision,
            limit,
            Amount {
                value,
                unit: unit.clone(),
            },
        );
        unit
    });
    if let Figures {
        amount: Some(amount),
        used: Some(used),
        max: Some(max),
        held,
        ..
    } = figures
    {
        decision.sums.push(Sum {
            limit: limit.terms.name.clone(),
            amount,
            used,
            held,
            max,
            counts_calls: limit.amount.is_none(),
            unit: unit.clone().unwrap_or_default(),
        });
    }
    if verdict == Ok(true) {
        return None;
    }
    figures.offer(evaluator, &unit.unwrap_or_default());
    Some(match verdict {
        Ok(_) => Violation {
            used: figures.used,
            is_pooled: limit.is_pooled,
            ..Violation::new(&limit.terms, evaluator, "")
        },
        // No sum was passed, so the policy's words would only mislead.
        Err(words) if figures.is_amount_wrong => Violation {
            words,
            ..Violation::unjudged(&limit.terms, evaluator, "")
        },
        Err(cause) => Violation::unjudged(&limit.terms, evaluator, &cause),
    })
}

/// Gives the call a title and an amount, unless an earlier limit has.
fn describe(decision: &mut Decision, limit: &Limit, amount: Amount) {
    decision.is_payment |=
        limit.amount.is_some() || limit.confirm_when.is_some() || limit.idempotency_key.is_some();
    decision.idempotency_key = decision
        .idempotency_key
        .take()
        .or(limit.idempotency_key.clone());
    if decision.title.is_empty() {
        decision.title.clone_from(&limit.title);
    }
    let is_better =
        |known: &Amount| known.unit.currency.is_empty() && !amount.unit.currency.is_empty();
    if limit.amount.is_some() && decision.amount.as_ref().is_none_or(is_better) {
        decision.amount = Some(amount);
    }
}

/// What the limits make of a call, whatever the rules say.
pub fn alone(evaluator: &mut Evaluator) -> Decision {
    let mut decision = Decision::default();
    judge(evaluator, &mut decision);
    decision
}

/// The unit is only for people, so a currency that cannot be read changes no verdict.
fn read_unit(limit: &Limit, evaluator: &mut Evaluator) -> Unit {
    let code = match &limit.currency {
        Some(Currency::Fixed(code)) => Some(code.clone()),
        Some(Currency::Computed(expr)) => evaluator.eval(expr).ok().as_ref().and_then(value::show),
        None => None,
    };
    code.and_then(|code| Unit::new(&code, limit.units))
        .unwrap_or_default()
}

/// The sums that give back what this finished call counted.
pub fn released(evaluator: &mut Evaluator) -> Vec<String> {
    let mut sums = Vec::new();
    for limit in &evaluator.subject.policy.limits {
        let when = limit
            .release_when
            .as_ref()
            .filter(|_| evaluator.subject.concerns(&limit.chooser));
        if when.is_some_and(|when| evaluator.test(when) == Ok(true)) {
            sums.push(sum_of(limit, evaluator));
        }
    }
    sums
}

/// Whether the result proves all that the limits ask of it. What cannot be evaluated proves nothing.
pub fn is_confirmed(evaluator: &mut Evaluator) -> bool {
    evaluator.subject.policy.limits.iter().all(|limit| {
        let proof = limit
            .confirm_when
            .as_ref()
            .filter(|_| evaluator.subject.concerns(&limit.chooser));
        proof.is_none_or(|proof| {
            evaluator.when(&limit.chooser) == Ok(false) || evaluator.test(proof) == Ok(true)
        })
    })
}

fn sum_of(limit: &Limit, evaluator: &mut Evaluator) -> String {
    match limit.spans_sessions() {
        true => evaluator.or_fault(evaluator.state.kept_as(limit)),
        false => limit.sum.clone(),
    }
}

fn holds(
    limit: &Limit,
    evaluator: &mut Evaluator,
    figures: &mut Figures,
    charges: &mut Vec<Charge>,
) -> Evaluated<bool> {
    if !evaluator.when(&limit.chooser)? {
        return Ok(true);
    }
    let amount = limit
        .amount
        .as_ref()
        .map_or(Ok(Decimal::ONE), |expr| read_amount(expr, evaluator));
    let max = read_max(&limit.max, evaluator);
    let sum = limit
        .within
        .map(|within| read_sum(limit, within, evaluator, charges, &mut figures.held))
        .transpose();
    let used = sum
        .as_ref()
        .ok()
        .map(|sum| sum.as_ref().map_or(Decimal::ZERO, |(_, used)| *used));
    (figures.amount, figures.max, figures.used) = (amount.clone().ok(), max.clone().ok(), used);
    figures.is_amount_wrong = amount.is_err() && limit.amount.as_ref().is_some_and(is_sent);
    let amount = amount?;
    if let Some((charge, _)) = sum? {
        match charges
            .iter_mut()
            .find(|earlier| earlier.limit == charge.limit && earlier.key == charge.key)
        {
            Some(earlier) => earlier.amount = earlier.amount.saturating_add(amount),
            None => charges.push(Charge { amount, ..charge }),
        }
    }
    let max = max?;
    Ok(used
        .and_then(|used| used.checked_add(amount))
        .is_some_and(|total| total <= max))
}

/// Whether the amount rests on the call alone, so that Claude can put it right.
fn is_sent(amount: &Expr) -> bool {
    let is_of_call = |name: &String| name == "input" || name == "tool";
    amount
        .compiled()
        .is_ok_and(|compiled| compiled.names.iter().all(is_of_call))
}

fn read_amount(expr: &Expr, evaluator: &mut Evaluator) -> Evaluated<Decimal> {
    let found = match evaluator.eval(expr) {
        Ok(value) => match amount::read(&value) {
            Some(amount) if amount > Decimal::ZERO && amount < Decimal::from(TOO_LARGE) => {
                return Ok(amount);
            }
            _ if !is_sent(expr) => {
                return Err(evaluator.explain(expr, "the amount is not a positive number"));
            }
            _ if matches!(value, Value::String(_)) => {
                format!("is {:?}", value::show(&value).unwrap_or_default())
            }
            _ => format!(
                "is {}",
                value::show(&value).unwrap_or_else(|| "unreadable".into())
            ),
        },
        Err(cause) if !is_sent(expr) => return Err(cause),
        Err(_) => "is missing or unreadable".to_owned(),
    };
    let source = crate::text::brief(&expr.source);
    Err(format!(
        "The amount, `{source}`, {found}. Send a positive number in plain digits, such as 25 or 19.99."
    ))
}

fn read_max(max: &Max, evaluator: &mut Evaluator) -> Evaluated<Decimal> {
    match max {
        Max::Fixed(max) => Ok(*max),
        Max::Computed(expr) => amount::read(&evaluator.eval(expr)?)
            .ok_or_else(|| evaluator.explain(expr, "it is not a number")),
    }
}

/// The sum that this call belongs to, and what it stands at with the call's earlier runs.
fn read_sum(
    limit: &Limit,
    within: Within,
    evaluator: &mut Evaluator,
    charges: &[Charge],
    held: &mut Decimal,
) -> Evaluated<(Charge, Decimal)> {
    let per = limit
        .per
        .as_ref()
        .map_or(Ok(String::new()), |per| evaluator.key(per))?;
    let (key, since) = match within {
        Within::Session => (format!("session {} {per}", evaluator.state.session()), None),
        Within::Last(span) => (per, evaluator.now.checked_sub_signed(span)),
    };
    let sum = sum_of(limit, evaluator);
    let used = evaluator.or_fault(evaluator.state.used(&sum, &key, since));
    if limit.count_held {
        *held = evaluator.or_fault(evaluator.state.held(&sum, &key, since));
    }
    let used = used.saturating_add(*held);
    let earlier = charges
        .iter()
        .find(|charge| charge.limit == sum && charge.key == key);
    let used = earlier.map_or(used, |charge| used.saturating_add(charge.amount));
    Ok((
        Charge {
            limit: sum,
            key,
            amount: Decimal::ZERO,
        },
        used,
    ))
}

impl Figures {
    fn offer(&self, evaluator: &mut Evaluator, unit: &Unit) {
        let left = self
            .max
            .zip(self.used)
            .map(|(max, used)| max.saturating_sub(used).max(Decimal::ZERO));
        evaluator.spellings.clear();
        for (name, as_money, figure) in [
            ("amount", "money.amount", self.amount),
            ("max", "money.max", self.max),
            ("used", "money.used", self.used),
            ("left", "money.left", left),
        ] {
            evaluator.spellings.extend([
                (name, figure.map_or("?".into(), show)),
                (
                    as_money,
                    figure.map_or("?".into(), |figure| unit.show(figure)),
                ),
            ]);
            evaluator.bind(
                name,
                figure
                    .and_then(|figure| figure.to_f64())
                    .map_or(Value::Null, Value::Float),
            );
        }
    }
}
