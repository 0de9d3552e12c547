//! Gemini CLI.

mod event;

use std::path::{Path, PathBuf};

use hookgate_core::{Fields, Stage};
use hookgate_host::variable;
use serde_json::{Value, json};

use super::Abilities;
use super::profile::{Lines, Profile, Reply, grouped_hooks};

pub const PROFILE: Profile = Profile {
    name: "Gemini CLI",
    id: "gemini",
    // Gemini CLI can ask the user, but a headless run then hangs.
    abilities: Abilities {
        asks: false,
        warns_model: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        ..Abilities::ALL
    },
    gaps: &[
        "A call runs if its hook times out. The gate answers within 5 of the 60 seconds that it is given.",
        "A session that starts in a subfolder runs no hook of the project's. Add `hookgate init --agent gemini --user`.",
        "Hooks get only the text of an MCP result, so `result` lacks what a server sends as structured content alone.",
    ],
    event_names: (
        "hook_event_name",
        &[
            ("BeforeTool", Stage::BeforeCall),
            ("AfterTool", Stage::AfterSuccess),
            ("BeforeAgent", Stage::Prompt),
            ("SessionStart", Stage::Start),
            ("AfterAgent", Stage::Stop),
            ("SessionEnd", Stage::End),
        ],
    ),
    marker: Some("timestamp"),
    project_variable: Some("GEMINI_PROJECT_DIR"),
    shell_variable: "GEMINI_CLI",
    resume: "gemini --resume",
    project_files: &[".gemini/settings.json"],
    user_files: &["settings.json", "trustedFolders.json"],
    off_switches: &[("/hooksConfig/enabled", false)],
    gates_subfolders: false,
    trust: Some(
        "Trust the folder when it asks. Do not use --skip-trust, which runs without hooks.",
    ),
    user_folder,
    hooks,
    command_event,
    events: event::read,
    reply,
    has_sent,
};

fn user_folder() -> Option<PathBuf> {
    Some(
        variable("GEMINI_CLI_HOME")
            .or_else(std::env::home_dir)?
            .join(".gemini"),
    )
}

/// Gemini CLI runs the call after a hook that is killed or exits with 1, and blocks a prompt if a hook is missing. It
/// shows any exit but 0 as a broken hook, so a denial is passed on with exit 0.
fn hooks(lines: &Lines) -> String {
    let hook = |stage, line: &str, seconds: u32| {
        let command = match stage {
            Stage::BeforeCall => format!(
                r#"hookgate_said=$({line}) || case $hookgate_said in *'"block"'*) ;; *) echo 'hookgate failed, so this call is blocked. Ask the user to run hookgate doctor.' >&2; exit 2;; esac; printf %s "$hookgate_said""#
            ),
            _ => format!("{line} || true"),
        };
        json!({"type": "command", "command": command, "timeout": seconds * 1000})
    };
    grouped_hooks(&PROFILE, lines, hook)
}

fn command_event(command: &str, root: &Path) -> Value {
    json!({
        "hook_event_name": "BeforeTool", "session_id": "doctor", "cwd": root,
        "tool_name": "run_shell_command", "tool_input": {"command": command},
    })
}

fn reply(reply: &Reply, stage: Stage) -> Option<Value> {
    let name = PROFILE.event_name(stage).unwrap_or("AfterTool");
    reply.with_notice(match reply {
        Reply::Deny {
            reason,
            halts: true,
        } => {
            json!({"decision": "block", "reason": reason, "continue": false, "stopReason": reason})
        }
        Reply::Deny { reason: text, .. }
        | Reply::Ask(text)
        | Reply::Block(text)
        | Reply::Replace { text, .. } => {
            json!({"decision": "block", "reason": text})
        }
        Reply::Tell { context, .. } if context.is_empty() => json!({}),
        Reply::Tell { context, .. } => {
            json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}})
        }
    })
}

fn has_sent(event: &Fields) -> bool {
    let name = event.text("hook_event_name").unwrap_or_default();
    let session = event.text("session_id").map(PathBuf::from);
    name.starts_with("Before")
        || name.starts_with("After")
        || session.is_some_and(|id| variable("GEMINI_SESSION_ID") == Some(id))
}
