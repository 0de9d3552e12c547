//! Most keys are one long word. Such a value is a secret whole or not at all, and no encoder escapes any of it, so a
//! text can be ruled out by the word's two ends alone.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::matcher::Trigrams;
use super::spellings::{self, LEAST_FRAGMENT_BYTES};

/// A longer text holds nearly every three letters, and so rules out little.
const MAX_TEXT_BYTES: usize = 256 << 10;

pub fn is_word(value: &str) -> bool {
    value.len() >= LEAST_FRAGMENT_BYTES && value.bytes().all(is_word_byte)
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'_')
}

/// False only if no word among the values is in the text, or has begun at the end of one that is not whole.
pub fn may_be_in<'v>(
    mut values: impl Iterator<Item = &'v str>,
    text: &[u8],
    is_whole: bool,
) -> bool {
    let end = text.len() - spellings::break_before(text, text.len());
    let ends_in_word = text[..end].last().copied().is_some_and(is_word_byte);
    if text.len() > MAX_TEXT_BYTES || (ends_in_word && !is_whole) {
        return true;
    }
    let text = Trigrams::of(text);
    values.any(|value| may_hold_an_end(&text, value.as_bytes()) && is_word(value))
}

fn may_hold_an_end(text: &Trigrams, word: &[u8]) -> bool {
    let plain = |at: usize| text.may_hold(&word[at..at + LEAST_FRAGMENT_BYTES]);
    // The start at each alignment, in two halves, since a line break can spoil one.
    let encoded = |at: usize| {
        let mut base64 = [0; 16];
        let written = STANDARD_NO_PAD.encode_slice(&word[at..at + 12], &mut base64);
        written.is_err() || text.may_hold(&base64[..8]) || text.may_hold(&base64[8..])
    };
    let last = word.len().checked_sub(LEAST_FRAGMENT_BYTES);
    last.is_some_and(|last| plain(0) || plain(last) || (0..3).any(encoded))
}
