//! The client's JSON as an event.

use anyhow::{Context, Result};
use hookgate_core::text::among;
use hookgate_core::{Call, Event, EventKind, Fields, Outcome, Stage, ToolId};
use serde_json::value::RawValue;

use super::mentions::mentions;
use super::record::Notes;
use super::response::ToolResponse;
use super::{tasks, tools};

/// The tags around what a task or a subagent reports. The client attaches nothing to these.
const REPORTS: &str = "task-notification agent-message";
/// Those around what others send to the session.
const RELAYED: &str = "teammate-message cross-session-message channel";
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

pub fn parse(json: &str) -> Result<Event<'_>> {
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
    let kind = match stage {
        Stage::BeforeCall | Stage::SkillCommand => EventKind::Before(call(&fields)?),
        Stage::AfterSuccess => {
            let call = call(&fields)?;
            let response = ToolResponse::new(
                fields.raw("tool_response").unwrap_or(RawValue::NULL),
                &call,
                Notes::of(&fields),
            );
            EventKind::After(call, Outcome::Success(Box::new(response)))
        }
        Stage::AfterFailure => EventKind::After(call(&fields)?, failure(&fields)),
        Stage::Prompt => prompt(text("prompt"), &text("source"), Notes::of(&fields)),
        Stage::Expansion => EventKind::Expansion,
        Stage::Start if matches!(text("source").as_str(), "resume" | "compact") => {
            EventKind::Resume
        }
        Stage::Start => EventKind::Start,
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
        name: name(stage),
        stage,
        kind,
        fields,
    })
}

fn call<'a>(fields: &Fields<'a>) -> Result<Call<'a>> {
    let name = fields.text("tool_name").context("it has no tool_name")?;
    anyhow::ensure!(
        name.len() <= tools::MAX_NAME_BYTES,
        "its tool_name is longer than 256 bytes"
    );
    let tool = ToolId::parse(&name);
    let input = fields.raw("tool_input").context("it has no tool_input")?;
    let input = Fields::parse(input.get())
        .ok()
        .context("its tool_input is not an object")?;
    let id = fields.text("tool_use_id").filter(|id| !id.is_empty());
    Ok(Call {
        id,
        action: tools::action(&tool, &input),
        tool,
        input,
    })
}

fn failure(fields: &Fields) -> Outcome<'static> {
    let error = fields.text("error").unwrap_or_default();
    // A command's exit code comes first.
    let mut lines = error
        .lines()
        .skip_while(|line| line.starts_with("Exit code "));
    let was_stopped = fields.get("is_interrupt") == Some(true)
        || lines
            .next()
            .is_some_and(|line| STOPS.iter().any(|words| line.starts_with(words)));
    Outcome::Failure { error, was_stopped }
}

/// `source` is empty unless the client tells where a prompt comes from, such as `schedule_wakeup`.
fn prompt(text: String, source: &str, notes: Notes) -> EventKind<'static> {
    let tag = text
        .trim_start()
        .strip_prefix('<')
        .and_then(|rest| rest.split(['>', ' ', '\n']).next())
        .unwrap_or("");
    let is_report = among(REPORTS, tag);
    let attached = mentions(&text).filter(|_| !is_report);
    EventKind::Prompt {
        is_typed: !is_report
            && !among(RELAYED, tag)
            && !notes.is_relayed
            && matches!(source, "" | "user" | "sdk"),
        attachments: (notes.attachments)
            .unwrap_or_else(|| attached.map(|(_, path)| path.to_owned()).collect()),
        endings: tasks::endings(&text),
        text,
    }
}
