//! The ways in which one value may be written, and how much of each counts as the value.

use std::fmt::Write;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::random::random_parts;
use super::values::Value;

/// The matcher looks for this many bytes of a spelling. The rest is compared after a hit.
const PROBE_BYTES: usize = 4;
pub const LEAST_FRAGMENT_BYTES: usize = 16;
/// No encoder wraps base64 sooner.
const LEAST_WRAPPED_LINE: usize = 60;
const MAX_BREAK_BYTES: usize = 24;

pub struct Spelling {
    /// The index of its value.
    pub value: usize,
    bytes: Vec<u8>,
    least_prefix: usize,
    least_suffix: Option<usize>,
    is_base64: bool,
    after: Option<String>,
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

pub fn of(index: usize, value: &Value) -> Vec<Spelling> {
    let mut all = Vec::new();
    for text in escaped(&value.text) {
        let (least_prefix, least_suffix) = match value.after {
            Some(_) => (text.len(), None),
            None => least_fragments(&text),
        };
        let (bytes, after) = (text.into_bytes(), value.after.clone());
        all.push(Spelling {
            value: index,
            bytes,
            least_prefix,
            least_suffix,
            is_base64: false,
            after,
        });
    }
    let encoded = match &value.after {
        Some(name) => vec![
            format!("{name}={}", value.text),
            format!("{name}:{}", value.text),
        ],
        None => vec![value.text.clone()],
    };
    for text in encoded {
        let least = least_fragments(&text).0 * 4 / 3;
        for bytes in in_base64(&text)
            .into_iter()
            .filter(|bytes| bytes.len() >= 2 * PROBE_BYTES)
        {
            let least_prefix = least.min(bytes.len());
            all.push(Spelling {
                value: index,
                bytes,
                least_prefix,
                least_suffix: None,
                is_base64: true,
                after: None,
            });
        }
    }
    all
}

/// The text itself, and as the common JSON and URL encoders write it. They differ in what they leave alone.
fn escaped(text: &str) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    if text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        return all;
    }
    for (special, is_ascii) in [("", false), ("", true), ("/", true), ("<>&", false)] {
        all.push(text.chars().fold(String::new(), |mut json, c| {
            if c == '"' || c == '\\' || (c == '/' && special == "/") {
                json.extend(['\\', c]);
            } else if c == '\t' {
                json.push_str("\\t");
            } else if special.contains(c) || (is_ascii && !c.is_ascii()) {
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| _ = write!(json, "\\u{unit:04x}"));
            } else {
                json.push(c);
            }
            json
        }));
    }
    for (kept, space) in [
        ("~", "%20"),
        ("~/", "%20"),
        ("~!*'()", "%20"),
        ("~", "+"),
        ("*", "+"),
    ] {
        all.push(text.bytes().fold(String::new(), |mut url, byte| {
            match char::from(byte) {
                ' ' => url.push_str(space),
                c if c.is_ascii_alphanumeric() || "-_.".contains(c) || kept.contains(c) => {
                    url.push(c)
                }
                _ => _ = write!(url, "%{byte:02X}"),
            }
            url
        }));
    }
    all.sort();
    all.dedup();
    all
}

/// At each of the three alignments, the characters that the bytes around the text do not affect.
fn in_base64(text: &str) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for shift in 0..3 {
        let shifted = [&[0; 2][..shift], text.as_bytes()].concat();
        for engine in [&STANDARD_NO_PAD, &URL_SAFE_NO_PAD] {
            let own = (shift * 4).div_ceil(3)..shifted.len() * 4 / 3;
            all.push(engine.encode(&shifted).as_bytes()[own].to_vec());
        }
    }
    all.dedup();
    all
}

/// A fragment must reach into what is random: many values share `django-insecure-`, or a JWT's header and claims.
fn least_fragments(text: &str) -> (usize, Option<usize>) {
    let signature = text.rfind('.').filter(|_| text.starts_with("eyJ"));
    let parts: Vec<_> = random_parts(text.as_bytes()).collect();
    let (Some(first), Some(last)) = (parts.first(), parts.last()) else {
        return (text.len(), None);
    };
    let least = |shared: usize| (shared + 3).max(LEAST_FRAGMENT_BYTES).min(text.len());
    (
        least(signature.map_or(first.start, |dot| dot + 1)),
        Some(least(text.len() - last.end)),
    )
}

