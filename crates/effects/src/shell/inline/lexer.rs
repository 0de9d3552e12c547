//! Just enough of Python, JavaScript, Perl and awk to tell code from strings, patterns and comments.

use super::Language;
use crate::shell::syntax::{unescape, until};

#[derive(Clone, PartialEq, Debug)]
pub enum Token {
    /// A name, a number, or a Perl variable with its sigil.
    Name(String),
    Text(String),
    /// A string that holds variables: `{name}`, `${name}` or `$name`.
    Template(String),
    /// Perl's backquotes.
    Command(String),
    /// Any other character. A line end outside brackets is `;`.
    Mark(char),
}

impl Token {
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

pub fn tokens(language: Language, code: &str) -> Vec<Token> {
    let (mut tokens, mut rest, mut brackets): (Vec<Token>, _, Vec<char>) =
        (Vec::new(), code, Vec::new());
    let is_name =
        |c: char| c.is_alphanumeric() || c == '_' || (c == '$' && language != Language::Python);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let follows_value = match tokens.last() {
            Some(Token::Mark(mark)) => ")]".contains(*mark),
            Some(Token::Name(name)) => {
                !["if", "unless", "and", "or", "split", "return", "print"].contains(&name.as_str())
            }
            other => other.is_some(),
        };
        let (token, later) = match (first, language) {
            ('\n', _)
                if brackets.last().is_none_or(|open| *open == '{')
                    && language != Language::Perl =>
            {
                (
                    Some(Token::Mark(';')).filter(|_| !after.trim_start().starts_with('.')),
                    after,
                )
            }
            _ if first.is_whitespace() => (None, after),
            ('/', Language::JavaScript) if after.starts_with('*') => {
                (None, after.split_once("*/").map_or("", |(_, later)| later))
            }
            ('/', Language::JavaScript) if after.starts_with('/') => {
                (None, after.trim_start_matches(|c| c != '\n'))
            }
            ('#', Language::Python | Language::Perl | Language::Awk) => {
                (None, after.trim_start_matches(|c| c != '\n'))
            }
            ('/', _) if language != Language::Python && !follows_value => {
                (Some(Token::Name(String::new())), until(after, "/").1)
            }
            ('"' | '\'' | '`', _) => {
                let prefix = tokens.pop_if(|last| {
                    language == Language::Python && last.name().is_some_and(is_string_prefix)
                });
                let prefix = prefix
                    .as_ref()
                    .and_then(Token::name)
                    .unwrap_or("")
                    .to_lowercase();
                let triple = first.to_string().repeat(3);
                let quote = if language == Language::Python && rest.starts_with(&triple) {
                    &triple
                } else {
                    &triple[..1]
                };
                let (body, later) = until(&rest[quote.len()..], quote);
                let text = if prefix.contains('r') {
                    body.to_owned()
                } else {
                    unescape(body)
                };
                let kind = match (first, language) {
                    ('`', Language::Perl) => Token::Command,
                    ('`', _) | ('"', Language::Perl) => Token::Template,
                    _ if prefix.contains('f') => Token::Template,
                    _ => Token::Text,
                };
                (Some(kind(text)), later)
            }
            _ if is_name(first) || (first == '@' && language == Language::Perl) => {
                let (name, later) = rest.split_at(
                    first.len_utf8() + after.find(|c| !is_name(c)).unwrap_or(after.len()),
                );
                perl_quote(name, later)
                    .filter(|_| language == Language::Perl)
                    .unwrap_or((Some(Token::Name(name.into())), later))
            }
            _ => {
                match first {
                    '(' | '[' | '{' => brackets.push(first),
                    ')' | ']' | '}' => drop(brackets.pop()),
                    _ => {}
                }
                (Some(Token::Mark(first)), after)
            }
        };
        tokens.extend(token);
        rest = later;
    }
    tokens
}

fn is_string_prefix(name: &str) -> bool {
    matches!(
        name.to_lowercase().as_str(),
        "r" | "b" | "f" | "u" | "rb" | "br" | "rf" | "fr"
    )
}

/// Reads one of Perl's quotes, such as `q{…}`, `qx(…)` and `s/…/…/`.
fn perl_quote<'t>(name: &str, rest: &'t str) -> Option<(Option<Token>, &'t str)> {
    let open = rest.chars().next().filter(|c| "/|#!{([~".contains(*c))?;
    let close = "{}()[]"
        .split(open)
        .nth(1)
        .and_then(|later| later.get(..1))
        .unwrap_or(&rest[..1]);
    let (body, later) = until(&rest[1..], close);
    Some(match name {
        "q" | "qw" => (Some(Token::Text(body.into())), later),
        "qq" => (Some(Token::Template(body.into())), later),
        "qx" => (Some(Token::Command(body.into())), later),
        "m" | "qr" => (None, later),
        "s" | "tr" | "y" => (None, until(later, close).1),
        _ => return None,
    })
}
