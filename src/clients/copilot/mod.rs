//! GitHub Copilot CLI. It also runs the hooks in Claude Code's settings.

mod event;

use std::path::{Path, PathBuf};

use hookgate_core::{Fields, Stage};
use hookgate_host::variable;
use serde_json::{Value, json};

use super::Abilities;
use super::profile::{Lines, Profile, Reply, home_folder, listed_hooks};

pub const PROFILE: Profile = Profile {
    name: "Copilot CLI",
    id: "copilot",
    abilities: Abilities {
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        borrows_hooks: true,
        ..Abilities::ALL
    },
    gaps: &[
        "A call runs if its hook times out. The gate answers within 5 seconds, which is half the shortest timeout.",
        "When a hook other than hookgate's blocks a stop, its words count as the user's next prompt, and lift a halt.",
    ],
    event_names: (
        "hook_event_name",
        &[
            ("PreToolUse", Stage::BeforeCall),
            ("PostToolUse", Stage::AfterSuccess),
            ("PostToolUseFailure", Stage::AfterFailure),
            ("UserPromptSubmit", Stage::Prompt),
            ("SessionStart", Stage::Start),
            ("Stop", Stage::Stop),
            ("SessionEnd", Stage::End),
        ],
    ),
    marker: Some("timestamp"),
    project_variable: Some("COPILOT_PROJECT_DIR"),
    shell_variable: "COPILOT_CLI",
    resume: "copilot --resume",
    project_files: &[
        ".github/hooks/hookgate.json",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
    ],
    user_files: &["hooks/hookgate.json", "config.json", "settings.json"],
    off_switches: &[("/disableAllHooks", true)],
    trust: Some(
        "Trust the folder when it asks, or add --trust-folder. --allow-all does not do that.",
    ),
    gates_subfolders: true,
    user_folder,
    hooks,
    command_event,
    events: event::read,
    reply,
    has_sent,
};

fn user_folder() -> Option<PathBuf> {
    home_folder("COPILOT_HOME", ".copilot")
}

fn hooks(lines: &Lines) -> String {
    let hook =
        |_, line: &str, seconds| json!({"type": "command", "bash": line, "timeoutSec": seconds});
    listed_hooks(&PROFILE, lines, hook)
}

fn command_event(command: &str, root: &Path) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": "doctor", "cwd": root,
        "tool_name": "Bash", "tool_input": {"command": command},
    })
}

/// A reply with `hookSpecificOutput` would make Copilot hide the reason.
fn reply(reply: &Reply, _: Stage) -> Option<Value> {
    let decision =
        |word, reason| json!({"permissionDecision": word, "permissionDecisionReason": reason});
    reply.with_notice(match reply {
        Reply::Deny { reason, .. } => decision("deny", reason),
        Reply::Ask(reason) => decision("ask", reason),
        Reply::Block(reason) => json!({"decision": "block", "reason": reason}),
        Reply::Replace { text, .. } => {
            json!({"modifiedResult": {"resultType": "success", "textResultForLlm": text}})
        }
        Reply::Tell { context, .. } if context.is_empty() => json!({}),
        Reply::Tell { context, .. } => json!({"additionalContext": context}),
    })
}

/// Claude Code names its transcript in every event, and this client only at a stop.
fn has_sent(event: &Fields) -> bool {
    !event.has("transcript_path")
        || event.has("stop_reason")
        || variable("COPILOT_HOOK_DIR").is_some()
}
