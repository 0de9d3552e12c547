//! An expression's value as an exact amount.

use std::sync::Arc;

use cel::extractors::This;
use cel::{ExecutionError, Value};
use rust_decimal::Decimal;

/// Arithmetic on doubles leaves noise beyond this many decimals.
const DOUBLE_DECIMALS: u32 = 9;

/// A number, or plain decimal text. Anything else is `None`: never zero.
pub fn read(value: &Value) -> Option<Decimal> {
    match value {
        Value::Int(number) => Some(Decimal::from(*number)),
        Value::UInt(number) => Some(Decimal::from(*number)),
        Value::Float(number) => number
            .to_string()
            .parse()
            .ok()
            .map(|exact: Decimal| exact.round_dp(DOUBLE_DECIMALS)),
        Value::String(text) => {
            let digits =
                |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
            let is_plain = text
                .split_once('.')
                .map_or(digits(text), |(whole, fraction)| {
                    digits(whole) && digits(fraction)
                });
            Decimal::from_str_exact(text).ok().filter(|_| is_plain)
        }
        _ => None,
    }
}

/// `list.sum()`. It adds in decimal, so `[0.1, 0.2].sum() == 0.3`. A list of integers gives an integer.
pub fn sum(This(list): This<Value>) -> Result<Value, ExecutionError> {
    // A discount or a credit is a negative term.
    let term = |item: &Value| match item {
        Value::String(text) if text.starts_with('-') => read(&text[1..].into()).map(|term| -term),
        _ => read(item),
    };
    let add = |items: Arc<Vec<Value>>| {
        let total = items
            .iter()
            .try_fold(Decimal::ZERO, |total, item| total.checked_add(term(item)?))?
            .to_string();
        if !items.is_empty() && items.iter().all(|item| matches!(item, Value::Int(_))) {
            total.parse().ok().map(Value::Int)
        } else {
            total.parse().ok().map(Value::Float)
        }
    };
    let total = if let Value::List(items) = list {
        add(items)
    } else {
        None
    };
    total.ok_or_else(|| ExecutionError::function_error("sum", ""))
}
