//! Clients other than Claude Code. Each turns its events into records, so that one policy means the same in all.

mod doctor;
pub mod patch;
pub mod records;
mod reply;
mod wiring;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hookgate_core::text::quote;
use hookgate_core::{Answer, Fields, Stage, ToolId, json, tool};
use hookgate_host::project::Project;
use hookgate_host::variable;
use serde_json::Value;

pub use records::{Ending, Tool};
pub use reply::{Reply, text_of};
pub use wiring::{Lines, grouped_hooks, listed_hooks};

use super::{Abilities, Client};

pub trait Adapter: Sync {
    const NAME: &'static str;
    const ID: &'static str;
    const ABILITIES: Abilities;
    /// What does not hold there, whatever the policy.
    const GAPS: &'static [&'static str];
    /// The field that names an event, and the names of those that the gate needs.
    const EVENTS: (&'static str, &'static [(&'static str, Stage)]);
    /// A field that tells its events from Claude Code's, if it may run hooks that were written for that.
    const MARKER: Option<&'static str> = None;
    /// It tells its hooks the project's folder in this. Without one, they start in the session's folder.
    const PROJECT_VARIABLE: Option<&'static str>;
    /// It sets this for the commands that it runs.
    const SHELL_VARIABLE: &'static str;
    /// The words before a session's id.
    const RESUME: &'static str;
    /// From the root: the file with our hooks, and then the others that could switch them off.
    const PROJECT_FILES: &'static [&'static str];
    /// The same, from its folder of the user's.
    const USER_FILES: &'static [&'static str];
    /// Each JSON pointer, with the value that switches hooks off.
    const OFF_SWITCHES: &'static [(&'static str, bool)];
    /// It loads a project's hooks in a session that starts below the root.
    const GATES_SUBFOLDERS: bool = true;
    /// What each teammate must do before the hooks run.
    const TRUST: Option<&'static str>;

    fn user_folder() -> Option<PathBuf>;
    /// A file with our hooks alone.
    fn hooks(lines: &Lines) -> String;
    /// An event that is about to run this command.
    fn command_event(command: &str, root: &Path) -> Value;
    /// One for each call that the event stands for, and none if the gate has no use for it.
    fn records(event: &Value, stage: Stage) -> Result<Vec<Value>>;
    /// `None` for silence.
    fn reply(reply: &Reply, stage: Stage) -> Option<Value>;

    /// Asked of an event that has the marker.
    fn has_sent(_event: &Fields) -> bool {
        true
    }
}

fn stage<T: Adapter>(name: &str) -> Stage {
    let known = T::EVENTS.1.iter().find(|(known, _)| *known == name);
    known.map_or(Stage::Other, |(_, stage)| *stage)
}

pub fn event_name<T: Adapter>(stage: Stage) -> Option<&'static str> {
    let known = T::EVENTS.1.iter().find(|(_, known)| *known == stage);
    known.map(|(name, _)| *name)
}

impl<T: Adapter> Client for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn id(&self) -> &'static str {
        T::ID
    }

    fn abilities(&self) -> Abilities {
        T::ABILITIES
    }

    fn gaps(&self) -> &'static [&'static str] {
        T::GAPS
    }

    fn has_sent(&self, json: &str) -> bool {
        let is_marked = |marker| {
            json.contains(&format!("\"{marker}\""))
                && Fields::parse(json)
                    .is_ok_and(|event| event.raw(marker).is_some() && T::has_sent(&event))
        };
        T::MARKER.is_some_and(is_marked)
    }

    fn records(&self, json: String) -> Result<Vec<String>> {
        let event = json::parse(&json)?;
        let name = event[T::EVENTS.0].as_str();
        ensure!(name.is_some(), "it has no {}", T::EVENTS.0);
        let records = T::records(&event, stage::<T>(name.unwrap_or("")))?;
        Ok(records.iter().map(Value::to_string).collect())
    }

    /// Not every client's names tell an MCP tool, so the result of any tool may be one to withhold.
    fn glance(&self, json: &str) -> (Stage, Option<ToolId>) {
        let name = super::text_after(json, T::EVENTS.0);
        let any = ToolId::parse(&tool::full_name("*", "*"));
        (name.map_or(Stage::BeforeCall, stage::<T>), Some(any))
    }

    fn send(&self, answer: &Answer, stage: Stage) -> u8 {
        let reply = Reply::of(answer, stage, T::ABILITIES);
        reply.send(T::reply(&reply, stage))
    }

    fn session_folder(&self) -> Option<PathBuf> {
        match T::PROJECT_VARIABLE {
            Some(name) => variable(name),
            None => (std::env::current_dir().ok())
                .filter(|folder| folder.ancestors().any(Project::has_policy)),
        }
    }

    fn is_ancestor(&self) -> bool {
        variable(T::SHELL_VARIABLE).is_some()
    }

    fn resume_command(&self, session: &str, _: Option<&str>) -> String {
        format!("{} {}", T::RESUME, quote(session))
    }
}

/// The folder that a variable names, or else the one below the home folder.
pub fn home_folder(name: &str, usual: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))
}
