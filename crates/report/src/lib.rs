//! The ledger as people read it: log rows, the audit, and a provider's list beside them.

mod audit;
pub mod reconcile;
mod rows;

use hookgate_core::{Time, ToolId};
use serde_json::Value;

pub use audit::{AuditRow, chain_lines, gap_note, unconfirmed_note};
pub use rows::{Csv, LogRow, Row};

/// Writes a value without JSON's punctuation, like `amount: 750, order_id: 54980`.
pub fn plain(value: &Value) -> String {
    let nested = |value: &Value| {
        if value.is_object() {
            format!("({})", plain(value))
        } else {
            plain(value)
        }
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(nested).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| format!("{name}: {}", nested(field)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}

/// Lists a record's fields, and names nested ones by their paths. A list of plain values stays on one line.
pub fn leaves(value: &Value) -> Vec<(String, String)> {
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), field))
            .collect(),
        Value::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    for (name, child) in children {
        let is_flat = child
            .as_array()
            .is_some_and(|items| !items.iter().any(is_nested));
        match leaves(child) {
            inner if is_flat || inner.is_empty() => {
                let text = Some(plain(child)).filter(|text| !text.is_empty());
                found.push((name, text.unwrap_or_else(|| child.to_string())));
            }
            inner => found.extend(
                inner
                    .into_iter()
                    .map(|(path, text)| (format!("{name}.{path}"), text)),
            ),
        }
    }
    found
}

pub fn tool_name(full_name: &str) -> String {
    ToolId::parse(full_name).name().to_owned()
}

/// Writes a call on one line, with its exact input.
pub fn call_line(tool: &str, input: &Value) -> String {
    ToolId::parse(tool).with_input(input)
}

pub fn clock(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%SZ").to_string()
}
