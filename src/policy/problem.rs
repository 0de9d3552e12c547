//! Mistakes in a policy.

use crate::model::{Span, text};

pub struct Problem {
    pub span: Span,
    pub message: String,
    /// What to write instead.
    pub help: String,
}

impl Problem {
    pub fn new(span: &Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            span: span.clone(),
            message: message.into(),
            help: help.into(),
        }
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
