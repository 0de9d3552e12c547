//! GitHub Copilot CLI. It also runs the hooks in Claude Code's settings.

mod event;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Fields, Stage};
use hookgate_host::variable;
use serde_json::{Value, json};

use super::Abilities;
use super::adapter::{Adapter, Lines, Reply, home_folder, listed_hooks};

pub struct Copilot;

impl Adapter for Copilot {
    const NAME: &str = "Copilot CLI";
    const ID: &str = "copilot";
    const ABILITIES: Abilities = Abilities {
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        borrows_hooks: true,
        ..Abilities::ALL
    };
    const GAPS: &[&str] = &[
        "A call runs if its hook times out. The gate answers within 5 seconds, which is half the shortest timeout.",
        "When a hook other than hookgate's blocks a stop, its words count as the user's next prompt, and lift a halt.",
    ];
    const EVENTS: (&str, &[(&str, Stage)]) = (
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
    );
    const MARKER: Option<&str> = Some("timestamp");
    const PROJECT_VARIABLE: Option<&str> = Some("COPILOT_PROJECT_DIR");
    const SHELL_VARIABLE: &str = "COPILOT_CLI";
    const RESUME: &str = "copilot --resume";
    const PROJECT_FILES: &[&str] = &[
        ".github/hooks/hookgate.json",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
    ];
    const USER_FILES: &[&str] = &["hooks/hookgate.json", "config.json", "settings.json"];
    const OFF_SWITCHES: &[(&str, bool)] = &[("/disableAllHooks", true)];
    const TRUST: Option<&str> =
        Some("Trust the folder when it asks, or add --trust-folder. --allow-all does not do that.");

    fn user_folder() -> Option<PathBuf> {
        home_folder("COPILOT_HOME", ".copilot")
    }

    fn hooks(lines: &Lines) -> String {
        let hook = |_, line: &str, seconds| json!({"type": "command", "bash": line, "timeoutSec": seconds});
        listed_hooks::<Self>(lines, hook)
    }

    fn command_event(command: &str, root: &Path) -> Value {
        json!({
            "hook_event_name": "PreToolUse", "session_id": "doctor", "cwd": root,
            "tool_name": "Bash", "tool_input": {"command": command},
        })
    }

    fn records(event: &Value, stage: Stage) -> Result<Vec<Value>> {
        event::records(event, stage)
    }

    /// With `hookSpecificOutput`, it would hide the reason.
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
        event.raw("transcript_path").is_none()
            || event.raw("stop_reason").is_some()
            || variable("COPILOT_HOOK_DIR").is_some()
    }
}
