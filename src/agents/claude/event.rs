//! The client's JSON as an event.

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::response::ToolResponse;
use super::{ClaudeCode, tools};
use crate::model::{Call, Event, EventKind, Fields, Outcome, Stage, ToolNames};

const NAMES: &[(Stage, &str)] = &[
    (Stage::Prompt, "UserPromptSubmit"),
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
        Stage::BeforeCall => EventKind::Before(call(&fields)?),
        Stage::AfterSuccess => {
            let call = call(&fields)?;
            let response =
                ToolResponse::new(fields.raw("tool_response").unwrap_or(RawValue::NULL), &call);
            EventKind::After(call, Outcome::Success(Box::new(response)))
        }
        Stage::AfterFailure => EventKind::After(call(&fields)?, Outcome::Failure(text("error"))),
        Stage::Prompt => {
            let prompt = text("prompt");
            EventKind::Prompt {
                is_typed: !prompt.starts_with("<task-notification>"),
                attachments: mentions(&prompt),
            }
        }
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
    let tool = ClaudeCode.parse(&name);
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

/// The paths in `@path`, `@"a path"` and `@path#L10-20`.
fn mentions(prompt: &str) -> Vec<String> {
    let starts_word = |at: &usize| {
        prompt[..*at]
            .chars()
            .next_back()
            .is_none_or(|c| !c.is_ascii_graphic() && !c.is_alphanumeric())
    };
    let path = |at: usize| {
        let rest = &prompt[at + 1..];
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => rest.split(char::is_whitespace).next()?,
        };
        let path = word
            .split('#')
            .next()?
            .trim_end_matches(|c: char| !c.is_alphanumeric());
        (!path.is_empty()).then(|| path.to_owned())
    };
    prompt
        .match_indices('@')
        .map(|(at, _)| at)
        .filter(starts_word)
        .filter_map(path)
        .collect()
}
