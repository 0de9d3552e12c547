//! Hides secrets in text that comes in pieces.

use super::hider::Hider;
use super::shapes::MAX_TOKEN_BYTES;

/// What is kept of the text that has been passed on: a match may depend on a name or a line before it.
const CONTEXT_BYTES: usize = MAX_TOKEN_BYTES;

#[derive(Default)]
pub struct Stream {
    text: Vec<u8>,
    passed: usize,
}

impl Stream {
    pub fn push(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
    }

    pub fn held_bytes(&self) -> usize {
        self.text.len() - self.passed
    }

    /// Appends the text to `output`. Bytes that could begin a secret are held back until more comes, or the stream
    /// ends.
    pub fn release(&mut self, hider: &Hider, is_end: bool, output: &mut Vec<u8>) {
        if self.held_bytes() == 0 {
            return;
        }
        let mut scan = hider.matcher.scan(&self.text, is_end);
        scan.hits
            .retain(|hit| hit.range.end > self.passed && hit.range.start < scan.decided);
        let hits = hider.unseen(&self.text, scan.hits, None);
        self.passed = hider.replace(&self.text, self.passed..scan.decided, &hits, output);
        let dropped = scan.needed.saturating_sub(CONTEXT_BYTES);
        self.text.drain(..dropped);
        self.passed -= dropped;
    }
}
