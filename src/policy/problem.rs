//! Mistakes in a policy, and how they are shown.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Result, anyhow, ensure};

use crate::model::{Span, text};

const MAX_POLICY_BYTES: u64 = 1 << 20;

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

/// A policy's text, with LF line ends and no byte-order mark.
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self> {
        let name = file.display().to_string();
        let mut bytes = Vec::with_capacity(8 << 10);
        File::open(file)
            .and_then(|opened| opened.take(MAX_POLICY_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                anyhow!("{name} cannot be read: {error}. Restore it, or check its permissions.")
            })?;
        ensure!(
            bytes.len() as u64 <= MAX_POLICY_BYTES,
            "{name} is larger than 1 MiB. Shorten it."
        );
        let text = String::from_utf8(bytes)
            .map_err(|_| anyhow!("{name} is not UTF-8 text. Save it as UTF-8."))?;
        Ok(Self::new(name, &text))
    }

    pub fn new(name: String, text: &str) -> Self {
        Self {
            name,
            text: text::without_bom(text).replace("\r\n", "\n"),
        }
    }

    pub fn line_number(&self, span: &Span) -> usize {
        self.text
            .bytes()
            .take(span.start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    /// `file:line`.
    pub fn position(&self, span: &Span) -> String {
        format!("{}:{}", self.name, self.line_number(span))
    }

    pub fn line(&self, span: &Span) -> &str {
        self.text
            .lines()
            .nth(self.line_number(span) - 1)
            .unwrap_or("")
            .trim()
    }

    /// For a denial, which a model reads.
    pub fn one_line(&self, problem: &Problem) -> String {
        let (position, line) = (
            self.position(&problem.span),
            text::brief(self.line(&problem.span)),
        );
        format!(
            "{position}: {} in `{line}`. {}",
            problem.message, problem.help
        )
    }

    /// For a terminal, with the offending text underlined.
    pub fn annotated(&self, problem: &Problem) -> String {
        let span = self.text.floor_char_boundary(problem.span.start)
            ..self.text.ceil_char_boundary(problem.span.end);
        let snippet = Snippet::source(&self.text)
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR
            .primary_title(&problem.message)
            .element(snippet);
        Renderer::plain().render(&[report.element(Level::HELP.message(&problem.help))])
    }
}
