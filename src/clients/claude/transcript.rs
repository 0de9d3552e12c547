//! Claude Code's own transcripts, as the hook events that their sessions would have sent.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use hookgate_core::{Time, text};
use hookgate_host::store;
use serde_json::{Value, json};

/// How much of a transcript's end is searched for a turn's calls.
const TAIL_BYTES: u64 = 16 << 20;
/// A call whose result never comes is given up on once this many are waiting.
const MAX_WAITING: usize = 256;

/// A turn lists all its calls before any result, but the client runs them one at a time. So each call waits for its own
/// result.
#[derive(Default)]
pub struct Transcript {
    waiting: VecDeque<(usize, Value)>,
}

impl Transcript {
    pub fn is_row(record: &Value) -> bool {
        record["type"].is_string()
            && ["hook_event_name", "tool_name", "command"]
                .iter()
                .all(|field| record.get(field).is_none())
    }

    pub fn read(&mut self, line: usize, mut row: Value, events: &mut VecDeque<(usize, Value)>) {
        let event = |name: &str| {
            let fields = [
                ("session_id", "sessionId"),
                ("cwd", "cwd"),
                ("at", "timestamp"),
            ]
            .into_iter();
            let known = fields.filter_map(|(ours, theirs)| Some((ours, row.get(theirs)?.clone())));
            known
                .chain([("hook_event_name", name.into())])
                .collect::<Value>()
        };
        let (before, mut prompt, is_typed) = (
            event("PreToolUse"),
            event("UserPromptSubmit"),
            row["type"] == "user" && row["isMeta"] != true,
        );
        let details = row.get_mut("toolUseResult").map(Value::take);
        let blocks = match row.pointer_mut("/message/content").map(Value::take) {
            Some(Value::Array(blocks)) => blocks,
            Some(Value::String(text)) if is_typed => {
                prompt["prompt"] = text.into();
                events.extend(self.unanswered().chain([(line, prompt)]));
                return;
            }
            _ => return,
        };
        for mut block in blocks.into_iter().filter(Value::is_object) {
            if block["type"] == "tool_use" {
                let mut call = before.clone();
                (call["tool_name"], call["tool_input"], call["tool_use_id"]) = (
                    block["name"].take(),
                    block["input"].take(),
                    block["id"].take(),
                );
                self.waiting.push_back((line, call));
                events.extend(
                    self.waiting
                        .drain(..self.waiting.len().saturating_sub(MAX_WAITING)),
                );
            }
            let position = self.waiting.iter().position(|(_, call)| {
                block["type"] == "tool_result" && call["tool_use_id"] == block["tool_use_id"]
            });
            let Some((start, call)) = position.and_then(|position| self.waiting.remove(position))
            else {
                continue;
            };
            let (mut ending, content) = (call.clone(), block["content"].take());
            let is_mcp = call["tool_name"]
                .as_str()
                .is_some_and(|name| name.starts_with("mcp__"));
            events.push_back((start, call));
            let error = content
                .as_str()
                .or(content[0]["text"].as_str())
                .unwrap_or("");
            if block["is_error"] != true {
                (ending["hook_event_name"], ending["tool_response"]) = (
                    json!("PostToolUse"),
                    details.clone().filter(|_| !is_mcp).unwrap_or(content),
                );
            } else if error.starts_with("PreToolUse:") {
                // A hook denied the call at the time, so the call has no ending.
                continue;
            } else {
                (ending["hook_event_name"], ending["error"]) =
                    (json!("PostToolUseFailure"), error.into());
            }
            events.push_back((line, ending));
        }
    }

    pub fn unanswered(&mut self) -> impl Iterator<Item = (usize, Value)> {
        self.waiting.drain(..)
    }
}

/// Each file, followed by those under `NAME/subagents/` beside it.
pub fn with_subagents(files: &[PathBuf]) -> Vec<Vec<&Path>> {
    let parent = |file: &Path| {
        let folder = file
            .ancestors()
            .find(|folder| folder.ends_with("subagents"))?
            .parent()?;
        Some(folder.with_added_extension("jsonl"))
    };
    let known: HashSet<&PathBuf> = files.iter().collect();
    let (mut sessions, mut subagents) = (Vec::new(), BTreeMap::<PathBuf, Vec<&Path>>::new());
    for file in files {
        match parent(file).filter(|parent| known.contains(parent)) {
            Some(parent) => subagents.entry(parent).or_default().push(file),
            None => sessions.push(file.as_path()),
        }
    }
    sessions
        .into_iter()
        .map(|file| [vec![file], subagents.remove(file).unwrap_or_default()].concat())
        .collect()
}

/// The commands and edited paths since a time, one to a line, with those of the subagents. Returns `None` if the
/// transcript has no call from that time on.
pub fn commands_and_edits(transcript: &Path, since: Time) -> Option<String> {
    let is_recent = |file: &PathBuf| {
        let found = file.metadata().ok().filter(|found| found.is_file());
        found
            .and_then(|found| found.modified().ok())
            .is_some_and(|time| Time::from(time).timestamp() + 1 >= since.timestamp())
    };
    let tail = |path: PathBuf| {
        let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(
            file.metadata().ok()?.len().saturating_sub(TAIL_BYTES),
        ))
        .ok()?;
        file.read_to_end(&mut bytes).ok()?;
        Some(text::decode(&bytes).into_owned())
    };
    let subagents =
        store::entries(&transcript.with_extension("").join("subagents")).map(|entry| entry.path());
    let mut found = None::<String>;
    for rows in subagents
        .chain([transcript.to_owned()])
        .filter(is_recent)
        .filter_map(tail)
    {
        let rows = rows
            .lines()
            .rev()
            .filter(|row| row.contains("\"tool_use\""));
        let rows = rows.filter_map(|row| serde_json::from_str::<Value>(row).ok());
        let is_older = |row: &Value| {
            row["timestamp"]
                .as_str()
                .and_then(|time| text::time(time).ok())
                .is_some_and(|time| time < since)
        };
        for row in rows.take_while(|row| !is_older(row)) {
            let calls = row["message"]["content"].as_array().into_iter().flatten();
            for call in calls.filter(|call| call["type"] == "tool_use" && call["name"] != "Read") {
                let fields = ["command", "file_path", "notebook_path", "path"]
                    .map(|field| call["input"][field].as_str());
                found
                    .get_or_insert_default()
                    .extend(fields.into_iter().flatten().flat_map(|text| [text, "\n"]));
            }
        }
    }
    found
}
