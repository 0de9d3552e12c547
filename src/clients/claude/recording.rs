//! Recorded events: JSON objects one after another, on one line each or indented; or a transcript.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::{Stage, text};
use serde_json::{Value, json};

use super::event;
use super::transcript::Transcript;
use crate::clients::limits::{MAX_EVENT_BYTES, mend_and_measure};

/// What a portable recording calls the project's root.
const ROOT: &str = "/repo";

pub struct Recording<R> {
    source: R,
    root: String,
    /// What the recording calls the root, once that is known.
    pub recorded_root: Option<String>,
    /// If set, only calls and prompts are read, since a path rule can stop nothing else.
    pub only_requests: bool,
    /// In a transcript, a line that cannot be read is skipped.
    pub first_damaged_line: Option<usize>,
    is_transcript: bool,
    lines_read: usize,
    transcript: Transcript,
    ready: VecDeque<(usize, Value)>,
}

/// An event's name, which is much quicker to read than the whole of it.
#[derive(serde::Deserialize)]
struct Named<'a> {
    hook_event_name: &'a str,
}

fn is_request(name: &str) -> bool {
    matches!(event::stage(name), Stage::BeforeCall | Stage::Prompt)
}

impl<R: BufRead> Recording<R> {
    /// `root` takes the place of `/repo` in the recording's paths.
    pub fn new(source: R, root: &Path) -> Self {
        let (recorded_root, lines_read, transcript, ready) = Default::default();
        Self {
            source,
            root: root.to_string_lossy().into(),
            recorded_root,
            only_requests: false,
            first_damaged_line: None,
            is_transcript: false,
            lines_read,
            transcript,
            ready,
        }
    }

    /// The next event, as a hook would get it here, and the line that it starts on.
    pub fn next(&mut self) -> Result<Option<(usize, Value)>> {
        while self.ready.is_empty() {
            match self.next_record()? {
                Some((line, row)) if Transcript::is_row(&row) => {
                    self.is_transcript = true;
                    self.transcript.read(line, row, &mut self.ready);
                }
                Some(record) => self.ready.push_back(record),
                None => {
                    self.ready.extend(self.transcript.unanswered());
                    break;
                }
            }
            self.ready.retain(|(_, event)| {
                !self.only_requests || event["hook_event_name"].as_str().is_none_or(is_request)
            });
        }
        Ok(self
            .ready
            .pop_front()
            .map(|(line, record)| (line, self.event(record))))
    }

    pub fn next_record(&mut self) -> Result<Option<(usize, Value)>> {
        let (mut bytes, mut first) = (Vec::new(), self.lines_read + 1);
        loop {
            let (start, room) = (bytes.len(), MAX_EVENT_BYTES + 1 - bytes.len() as u64);
            let ended = self
                .source
                .by_ref()
                .take(room)
                .read_until(b'\n', &mut bytes)?
                == 0;
            self.lines_read += 1;
            ensure!(
                bytes.len() as u64 <= MAX_EVENT_BYTES,
                "line {first} is larger than 64 MiB. Remove it."
            );
            // Only a first line, or one that closes an indented object, can complete a record.
            if start > 0 && !ended && !bytes[start..].starts_with(b"}") {
                continue;
            }
            mend_and_measure(&mut bytes);
            if self.is_transcript && !bytes.trim_ascii().is_empty() {
                match serde_json::from_slice(&bytes) {
                    Ok(row @ Value::Object(_)) => return Ok(Some((first, row))),
                    _ => self.first_damaged_line.get_or_insert(first),
                };
                (bytes, first) = (Vec::new(), self.lines_read + 1);
                continue;
            }
            let decoded = text::decode_strictly(&bytes)
                .with_context(|| format!("line {first} is not UTF-8 text. Save it as UTF-8."))?;
            let json = &*decoded;
            if self.only_requests
                && serde_json::from_str(json)
                    .is_ok_and(|Named { hook_event_name }| !is_request(hook_event_name))
            {
                (bytes, first) = (Vec::new(), self.lines_read + 1);
                continue;
            }
            match serde_json::from_str::<Value>(json) {
                Ok(record) if record.is_object() => return Ok(Some((first, record))),
                Ok(_) => {
                    bail!("line {first} is not a JSON object. Put one hook event on each line.")
                }
                Err(_) if json.trim().is_empty() && ended => return Ok(None),
                Err(_) if json.trim().is_empty() => {
                    (bytes, first) = (Vec::new(), self.lines_read + 1)
                }
                Err(error) if error.is_eof() && !ended && (start > 0 || json.trim() == "{") => {}
                Err(error) => bail!(
                    "line {first} is not valid JSON: {error}. Put one hook event on each line."
                ),
            }
        }
    }

    /// A record as the event that a hook would get here. Common fields may have been left out.
    pub fn event(&mut self, mut record: Value) -> Value {
        if record.get("tool_name").is_none()
            && let Some(command) = record.get("command").cloned()
        {
            record["tool_name"] = "Bash".into();
            record["tool_input"] = json!({"command": command});
        }
        for (field, default) in [
            ("hook_event_name", "PreToolUse"),
            ("session_id", "replay"),
            ("cwd", ROOT),
        ] {
            if record.get(field).is_none() {
                record[field] = default.into();
            }
        }
        // A session starts at its root, which is where it is now unless it was recorded elsewhere.
        let (cwd, root) = (record["cwd"].as_str().unwrap_or(ROOT), &self.root);
        let from = self.recorded_root.get_or_insert_with(|| {
            let is_here = Path::new(cwd).starts_with(root) || Path::new(root).starts_with(cwd);
            if is_here || Path::new(cwd).starts_with(ROOT) {
                ROOT
            } else {
                cwd
            }
            .to_owned()
        });
        if !Path::new(root).starts_with(&*from) {
            rebase(&mut record, from, root);
        }
        record
    }
}

fn rebase(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) if text.contains(from) => {
            let (mut rebased, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = rest.split_once(from) {
                let is_whole = !before.ends_with(|c: char| !" \"'=".contains(c))
                    && !after.starts_with(|c: char| !"/ \"';".contains(c));
                rebased.extend([before, if is_whole { to } else { from }]);
                rest = after;
            }
            *text = rebased + rest;
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, from, to)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| rebase(field, from, to)),
        _ => {}
    }
}
