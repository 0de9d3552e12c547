//! A reason's text, with `{expression}` placeholders. `{{` and `}}` stand for braces.

use std::sync::Arc;

use super::names::Namespace;
use super::{Expr, Problem};
use crate::Span;

#[derive(Default)]
pub struct Reason(pub Vec<Piece>);

pub enum Piece {
    Words(String),
    Value(Expr),
}

impl Reason {
    pub fn parse(text: &str, span: Span, namespace: &Arc<Namespace>) -> Result<Self, Problem> {
        let mut rest = text.trim();
        if rest.is_empty() {
            return Err(Problem::new(
                &span,
                "`reason` is empty",
                "Say what Claude should do instead.",
            ));
        }
        let mut pieces = Vec::new();
        while let Some((words, after)) = rest.split_once('{') {
            pieces.push(Piece::Words(words.replace("}}", "}")));
            if let Some(after) = after.strip_prefix('{') {
                pieces.push(Piece::Words("{".into()));
                rest = after;
                continue;
            }
            let help = "Close it with `}`, or write `{{` for a plain brace.";
            let end = closing_brace(after)
                .ok_or_else(|| Problem::new(&span, "a `{` is never closed", help))?;
            pieces.push(Piece::Value(Expr::new(
                &after[..end],
                span.clone(),
                namespace,
            )));
            rest = &after[end + 1..];
        }
        pieces.push(Piece::Words(rest.replace("}}", "}")));
        Ok(Self(pieces))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Value(expr) => Some(expr),
            Piece::Words(_) => None,
        })
    }
}

fn closing_brace(expression: &str) -> Option<usize> {
    let (mut depth, mut quote) = (0, None);
    let mut chars = expression.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, quote) {
            ('\\', Some(_)) => drop(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            ('\'' | '"', None) => quote = Some(c),
            ('{', None) => depth += 1,
            ('}', None) if depth == 0 => return Some(at),
            ('}', None) => depth -= 1,
            _ => {}
        }
    }
    None
}
