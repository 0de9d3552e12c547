//! OpenCode. It has no hooks, so a plugin of ours sends its events and carries out the answers.

mod event;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::Stage;
use serde_json::{Value, json};

use super::Abilities;
use super::adapter::{Adapter, Lines, Reply, home_folder};

const PLUGIN: &str = include_str!("plugin.js");

pub struct OpenCode;

impl Adapter for OpenCode {
    const NAME: &str = "OpenCode";
    const ID: &str = "opencode";
    const ABILITIES: Abilities = Abilities {
        asks: false,
        holds_stops: false,
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        ..Abilities::ALL
    };
    const GAPS: &[&str] = &["`opencode --pure` loads no plugin, and so runs with no gate."];
    const EVENTS: (&str, &[(&str, Stage)]) = (
        "hook",
        &[
            ("tool.execute.before", Stage::BeforeCall),
            ("tool.execute.after", Stage::AfterSuccess),
            ("chat.message", Stage::Prompt),
            // Its type tells whether it is a stop, a start or a failure.
            ("event", Stage::Stop),
        ],
    );
    const PROJECT_VARIABLE: Option<&str> = None;
    const SHELL_VARIABLE: &str = "OPENCODE_PID";
    const RESUME: &str = "opencode --session";
    const PROJECT_FILES: &[&str] = &[".opencode/plugins/hookgate.js"];
    const USER_FILES: &[&str] = &["plugins/hookgate.js"];
    const OFF_SWITCHES: &[(&str, bool)] = &[];
    const TRUST: Option<&str> = None;

    fn user_folder() -> Option<PathBuf> {
        Some(home_folder("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn hooks(lines: &Lines) -> String {
        (PLUGIN.replacen("\"FORMAT\"", &json!(lines.format).to_string(), 1)).replacen(
            "\"GATE\"",
            &json!(lines.gate).to_string(),
            1,
        )
    }

    fn command_event(command: &str, root: &Path) -> Value {
        json!({
            "hook": "tool.execute.before", "directory": root,
            "input": {"tool": "bash", "sessionID": "doctor", "callID": "doctor"}, "output": {"args": {"command": command}},
        })
    }

    fn records(event: &Value, stage: Stage) -> Result<Vec<Value>> {
        event::records(event, stage)
    }

    fn reply(reply: &Reply, _: Stage) -> Option<Value> {
        reply.with_notice(match reply {
            Reply::Deny { reason, .. } | Reply::Ask(reason) | Reply::Block(reason) => {
                json!({"decision": "block", "reason": reason})
            }
            Reply::Replace { text, .. } => json!({"result": text}),
            Reply::Tell { context, .. } if context.is_empty() => json!({}),
            Reply::Tell { context, .. } => json!({"context": context}),
        })
    }
}
