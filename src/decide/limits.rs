//! Limits add calls up.

use cel::Value;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::scope::Evaluated;
use super::{Breach, Decision, Scope, amount, value};
use crate::ledger::Tally;
use crate::policy::{Expr, Limit, Max, Within};

/// Sums hold 28 digits. Amounts below this leave room for the decimals.
const TOO_LARGE: u64 = 10_u64.pow(18);

/// What a call adds to one sum.
pub struct Charge {
    pub limit: String,
    pub key: String,
    pub amount: Decimal,
}

/// Whatever could be worked out, for the reason's placeholders.
#[derive(Default)]
struct Figures {
    amount: Option<Decimal>,
    max: Option<Decimal>,
    used: Option<Decimal>,
}

pub(super) fn judge(scope: &mut Scope, decision: &mut Decision) {
    for limit in &scope.policy.limits {
        let mut figures = Figures::default();
        let held = holds(limit, scope, &mut figures, &mut decision.charges);
        if let Figures { amount: Some(amount), used: Some(used), max: Some(max) } = figures {
            decision.tallies.push(Tally {
                limit: limit.terms.name.clone(),
                amount,
                used,
                max,
                counts_calls: limit.amount.is_none(),
            });
        }
        if held == Ok(true) {
            continue;
        }
        figures.offer(scope);
        decision.breaches.push(match held {
            Ok(_) => Breach { used: figures.used, ..Breach::new(&limit.terms, scope, "") },
            Err(cause) => Breach::unjudged(&limit.terms, scope, &cause),
        });
    }
}

/// The limits that give back what this finished call counted.
pub fn released<'a>(scope: &mut Scope<'a>) -> Vec<&'a str> {
    let policy = scope.policy;
    let releases = |limit: &&Limit| {
        scope.concerns(&limit.chooser) && limit.release_when.as_ref().is_some_and(|when| scope.test(when) == Ok(true))
    };
    policy.limits.iter().filter(releases).map(|limit| limit.terms.name.as_str()).collect()
}

fn holds(limit: &Limit, scope: &mut Scope, figures: &mut Figures, charges: &mut Vec<Charge>) -> Evaluated<bool> {
    if !scope.chooses(&limit.chooser)? {
        return Ok(true);
    }
    let amount = limit.amount.as_ref().map_or(Ok(Decimal::ONE), |expr| read_amount(expr, scope));
    let max = read_max(&limit.max, scope);
    let sum = limit.within.map(|within| read_sum(limit, within, scope)).transpose();
    let used = sum.as_ref().ok().map(|sum| sum.as_ref().map_or(Decimal::ZERO, |(_, used)| *used));
    *figures = Figures { amount: amount.clone().ok(), max: max.clone().ok(), used };
    let amount = amount?;
    if let Some((key, _)) = sum? {
        charges.push(Charge { limit: limit.terms.name.clone(), key, amount });
    }
    let max = max?;
    Ok(used.and_then(|used| used.checked_add(amount)).is_some_and(|total| total <= max))
}

fn read_amount(expr: &Expr, scope: &mut Scope) -> Evaluated<Decimal> {
    let found = match scope.eval(expr) {
        Ok(value) => match amount::read(&value) {
            Some(amount) if amount > Decimal::ZERO && amount < Decimal::from(TOO_LARGE) => return Ok(amount),
            _ if matches!(value, Value::String(_)) => format!("is {:?}", value::show(&value).unwrap_or_default()),
            _ => format!("is {}", value::show(&value).unwrap_or_else(|| "unreadable".into())),
        },
        Err(cause) if expr.compiled().is_err() => return Err(cause),
        Err(_) => "is missing or unreadable".to_owned(),
    };
    let source = crate::text::brief(&expr.source);
    Err(format!("(The amount, `{source}`, {found}. Send a positive number in plain digits, such as 25 or 19.99.)"))
}

fn read_max(max: &Max, scope: &mut Scope) -> Evaluated<Decimal> {
    match max {
        Max::Fixed(max) => Ok(*max),
        Max::Computed(expr) => {
            amount::read(&scope.eval(expr)?).ok_or_else(|| scope.explain(expr, "it is not a number"))
        }
    }
}

/// The sum that this call belongs to, and what it stands at.
fn read_sum(limit: &Limit, within: Within, scope: &mut Scope) -> Evaluated<(String, Decimal)> {
    let per = limit.per.as_ref().map_or(Ok(String::new()), |per| scope.key(per))?;
    let (key, since) = match within {
        Within::Session => (format!("session {} {per}", scope.state.session()), None),
        Within::Last(span) => (per, scope.now.checked_sub_signed(span)),
    };
    let used = scope.or_fault(scope.state.used(&limit.terms.name, &key, since));
    Ok((key, used))
}

impl Figures {
    fn offer(&self, scope: &mut Scope) {
        let left = self.max.zip(self.used).map(|(max, used)| max.saturating_sub(used).max(Decimal::ZERO));
        scope.spellings.clear();
        for (name, figure) in [("amount", self.amount), ("max", self.max), ("used", self.used), ("left", left)] {
            scope.spellings.push((name, figure.map_or("?".into(), amount::show)));
            scope.bind(name, figure.and_then(|figure| figure.to_f64()).map_or(Value::Null, Value::Float));
        }
    }
}
