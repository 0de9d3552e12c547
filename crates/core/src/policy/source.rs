//! The texts that a policy is made of, and places in them.

use std::borrow::Cow;
use std::cell::OnceCell;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Problem;
use crate::{Span, text};

pub const PACK_PREFIX: &str = "hookgate:";

/// A policy's text, with LF line ends and no byte-order mark.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A path, or a pack's name.
    pub name: String,
    pub text: Cow<'static, str>,
}

impl Source {
    pub fn new(name: String, text: &str) -> Self {
        Self {
            name,
            text: super::migration::migrate(text.replace("\r\n", "\n")).into(),
        }
    }

    fn line_number(&self, span: &Span) -> usize {
        self.text
            .bytes()
            .take(span.start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    /// The position as `file:line`.
    pub fn position(&self, span: &Span) -> String {
        format!("{}:{}", self.name, self.line_number(span))
    }

    fn line(&self, span: &Span) -> &str {
        let line = self.text.lines().nth(self.line_number(span) - 1);
        line.unwrap_or("").trim()
    }

    pub fn is_pack(&self) -> bool {
        self.name.starts_with(PACK_PREFIX)
    }
}

/// All the policy's texts. A span counts through them one after another, with one byte between each two.
#[derive(Default)]
pub struct Sources {
    all: Vec<Source>,
    digest: OnceCell<String>,
}

impl Sources {
    /// Returns the source's index in the list.
    pub(super) fn add(&mut self, source: Source) -> usize {
        self.all.push(source);
        self.all.len() - 1
    }

    pub(super) fn all(&self) -> &[Source] {
        &self.all
    }

    pub(super) fn start_of(&self, index: usize) -> usize {
        let earlier = self.all[..index].iter();
        earlier.map(|source| source.text.len() + 1).sum()
    }

    /// The sources that are files, and not packs.
    pub fn files(&self) -> impl Iterator<Item = &Source> {
        self.all.iter().filter(|source| !source.is_pack())
    }

    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let mut hasher = Sha256::new();
            for (index, source) in self.all.iter().enumerate() {
                hasher.update(if index == 0 { "" } else { "\0" });
                hasher.update(source.text.as_bytes());
            }
            hex::encode(hasher.finalize())
        })
    }

    fn locate(&self, span: &Span) -> (&Source, Span) {
        static NONE: Source = Source {
            name: String::new(),
            text: Cow::Borrowed(""),
        };
        let mut span = span.clone();
        for source in &self.all {
            let Some(start) = span.start.checked_sub(source.text.len() + 1) else {
                return (source, span);
            };
            span = start..start + span.len();
        }
        (&NONE, 0..0)
    }

    /// The position as `file:line`.
    pub fn position(&self, span: &Span) -> String {
        let (source, span) = self.locate(span);
        source.position(&span)
    }

    pub fn is_in_pack(&self, span: &Span) -> bool {
        self.locate(span).0.is_pack()
    }

    /// The position as `Line 3 of hookgate.toml`.
    pub fn short_position(&self, span: &Span) -> String {
        let (source, span) = self.locate(span);
        let name = source.name.rsplit(['/', '\\']).next().unwrap_or("");
        format!("Line {} of {name}", source.line_number(&span))
    }

    pub fn line(&self, span: &Span) -> &str {
        let (source, span) = self.locate(span);
        source.line(&span)
    }

    pub(super) fn text(&self, span: &Span) -> &str {
        let (source, span) = self.locate(span);
        source.text.get(span).unwrap_or("")
    }

    /// The problem on one line, for a denial that a model reads.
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

    /// The problem for a terminal, with the offending text underlined.
    pub fn annotated(&self, problem: &Problem) -> String {
        let (Source { name, text }, span) = self.locate(&problem.span);
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let snippet = Snippet::source(&**text)
            .path(name)
            .annotation(AnnotationKind::Primary.span(span));
        let level = if problem.is_note() {
            Level::NOTE
        } else {
            Level::ERROR
        };
        let report = level.primary_title(&problem.message).element(snippet);
        Renderer::plain().render(&[report.element(Level::HELP.message(&problem.help))])
    }
}
