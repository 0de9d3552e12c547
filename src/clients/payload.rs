//! An event's bytes: the size and nesting limits, and what can be told of one that breaks them.

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_core::{Event, MAX_NESTING, Stage, ToolId, text};
use serde_json::Value;

use super::claude::record;
use super::{ALL, Client, DEFAULT, Unjudged};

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

    fn new(mut bytes: Vec<u8>) -> Self {
        let oversized = bytes.len() as u64 > MAX_EVENT_BYTES;
        let too_deep = !oversized && mend_and_measure(&mut bytes) > MAX_NESTING;
        let mut text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        text.drain(..text.len() - text::without_bom(&text).len());
        Self {
            text,
            oversized,
            too_deep,
        }
    }

    /// A client that has borrowed the default one's hooks, if such a one has sent this.
    pub fn borrower(&self) -> Option<&'static dyn Client> {
        ALL.iter().copied().find(|agent| agent.has_sent(&self.text))
    }

    pub fn records(self, agent: &dyn Client) -> Result<Records> {
        ensure!(
            !self.oversized,
            "the event is larger than 64 MiB. Send less in one call."
        );
        ensure!(
            !self.too_deep,
            "the event nests more than {MAX_NESTING} levels deep. Send a flatter input."
        );
        let client = agent.name();
        let texts = agent
            .records(self.text)
            .map_err(|cause| unreadable(cause, client))?;
        Ok(Records { texts, client })
    }

    pub fn glance(&self, agent: &dyn Client) -> (Stage, Option<ToolId>) {
        agent.glance(&self.text)
    }
}

/// What a client has sent, in the form of a recording.
pub struct Records {
    texts: Vec<String>,
    client: &'static str,
}

impl Records {
    /// For an event that is in that form already.
    pub fn of(record: &Value) -> Result<Self> {
        Payload::new(record.to_string().into_bytes()).records(DEFAULT)
    }

    pub fn events(&self) -> Result<Vec<Event<'_>>> {
        let events = self.texts.iter().map(|text| record::parse(text));
        events
            .map(|event| event.map_err(|cause| unreadable(cause, self.client)))
            .collect()
    }

    pub fn event(&self) -> Result<Event<'_>> {
        self.events()?.pop().context("the record holds no event")
    }
}

fn unreadable(cause: anyhow::Error, client: &str) -> anyhow::Error {
    match cause.is::<Unjudged>() {
        true => cause,
        false => anyhow!(
            "the event is unreadable: {cause}. The hook must get one {client} event as JSON on stdin."
        ),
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
