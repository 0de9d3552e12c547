//! Wiring hookgate into the client's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::text::without_bom;
use hookgate_core::{Access, Event, ToolId};
use hookgate_host::project::Project;
use serde_json::Value;

use super::scopes::{self, AllSettings, LOCAL_SETTINGS, SETTINGS, SettingsFile};
use super::{ClaudeCode, doctor, hooks, imports, skills, switches};
use crate::clients::json_text::Entry;
use crate::clients::{Ban, Findings, HookCommand, ImpliedCall, Needs, Settings};

const DENY: &str = "permissions.deny";

impl Settings for ClaudeCode {
    fn project_file(&self) -> &'static str {
        SETTINGS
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

    fn outlives_launcher(&self, project: &Project) -> bool {
        !AllSettings::read(&project.root)
            .hooks()
            .any(hooks::needs_launcher)
    }

    fn warnings(&self, wired: &str, formatters: &[String]) -> Vec<String> {
        let dropped = SettingsFile::parse(wired).content.err().map(|cause| {
            format!("the gate is off: Claude Code drops these settings, because {cause}. Correct that value.")
        });
        hooks::other_format_hooks(wired, formatters)
            .into_iter()
            .chain(dropped)
            .collect()
    }

    fn native_entries(&self, ban: &Ban) -> Option<Vec<Entry>> {
        match *ban {
            Ban::Tool(tool) => {
                let name = tool.server.as_ref().map_or(tool.name.clone(), |server| {
                    hookgate_core::tool::full_name(server, &tool.name)
                });
                let is_exact = !name.contains('*')
                    && (ToolId::parse(&name).is_mcp() || hookgate_core::tool::is_built_in(&name));
                is_exact.then(|| vec![(DENY.into(), name)])
            }
            Ban::Path {
                start,
                glob,
                folders_only,
                access,
            } => {
                let (tool, list) = if access == Access::Read {
                    ("Read", "denyRead")
                } else {
                    ("Edit", "denyWrite")
                };
                let below = if folders_only { "/**" } else { "" };
                let mut entries = vec![(DENY.into(), format!("{tool}({start}{glob}{below})"))];
                // On Linux the sandbox takes no wildcards, and it spells its paths as a shell does.
                if !glob.contains(['*', '?', '[', '\\']) {
                    let start = match start {
                        "/" => "./",
                        "//" => "/",
                        home => home,
                    };
                    entries.push((
                        format!("sandbox.filesystem.{list}"),
                        format!("{start}{glob}"),
                    ));
                }
                Some(entries)
            }
        }
    }

    fn accept_settings(&self, event: &Event, session_folder: &Path, is_wired_for_user: bool) {
        // Without the note, later changes are only judged more strictly.
        let _ = switches::accept_current(event, session_folder, is_wired_for_user);
    }

    fn refuse_change(
        &self,
        event: &Event,
        file: &Path,
        session_folder: &Path,
        is_wired_for_user: bool,
    ) -> Option<String> {
        switches::refuse_change(event, file, session_folder, is_wired_for_user)
    }

    fn weakens_gate(
        &self,
        event: &Event,
        file: &Path,
        session_folder: &Path,
        is_wired_for_user: bool,
    ) -> bool {
        switches::weakens_gate(event, file, session_folder, is_wired_for_user)
    }

    fn imports(&self, project: &Project) -> Result<Vec<ImpliedCall>> {
        imports::all(&project.root)
    }

    fn skill_calls(&self, project: &Project) -> Result<Vec<ImpliedCall>> {
        skills::all(&project.root)
    }

    fn servers(&self, project: &Project) -> Option<(Vec<String>, &'static str)> {
        const FILE: &str = ".mcp.json";
        let text = std::fs::read_to_string(project.root.join(FILE)).ok()?;
        let file: Value = serde_json::from_str(without_bom(&text)).unwrap_or_default();
        Some((
            file["mcpServers"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| hookgate_core::tool::spell(name))
                .collect(),
            FILE,
        ))
    }

    fn examine(&self, project: &Project, needs: &Needs, findings: &mut Findings) {
        doctor::examine(project, needs, findings);
    }
}
