//! Gemini CLI.

mod event;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Fields, Stage};
use hookgate_host::variable;
use serde_json::{Value, json};

use super::Abilities;
use super::adapter::{Adapter, Lines, Reply, event_name, grouped_hooks};

pub struct Gemini;

impl Adapter for Gemini {
    const NAME: &str = "Gemini CLI";
    const ID: &str = "gemini";
    // It can ask, but a headless run then hangs.
    const ABILITIES: Abilities = Abilities {
        asks: false,
        warns_model: false,
        filters_output: false,
        excludes_files: false,
        repeats_stop_reason: true,
        ..Abilities::ALL
    };
    const GAPS: &[&str] = &[
        "A call runs if its hook times out. The gate answers within 5 of the 60 seconds that it is given.",
        "A session that starts in a subfolder runs no hook of the project's. Add `hookgate init --agent gemini --user`.",
        "Hooks get only the text of an MCP result, so `result` lacks what a server sends as structured content alone.",
    ];
    const EVENTS: (&str, &[(&str, Stage)]) = (
        "hook_event_name",
        &[
            ("BeforeTool", Stage::BeforeCall),
            ("AfterTool", Stage::AfterSuccess),
            ("BeforeAgent", Stage::Prompt),
            ("SessionStart", Stage::Start),
            ("AfterAgent", Stage::Stop),
            ("SessionEnd", Stage::End),
        ],
    );
    const MARKER: Option<&str> = Some("timestamp");
    const PROJECT_VARIABLE: Option<&str> = Some("GEMINI_PROJECT_DIR");
    const SHELL_VARIABLE: &str = "GEMINI_CLI";
    const RESUME: &str = "gemini --resume";
    const PROJECT_FILES: &[&str] = &[".gemini/settings.json"];
    const USER_FILES: &[&str] = &["settings.json", "trustedFolders.json"];
    const OFF_SWITCHES: &[(&str, bool)] = &[("/hooksConfig/enabled", false)];
    const GATES_SUBFOLDERS: bool = false;
    const TRUST: Option<&str> =
        Some("Trust the folder when it asks. Do not use --skip-trust, which runs without hooks.");

    fn user_folder() -> Option<PathBuf> {
        Some(
            variable("GEMINI_CLI_HOME")
                .or_else(std::env::home_dir)?
                .join(".gemini"),
        )
    }

    /// It runs the call after a hook that is killed or exits with 1, and blocks a prompt for one that is missing. It
    /// shows any exit but 0 as a broken hook, so a denial is passed on with that.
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
        grouped_hooks::<Self>(lines, hook)
    }

    fn command_event(command: &str, root: &Path) -> Value {
        json!({
            "hook_event_name": "BeforeTool", "session_id": "doctor", "cwd": root,
            "tool_name": "run_shell_command", "tool_input": {"command": command},
        })
    }

    fn records(event: &Value, stage: Stage) -> Result<Vec<Value>> {
        event::records(event, stage)
    }

    fn reply(reply: &Reply, stage: Stage) -> Option<Value> {
        let name = event_name::<Self>(stage).unwrap_or("AfterTool");
        reply.with_notice(match reply {
            Reply::Deny { reason, halts: true } => {
                json!({"decision": "block", "reason": reason, "continue": false, "stopReason": reason})
            }
            Reply::Deny { reason: text, .. } | Reply::Ask(text) | Reply::Block(text) | Reply::Replace { text, .. } => {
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
}
