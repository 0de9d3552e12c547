//! An event's bytes: the size and nesting limits, and what can be told of one that breaks them.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::Agent;
use crate::model::{Event, MAX_NESTING, Stage, ToolId, text};

pub const MAX_EVENT_BYTES: u64 = 64 << 20;

pub struct Payload {
    text: String,
    oversized: bool,
    too_deep: bool,
}

impl Payload {
    pub fn read(source: impl Read) -> Result<Self> {
        let mut bytes = Vec::with_capacity(8 << 10);
        source
            .take(MAX_EVENT_BYTES + 1)
            .read_to_end(&mut bytes)
            .context("the event could not be read")?;
        Ok(Self::new(bytes))
    }

    pub fn new(mut bytes: Vec<u8>) -> Self {
        let oversized = bytes.len() as u64 > MAX_EVENT_BYTES;
        let too_deep = !oversized && mend_and_measure(&mut bytes) > MAX_NESTING;
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Self {
            text,
            oversized,
            too_deep,
        }
    }

    pub fn event(&self, agent: &dyn Agent) -> Result<Event<'_>> {
        ensure!(
            !self.oversized,
            "the event is larger than 64 MiB. Send less in one call."
        );
        ensure!(
            !self.too_deep,
            "the event nests more than {MAX_NESTING} levels deep. Send a flatter input."
        );
        agent.event(text::without_bom(&self.text)).map_err(|cause| {
            let name = agent.name();
            anyhow::anyhow!("the event is unreadable: {cause}. The hook must get one {name} event as JSON on stdin.")
        })
    }

    pub fn glance(&self, agent: &dyn Agent) -> (Stage, Option<ToolId>) {
        agent.glance(&self.text)
    }
}

/// Returns the deepest nesting. On the way it replaces lone surrogates, which older clients send and JSON
/// parsers reject, as newer clients do.
pub(super) fn mend_and_measure(json: &mut [u8]) -> usize {
    let surrogate = |json: &[u8], at: usize| match json.get(at..at + 6) {
        Some([b'\\', b'u', b'd' | b'D', digit, _, _]) => {
            char::from(*digit).to_digit(16).filter(|digit| *digit >= 8)
        }
        _ => None,
    };
    let (mut at, mut depth, mut deepest, mut in_string) = (0, 0_usize, 0, false);
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => match (surrogate(json, at), surrogate(json, at + 6)) {
                (Some(8..=11), Some(12..)) => at += 11,
                (Some(_), _) => json[at..at + 6].copy_from_slice(br"\ufffd"),
                (None, _) => at += 1,
            },
            b'[' | b'{' if !in_string => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
        if in_string {
            at += json.get(at..).map_or(0, |rest| {
                memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())
            });
        }
    }
    deepest
}
