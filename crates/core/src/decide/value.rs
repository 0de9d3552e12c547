//! Conversions between JSON, CEL and text.

use std::collections::HashMap;

use cel::Value;
use serde_json::Value as Json;

use crate::json::MIN_INEXACT;
use crate::text;

/// Longer keys are stored as a digest, which keeps indexes small.
const MAX_KEY_BYTES: usize = 200;

/// A JSON number becomes a double, as CEL specifies, but for an integer that would then equal its neighbour.
pub fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) if whole.unsigned_abs() >= MIN_INEXACT => Value::Int(whole),
            (None, Some(whole)) => Value::UInt(whole),
            _ => number.as_f64().map_or(Value::Null, Value::Float),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, from_json(field)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

/// The JSON has its keys sorted, and whole doubles written without a fraction.
pub fn to_json(value: &Value) -> Result<Json, String> {
    let mut json = value
        .json()
        .map_err(|_| format!("a {} cannot be kept", value.type_of()))?;
    json.sort_all_objects();
    Ok(map_scalars(json, &|scalar| match scalar.as_f64() {
        Some(number)
            if scalar.is_f64() && number.fract() == 0.0 && number.abs() < MIN_INEXACT as f64 =>
        {
            Json::from(number as i64)
        }
        _ => scalar,
    }))
}

/// A value as a reason shows it.
pub fn show(value: &Value) -> Option<String> {
    to_json(value).ok().map(|json| text::brief(&plain(json)))
}

/// A key is equal for values that compare equal as text, such as 55107 and "55107".
pub fn key(value: &Value) -> Result<String, String> {
    let key = map_scalars(to_json(value)?, &|scalar| plain(scalar).into()).to_string();
    Ok(if key.len() > MAX_KEY_BYTES {
        text::digest(key)
    } else {
        key
    })
}

fn plain(json: Json) -> String {
    if let Json::String(text) = json {
        text
    } else {
        json.to_string()
    }
}

fn map_scalars(json: Json, change: &dyn Fn(Json) -> Json) -> Json {
    match json {
        Json::Array(items) => items
            .into_iter()
            .map(|item| map_scalars(item, change))
            .collect(),
        Json::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, map_scalars(field, change)))
            .collect(),
        scalar => change(scalar),
    }
}
