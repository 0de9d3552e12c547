//! Quick hashes of four bytes, which rule out most places in a text.

use super::spellings::PROBE_BYTES;

/// A table with one bit for each such hash fits in a processor's first cache.
pub const HASH_BITS: u32 = 18;
/// With this many bits, a few kilobytes of text seldom match one of a few hundred hashes by chance.
pub const LONG_HASH_BITS: u32 = 22;

pub fn window(bytes: &[u8]) -> u32 {
    bytes
        .first_chunk::<PROBE_BYTES>()
        .map_or(0, |four| u32::from_be_bytes(*four))
}

pub fn hash(bytes: &[u8]) -> u32 {
    hash_of_window(window(bytes))
}

#[inline(always)]
pub fn hash_of_window(window: u32) -> u32 {
    long_hash(window) >> (LONG_HASH_BITS - HASH_BITS)
}

#[inline(always)]
pub fn long_hash(window: u32) -> u32 {
    window.wrapping_mul(0x9e37_79b1) >> (32 - LONG_HASH_BITS)
}
