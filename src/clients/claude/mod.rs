//! Claude Code.

mod answer;
mod doctor;
pub mod event;
mod filter;
mod format_hooks;
mod hiding;
mod hooks;
mod imports;
mod inline;
mod markdown;
mod matcher;
mod mentions;
mod permissions;
mod probe;
pub mod record;
mod recording;
mod response;
mod scopes;
mod skills;
mod tasks;
pub mod tools;
mod transcript;
mod validity;
mod weakening;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::text::quote;
use hookgate_core::{Answer, Event, Stage, ToolId, tool};
use hookgate_host::project::Project;
use hookgate_host::{read_text, variable};
use serde_json::Value;

pub use inline::settings as inline_settings;
pub use recording::Recording;
pub use response::result_of;
pub use scopes::{LOCAL_SETTINGS, has_line, is_wired_by_organisation, own_launchers};
pub use transcript::with_subagents;

use self::scopes::{SETTINGS, SettingsFile};
use super::json_text::ListItem;
use super::{Abilities, Ban, Client, FileCall, Findings, HookCommand, Needs, text_after};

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

    fn events<'a>(&self, json: &'a str) -> Result<Vec<Event<'a>>> {
        Ok(vec![event::parse(json.into())?])
    }

    /// The client writes the event's name and the tool's name before any tool's input.
    fn peek(&self, json: &str) -> (Stage, Option<ToolId>) {
        let stage = text_after(json, "hook_event_name").map_or(Stage::BeforeCall, event::stage);
        let tool = text_after(json, "tool_name")
            .map(|name| &name[..name.floor_char_boundary(tools::MAX_NAME_BYTES)]);
        (stage, tool.map(ToolId::parse))
    }

    fn attached_calls(&self, event: &Event, root: &Path) -> Result<Vec<FileCall>> {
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

    fn resume_command(&self, session: &str, settings: Option<&str>) -> Option<String> {
        let settings = settings.map_or(String::new(), |word| format!(" --settings {word}"));
        Some(format!("claude --resume {}{settings}", quote(session)))
    }

    fn shows_start_line(&self, start: &Event) -> bool {
        start
            .fields
            .text("source")
            .is_none_or(|source| source != "compact")
    }

    fn is_started_by_user(&self, skill_command: &Event) -> bool {
        skill_command
            .fields
            .text("invoked_by")
            .is_some_and(|by| by == "user")
    }

    fn user_file(&self) -> Option<PathBuf> {
        scopes::user_settings()
    }

    fn files_in_project(&self) -> &'static [&'static str] {
        &[SETTINGS, LOCAL_SETTINGS]
    }

    fn files_elsewhere(&self) -> Vec<PathBuf> {
        scopes::user_settings()
            .into_iter()
            .chain(scopes::managed_folders())
            .chain(scopes::own_launchers())
            .collect()
    }

    fn wire(&self, settings: &str, hook: &HookCommand) -> Result<String> {
        hooks::wire(settings, &hooks::template(hook))
    }

    fn unwire(&self, settings: &str) -> Result<String> {
        hooks::unwire(settings)
    }

    fn is_wired(&self, file: &Path) -> bool {
        !SettingsFile::read(file.to_owned())
            .gates("PreToolUse")
            .is_empty()
    }

    fn warnings(&self, wired: &str, formatters: &[String]) -> Vec<String> {
        let dropped = SettingsFile::parse(wired).content.err().map(|cause| {
            format!("the gate is off: Claude Code drops these settings, because {cause}. Correct that value.")
        });
        format_hooks::warnings(wired, formatters)
            .into_iter()
            .chain(dropped)
            .collect()
    }

    fn native_entries(&self, ban: &Ban) -> Option<Vec<ListItem>> {
        permissions::entries(ban)
    }

    fn accept_settings(&self, event: &Event, session_folder: &Path, is_wired_for_user: bool) {
        // Without the note, later changes are only judged more strictly.
        let _ = weakening::accept_current(event, session_folder, is_wired_for_user);
    }

    fn refuse_change(
        &self,
        event: &Event,
        file: &Path,
        session_folder: &Path,
        is_wired_for_user: bool,
    ) -> Option<String> {
        weakening::refuse_change(event, file, session_folder, is_wired_for_user)
    }

    fn weakens_gate(
        &self,
        event: &Event,
        file: &Path,
        session_folder: &Path,
        is_wired_for_user: bool,
    ) -> bool {
        weakening::weakens_gate(event, file, session_folder, is_wired_for_user)
    }

    fn imports(&self, project: &Project) -> Result<Vec<FileCall>> {
        imports::all(&project.root)
    }

    fn skill_calls(&self, project: &Project) -> Result<Vec<FileCall>> {
        skills::all(&project.root)
    }

    fn servers(&self, project: &Project) -> Option<(Vec<String>, &'static str)> {
        const FILE: &str = ".mcp.json";
        let text = read_text(&project.root.join(FILE)).ok()?;
        let file: Value = serde_json::from_str(&text).unwrap_or_default();
        Some((
            file["mcpServers"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| tool::spell(name))
                .collect(),
            FILE,
        ))
    }

    fn examine(&self, project: &Project, needs: &Needs, findings: &mut Findings) {
        doctor::examine(project, needs, findings);
    }
}
