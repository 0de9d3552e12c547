//! Another client's events in the form of a recording, which names tools and their fields as policies do.

use hookgate_core::text::quote;
use hookgate_core::{Stage, tool};
use serde_json::{Value, json};

use crate::clients::claude::record::{self, Notes};
use crate::clients::json_text::items;

/// One call, as a policy knows it.
pub struct Tool {
    /// Each full name that it may have, the likeliest first.
    names: Vec<String>,
    input: Value,
}

impl Tool {
    pub fn new(name: &str, input: Value) -> Self {
        Self {
            names: vec![name.to_owned()],
            input,
        }
    }

    /// With each of these fields under its other name.
    pub fn renamed(name: &str, input: &Value, fields: &[(&str, &str)]) -> Self {
        let mut input = input.clone();
        if let Some(input) = input.as_object_mut() {
            for (own, usual) in fields {
                if let Some(value) = input.shift_remove(*own) {
                    input.insert((*usual).into(), value);
                }
            }
        }
        Self::new(name, input)
    }

    pub fn command(command: &str) -> Self {
        Self::new("Bash", json!({"command": command}))
    }

    pub fn removal(path: &str) -> Self {
        Self::command(&format!("rm -- {}", quote(path)))
    }

    pub fn mcp(server: &str, name: &str, input: &Value) -> Self {
        Self::new(&full_name(server, name), input.clone())
    }

    /// An MCP tool whose server and name are joined by a mark that either may hold. Any other name stays as it is.
    pub fn joined(
        name: &str,
        mark: char,
        may_be_server: impl Fn(&str) -> bool,
        input: &Value,
    ) -> Self {
        let splits = name.match_indices(mark).take(MAX_SPLITS);
        let splits = splits.map(|(at, _)| (&name[..at], &name[at + 1..]));
        let splits = splits.filter(|(server, name)| {
            !server.is_empty() && !name.is_empty() && may_be_server(server)
        });
        let mut names: Vec<String> = splits
            .map(|(server, name)| full_name(server, name))
            .collect();
        if names.is_empty() {
            names.push(name.to_owned());
        }
        Self {
            names,
            input: input.clone(),
        }
    }
}

/// More than a name of the length that models take can have.
const MAX_SPLITS: usize = 64;

fn full_name(server: &str, name: &str) -> String {
    tool::full_name(&tool::spell(server), &tool::spell(name))
}

/// How a call has ended.
pub enum Ending {
    /// The text blocks of its result.
    Success(Vec<String>),
    /// A command's output, and its exit code.
    Exit(String, i64),
    Failure(String),
    /// It was interrupted or refused.
    Stopped(String),
    /// The client does not say how, or has cut the result off.
    Unknown(String),
    /// The command goes on.
    Background(String),
}

impl Ending {
    /// From an MCP server's own answer. Structured content comes first, since that is what `result` is.
    pub fn of_mcp(answer: &Value) -> Self {
        let structured = Some(&answer["structuredContent"]).filter(|content| !content.is_null());
        let blocks = items(&answer["content"]).iter();
        let texts = blocks.filter_map(|block| {
            block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
        });
        let texts = Vec::from_iter(
            structured
                .map(Value::to_string)
                .into_iter()
                .chain(texts.map(str::to_owned)),
        );
        match answer["isError"] == true {
            true => Self::Failure(texts.join("\n")),
            false => Self::Success(texts),
        }
    }

    fn end(&self, call: &Value) -> Option<Value> {
        let blocks = |texts: &[String]| {
            texts
                .iter()
                .map(|text| json!({"type": "text", "text": text}))
                .collect()
        };
        let mut ending = match self {
            Self::Success(texts) => record::ending(call, Ok(blocks(texts))),
            Self::Exit(output, 0) | Self::Unknown(output) => {
                record::ending(call, Ok(json!({"stdout": output})))
            }
            Self::Exit(output, code) => {
                record::ending(call, Err(&format!("Exit code {code}\n{output}")))
            }
            Self::Failure(error) | Self::Stopped(error) => record::ending(call, Err(error)),
            Self::Background(output) => record::ending(
                call,
                Ok(json!({"stdout": output, "backgroundTaskId": "unknown"})),
            ),
        }?;
        ending["is_interrupt"] = matches!(self, Self::Stopped(_)).into();
        Some(ending)
    }
}

/// What all records of one event share.
#[derive(Default)]
pub struct Head<'a> {
    pub session: &'a str,
    pub cwd: Option<String>,
    pub agent_type: &'a str,
    pub call_id: Option<&'a str>,
    pub notes: Notes,
}

impl<'a> Head<'a> {
    /// From an event that names these as Claude Code does.
    pub fn of(event: &'a Value) -> Self {
        let call_id = event["tool_use_id"].as_str();
        Self {
            session: text(&event["session_id"]),
            cwd: event["cwd"].as_str().map(str::to_owned),
            agent_type: text(&event["agent_type"]),
            call_id,
            notes: Notes {
                sent_at: call_id.is_none().then(|| event["timestamp"].to_string()),
                ..Notes::default()
            },
        }
    }

    /// For a call that names a working folder of its own.
    pub fn enter(&mut self, folder: &Value) {
        if let Some(folder) = folder.as_str() {
            let folder = std::path::Path::new(self.cwd.as_deref().unwrap_or("")).join(folder);
            self.cwd = Some(folder.to_string_lossy().into_owned());
        }
    }

    fn place(&self, mut record: Value, notes: Notes) -> Value {
        (record["session_id"], record["cwd"]) = (self.session.into(), self.cwd.clone().into());
        record["agent_type"] = self.agent_type.into();
        notes.add_to(&mut record);
        record
    }

    /// An event that is about no call. `event` may hold its `prompt` or its `source`.
    pub fn plain(&self, stage: Stage, event: &Value) -> Vec<Value> {
        let record = json!({"hook_event_name": record::name(stage), "prompt": event["prompt"], "source": event["source"]});
        vec![self.place(record, self.notes.clone())]
    }

    /// Calls that are about to run, or have ended so.
    pub fn calls(&self, tools: Vec<Tool>, ending: Option<&Ending>) -> Vec<Value> {
        let record = |(index, tool): (usize, Tool)| {
            let call = json!({
                "hook_event_name": record::name(Stage::BeforeCall), "tool_name": tool.names.first(), "tool_input": tool.input,
                "tool_use_id": self.call_id.map(|id| record::part_id(id, index)),
            });
            let notes = Notes {
                tools: tool.names,
                is_unknown: matches!(ending, Some(Ending::Unknown(_) | Ending::Background(_))),
                ..self.notes.clone()
            };
            self.place(
                ending.and_then(|ending| ending.end(&call)).unwrap_or(call),
                notes,
            )
        };
        tools.into_iter().enumerate().map(record).collect()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
