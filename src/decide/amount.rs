//! An expression's value as an exact amount.

use cel::Value;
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
