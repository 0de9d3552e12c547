//! OpenCode. It has no hooks, so a plugin of ours sends its events and carries out the answers.

mod event;

use std::path::{Path, PathBuf};

use hookgate_core::Stage;
use serde_json::{Value, json};

use super::Abilities;
use super::profile::{Lines, Profile, Reply, home_folder};

const PLUGIN: &str = include_str!("plugin.js");

pub const PROFILE: Profile = Profile {
    name: "OpenCode",
    id: "opencode",
    abilities: Abilities {
        asks: false,
        holds_stops: false,
        ends_runs: false,
        filters_output: false,
        excludes_files: false,
        ..Abilities::ALL
    },
    gaps: &["`opencode --pure` loads no plugin, and so runs with no gate."],
    event_names: (
        "hook",
        &[
            ("tool.execute.before", Stage::BeforeCall),
            ("tool.execute.after", Stage::AfterSuccess),
            ("chat.message", Stage::Prompt),
            // The event's type tells whether it is a stop, a start or a failure.
            ("event", Stage::Stop),
        ],
    ),
    project_variable: None,
    shell_variable: "OPENCODE_PID",
    resume: "opencode --session",
    project_files: &[".opencode/plugins/hookgate.js"],
    user_files: &["plugins/hookgate.js"],
    off_switches: &[],
    trust: None,
    marker: None,
    gates_subfolders: true,
    user_folder,
    hooks,
    command_event,
    events: event::read,
    reply,
    has_sent: |_| true,
};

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
