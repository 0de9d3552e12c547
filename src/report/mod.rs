//! The ledger as people read it: handoffs, log rows and the audit.

pub mod announce;
mod audit;
mod handoff;
mod rows;
mod summary;

use serde_json::Value;

pub use audit::{AuditRow, unconfirmed_note};
pub use handoff::{Handoff, Listing};
#[cfg(feature = "inbox")]
pub use rows::amount;
pub use rows::{Csv, LogRow, Row};

use crate::agents;
use crate::model::Time;

/// A value without JSON's punctuation: `amount: 750, order_id: 54980`.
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

pub fn tool_name(full_name: &str) -> String {
    agents::tool(full_name).name().to_owned()
}

/// A call, with its input exact.
pub fn call_line(tool: &str, input: &Value) -> String {
    agents::tool(tool).with_input(input)
}

pub fn clock(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%SZ").to_string()
}
