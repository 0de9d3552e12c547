//! What the clients other than Claude Code have in common. Each describes the rest in a [`Profile`].

mod doctor;
pub mod events;
pub mod patch;
mod reply;
mod wiring;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hookgate_core::text::quote;
use hookgate_core::{Answer, Event, Fields, Stage, ToolId, json, tool};
use hookgate_host::project::Project;
use hookgate_host::variable;
use serde_json::Value;

pub use events::{Ending, Tool};
pub use reply::{Reply, text_of};
pub use wiring::{Lines, grouped_hooks, listed_hooks};

use super::{Abilities, Client, Findings, HookCommand, Needs};

pub struct Profile {
    pub name: &'static str,
    pub id: &'static str,
    pub abilities: Abilities,
    /// What does not hold in this client, whatever the policy.
    pub gaps: &'static [&'static str],
    /// The field that names an event, and the names of those that the gate needs.
    pub event_names: (&'static str, &'static [(&'static str, Stage)]),
    /// A field that tells this client's events from Claude Code's, if the client may run Claude Code's hooks.
    pub marker: Option<&'static str>,
    /// The variable in which the client tells its hooks the project's folder. Without one, hooks start in the session's
    /// folder.
    pub project_variable: Option<&'static str>,
    /// A variable that the client sets for the commands that it runs.
    pub shell_variable: &'static str,
    /// The command that resumes a session, without the session's id.
    pub resume: &'static str,
    /// The file with our hooks, and then the files that could switch them off. Paths are from the project's root.
    pub project_files: &'static [&'static str],
    /// The user's own files, in the same order. Paths are from the client's folder for the user.
    pub user_files: &'static [&'static str],
    /// Each JSON pointer, with the value that switches hooks off.
    pub off_switches: &'static [(&'static str, bool)],
    /// The client loads a project's hooks in a session that starts below the root.
    pub gates_subfolders: bool,
    /// What each teammate must do before the hooks run.
    pub trust: Option<&'static str>,

    pub user_folder: fn() -> Option<PathBuf>,
    /// Gives a file with our hooks alone.
    pub hooks: fn(&Lines) -> String,
    /// Gives an event that is about to run this command in this folder.
    pub command_event: fn(&str, &Path) -> Value,
    pub events: fn(&Value, Stage) -> Result<Vec<Event<'static>>>,
    /// Gives the JSON of a reply, or `None` for silence.
    pub reply: fn(&Reply, Stage) -> Option<Value>,
    /// Whether this client has sent an event that has the marker.
    pub has_sent: fn(&Fields) -> bool,
}

impl Profile {
    fn stage(&self, name: &str) -> Stage {
        let known = self.event_names.1.iter().find(|(known, _)| *known == name);
        known.map_or(Stage::Other, |(_, stage)| *stage)
    }

    pub fn event_name(&self, stage: Stage) -> Option<&'static str> {
        let known = self.event_names.1.iter().find(|(_, known)| *known == stage);
        known.map(|(name, _)| *name)
    }

    fn user_paths(&self) -> Vec<PathBuf> {
        let files = |folder: PathBuf| self.user_files.iter().map(move |file| folder.join(file));
        (self.user_folder)().into_iter().flat_map(files).collect()
    }
}

impl Client for Profile {
    fn name(&self) -> &'static str {
        self.name
    }

    fn id(&self) -> &'static str {
        self.id
    }

    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn gaps(&self) -> &'static [&'static str] {
        self.gaps
    }

    fn has_sent(&self, json: &str) -> bool {
        let is_marked = |marker| {
            json.contains(&format!("\"{marker}\""))
                && Fields::parse(json)
                    .is_ok_and(|event| event.has(marker) && (self.has_sent)(&event))
        };
        self.marker.is_some_and(is_marked)
    }

    fn events<'a>(&self, json: &'a str) -> Result<Vec<Event<'a>>> {
        let event = json::parse(json)?;
        let name = event[self.event_names.0].as_str();
        ensure!(name.is_some(), "it has no {}", self.event_names.0);
        (self.events)(&event, self.stage(name.unwrap_or("")))
    }

    /// Not every client's names tell an MCP tool, so the result of any tool may be one to withhold.
    fn peek(&self, json: &str) -> (Stage, Option<ToolId>) {
        let name = super::text_after(json, self.event_names.0);
        let any = ToolId::parse(&tool::full_name("*", "*"));
        (
            name.map_or(Stage::BeforeCall, |name| self.stage(name)),
            Some(any),
        )
    }

    fn send(&self, answer: &Answer, stage: Stage) -> u8 {
        let reply = Reply::of(answer, stage, self.abilities);
        reply.send((self.reply)(&reply, stage))
    }

    fn session_folder(&self) -> Option<PathBuf> {
        match self.project_variable {
            Some(name) => variable(name),
            None => (std::env::current_dir().ok())
                .filter(|folder| folder.ancestors().any(Project::has_policy)),
        }
    }

    fn is_ancestor(&self) -> bool {
        variable(self.shell_variable).is_some()
    }

    fn resume_command(&self, session: &str, _: Option<&str>) -> Option<String> {
        Some(format!("{} {}", self.resume, quote(session)))
    }

    fn user_file(&self) -> Option<PathBuf> {
        self.user_paths().into_iter().next()
    }

    fn files_in_project(&self) -> &'static [&'static str] {
        self.project_files
    }

    fn files_elsewhere(&self) -> Vec<PathBuf> {
        self.user_paths()
    }

    fn wire(&self, settings: &str, hook: &HookCommand) -> Result<String> {
        wiring::wire(self, settings, hook)
    }

    fn unwire(&self, settings: &str) -> Result<String> {
        wiring::unwire(self, settings)
    }

    fn is_wired(&self, file: &Path) -> bool {
        std::fs::read_to_string(file)
            .is_ok_and(|text| text.contains(&format!(" gate --agent {}", self.id)))
    }

    fn warnings(&self, _wired: &str, _formatters: &[String]) -> Vec<String> {
        self.trust
            .map(|step| format!("{} {step}", doctor::needs_trust(self)))
            .into_iter()
            .collect()
    }

    fn weakens_gate(&self, _: &Event, file: &Path, _: &Path, is_wired_for_user: bool) -> bool {
        let is_wiring = is_wired_for_user && self.user_file().is_some_and(|own| own == file);
        doctor::off_switch(self, file).is_some() || (is_wiring && !self.is_wired(file))
    }

    fn examine(&self, project: &Project, _: &Needs, findings: &mut Findings) {
        doctor::examine(self, project, findings);
    }
}

/// The folder that a variable names, or else the one below the home folder.
pub fn home_folder(name: &str, usual: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))
}
