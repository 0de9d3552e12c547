//! Events as JSON, for cases and recordings. Those are written in this client's form, whichever client runs.

use hookgate_core::{Event, EventKind, Outcome, TaskEnding, tool};
use serde_json::{Value, json};

use super::event::{self, NOTES, Notes};
use super::tasks;

/// The full name of a tool that is named as in a policy.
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
    let mut record = json!({"hook_event_name": event::name(event.stage), "session_id": event.session, "cwd": event.cwd});
    let mut notes = Notes::default();
    if !event.agent_type.is_empty() {
        record["agent_type"] = event.agent_type.as_str().into();
    }
    if let Some(call) = event.call() {
        record["tool_name"] = call.tool.full_name().into();
        record["tool_input"] = call.input.to_json().unwrap_or_default();
        record["tool_use_id"] = call.id.clone().into();
    }
    match &event.kind {
        EventKind::After(_, Outcome::Success(response)) => {
            record["tool_response"] = response.whole().unwrap_or_default();
            notes.is_unknown = response.result().is_none() && response.task().is_none();
        }
        EventKind::After(_, Outcome::Failure { error, .. }) => {
            record["error"] = error.as_str().into()
        }
        EventKind::Prompt {
            is_typed,
            attachments,
            text,
            ..
        } => {
            record["prompt"] = text.as_str().into();
            if !is_typed {
                record["source"] = "relayed".into();
            }
            notes.attachments =
                (text.contains('@') || !attachments.is_empty()).then(|| attachments.clone());
        }
        EventKind::Resume => record["source"] = "resume".into(),
        _ => {}
    }
    if notes != Notes::default() {
        record[NOTES] = json!(notes);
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
