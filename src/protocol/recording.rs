//! Recorded events: JSON objects one after another, on one line each or indented.

use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::MOST_EVENT_BYTES;
use crate::text;

/// What a portable recording calls the project's root.
const ROOT: &str = "/repo";

pub struct Recording<R> {
    source: R,
    root: String,
    lines_read: usize,
}

impl<R: BufRead> Recording<R> {
    /// `root` takes the place of `/repo` in the recording's paths.
    pub fn new(source: R, root: &Path) -> Self {
        Self { source, root: root.to_string_lossy().into(), lines_read: 0 }
    }

    /// The next record and the line that it starts on.
    pub fn next(&mut self) -> Result<Option<(usize, Value)>> {
        let (mut bytes, mut first) = (Vec::new(), self.lines_read + 1);
        loop {
            let (start, room) = (bytes.len(), MOST_EVENT_BYTES + 1 - bytes.len() as u64);
            let ended = self.source.by_ref().take(room).read_until(b'\n', &mut bytes)? == 0;
            self.lines_read += 1;
            ensure!(bytes.len() as u64 <= MOST_EVENT_BYTES, "line {first} is larger than 64 MiB. Remove it.");
            // Only a first line, or one that closes an indented object, can complete a record.
            if start > 0 && !ended && !bytes[start..].starts_with(b"}") {
                continue;
            }
            super::wire::mend_and_measure(&mut bytes);
            let json = std::str::from_utf8(&bytes).ok();
            let json =
                text::without_bom(json.with_context(|| format!("line {first} is not UTF-8 text. Save it as UTF-8."))?);
            match serde_json::from_str::<Value>(json) {
                Ok(record) if record.is_object() => return Ok(Some((first, record))),
                Ok(_) => bail!("line {first} is not a JSON object. Put one hook event on each line."),
                Err(_) if json.trim().is_empty() && ended => return Ok(None),
                Err(_) if json.trim().is_empty() => (bytes, first) = (Vec::new(), self.lines_read + 1),
                Err(error) if error.is_eof() && !ended && (start > 0 || json.trim() == "{") => {}
                Err(error) => bail!("line {first} is not valid JSON: {error}. Put one hook event on each line."),
            }
        }
    }

    /// A record as the event that a hook would get here. Common fields may have been left out.
    pub fn event(&self, mut record: Value) -> Value {
        if record.get("tool_name").is_none()
            && let Some(command) = record.get("command").cloned()
        {
            record["tool_name"] = "Bash".into();
            record["tool_input"] = json!({"command": command});
        }
        for (field, default) in [("hook_event_name", "PreToolUse"), ("session_id", "replay"), ("cwd", ROOT)] {
            if record.get(field).is_none() {
                record[field] = default.into();
            }
        }
        self.rebase(&mut record);
        record
    }

    fn rebase(&self, value: &mut Value) {
        match value {
            Value::String(text)
                if text.strip_prefix(ROOT).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) =>
            {
                text.replace_range(..ROOT.len(), &self.root);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.rebase(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.rebase(field)),
            _ => {}
        }
    }
}
