//! Claude's own values: those whose whole text first appeared in a tool's input. Only digests of words are kept.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::digests;
use super::random::looks_random;
use super::values::{Secrecy, Value};

/// A shorter word of a result is not remembered, since Claude may well invent the same.
const LEAST_GENERATED_BYTES: usize = 12;
const MAX_WORDS: usize = 20_000;

/// What Claude has typed into one secret file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    words: BTreeSet<u64>,
    /// Those of the typed words, and pairs of words, that a prompt or a result had first.
    repeated: BTreeSet<u64>,
    /// The whole values that the file held before.
    foreign: BTreeSet<u64>,
}

impl Typed {
    /// `seen` has the digests of the words in prompts and results so far.
    pub fn add<'v>(
        &mut self,
        text: &str,
        seen: &BTreeSet<u64>,
        foreign: impl Iterator<Item = &'v str>,
    ) {
        self.foreign.extend(foreign.map(digests::of));
        let is_repeated = |piece: &u64| seen.contains(piece) && !self.words.contains(piece);
        let repeated: Vec<u64> = pieces(text).filter(is_repeated).collect();
        self.repeated.extend(repeated);
        // In `printf 'A=1\nb'` the word is `b`.
        for text in [text, &text.replace("\\n", " ")] {
            self.words.extend(words(text).map(digests::of));
        }
    }

    /// `parts` are what would be hidden of the value. Claude may have edited one of the `examples`.
    pub fn has(&self, value: &str, parts: &[Value], examples: &BTreeSet<&str>) -> bool {
        let is_repeated = |part: &Value| {
            let is_known = |piece: u64| self.repeated.contains(&piece);
            part.secrecy > Secrecy::Setting
                && (pieces(&part.text).all(is_known) || of_result(&part.text).any(is_known))
        };
        words(value).all(|word| examples.contains(word) || self.words.contains(&digests::of(word)))
            && !self.foreign.contains(&digests::of(value))
            && !parts.iter().any(is_repeated)
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).take(MAX_WORDS)
}

/// The digests of each word, and of each pair of neighbouring words.
pub fn pieces(text: &str) -> impl Iterator<Item = u64> {
    let pairs = words(text).zip(words(text).skip(1));
    let pairs = pairs.map(|(first, second)| digests::of(format!("{first} {second}")));
    words(text).map(digests::of).chain(pairs)
}

/// The words that a program seems to have generated.
pub fn of_result(text: &str) -> impl Iterator<Item = u64> {
    let is_generated = |word: &&str| word.len() >= LEAST_GENERATED_BYTES && looks_random(word);
    words(text).filter(is_generated).map(digests::of)
}
