//! The hook events that hookgate acts on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Call, Outcome, Tool};

/// A JSON object whose values stay unparsed until asked for, so that a large Write is never copied.
#[derive(Clone, Default)]
pub struct Fields<'a>(pub(super) BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self)
    }

    /// A field, if it is there and of this type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

pub struct Event<'a> {
    pub session: String,
    pub cwd: Option<PathBuf>,
    pub moment: Moment,
    pub kind: Kind<'a>,
    /// Everything that was sent, for the fields that recordings add.
    pub fields: Fields<'a>,
}

pub enum Kind<'a> {
    Before(Call<'a>),
    After(Call<'a>, Outcome<'a>),
    /// Not typed when the client itself reports on a background task.
    Prompt {
        text: String,
        is_typed: bool,
    },
    /// The session goes on after a resume or a compaction.
    Resume,
    Stop,
    End,
    /// This settings file has changed, and the client is about to load it.
    SettingsChange(PathBuf),
    Other,
}

/// An event's name alone, which decides the shape of its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeCall,
    AfterSuccess,
    AfterFailure,
    Prompt,
    Start,
    Stop,
    End,
    SettingsChange,
    Other,
}

const NAMES: &[(Moment, &str)] = &[
    (Moment::Prompt, "UserPromptSubmit"),
    (Moment::Start, "SessionStart"),
    (Moment::Stop, "Stop"),
    (Moment::End, "SessionEnd"),
    (Moment::SettingsChange, "ConfigChange"),
    (Moment::BeforeCall, "PreToolUse"),
    (Moment::AfterSuccess, "PostToolUse"),
    (Moment::AfterFailure, "PostToolUseFailure"),
];

impl Moment {
    pub fn named(name: &str) -> Self {
        NAMES.iter().find(|(_, known)| *known == name).map_or(Self::Other, |(moment, _)| *moment)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(known, _)| *known == self).map_or("", |(_, name)| name)
    }
}

impl<'a> Event<'a> {
    pub fn summary(&self) -> String {
        self.call().map_or(self.moment.name().into(), Call::summary)
    }

    pub fn call(&self) -> Option<&Call<'a>> {
        if let Kind::Before(call) | Kind::After(call, _) = &self.kind { Some(call) } else { None }
    }

    pub(super) fn parse(json: &'a str) -> Result<Self> {
        anyhow::ensure!(json.trim_start().starts_with('{'), "it is not a JSON object");
        let fields = Fields::parse(json)?;
        let name = fields.text("hook_event_name").context("it has no hook_event_name")?;
        let moment = Moment::named(&name);
        let kind = match moment {
            Moment::BeforeCall => Kind::Before(call(&fields)?),
            Moment::AfterSuccess => {
                let response = fields.0.get("tool_response").copied().unwrap_or(RawValue::NULL);
                Kind::After(call(&fields)?, Outcome::Success(response))
            }
            Moment::AfterFailure => {
                Kind::After(call(&fields)?, Outcome::Failure(fields.text("error").unwrap_or_default()))
            }
            Moment::Prompt => {
                let text = fields.text("prompt").unwrap_or_default();
                Kind::Prompt { is_typed: !text.starts_with("<task-notification>"), text }
            }
            Moment::Start if matches!(fields.text("source").as_deref(), Some("resume" | "compact")) => Kind::Resume,
            Moment::Stop => Kind::Stop,
            Moment::End => Kind::End,
            Moment::SettingsChange => {
                let source = fields.text("source").unwrap_or_default();
                // Skills are no settings, and a change of managed settings cannot be blocked.
                let is_settings = source.ends_with("_settings") && source != "policy_settings";
                fields.get("file_path").filter(|_| is_settings).map_or(Kind::Other, Kind::SettingsChange)
            }
            Moment::Start | Moment::Other => Kind::Other,
        };
        Ok(Self {
            session: fields.text("session_id").unwrap_or_default(),
            cwd: fields.get("cwd"),
            moment,
            kind,
            fields,
        })
    }
}

fn call<'a>(fields: &Fields<'a>) -> Result<Call<'a>> {
    let tool = Tool::new(fields.text("tool_name").context("it has no tool_name")?);
    let raw_input = *fields.0.get("tool_input").context("it has no tool_input")?;
    let input = Fields::parse(raw_input.get()).ok().context("its tool_input is not an object")?;
    Ok(Call { id: fields.text("tool_use_id").filter(|id| !id.is_empty()), tool, input, raw_input })
}
