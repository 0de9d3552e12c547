//! Another client's calls and endings as events, with tools and their fields named as policies name them.

use anyhow::Result;
use hookgate_core::text::quote;
use hookgate_core::{Call, Event, EventKind, Outcome, Response, Stage, tool};
use serde_json::{Value, json};

use crate::clients::claude::{self, event, tools};
use crate::clients::json_text::items;

/// One call, as a policy knows it.
pub struct Tool {
    /// Each full name that the tool may have, the likeliest first.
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

    /// Builds a call in which each of these input fields is renamed.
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

/// No name that a model accepts is long enough to have this many splits.
const MAX_SPLITS: usize = 64;

fn full_name(server: &str, name: &str) -> String {
    tool::full_name(&tool::spell(server), &tool::spell(name))
}

/// How a call has ended.
#[derive(Clone)]
pub enum Ending {
    /// The text blocks of its result.
    Success(Vec<String>),
    /// A command's output, and its exit code.
    Exit(String, i64),
    Failure(String),
    /// The call was interrupted or refused.
    Stopped(String),
    /// The client does not say how the call ended, or has cut the result off.
    Unknown(String),
    /// The command goes on.
    Background(String),
}

impl Ending {
    /// Reads an MCP server's own answer. Structured content comes first, since that is what a policy's `result` is.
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

    fn outcome(&self, call: &Call, original: Option<String>) -> Outcome<'static> {
        match self {
            Self::Exit(output, code) if *code != 0 => {
                event::failure(format!("Exit code {code}\n{output}"), false)
            }
            Self::Failure(error) => event::failure(error.clone(), false),
            Self::Stopped(error) => event::failure(error.clone(), true),
            _ => Outcome::Success(Box::new(Returned {
                ending: self.clone(),
                is_in_background: matches!(self, Self::Background(_))
                    || call.input.get("run_in_background") == Some(true),
                original,
            })),
        }
    }
}

/// What a call gave back that is not known to have failed.
struct Returned {
    ending: Ending,
    is_in_background: bool,
    original: Option<String>,
}

impl Response for Returned {
    fn result(&self) -> Option<Value> {
        match &self.ending {
            Ending::Success(texts) => Some(claude::result_of(&Vec::from_iter(
                texts.iter().map(String::as_str),
            ))),
            Ending::Exit(..) => self.whole().ok(),
            _ => None,
        }
    }

    fn whole(&self) -> serde_json::Result<Value> {
        Ok(match &self.ending {
            Ending::Success(texts) => texts
                .iter()
                .map(|text| json!({"type": "text", "text": text}))
                .collect(),
            Ending::Exit(output, _)
            | Ending::Failure(output)
            | Ending::Stopped(output)
            | Ending::Unknown(output)
            | Ending::Background(output) => json!({"stdout": output}),
        })
    }

    fn is_in_background(&self) -> bool {
        self.is_in_background
    }

    fn task(&self) -> Option<String> {
        None
    }

    fn original_text(&self) -> Option<String> {
        self.original.clone()
    }

    fn is_clean_exit(&self) -> bool {
        !self.is_in_background
    }
}

/// What all the events that a client sends at once have in common.
#[derive(Default)]
pub struct Envelope<'a> {
    pub session: &'a str,
    pub cwd: Option<String>,
    pub agent_type: &'a str,
    pub call_id: Option<&'a str>,
    /// When the client sent a call that has no id.
    pub sent_at: Option<String>,
    /// A prompt's attached files, in place of those that its text names.
    pub attachments: Option<Vec<String>>,
    /// The prompt is a subagent's task, and no word of the user's.
    pub is_relayed: bool,
    /// The text that a write or an edit found in its file.
    pub original: Option<String>,
}

impl<'a> Envelope<'a> {
    /// Reads the envelope from an event that names these fields as Claude Code does.
    pub fn of(event: &'a Value) -> Self {
        let call_id = event["tool_use_id"].as_str();
        Self {
            session: text(&event["session_id"]),
            cwd: event["cwd"].as_str().map(str::to_owned),
            agent_type: text(&event["agent_type"]),
            call_id,
            sent_at: call_id.is_none().then(|| event["timestamp"].to_string()),
            ..Self::default()
        }
    }

    /// Moves to the working folder that a call names for itself.
    pub fn enter(&mut self, folder: &Value) {
        if let Some(folder) = folder.as_str() {
            let folder = std::path::Path::new(self.cwd.as_deref().unwrap_or("")).join(folder);
            self.cwd = Some(folder.to_string_lossy().into_owned());
        }
    }

    fn event(&self, stage: Stage, kind: EventKind<'static>) -> Event<'static> {
        Event {
            session: self.session.to_owned(),
            cwd: self.cwd.as_ref().map(Into::into),
            agent_type: self.agent_type.to_owned(),
            sent_at: self.sent_at.clone(),
            name: event::name(stage),
            ..Event::new(stage, kind)
        }
    }

    /// An event that is about no call. `fields` may hold its `prompt` or its `source`.
    pub fn without_call(&self, stage: Stage, fields: &Value) -> Vec<Event<'static>> {
        let kind = match stage {
            Stage::Prompt => event::prompt(
                text(&fields["prompt"]).into(),
                self.is_relayed,
                self.attachments.clone(),
            ),
            Stage::Start => event::start(text(&fields["source"])),
            Stage::Stop => EventKind::Stop,
            Stage::End => EventKind::End,
            _ => EventKind::Other,
        };
        vec![self.event(stage, kind)]
    }

    /// Calls that are about to run, or that have this ending.
    pub fn calls(&self, called: Vec<Tool>, ending: Option<&Ending>) -> Result<Vec<Event<'static>>> {
        let event = |(index, Tool { names, input }): (usize, Tool)| {
            let call = Call {
                id: self
                    .call_id
                    .filter(|id| !id.is_empty())
                    .map(|id| part_id(id, index)),
                possible_names: names.clone(),
                ..tools::call(&names[0], input.to_string())?
            };
            Ok(
                match ending.map(|ending| ending.outcome(&call, self.original.clone())) {
                    None => self.event(Stage::BeforeCall, EventKind::Before(call)),
                    Some(outcome @ Outcome::Success(_)) => {
                        self.event(Stage::AfterSuccess, EventKind::After(call, outcome))
                    }
                    Some(outcome) => {
                        self.event(Stage::AfterFailure, EventKind::After(call, outcome))
                    }
                },
            )
        };
        called.into_iter().enumerate().map(event).collect()
    }
}

/// The id of one of the calls that a client has sent as one.
pub fn part_id(id: &str, index: usize) -> String {
    match index {
        0 => id.to_owned(),
        _ => format!("{id}#{index}"),
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
