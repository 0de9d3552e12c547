//! Secrets that can be known by their shape or their label, whatever file they came from.

use std::ops::Range;

use super::placeholders::is_placeholder;
use super::random::{is_filler, looks_random};
use super::tokens::{LABELS, TOKENS};

pub const MAX_TOKEN_BYTES: usize = 2048;
const MAX_KEY_BYTES: usize = 16 << 10;
/// Between two lines of a key there may be a file's name, a line's number or an encrypted key's headers.
const MAX_KEY_GAP: usize = 200;
const MAX_LOGIN_BYTES: usize = 256;
/// What may stand between a name and its value.
pub const SIGNS: &[u8] = b"=:>\"'`\\] \t";
/// What ends a URL in running text.
const URL_ENDS: &[u8] = b" \t\r\n\"'`<>\\";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Body {
    /// The least and the greatest length, and the characters that may stand there besides letters and digits.
    Token(usize, usize, &'static str),
    /// The prefix is a provider's own name for a key, and the value follows it.
    Labelled,
    PrivateKey,
    UrlPassword,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub name: &'static str,
    pub prefix: &'static str,
    pub body: Body,
}

pub fn all() -> impl Iterator<Item = Shape> {
    let shape = |name, prefix, body| Shape { name, prefix, body };
    let tokens = TOKENS
        .iter()
        .flat_map(move |&(name, prefixes, least, most, also)| {
            (prefixes.iter()).map(move |prefix| shape(name, prefix, Body::Token(least, most, also)))
        });
    let labelled = LABELS
        .iter()
        .map(move |name| shape(name, name, Body::Labelled));
    tokens.chain(labelled).chain([
        shape("private-key", "KEY-----", Body::PrivateKey),
        shape("private-key", "BLOCK-----", Body::PrivateKey),
        shape("url-password", "://", Body::UrlPassword),
    ])
}

#[derive(Default)]
pub struct Found {
    pub ranges: Vec<Range<usize>>,
    /// The offset from which more text could still turn the rest into a secret.
    pub undecided: Option<usize>,
}

impl Shape {
    /// Finds the secret whose prefix stands at `at`.
    pub fn find(&self, text: &[u8], at: usize) -> Found {
        let (before, body) = (&text[..at], at + self.prefix.len());
        match self.body {
            Body::Token(least, most, also) if self.may_follow(before) => {
                let end = body + run_length(&text[body..], also);
                let token = text[body..end]
                    .strip_suffix(b".")
                    .unwrap_or(&text[body..end]);
                let is_token = (least..=most).contains(&token.len()) && is_generated(token);
                Found {
                    ranges: Vec::from_iter(is_token.then_some(at..body + token.len())),
                    undecided: (end == text.len()).then_some(at),
                }
            }
            Body::Labelled => {
                let signs = text[body..].iter().take(24);
                let start = body + signs.take_while(|byte| SIGNS.contains(byte)).count();
                let end = start + run_length(&text[start..], "+/=-_.");
                let is_key = start > body && end - start >= 20 && is_generated(&text[start..end]);
                Found {
                    ranges: Vec::from_iter(is_key.then_some(start..end)),
                    undecided: (end == text.len()).then_some(start),
                }
            }
            Body::PrivateKey
                if before.ends_with(b"PRIVATE ") || before.ends_with(b"PRIVATE KEY ") =>
            {
                key_lines(text, body)
            }
            Body::UrlPassword => url_password(text, body),
            _ => Found::default(),
        }
    }

    /// Some prefixes are the middle of their token. One without a sign also turns up inside base64.
    fn may_follow(&self, before: &[u8]) -> bool {
        let is_in_base64 = matches!(before, [.., b'+' | b'/'])
            && self.prefix.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.prefix.starts_with('.')
            || self.prefix.ends_with("Q~")
            || (starts_word(before) && !is_in_base64)
    }

    /// Where the text ends in the start of a token's prefix.
    pub fn begun(&self, text: &[u8]) -> Option<usize> {
        let prefix = self.prefix.as_bytes();
        let lengths = (1..=prefix.len()).rev();
        lengths
            .filter(|_| matches!(self.body, Body::Token(..)))
            .filter_map(|length| text.strip_suffix(&prefix[..length]))
            .find(|before| self.may_follow(before))
            .map(<[u8]>::len)
    }
}

fn run_length(text: &[u8], also: &str) -> usize {
    let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || also.as_bytes().contains(byte);
    text.iter()
        .take(MAX_TOKEN_BYTES)
        .take_while(belongs)
        .count()
}

/// A short token is too short to judge by its looks, so it need only mix digits with letters.
fn is_generated(token: &[u8]) -> bool {
    let text = String::from_utf8_lossy(token);
    let is_short_mix = token.len() <= 20
        && token.iter().all(u8::is_ascii_alphanumeric)
        && text.contains(char::is_numeric)
        && text.contains(char::is_alphabetic)
        && !is_filler(token);
    (looks_random(text.trim_start_matches('/')) || is_short_mix) && !text.contains("EXAMPLE")
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// `\n`, `%3D` and a colour's escape end in a letter, but are no word.
pub fn starts_word(before: &[u8]) -> bool {
    let in_escape = |bytes: &[u8]| bytes.iter().rev().take(12).any(|byte| *byte == 0x1b);
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [start @ .., b'm' | b'K'] if in_escape(start) => true,
        [.., b'0'..=b'9' | b'[', b'm']
            if before
                .windows(5)
                .rev()
                .take(12)
                .any(|five| five == b"001b[") =>
        {
            true
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// The user and the password, in the text after a URL's `://`. The password may hold any byte but those of `ends`.
pub fn url_login(text: &[u8], ends: &[u8]) -> Option<(Range<usize>, Range<usize>)> {
    let is_in_url = |byte: &&u8| !ends.contains(byte);
    let url = &text[..text
        .iter()
        .take(MAX_LOGIN_BYTES)
        .take_while(is_in_url)
        .count()];
    let colon = url.iter().position(|byte| b":/?#[ ".contains(byte));
    let colon = colon.filter(|at| url[*at] == b':')?;
    let mut at = colon + 1 + url[colon + 1..].iter().position(|byte| *byte == b'@')?;
    // The last `@` before the path ends the password.
    let host = url[at..].iter().take_while(|byte| !b"/? ,".contains(byte));
    at += url[at..at + host.count()]
        .iter()
        .rposition(|byte| *byte == b'@')?;
    let password = &url[colon + 1..at];
    let digits = password
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let is_port = (1..=5).contains(&digits)
        && password
            .get(digits)
            .is_some_and(|next| b"/?#, ".contains(next));
    let is_login = !password.is_empty()
        && !is_port
        && !password.ends_with(b"/")
        && !password.windows(3).any(|three| three == b"://")
        && !url[at..].starts_with(b"@sha256:");
    is_login.then_some((0..colon, colon + 1..at))
}

fn url_password(text: &[u8], start: usize) -> Found {
    let rest = &text[start..];
    let is_secret = |(user, password): &(Range<usize>, Range<usize>)| {
        let [user, password] =
            [user, password].map(|part| String::from_utf8_lossy(&rest[part.clone()]));
        let is_template =
            password.contains(['{', '}']) || password.starts_with(['$', '%', '*', '[']);
        password.len() >= 4 && user != password && !is_template && !is_placeholder("", &password)
    };
    let login = url_login(rest, URL_ENDS).filter(is_secret);
    let is_open = rest.len() < MAX_LOGIN_BYTES && !rest.iter().any(|byte| URL_ENDS.contains(byte));
    Found {
        ranges: Vec::from_iter(
            login.map(|(_, password)| start + password.start..start + password.end),
        ),
        undecided: is_open.then_some(start),
    }
}

/// The lines of base64 after a private key's header, each alone, so that the text keeps its lines.
fn key_lines(text: &[u8], body: usize) -> Found {
    let (mut found, mut at, mut last_end) = (Found::default(), body, body);
    while at - last_end < MAX_KEY_GAP && at - body < MAX_KEY_BYTES {
        let rest = text.get(at..).unwrap_or_default();
        let length = rest
            .iter()
            .take(MAX_KEY_BYTES)
            .take_while(|byte| is_base64(**byte))
            .count();
        let (run, next) = (String::from_utf8_lossy(&rest[..length]), rest.get(length));
        if run == "END" {
            break;
        }
        let is_last = !found.ranges.is_empty()
            && next.is_none_or(|next| b"\r\n\\\" ".contains(next))
            && (run.ends_with('=') || looks_random(&run));
        if length > 0 && (is_last || (length >= 40 && looks_random(&run))) {
            last_end = at + length;
            found.ranges.push(at..last_end);
        }
        if next.is_none() {
            found.undecided = Some(at.min(text.len()));
            break;
        }
        at += length + if next == Some(&b'\\') { 2 } else { 1 };
    }
    found
}
