//! Digests stand in for the texts that must be recognised later, so that no secret is stored.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::values::{Place, Value};
use super::{hashes, spellings};

pub fn of(text: impl AsRef<[u8]>) -> u64 {
    let digest = Sha256::digest(text);
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// One spelling of a whole value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest {
    /// The hash of its first bytes.
    #[serde(rename = "s")]
    pub start: u32,
    #[serde(rename = "l")]
    length: usize,
    #[serde(rename = "w")]
    whole: u64,
    #[serde(rename = "b")]
    is_base64: bool,
}

impl Digest {
    /// The digest of the plain text comes first.
    pub fn all(value: &Value) -> Vec<Self> {
        let digest = |spelling: spellings::Spelling| Self {
            start: hashes::hash(&spelling.bytes),
            length: spelling.bytes.len(),
            whole: of(&spelling.bytes),
            is_base64: spelling.is_base64,
        };
        spellings::of(value).into_iter().map(digest).collect()
    }

    pub fn find(&self, text: &[u8], at: usize, place: &Place) -> Option<(usize, Range<usize>)> {
        let range = at..at + self.length;
        let place = if self.is_base64 {
            &Place::Anywhere
        } else {
            place
        };
        let bytes = text.get(range.clone())?;
        spellings::in_place(text, range, place).filter(|_| of(bytes) == self.whole)
    }

    /// Whether more text could complete this spelling.
    pub fn is_begun(&self, rest: &[u8]) -> bool {
        rest.len() <= self.length && !rest.contains(&b'\n')
    }
}
