//! Small helpers for putting other people's text into messages.

use sha2::{Digest, Sha256};

/// How much of a value a message shows.
const VALUE_CHARS: usize = 200;

/// A value on one line and cut to a readable length.
pub fn brief(value: &str) -> String {
    one_line(value, VALUE_CHARS)
}

/// Text that cannot move a terminal's cursor, reorder what is shown, or pose as a further line.
pub fn one_line(value: &str, most: usize) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut chars = value.chars().map(|c| if steers(c) { ' ' } else { c });
    let mut line: String = chars.by_ref().take(most).collect();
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
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "1 rule", "2 rules".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Editors on Windows start files with this mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A time with its zone, or a day, which starts at midnight UTC.
pub fn time(text: &str) -> anyhow::Result<crate::decide::Time> {
    let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map_err(|_| anyhow::anyhow!("`{}` is not a time. Write it like 2026-03-14T12:00:00Z.", brief(text)))
}

/// `1.2.3` or `1.2`, in a form that compares.
pub fn version(text: &str) -> Option<[u64; 3]> {
    let mut numbers = text.split(['-', '+']).next()?.split('.').map(str::parse::<u64>);
    let mut next = |default| numbers.next().map_or(default, Result::ok);
    Some([next(None)?, next(Some(0))?, next(Some(0))?])
}
