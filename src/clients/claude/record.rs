//! Events as JSON, for cases and recordings. Those are written in this client's form, whichever client runs.

use hookgate_core::{Event, EventKind, Fields, TaskEnding, ToolId, tool};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use super::event::{name, parse};

use super::tasks;

const KEPT: &str = "hook_event_name session_id cwd agent_type tool_name tool_input tool_use_id tool_response error prompt source";

const NOTES: &str = "hookgate";

/// What another client's event tells or lacks, that this client's have no field for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// For a call with no id: when the client sent the event.
    pub sent_at: Option<String>,
    /// Each full name that the tool may have.
    pub tools: Vec<String>,
    /// In place of those that the prompt's text names.
    pub attachments: Option<Vec<String>>,
    /// The prompt is a subagent's task, and no word of the user's.
    pub is_relayed: bool,
    /// Nothing proves how the call has ended, or what its result is.
    pub is_unknown: bool,
    /// The text that a write or an edit found in its file.
    pub original: Option<String>,
}

impl Notes {
    pub fn of(event: &Fields) -> Self {
        event.get(NOTES).unwrap_or_default()
    }

    pub fn add_to(&self, record: &mut Value) {
        record[NOTES] = json!(self);
    }
}

/// The id of one of the calls that a client has sent as one.
pub fn part_id(id: &str, index: usize) -> String {
    match index {
        0 => id.to_owned(),
        _ => format!("{id}#{index}"),
    }
}

/// The fields of a tool's input that do not change what it does, and that a model rewords on a retry.
pub fn incidental_fields(tool: &ToolId) -> &'static [&'static str] {
    match tool.full_name() {
        "Agent" | "Bash" | "Monitor" | "PowerShell" => &["description", "timeout", "timeout_ms"],
        _ => &[],
    }
}

/// Of a tool that is named as in a policy.
pub fn full_name(tool: &str) -> String {
    match tool.split_once('/') {
        Some((server, name)) => tool::full_name(&tool::spell(server), name),
        None if tool.starts_with("mcp__") || tool.starts_with(char::is_uppercase) => {
            tool.to_owned()
        }
        None => tool::full_name("server", tool),
    }
}

pub fn call(tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "tool_name": full_name(tool), "tool_input": input})
}

pub fn command(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

pub fn read(path: &str) -> Value {
    call("Read", json!({"file_path": path}))
}

pub fn write(path: &str) -> Value {
    call("Write", json!({"file_path": path, "content": ""}))
}

pub fn prompt(text: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": text})
}

pub fn stop() -> Value {
    json!({"hook_event_name": "Stop"})
}

/// Gives a record its session, folder and call id.
pub fn place(record: &mut Value, session: &str, cwd: &std::path::Path, call_id: &str) {
    (record["session_id"], record["cwd"]) = (json!(session), json!(cwd.to_string_lossy()));
    record["tool_use_id"] = json!(call_id);
}

/// The event that ends a call with this result or error. `None` if the record is no call.
pub fn ending(call: &Value, outcome: Result<Value, &str>) -> Option<Value> {
    let mut ending = Some(call)
        .filter(|call| call["hook_event_name"] == "PreToolUse")?
        .clone();
    let (name, field, value) = match outcome {
        Ok(result) => ("PostToolUse", "tool_response", result),
        Err(error) => ("PostToolUseFailure", "error", json!(error)),
    };
    (ending["hook_event_name"], ending[field]) = (json!(name), value);
    Some(ending)
}

/// The event that would have ended a call if it had stayed in the foreground, from the record of its notice.
pub fn late_ending(mut notice: Value, task: &TaskEnding) -> Option<Value> {
    *notice.get_mut("hook_event_name")? = "PreToolUse".into();
    let block = |text| json!({"type": "text", "text": text});
    let blocks = |text| tasks::blocks(text).into_iter().map(block).collect();
    ending(
        &notice,
        task.outcome.as_deref().map(blocks).map_err(String::as_str),
    )
}

pub fn is_event(record: &Value) -> bool {
    record
        .get("hook_event_name")
        .or(record.get("tool_name"))
        .is_some()
}

pub fn input_mut(record: &mut Value) -> Option<&mut Value> {
    record.get_mut("tool_input")
}

/// What a recording keeps of a live event.
pub fn of(event: &Event) -> Value {
    let mut record: Value = KEPT
        .split(' ')
        .filter_map(|name| Some((name, event.fields.get::<Value>(name)?)))
        .collect();
    if let Some(call) = event.call() {
        (record["tool_name"], record["tool_use_id"]) =
            (call.tool.full_name().into(), call.id.clone().into());
    }
    let Notes {
        is_unknown,
        attachments,
        ..
    } = Notes::of(&event.fields);
    if is_unknown || (attachments.is_some() && event.call().is_none()) {
        Notes {
            is_unknown,
            attachments,
            ..Notes::default()
        }
        .add_to(&mut record);
    }
    if matches!(&event.kind, EventKind::After(call, _) if !call.tool.is_mcp()) {
        // A built-in tool's result holds files and output. Only how it ended counts.
        match record.get_mut("tool_response") {
            Some(Value::Object(response)) => response.retain(|name, value| {
                value.is_boolean()
                    || name == "backgroundTaskId"
                    || name == "returnCodeInterpretation"
            }),
            Some(Value::Array(blocks)) => blocks.clear(),
            _ => {}
        }
        record
            .get_mut("error")
            .into_iter()
            .for_each(|error| *error = "failed".into());
    }
    record
}
