//! Cursor, from its documentation alone. It also runs the hooks in Claude Code's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Event, Stage, json};
use serde_json::{Value, json};

use super::Abilities;
use super::json_text::items;
use super::profile::events::{Envelope, text};
use super::profile::{Ending, Lines, Profile, Reply, Tool, listed_hooks};

/// An unnamed server is treated like one that is connected under an id. Rules choose it by its tools' names, and it is
/// trusted with no fact of another server's.
const UNNAMED_SERVER: &str = "00000000-0000-0000-0000-000000000000";

pub const PROFILE: Profile = Profile {
    name: "Cursor",
    id: "cursor",
    abilities: Abilities {
        asks: false,
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        borrows_hooks: true,
        ..Abilities::ALL
    },
    gaps: &[
        "hookgate follows Cursor's documentation, and has never been run in it.",
        "Where an event does not name a tool's MCP server, `server/*` chooses nothing, and `server/tool` earns no fact.",
        "Only an MCP tool's result can be replaced, so secrets are not hidden in any other.",
    ],
    event_names: (
        "hook_event_name",
        &[
            ("preToolUse", Stage::BeforeCall),
            ("postToolUse", Stage::AfterSuccess),
            ("postToolUseFailure", Stage::AfterFailure),
            ("beforeSubmitPrompt", Stage::Prompt),
            ("sessionStart", Stage::Start),
            ("stop", Stage::Stop),
            ("sessionEnd", Stage::End),
        ],
    ),
    marker: Some("cursor_version"),
    project_variable: Some("CURSOR_PROJECT_DIR"),
    shell_variable: "CURSOR_AGENT",
    resume: "cursor-agent --resume",
    project_files: &[".cursor/hooks.json"],
    user_files: &["hooks.json"],
    off_switches: &[],
    trust: Some("Trust the workspace when it asks."),
    gates_subfolders: true,
    user_folder,
    hooks,
    command_event,
    events,
    reply,
    has_sent: |_| true,
};

fn user_folder() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".cursor"))
}

fn hooks(lines: &Lines) -> String {
    let hook = |stage, line: &str, seconds| json!({"command": line, "timeout": seconds, "failClosed": stage == Stage::BeforeCall});
    listed_hooks(&PROFILE, lines, hook)
}

fn command_event(command: &str, root: &Path) -> Value {
    json!({
        "hook_event_name": "preToolUse", "conversation_id": "doctor", "tool_use_id": "doctor", "cwd": root,
        "tool_name": "Shell", "tool_input": {"command": command},
    })
}

fn events(event: &Value, stage: Stage) -> Result<Vec<Event<'static>>> {
    let mut envelope = Envelope::of(event);
    envelope.session = event["conversation_id"]
        .as_str()
        .unwrap_or(envelope.session);
    let root = || event["workspace_roots"][0].as_str().map(str::to_owned);
    envelope.cwd = envelope.cwd.filter(|cwd| !cwd.is_empty()).or_else(root);
    if event["tool_name"] == "Shell" {
        envelope.enter(&event["tool_input"]["working_directory"]);
    }
    let attached = items(&event["attachments"])
        .iter()
        .filter_map(|file| file["file_path"].as_str());
    envelope.attachments = Some(attached.map(str::to_owned).collect());
    let error = text(&event["error_message"]).to_owned();
    let ending = match stage {
        Stage::BeforeCall => None,
        Stage::AfterSuccess => Some(ending(event)),
        // Cursor also reports a denied call as a failure, though that call has not run.
        Stage::AfterFailure if event["failure_type"] == "permission_denied" => {
            return Ok(Vec::new());
        }
        Stage::AfterFailure if event["is_interrupt"] == true => Some(Ending::Stopped(error)),
        Stage::AfterFailure => Some(Ending::Failure(error)),
        _ => return Ok(envelope.without_call(stage, event)),
    };
    envelope.calls(vec![tool(event)], ending.as_ref())
}

/// Under `failClosed`, silence may count as a failure.
fn reply(reply: &Reply, stage: Stage) -> Option<Value> {
    Some(match reply {
        Reply::Deny { reason, .. } | Reply::Ask(reason) => {
            json!({"permission": "deny", "agent_message": reason, "user_message": reason})
        }
        Reply::Block(reason) if stage == Stage::Stop => json!({"followup_message": reason}),
        Reply::Block(reason) => json!({"continue": false, "user_message": reason}),
        Reply::Replace { text, .. } => {
            json!({"updated_mcp_tool_output": {"content": [{"type": "text", "text": text}]}})
        }
        Reply::Tell { context, .. } if context.is_empty() => json!({}),
        Reply::Tell { context, .. } => json!({"additional_context": context}),
    })
}

/// A file tool whose path has another name than these is denied, for lack of one.
fn tool(event: &Value) -> Tool {
    const FILE: &[(&str, &str)] = &[("path", "file_path"), ("contents", "content")];
    let (name, input) = (text(&event["tool_name"]), &event["tool_input"]);
    match (name, name.strip_prefix("MCP:")) {
        (_, Some(name)) => Tool::mcp(
            event["mcp_server_name"].as_str().unwrap_or(UNNAMED_SERVER),
            name,
            input,
        ),
        ("Shell", _) => Tool::renamed("Bash", input, &[]),
        ("Read" | "Write", _) => Tool::renamed(name, input, FILE),
        ("Grep", _) => Tool::renamed(name, input, &[("file_path", "path")]),
        ("Delete", _) => match input["file_path"].as_str().or(input["path"].as_str()) {
            Some(path) => Tool::removal(path),
            None => Tool::renamed("Write", input, &[]),
        },
        ("Task", _) => Tool::renamed("Agent", input, &[]),
        _ => Tool::renamed(name, input, &[]),
    }
}

fn ending(event: &Value) -> Ending {
    let output = text(&event["tool_output"]);
    let parsed = json::parse(output).unwrap_or_default();
    match parsed["exitCode"].as_i64() {
        _ if parsed["content"].is_array() => Ending::of_mcp(&parsed),
        _ if event["tool_name"] != "Shell" => Ending::Success(vec![output.into()]),
        Some(code) => Ending::Exit(parsed["stdout"].as_str().unwrap_or(output).into(), code),
        None => Ending::Unknown(output.into()),
    }
}
