//! Tokens that can be known by their shape, whatever file they came from.

use std::ops::Range;

use super::random::{is_filler, looks_random};
use super::spellings::is_base64;

pub const MAX_TOKEN_BYTES: usize = 512;
pub const PRIVATE_KEY: &str = "private-key";
const KEY_HEADERS: &str = "KEY----- BLOCK-----";
const MAX_KEY_BYTES: usize = 16 << 10;
/// Between two lines of a key there may be a file's name, a line's number or an encrypted key's headers.
const MAX_KEY_GAP: usize = 200;

/// The name, the prefixes, the least length after them, and what may stand there besides letters and digits.
const SHAPES: &[(&str, &str, usize, &str)] = &[
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", 30, ""),
    ("github-token", "github_pat_", 40, "_"),
    ("gitlab-token", "glpat- glrt- gldt- glptt-", 20, "-_"),
    ("aws-access-key", "AKIA ASIA", 16, ""),
    (
        "stripe-key",
        "sk_live_ sk_test_ rk_live_ rk_test_ whsec_",
        20,
        "",
    ),
    (
        "slack-token",
        "xoxb- xoxp- xoxa- xoxs- xoxr- xapp-",
        24,
        "-",
    ),
    ("slack-webhook", "hooks.slack.com/services/", 40, "/"),
    ("anthropic-key", "sk-ant-", 32, "-_"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", 32, "-_"),
    ("openai-key", "sk-", 32, ""),
    ("openrouter-key", "sk-or-v1-", 32, ""),
    ("google-key", "AIza", 35, "-_"),
    ("google-token", "GOCSPX- ya29.", 24, "-_"),
    ("npm-token", "npm_", 36, ""),
    ("pypi-token", "pypi-", 50, "-_"),
    ("huggingface-token", "hf_", 30, ""),
    ("sendgrid-key", "SG.", 60, "-_."),
    ("digitalocean-token", "dop_v1_ doo_v1_", 60, ""),
    ("docker-token", "dckr_pat_", 24, "-_"),
    ("shopify-token", "shpat_ shpss_ shpca_", 32, ""),
    ("vault-token", "hvs.", 24, "-_"),
    ("age-key", "AGE-SECRET-KEY-", 50, ""),
    (PRIVATE_KEY, KEY_HEADERS, 0, ""),
];

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub prefix: &'static str,
    least: usize,
    also: &'static str,
}

pub fn all() -> impl Iterator<Item = Shape> {
    SHAPES.iter().flat_map(|&(name, prefixes, least, also)| {
        prefixes.split(' ').map(move |prefix| Shape {
            name,
            prefix,
            least,
            also,
        })
    })
}

#[derive(Default)]
pub struct Found {
    pub ranges: Vec<Range<usize>>,
    /// Where the text starts that more text could still make, or make part of, a secret.
    pub undecided: Option<usize>,
}

impl Shape {
    /// What is secret where the prefix stands at `at`.
    pub fn find(&self, text: &[u8], at: usize) -> Found {
        let body = at + self.prefix.len();
        if self.name == PRIVATE_KEY {
            let header = text[..at].strip_suffix(b"KEY ").unwrap_or(&text[..at]);
            return if header.ends_with(b"PRIVATE ") {
                key_lines(text, body)
            } else {
                Found::default()
            };
        } else if !starts_word(&text[..at]) {
            return Found::default();
        }
        let belongs =
            |byte: &&u8| byte.is_ascii_alphanumeric() || self.also.as_bytes().contains(byte);
        let length = text[body..]
            .iter()
            .take(MAX_TOKEN_BYTES)
            .take_while(belongs)
            .count();
        let token = String::from_utf8_lossy(&text[body..body + length]);
        let is_token = length >= self.least
            && !token.contains("EXAMPLE")
            && match self.name {
                // Too short to judge by looks, but its form is exact.
                "aws-access-key" => {
                    length == self.least
                        && !token.contains(char::is_lowercase)
                        && (looks_random(&token)
                            || (token.contains(char::is_numeric) && !is_filler(token.as_bytes())))
                }
                _ => looks_random(&token),
            };
        Found {
            ranges: Vec::from_iter(is_token.then_some(at..body + length)),
            undecided: (body + length == text.len()).then_some(at),
        }
    }

    /// Where the text ends in the start of the prefix.
    pub fn begun(&self, text: &[u8]) -> Option<usize> {
        let lengths = (1..self.prefix.len())
            .rev()
            .filter(|_| self.name != PRIVATE_KEY);
        lengths
            .filter_map(|length| text.strip_suffix(&self.prefix.as_bytes()[..length]))
            .find(|before| starts_word(before))
            .map(<[u8]>::len)
    }
}

/// `\n`, `%3D` and a colour's escape end in a letter, but are no word.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'0'..=b'9' | b'[', b'm' | b'K'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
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
