//! Claude Code.

mod answer;
mod doctor;
mod event;
mod filter;
mod hiding;
mod hooks;
mod imports;
mod inline;
mod markdown;
mod mentions;
mod probe;
pub mod record;
mod recording;
mod response;
mod scopes;
mod settings;
mod skills;
mod switches;
mod tasks;
mod tools;
mod transcript;
mod validity;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::text::quote;
use hookgate_core::{Answer, Event, Stage, ToolId};
use hookgate_host::variable;

pub use inline::settings as inline_settings;
pub use recording::Recording;
pub use scopes::{LOCAL_SETTINGS, has_line, is_wired_by_organisation, own_launchers};
pub use transcript::with_subagents;

use super::{Abilities, Client, ImpliedCall, text_after};

const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

pub struct ClaudeCode;

impl Client for ClaudeCode {
    fn name(&self) -> &'static str {
        "Claude Code"
    }

    fn id(&self) -> &'static str {
        "claude"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            rewrites_input: true,
            ..Abilities::ALL
        }
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[]
    }

    fn has_sent(&self, _: &str) -> bool {
        false
    }

    fn records(&self, json: String) -> Result<Vec<String>> {
        Ok(vec![json])
    }

    /// The client writes both names before any tool's input.
    fn glance(&self, json: &str) -> (Stage, Option<ToolId>) {
        let stage = text_after(json, "hook_event_name").map_or(Stage::BeforeCall, event::stage);
        let tool = text_after(json, "tool_name")
            .map(|name| &name[..name.floor_char_boundary(tools::MAX_NAME_BYTES)]);
        (stage, tool.map(ToolId::parse))
    }

    fn implied_calls(&self, event: &Event, root: &Path) -> Result<Vec<ImpliedCall>> {
        skills::of_event(event, self.session_folder().as_deref().unwrap_or(root))
    }

    fn send(&self, answer: &Answer, stage: Stage) -> u8 {
        answer::send(answer, stage)
    }

    fn session_folder(&self) -> Option<PathBuf> {
        variable(PROJECT_VARIABLE)
    }

    fn is_plugin(&self) -> bool {
        variable("CLAUDE_PLUGIN_ROOT").is_some()
    }

    fn is_ancestor(&self) -> bool {
        ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID"]
            .iter()
            .any(|name| variable(name).is_some())
    }

    fn run_before_commands(&self, text: &str) -> Result<()> {
        filter::install(text)
    }

    fn is_idle(&self, stop: &Event) -> bool {
        let tasks = stop
            .fields
            .get::<Vec<serde_json::Value>>("background_tasks");
        let has_ended = |task: &serde_json::Value| {
            matches!(
                task["status"].as_str(),
                Some("completed" | "failed" | "killed")
            )
        };
        tasks.is_none_or(|tasks| tasks.iter().all(has_ended))
    }

    fn commands_and_edits(&self, stop: &Event, since: hookgate_core::Time) -> Option<String> {
        transcript::commands_and_edits(&stop.fields.get::<PathBuf>("transcript_path")?, since)
    }

    fn resume_command(&self, session: &str, settings: Option<&str>) -> String {
        let settings = settings.map_or(String::new(), |word| format!(" --settings {word}"));
        format!("claude --resume {}{settings}", quote(session))
    }
}