impl Spelling {
    /// Offsets and bytes, of which each match holds at least one whole. A line break can spoil only one.
    pub fn probes(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let first = self.least_prefix - PROBE_BYTES;
        let second = match self.least_suffix {
            Some(least) => Some(self.bytes.len() - least),
            None => self.is_base64.then(|| first - PROBE_BYTES),
        };
        let offsets = [first].into_iter().chain(second);
        offsets.map(|offset| (offset, &self.bytes[offset..offset + PROBE_BYTES]))
    }

    /// The match in which this spelling's byte `offset` is the text's byte `at`.
    pub fn find(&self, text: &[u8], at: usize, offset: usize) -> Option<Range<usize>> {
        let (start, first) = self.back(text, at, offset);
        let (mut end, mut last) = (at, offset);
        while let Some(byte) = self.bytes.get(last) {
            let next = end + self.break_after(text, end);
            if text.get(next) != Some(byte) {
                break;
            }
            (end, last) = (next + 1, last + 1);
        }
        let is_long = (first == 0 && last >= self.least_prefix)
            || (last == self.bytes.len() && self.is_suffix(first));
        let ends_word = self.after.is_none()
            || !text
                .get(end)
                .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        (is_long && ends_word && self.follows_name(&text[..start])).then_some(start..end)
    }

    /// Where the text ends in what more text could make a match, or a longer one.
    pub fn begun(&self, text: &[u8]) -> Option<usize> {
        let end = text.len() - self.break_before(text, text.len());
        let unfinished = &self.bytes[..self.bytes.len() - usize::from(self.after.is_none())];
        memchr::memchr_iter(*text[..end].last()?, unfinished)
            .map(|offset| self.back(text, end, offset + 1))
            .filter(|(start, first)| {
                (*first == 0 || self.is_suffix(*first)) && self.follows_name(&text[..*start])
            })
            .map(|(start, _)| start)
            .min()
    }

    fn is_suffix(&self, first: usize) -> bool {
        self.least_suffix
            .is_some_and(|least| self.bytes.len() - first >= least)
    }

    /// How far back the text and this spelling agree, in each.
    fn back(&self, text: &[u8], mut at: usize, mut offset: usize) -> (usize, usize) {
        while offset > 0 {
            let before = at - self.break_before(text, at);
            if text[..before].last() != Some(&self.bytes[offset - 1]) {
                break;
            }
            (at, offset) = (before - 1, offset - 1);
        }
        (at, offset)
    }

    fn break_after(&self, text: &[u8], at: usize) -> usize {
        match self.is_base64 && wraps_at(text, at) {
            true => blanks(text[at..].iter()),
            false => 0,
        }
    }

    fn break_before(&self, text: &[u8], at: usize) -> usize {
        match self.is_base64 {
            true => break_before(text, at),
            false => 0,
        }
    }

    fn follows_name(&self, before: &[u8]) -> bool {
        let Some(name) = &self.after else { return true };
        let signs = before
            .iter()
            .rev()
            .take(MAX_BREAK_BYTES)
            .take_while(|byte| b"=:>\"'\\] \t".contains(byte));
        let end = before.len() - signs.count();
        let start = end.checked_sub(name.len()).filter(|_| end < before.len());
        start.is_some_and(|start| before[start..end].eq_ignore_ascii_case(name.as_bytes()))
    }
}

/// How many bytes before `at` only break a line of base64.
pub fn break_before(text: &[u8], at: usize) -> usize {
    let length = blanks(text[..at].iter().rev());
    if length > 0 && wraps_at(text, at - length) {
        length
    } else {
        0
    }
}

fn blanks<'t>(bytes: impl Iterator<Item = &'t u8>) -> usize {
    bytes
        .take(MAX_BREAK_BYTES)
        .take_while(|byte| byte.is_ascii_whitespace())
        .count()
}

/// Whether a full line of base64 ends here. Any other line's end is final, so the line can be passed on at once.
fn wraps_at(text: &[u8], at: usize) -> bool {
    matches!(text.get(at), Some(b'\r' | b'\n'))
        && at.checked_sub(LEAST_WRAPPED_LINE).is_some_and(|start| {
            let line = &text[start..at];
            line.iter()
                .all(|byte| is_base64(*byte) || b"-_".contains(byte))
                && line.iter().any(u8::is_ascii_uppercase)
                && line.iter().any(u8::is_ascii_lowercase)
        })
}
