//! Mistakes in a policy.

use crate::{Span, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    /// The policy works, though its author may expect something else.
    Note,
    /// `check` fails, but the gate still loads the policy, as it did in every release.
    Slip,
    /// The gate denies every call.
    Error,
}

pub struct Problem {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    /// What to write instead.
    pub help: String,
}

impl Problem {
    pub fn new(span: &Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            span: span.clone(),
            message: message.into(),
            help: help.into(),
        }
    }

    pub fn with(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn is_note(&self) -> bool {
        self.severity == Severity::Note
    }

    /// A name that is not one of `known`.
    pub fn unknown(span: &Span, what: &str, name: &str, known: &[&str]) -> Self {
        let help = match text::closest(name, known.iter().copied()) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None if known.is_empty() => format!("Define that {what} first."),
            None => format!("Use one of: {}.", known.join(", ")),
        };
        Self::new(
            span,
            format!("unknown {what} `{}`", text::brief(name)),
            help,
        )
    }
}
