//! An event's bytes: the size and nesting limits, and what can be told of one that breaks them.

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_core::{Event, MAX_NESTING, Stage, ToolId, text};
use serde_json::Value;

use super::limits::{MAX_EVENT_BYTES, mend_and_measure};
use super::{ALL, Client, DEFAULT, Unjudged, claude};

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
        let text = text::decode(&bytes).into_owned();
        Self {
            text,
            oversized,
            too_deep,
        }
    }

    /// The client that sent this event, if it is running a hook from the default client's settings.
    pub fn borrower(&self) -> Option<&'static dyn Client> {
        ALL.iter()
            .copied()
            .find(|client| client.has_sent(&self.text))
    }

    pub fn events(&self, client: &dyn Client) -> Result<Vec<Event<'_>>> {
        self.require_limits()?;
        client
            .events(&self.text)
            .map_err(|cause| unreadable(cause, client.name()))
    }

    /// What can be told of an event that may be unreadable: its stage, and the tool that it is about.
    pub fn peek(&self, client: &dyn Client) -> (Stage, Option<ToolId>) {
        client.peek(&self.text)
    }

    fn require_limits(&self) -> Result<()> {
        ensure!(
            !self.oversized,
            "the event is larger than 64 MiB. Send less in one call."
        );
        ensure!(
            !self.too_deep,
            "the event nests more than {MAX_NESTING} levels deep. Send a flatter input."
        );
        Ok(())
    }
}

/// One event of a recording.
pub fn recorded_event(record: &Value) -> Result<Event<'static>> {
    let payload = Payload::new(record.to_string().into_bytes());
    payload.require_limits()?;
    claude::event::parse(payload.text.into()).map_err(|cause| unreadable(cause, DEFAULT.name()))
}

fn unreadable(cause: anyhow::Error, client: &str) -> anyhow::Error {
    match cause.is::<Unjudged>() {
        true => cause,
        false => anyhow!(
            "the event is unreadable: {cause}. The hook must get one {client} event as JSON on stdin."
        ),
    }
}
