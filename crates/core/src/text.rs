//! Small helpers for text, most of it other people's.

use serde::Serialize;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// How much of a value a message shows.
const VALUE_CHARS: usize = 200;

/// A value on one line and cut to a readable length.
pub fn brief(value: &str) -> String {
    one_line(value, VALUE_CHARS)
}

/// Text that cannot move a terminal's cursor, reorder what is shown, or pose as a further line.
pub fn one_line(value: &str, max_chars: usize) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut chars = value.chars().map(|c| if steers(c) { ' ' } else { c });
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::normalized_damerau_levenshtein(&typed, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The text in lower case and without accents, for comparing what people type.
pub fn folded(text: &str) -> String {
    let plain = text.nfd().filter(|c| !is_combining_mark(*c));
    plain.flat_map(char::to_lowercase).collect()
}

/// A count with its noun: "1 rule", "2 rules".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Names the first few items, and says how many more there are.
pub fn list(items: &[String]) -> String {
    const MAX_NAMED: usize = 10;
    let named = items[..items.len().min(MAX_NAMED)].join(", ");
    match items.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named}, and {more} more"),
    }
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A file's text: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Decodes a file's text likewise, but gives `None` if some of the bytes are no text.
pub fn decode_strictly(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (!has_errors).then_some(text)
}

/// Editors on Windows start files with this mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The byte order mark that starts a text, or an empty string. A file that is rewritten keeps its mark.
pub fn bom(text: &str) -> &str {
    &text[..text.len() - without_bom(text).len()]
}

/// A time with its zone, or a day, which starts at midnight UTC.
pub fn time(text: &str) -> anyhow::Result<super::Time> {
    let time = text
        .parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map_err(|_| {
        anyhow::anyhow!(
            "`{}` is not a time. Write it like 2026-03-14T12:00:00Z.",
            brief(text)
        )
    })
}

/// `1.2.3` or `1.2`, in a form that compares.
pub fn version(text: &str) -> Option<[u64; 3]> {
    let mut numbers = text
        .split(['-', '+'])
        .next()?
        .split('.')
        .map(str::parse::<u64>);
    let mut next = |default| numbers.next().map_or(default, Result::ok);
    Some([next(None)?, next(Some(0))?, next(Some(0))?])
}

/// Matches with `*` for any run of characters.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, later)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = later.rsplit_once('*').unwrap_or(("", later));
    let inner = text
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle
                .split('*')
                .try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

/// One shell word that means exactly this text.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "._-/@%+".contains(c));
    if is_plain {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// The stored name of a verdict, a kind or a status.
pub fn name_of(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or("").to_owned()
}
