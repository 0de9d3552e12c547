//! What is kept of a fact.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Time;

/// A fact that a session has earned, under one key.
#[derive(Clone, Default)]
pub struct Record {
    pub key: String,
    pub value: Value,
    /// What may be logged of the value.
    pub summary: Value,
    /// The log entry of the call that earned it.
    pub entry: i64,
    pub earned_at: Time,
    /// A digest of the watched files as they were when the fact was earned.
    pub snapshot: Option<String>,
}

/// What is known, when a command starts, of the fact that it would earn.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Expected {
    /// The call's exit code would not prove whether the command has succeeded.
    pub is_unproved: bool,
    /// The watched files as the command will find them, where that can be told beforehand.
    pub snapshot: Option<String>,
    /// Where the call starts. By its end, the session may have followed a `cd`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

/// A fact that a decision relied on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub name: String,
    /// The key is `null` for a fact that has none.
    pub key: Value,
    /// The short fields of its value.
    pub value: Value,
    pub earned_at: Time,
    /// The log entry of the call that earned it.
    pub entry: i64,
}
