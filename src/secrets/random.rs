//! Tells generated text from the words, numbers and addresses that people write.

use std::ops::Range;

/// Fewer random bytes than this turn up in ordinary names, such as a bucket's.
const LEAST_RANDOM_BYTES: usize = 12;
const SEPARATORS: &[u8] = b"-_./:@+,= \t";

pub fn looks_random(text: &str) -> bool {
    let random: usize = random_parts(text.as_bytes()).map(|part| part.len()).sum();
    // In base64url the separators cut off pieces that pass for words, but a name seldom mixes the cases.
    let has_both_cases = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    let share = if has_both_cases { 3 } else { 2 };
    let is_mostly_random =
        random >= LEAST_RANDOM_BYTES && (random * share >= text.len() || random >= 20);
    (is_mostly_random || is_uuid(text))
        && text.bytes().all(|byte| byte.is_ascii_graphic())
        && !is_filler(text.as_bytes())
        && !is_address(text)
}

/// The stretches between separators that are neither words nor numbers.
pub fn random_parts(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let parts = text.split(|byte| SEPARATORS.contains(byte));
    parts.filter_map(move |part| {
        let range = start..start + part.len();
        start = range.end + 1;
        (!is_readable(part)).then_some(range)
    })
}

/// Whether the text is made of words and numbers, as `api03` and `OrderService2` are.
fn is_readable(part: &[u8]) -> bool {
    let is_number = part.iter().all(u8::is_ascii_digit);
    if part.len() >= 8 && !is_number && part.iter().all(u8::is_ascii_hexdigit) {
        return false;
    }
    let words = || {
        part.chunk_by(|a, b| {
            (a.is_ascii_alphabetic() && b.is_ascii_lowercase())
                || (a.is_ascii_uppercase() && b.is_ascii_uppercase())
                || (a.is_ascii_digit() && b.is_ascii_digit())
        })
    };
    let is_vowel = |byte: &u8| b"aeiouyAEIOUY".contains(byte);
    let is_pronounceable = |word: &[u8]| {
        word[0].is_ascii_digit()
            || (word.split(is_vowel).all(|consonants| consonants.len() < 5)
                && (word.len() < 4
                    || word.iter().filter(|byte| is_vowel(byte)).count() * 5 >= word.len()))
    };
    let count = words().count();
    let numbers = words().filter(|word| word[0].is_ascii_digit()).count();
    (count <= 2 || count * 7 <= part.len() * 2) && numbers <= 2 && words().all(is_pronounceable)
}

/// Whether the text is mostly like `xxxx`, `1234` or `abcd`.
pub fn is_filler(text: &[u8]) -> bool {
    let steps = text
        .windows(2)
        .filter(|pair| pair[1].wrapping_sub(pair[0]) <= 1);
    steps.count() * 5 > text.len() * 3
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text
            .bytes()
            .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

pub fn is_path(text: &str) -> bool {
    let is_folder =
        |name: &str| name.len() > 2 && name.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    let top = text
        .strip_prefix('/')
        .and_then(|rest| rest.split('/').next());
    top.is_some_and(is_folder)
        || ["./", "../", "~/", "$HOME/", "arn:"]
            .iter()
            .any(|start| text.starts_with(start))
        || text.get(1..3) == Some(":\\")
}

/// Whether the text is a path, a file's name, a host or an e-mail address.
pub fn is_address(text: &str) -> bool {
    let without_port = text
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .strip_suffix(':');
    let ending = without_port.unwrap_or(text).rsplit_once('.');
    let has_ending = ending.is_some_and(|(start, ending)| {
        (2..=8).contains(&ending.len())
            && ending.bytes().all(|byte| byte.is_ascii_lowercase())
            && start
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./@+".contains(&byte))
    });
    has_ending || is_path(text) || text.parse::<std::net::Ipv4Addr>().is_ok()
}
