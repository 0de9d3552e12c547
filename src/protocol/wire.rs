//! An event's bytes: the size and nesting limits, and what can be told of one that breaks them.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::{Event, Moment};
use crate::text;

pub const MAX_EVENT_BYTES: u64 = 64 << 20;
pub const MAX_NESTING: usize = 100;

pub struct Wire {
    text: String,
    oversized: bool,
    too_deep: bool,
}

impl Wire {
    pub fn read(source: impl Read) -> Result<Self> {
        let mut bytes = Vec::with_capacity(8 << 10);
        source.take(MAX_EVENT_BYTES + 1).read_to_end(&mut bytes).context("the event could not be read")?;
        Ok(Self::new(bytes))
    }

    pub fn new(mut bytes: Vec<u8>) -> Self {
        let oversized = bytes.len() as u64 > MAX_EVENT_BYTES;
        let too_deep = !oversized && mend_and_measure(&mut bytes) > MAX_NESTING;
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Self { text, oversized, too_deep }
    }

    pub fn event(&self) -> Result<Event<'_>> {
        ensure!(!self.oversized, "the event is larger than 64 MiB. Send less in one call.");
        ensure!(!self.too_deep, "the event nests more than {MAX_NESTING} levels deep. Send a flatter input.");
        Event::parse(text::without_bom(&self.text)).map_err(|cause| {
            anyhow::anyhow!(
                "the event is unreadable: {cause}. The hook must get one Claude Code event as JSON on stdin."
            )
        })
    }

    /// When the event fired, even if the rest is unreadable. The client writes the name before any tool's input.
    pub fn moment(&self) -> Moment {
        self.sniff("\"hook_event_name\"").map_or(Moment::BeforeCall, Moment::named)
    }

    /// Whether it is the result of an MCP tool, even if the rest is unreadable.
    pub fn is_mcp_result(&self) -> bool {
        self.moment() == Moment::AfterSuccess
            && self.sniff("\"tool_name\"").is_some_and(|name| name.starts_with("mcp__"))
    }

    fn sniff(&self, quoted_key: &str) -> Option<&str> {
        self.text.split_once(quoted_key)?.1.split('"').nth(1)
    }
}

/// Returns the deepest nesting. On the way it replaces lone surrogates, which older clients send and JSON
/// parsers reject, as newer clients do.
pub(super) fn mend_and_measure(json: &mut [u8]) -> usize {
    let surrogate = |json: &[u8], at: usize| match json.get(at..at + 6) {
        Some([b'\\', b'u', b'd' | b'D', digit, _, _]) => char::from(*digit).to_digit(16).filter(|digit| *digit >= 8),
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
            at += json.get(at..).map_or(0, |rest| memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
        }
    }
    deepest
}
