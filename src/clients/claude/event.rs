//! The client's JSON as an event.

use std::borrow::Cow;

use anyhow::{Context, Result};
use hookgate_core::{Call, Event, EventKind, Fields, Outcome, Stage};
use serde::{Deserialize, Serialize};

use super::mentions::mentions;
use super::response::ToolResponse;
use super::{tasks, tools};

/// The tags around what a task or a subagent reports. The client attaches nothing to these.
const REPORTS: &[&str] = &["task-notification", "agent-message"];
/// The tags around what other sessions and teammates send to this session.
const RELAYED: &[&str] = &["teammate-message", "cross-session-message", "channel"];
/// How the client's own words start, where it has stopped a call.
const STOPS: &[&str] = &[
    "[Request interrupted",
    "Interrupted by user",
    "Command timed out",
    "Command was aborted",
    "Permission to use",
    "The user doesn't want",
];
const NAMES: &[(Stage, &str)] = &[
    (Stage::Prompt, "UserPromptSubmit"),
    (Stage::Expansion, "UserPromptExpansion"),
    (Stage::SkillCommand, "PreSkillShellCommand"),
    (Stage::Start, "SessionStart"),
    (Stage::Stop, "Stop"),
    (Stage::End, "SessionEnd"),
    (Stage::SettingsChange, "ConfigChange"),
    (Stage::BeforeCall, "PreToolUse"),
    (Stage::AfterSuccess, "PostToolUse"),
    (Stage::AfterFailure, "PostToolUseFailure"),
];

/// The field of a recording that holds its [`Notes`].
pub const NOTES: &str = "hookgate";

/// What a recording of another client's event says that this client's events have no field for.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The attached files, in place of those that the prompt's text names.
    pub attachments: Option<Vec<String>>,
    /// Nothing proves how the call has ended, or what its result is.
    pub is_unknown: bool,
}

pub fn stage(name: &str) -> Stage {
    NAMES
        .iter()
        .find(|(_, known)| *known == name)
        .map_or(Stage::Other, |(stage, _)| *stage)
}

pub fn name(stage: Stage) -> &'static str {
    NAMES
        .iter()
        .find(|(known, _)| *known == stage)
        .map_or("", |(_, name)| name)
}

pub fn parse(json: Cow<'_, str>) -> Result<Event<'_>> {
    anyhow::ensure!(
        json.trim_start().starts_with('{'),
        "it is not a JSON object"
    );
    let fields = Fields::parse(json)?;
    let stage = stage(
        &fields
            .text("hook_event_name")
            .context("it has no hook_event_name")?,
    );
    let text = |name: &str| fields.text(name).unwrap_or_default();
    let notes: Notes = fields.get(NOTES).unwrap_or_default();
    let kind = match stage {
        Stage::BeforeCall | Stage::SkillCommand => EventKind::Before(call(&fields)?),
        Stage::AfterSuccess => {
            let call = call(&fields)?;
            let json = fields.raw("tool_response").unwrap_or("null".into());
            let response = ToolResponse::new(json, &call, notes.is_unknown);
            EventKind::After(call, Outcome::Success(Box::new(response)))
        }
        Stage::AfterFailure => EventKind::After(
            call(&fields)?,
            failure(text("error"), fields.get("is_interrupt") == Some(true)),
        ),
        Stage::Prompt => {
            // Where the client tells a source, such as `schedule_wakeup`, the user has not typed the prompt.
            let is_relayed = !matches!(text("source").as_str(), "" | "user" | "sdk");
            prompt(text("prompt"), is_relayed, notes.attachments)
        }
        Stage::Expansion => EventKind::Expansion,
        Stage::Start => start(&text("source")),
        Stage::Stop => EventKind::Stop,
        Stage::End => EventKind::End,
        Stage::SettingsChange => {
            // Skills are no settings, and a change of managed settings cannot be blocked.
            let is_settings =
                text("source").ends_with("_settings") && text("source") != "policy_settings";
            fields
                .get("file_path")
                .filter(|_| is_settings)
                .map_or(EventKind::Other, EventKind::SettingsChange)
        }
        Stage::Other => EventKind::Other,
    };
    Ok(Event {
        session: text("session_id"),
        cwd: fields.get("cwd"),
        agent_type: text("agent_type"),
        sent_at: None,
        name: name(stage),
        stage,
        kind,
        fields,
    })
}

fn call<'a>(fields: &Fields<'a>) -> Result<Call<'a>> {
    let name = fields.text("tool_name").context("it has no tool_name")?;
    let input = fields.raw("tool_input").context("it has no tool_input")?;
    let id = fields.text("tool_use_id").filter(|id| !id.is_empty());
    Ok(Call {
        id,
        ..tools::call(&name, input)?
    })
}

pub fn start(source: &str) -> EventKind<'static> {
    match source {
        "resume" | "compact" => EventKind::Resume,
        _ => EventKind::Start,
    }
}

pub fn failure(error: String, is_interrupt: bool) -> Outcome<'static> {
    // A command's exit code comes first.
    let mut lines = error
        .lines()
        .skip_while(|line| line.starts_with("Exit code "));
    let was_stopped = is_interrupt
        || lines
            .next()
            .is_some_and(|line| STOPS.iter().any(|words| line.starts_with(words)));
    Outcome::Failure { error, was_stopped }
}

/// If `attachments` is `None`, the attached files are those that the text names.
pub fn prompt(
    text: String,
    is_relayed: bool,
    attachments: Option<Vec<String>>,
) -> EventKind<'static> {
    let tag = text
        .trim_start()
        .strip_prefix('<')
        .and_then(|rest| rest.split(['>', ' ', '\n']).next())
        .unwrap_or("");
    let is_report = REPORTS.contains(&tag);
    let attached = mentions(&text).filter(|_| !is_report);
    EventKind::Prompt {
        is_typed: !is_report && !RELAYED.contains(&tag) && !is_relayed,
        attachments: attachments
            .unwrap_or_else(|| attached.map(|(_, path)| path.to_owned()).collect()),
        endings: tasks::endings(&text),
        text,
    }
}
