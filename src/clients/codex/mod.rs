//! Codex CLI.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Event, Stage};
use serde_json::{Value, json};

use super::Abilities;
use super::profile::events::{Envelope, text};
use super::profile::{Ending, Lines, Profile, Reply, Tool, grouped_hooks, home_folder, patch};

pub const PROFILE: Profile = Profile {
    name: "Codex CLI",
    id: "codex",
    abilities: Abilities {
        asks: false,
        reports_exit_codes: false,
        reports_failures: false,
        ends_runs: false,
        filters_output: false,
        ..Abilities::ALL
    },
    gaps: &[
        "What the model types into a program that is still running, such as a shell, is not judged.",
    ],
    event_names: (
        "hook_event_name",
        &[
            ("PreToolUse", Stage::BeforeCall),
            ("PostToolUse", Stage::AfterSuccess),
            ("UserPromptSubmit", Stage::Prompt),
            ("SessionStart", Stage::Start),
            ("Stop", Stage::Stop),
            ("SessionEnd", Stage::End),
        ],
    ),
    project_variable: None,
    shell_variable: "CODEX_THREAD_ID",
    resume: "codex resume",
    project_files: &[".codex/hooks.json", ".codex/config.toml"],
    user_files: &["hooks.json", "config.toml"],
    off_switches: &[("/features/hooks", false)],
    trust: Some(
        "Trust the project, and then each hook in /hooks. Do that again after they change.",
    ),
    marker: None,
    gates_subfolders: true,
    user_folder,
    hooks,
    command_event,
    events,
    reply,
    has_sent: |_| true,
};

fn user_folder() -> Option<PathBuf> {
    home_folder("CODEX_HOME", ".codex")
}

fn hooks(lines: &Lines) -> String {
    let hook = |stage, line: &str, seconds| {
        let mut hook = json!({"type": "command", "command": line, "timeout": seconds});
        match stage {
            Stage::BeforeCall => hook["onFailure"] = "block".into(),
            // Codex allows no longer timeout at a session's end.
            Stage::End => hook["timeout"] = 3.into(),
            _ => {}
        }
        hook
    };
    grouped_hooks(&PROFILE, lines, hook)
}

fn command_event(command: &str, root: &Path) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": "doctor", "tool_use_id": "doctor", "cwd": root,
        "tool_name": "Bash", "tool_input": {"command": command},
    })
}

fn events(event: &Value, stage: Stage) -> Result<Vec<Event<'static>>> {
    let mut envelope = Envelope::of(event);
    // In Codex, `@` only completes a path and attaches nothing.
    envelope.attachments = Some(Vec::new());
    Ok(match stage {
        Stage::BeforeCall => envelope.calls(tools(event)?, None)?,
        Stage::AfterSuccess => envelope.calls(tools(event)?, Some(&ending(event)))?,
        // A subagent's task is no word of the user's.
        _ if event["agent_id"].is_string() => Vec::new(),
        _ => envelope.without_call(stage, event),
    })
}

/// A key that Codex does not know voids the whole answer.
fn reply(reply: &Reply, stage: Stage) -> Option<Value> {
    let name = PROFILE.event_name(stage).unwrap_or("PostToolUse");
    reply.with_notice(match reply {
        Reply::Deny { reason, .. } | Reply::Ask(reason) => json!({"hookSpecificOutput": {
            "hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason,
        }}),
        Reply::Block(text) | Reply::Replace { text, .. } => {
            json!({"decision": "block", "reason": text})
        }
        Reply::Tell { context, .. } if context.is_empty() => json!({}),
        Reply::Tell { context, .. } => {
            json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}})
        }
    })
}

fn tools(event: &Value) -> Result<Vec<Tool>> {
    let input = &event["tool_input"];
    Ok(vec![match text(&event["tool_name"]) {
        "apply_patch" => return patch::tools(text(&input["command"])),
        "view_image" => Tool::renamed("Read", input, &[("path", "file_path")]),
        "spawn_agent" => Tool::renamed("Agent", input, &[("message", "prompt")]),
        name => Tool::new(name, input.clone()),
    }])
}

fn ending(event: &Value) -> Ending {
    let response = &event["tool_response"];
    let output = response
        .as_str()
        .map_or_else(|| response.to_string(), str::to_owned);
    match text(&event["tool_name"]) {
        "Bash" => Ending::Unknown(output),
        "apply_patch"
            if output.starts_with("Exit code: ") && !output.starts_with("Exit code: 0") =>
        {
            Ending::Failure(output)
        }
        _ if response["content"].is_array() => Ending::of_mcp(response),
        _ => Ending::Success(vec![output]),
    }
}
