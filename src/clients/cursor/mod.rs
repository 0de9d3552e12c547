//! Cursor, from its documentation alone. It also runs the hooks in Claude Code's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Stage, json};
use serde_json::{Value, json};

use super::Abilities;
use super::adapter::records::{Head, text};
use super::adapter::{Adapter, Ending, Lines, Reply, Tool, listed_hooks};
use super::json_text::items;

/// As a server that is connected under an id, it is chosen by its tools' names, and trusted with no fact of another's.
const UNNAMED_SERVER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Cursor;

impl Adapter for Cursor {
    const NAME: &str = "Cursor";
    const ID: &str = "cursor";
    const ABILITIES: Abilities = Abilities {
        asks: false,
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        borrows_hooks: true,
        ..Abilities::ALL
    };
    const GAPS: &[&str] = &[
        "hookgate follows Cursor's documentation, and has never been run in it.",
        "Where an event does not name a tool's MCP server, `server/*` chooses nothing, and `server/tool` earns no fact.",
        "Only an MCP tool's result can be replaced, so secrets are not hidden in any other.",
    ];
    const EVENTS: (&str, &[(&str, Stage)]) = (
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
    );
    const MARKER: Option<&str> = Some("cursor_version");
    const PROJECT_VARIABLE: Option<&str> = Some("CURSOR_PROJECT_DIR");
    const SHELL_VARIABLE: &str = "CURSOR_AGENT";
    const RESUME: &str = "cursor-agent --resume";
    const PROJECT_FILES: &[&str] = &[".cursor/hooks.json"];
    const USER_FILES: &[&str] = &["hooks.json"];
    const OFF_SWITCHES: &[(&str, bool)] = &[];
    const TRUST: Option<&str> = Some("Trust the workspace when it asks.");

    fn user_folder() -> Option<PathBuf> {
        Some(std::env::home_dir()?.join(".cursor"))
    }

    fn hooks(lines: &Lines) -> String {
        let hook = |stage, line: &str, seconds| json!({"command": line, "timeout": seconds, "failClosed": stage == Stage::BeforeCall});
        listed_hooks::<Self>(lines, hook)
    }

    fn command_event(command: &str, root: &Path) -> Value {
        json!({
            "hook_event_name": "preToolUse", "conversation_id": "doctor", "tool_use_id": "doctor", "cwd": root,
            "tool_name": "Shell", "tool_input": {"command": command},
        })
    }

    fn records(event: &Value, stage: Stage) -> Result<Vec<Value>> {
        let mut head = Head::of(event);
        head.session = event["conversation_id"].as_str().unwrap_or(head.session);
        let root = || event["workspace_roots"][0].as_str().map(str::to_owned);
        head.cwd = head.cwd.filter(|cwd| !cwd.is_empty()).or_else(root);
        if event["tool_name"] == "Shell" {
            head.enter(&event["tool_input"]["working_directory"]);
        }
        let attached = items(&event["attachments"])
            .iter()
            .filter_map(|file| file["file_path"].as_str());
        head.notes.attachments = Some(attached.map(str::to_owned).collect());
        let error = text(&event["error_message"]).to_owned();
        let ending = match stage {
            Stage::BeforeCall => None,
            Stage::AfterSuccess => Some(ending(event)),
            // It reports a call that was denied too, and that one has not run.
            Stage::AfterFailure if event["failure_type"] == "permission_denied" => {
                return Ok(Vec::new());
            }
            Stage::AfterFailure if event["is_interrupt"] == true => Some(Ending::Stopped(error)),
            Stage::AfterFailure => Some(Ending::Failure(error)),
            _ => return Ok(head.plain(stage, event)),
        };
        Ok(head.calls(vec![tool(event)], ending.as_ref()))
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
