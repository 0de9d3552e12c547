//! The events that hookgate acts on.

pub mod answer;
pub mod call;
pub mod tool;

use std::path::{Path, PathBuf};

use crate::{Call, Fields, Outcome, ToolId};

pub struct Event<'a> {
    pub session: String,
    pub cwd: Option<PathBuf>,
    /// The subagent's type, which is empty outside a subagent.
    pub agent_type: String,
    /// When the client sent a call that has no id.
    pub sent_at: Option<String>,
    /// What recordings call this kind of event.
    pub name: &'static str,
    pub stage: Stage,
    pub kind: EventKind<'a>,
    /// Further fields, which only the client's own folder reads.
    pub fields: Fields<'a>,
}

pub enum EventKind<'a> {
    Before(Call<'a>),
    After(Call<'a>, Outcome<'a>),
    Prompt {
        /// This is false when a task, a subagent or another session has sent the prompt.
        is_typed: bool,
        /// The paths that the client would attach, as written.
        attachments: Vec<String>,
        text: String,
        endings: Vec<TaskEnding>,
    },
    /// The user has typed the name of a skill, and the client is about to expand it.
    Expansion,
    Start,
    /// The session goes on after a resume or a compaction.
    Resume,
    Stop,
    End,
    /// This settings file has changed, and the client is about to load it.
    SettingsChange(PathBuf),
    Other,
}

/// How an MCP call has ended in the background.
pub struct TaskEnding {
    pub task: String,
    pub tool: ToolId,
    /// The text of its result or error.
    pub outcome: Result<String, String>,
}

/// When an event fired. It decides the shape of the answer, and can be told even of an unreadable event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    BeforeCall,
    AfterSuccess,
    AfterFailure,
    Prompt,
    Expansion,
    /// Before a command that a skill runs as it is expanded.
    SkillCommand,
    Start,
    Stop,
    End,
    SettingsChange,
    Other,
}

impl<'a> Event<'a> {
    /// An event with no session and no folder.
    pub fn new(stage: Stage, kind: EventKind<'a>) -> Self {
        let (session, cwd, agent_type, sent_at, name, fields) = Default::default();
        Self {
            session,
            cwd,
            agent_type,
            sent_at,
            name,
            stage,
            kind,
            fields,
        }
    }

    /// A call that is about to run.
    pub fn before(call: Call<'a>, session: &str, cwd: &Path) -> Self {
        Self {
            session: session.to_owned(),
            cwd: Some(cwd.to_owned()),
            ..Self::new(Stage::BeforeCall, EventKind::Before(call))
        }
    }

    pub fn summary(&self) -> String {
        self.call().map_or(self.name.into(), Call::summary)
    }

    /// The tools whose results it would show to the model.
    pub fn results_of(&self) -> Vec<&ToolId> {
        match &self.kind {
            EventKind::After(call, Outcome::Success(_)) => vec![&call.tool],
            EventKind::Prompt { endings, .. } => {
                let results = endings.iter().filter(|ending| ending.outcome.is_ok());
                results.map(|ending| &ending.tool).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn call_mut(&mut self) -> Option<&mut Call<'a>> {
        match &mut self.kind {
            EventKind::Before(call) | EventKind::After(call, _) => Some(call),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&Call<'a>> {
        if let EventKind::Before(call) | EventKind::After(call, _) = &self.kind {
            Some(call)
        } else {
            None
        }
    }
}
