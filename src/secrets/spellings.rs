//! The ways in which one value may be written, and how much of each counts as the value.

use std::fmt::Write;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::random::random_parts;
use super::shapes::{SIGNS, is_base64, starts_word};
use super::values::{Place, Secrecy, Value};

/// The matcher looks for this many bytes of a spelling. The rest is compared after a hit.
pub const PROBE_BYTES: usize = 4;
const LEAST_FRAGMENT_BYTES: usize = 16;
/// No encoder wraps base64 sooner.
const LEAST_WRAPPED_LINE: usize = 60;
const MAX_BREAK_BYTES: usize = 24;

pub struct Spelling {
    pub bytes: Vec<u8>,
    least_prefix: usize,
    least_suffix: Option<usize>,
    /// The bytes round base64 are encoded too, so it counts in any place.
    pub is_base64: bool,
}

/// The plain text comes first.
pub fn of(value: &Value) -> Vec<Spelling> {
    let Value { text, place, .. } = value;
    if text.is_empty() {
        return Vec::new();
    }
    let spelling = |text: String| {
        let (least_prefix, least_suffix) = match place {
            Place::Anywhere => least_fragments(&text),
            _ => (text.len(), None),
        };
        Spelling {
            bytes: text.into_bytes(),
            least_prefix,
            least_suffix,
            is_base64: false,
        }
    };
    let mut all: Vec<_> = escaped(text, value.secrecy)
        .into_iter()
        .map(spelling)
        .collect();
    let encoded = match place {
        _ if value.secrecy == Secrecy::Setting => Vec::new(),
        Place::After(name) => vec![format!("{name}={text}"), format!("{name}:{text}")],
        _ => vec![text.clone()],
    };
    for text in encoded {
        let least = least_fragments(&text).0 * 4 / 3;
        let encodings = in_base64(&text).into_iter();
        for bytes in encodings.filter(|bytes| bytes.len() >= 2 * PROBE_BYTES) {
            all.push(Spelling {
                least_prefix: least.min(bytes.len()),
                bytes,
                least_suffix: None,
                is_base64: true,
            });
        }
    }
    all
}

/// The text itself, and as the common encoders write it. They differ in what they leave alone.
fn escaped(text: &str, secrecy: Secrecy) -> Vec<String> {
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
    let in_urls = [
        ("~", "%20"),
        ("~/", "%20"),
        ("~!*'()", "%20"),
        ("~", "+"),
        ("*", "+"),
    ];
    for (kept, space) in in_urls.into_iter().filter(|_| secrecy > Secrecy::Setting) {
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
    // Python's `repr` and the shell's `declare -p` and `set -x` escape these.
    let backslashed = text.replace('\\', "\\\\");
    all.extend([
        backslashed.replace('\'', "\\'"),
        backslashed
            .replace('$', "\\$")
            .replace('"', "\\\"")
            .replace('`', "\\`"),
        text.replace('\'', "'\\''"),
    ]);
    all.retain(|other| other != text);
    all.sort();
    all.dedup();
    all.insert(0, text.to_owned());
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
    /// Pieces of the spelling with their offsets. Each match holds at least one whole, since a line break spoils only
    /// one.
    pub fn probes(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let first = self.least_prefix - PROBE_BYTES;
        let second = match self.least_suffix {
            Some(least) => Some(self.bytes.len() - least),
            None => self.is_base64.then(|| first - PROBE_BYTES),
        };
        let offsets = [first].into_iter().chain(second);
        offsets.map(|offset| (offset, &self.bytes[offset..offset + PROBE_BYTES]))
    }

    /// The match in which this spelling's byte `offset` is the text's byte `at`, with the start of its context.
    pub fn find(
        &self,
        text: &[u8],
        at: usize,
        offset: usize,
        place: &Place,
    ) -> Option<(usize, Range<usize>)> {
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
        let place = if self.is_base64 {
            &Place::Anywhere
        } else {
            place
        };
        is_long.then(|| in_place(text, start..end, place))?
    }

    /// Where the text ends in what more text could make a match, or a longer one.
    pub fn begun(&self, text: &[u8], place: &Place) -> Option<usize> {
        let place = if self.is_base64 {
            &Place::Anywhere
        } else {
            place
        };
        let end = text.len() - self.break_before(text, text.len());
        let unfinished = &self.bytes[..self.bytes.len() - usize::from(*place == Place::Anywhere)];
        memchr::memchr_iter(*text[..end].last()?, unfinished)
            .map(|offset| self.back(text, end, offset + 1))
            .filter(|(start, first)| {
                (*first == 0 || self.is_suffix(*first)) && context(&text[..*start], place).is_some()
            })
            .map(|(start, _)| start)
            .min()
    }

    fn is_suffix(&self, first: usize) -> bool {
        self.least_suffix
            .is_some_and(|least| self.bytes.len() - first >= least)
    }

    /// How far back the text and this spelling agree, as an offset into each.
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
}

/// If the text stands in this place, gives the start of its context and the bytes to hide.
pub fn in_place(text: &[u8], range: Range<usize>, place: &Place) -> Option<(usize, Range<usize>)> {
    let next = text.get(range.end).unwrap_or(&b'\n');
    let (ends_well, shown) = match place {
        Place::Anywhere => (true, 0),
        Place::Word | Place::After(_) => (!next.is_ascii_alphanumeric() && *next != b'_', 0),
        Place::Line(shown) => {
            let mut rest = text[range.end..].iter().take(MAX_BREAK_BYTES);
            let next = rest.find(|byte| !b" \t".contains(byte)).unwrap_or(&b'\n');
            (b"\r\n\\\"'#,\x1b".contains(next), *shown)
        }
    };
    let context = context(&text[..range.start], place).filter(|_| ends_well)?;
    Some((context, range.start + shown..range.end))
}

/// Where the context starts, if a value may stand in this place after this text.
fn context(before: &[u8], place: &Place) -> Option<usize> {
    match place {
        Place::Anywhere => Some(before.len()),
        Place::Word | Place::Line(_) => starts_word(before).then_some(before.len()),
        Place::After(name) => {
            let signs = before.iter().rev().take(MAX_BREAK_BYTES);
            let end = before.len() - signs.take_while(|byte| SIGNS.contains(byte)).count();
            let start = end.checked_sub(name.len()).filter(|_| end < before.len())?;
            let is_comparison = before[end..].windows(2).any(|two| two == b"==");
            let (before, found) = (&before[..start], &before[start..end]);
            let is_whole = name == "/" || (starts_word(before) && !before.ends_with(b"_"));
            // Programs print `db_password` for `DB_PASSWORD`, but `host` is a word in any text.
            let is_name = found == name.as_bytes()
                || (name.contains('_') && found.eq_ignore_ascii_case(name.as_bytes()));
            (is_name && is_whole && !is_comparison).then_some(start)
        }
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
