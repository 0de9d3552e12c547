//! What `doctor` reports.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// The gate would not hold.
    Error,
}

impl Level {
    pub fn error_if(breaks_gate: bool) -> Self {
        if breaks_gate {
            Self::Error
        } else {
            Self::Warning
        }
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub fix: String,
}

#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, level: Level, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding {
            level,
            message: message.into(),
            fix: fix.into(),
        });
    }

    pub fn ok(&mut self, message: impl Into<String>) {
        self.add(Level::Ok, message, "");
    }
}
