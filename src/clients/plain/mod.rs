//! Any other harness. It sends one small object for each event, and always gets one back.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::text::name_of;
use hookgate_core::{Answer, Event, Fields, Request, Stage, ToolId, Verdict, json, tool};
use hookgate_host::project::Project;
use serde_json::{Value, json};

use super::claude::record;
use super::profile::events::Envelope;
use super::profile::{Ending, Tool};
use super::{Abilities, Client, text_after};

pub struct Plain;

fn stage(name: &str) -> Option<Stage> {
    match name {
        "before" => Some(Stage::BeforeCall),
        "after" => Some(Stage::AfterSuccess),
        "prompt" => Some(Stage::Prompt),
        "stop" => Some(Stage::Stop),
        _ => None,
    }
}

fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn ending(event: &Value, is_command: bool) -> Result<Ending> {
    match (&event["error"], event.get("result")) {
        (Value::Null, None) => bail!("it has neither `result` nor `error`"),
        (Value::Null, Some(result)) if is_command => Ok(Ending::Exit(as_text(result), 0)),
        (Value::Null, Some(result)) => Ok(Ending::Success(vec![as_text(result)])),
        (error, _) => Ok(Ending::Failure(as_text(error))),
    }
}

impl Client for Plain {
    fn name(&self) -> &'static str {
        "plain harness"
    }

    fn id(&self) -> &'static str {
        "plain"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            asks: false,
            rewrites_input: true,
            filters_output: false,
            excludes_files: false,
            ..Abilities::ALL
        }
    }

    fn events<'a>(&self, json: &'a str) -> Result<Vec<Event<'a>>> {
        let event = json::parse(json)?;
        let text = |name: &str| {
            event[name]
                .as_str()
                .filter(|text| !text.is_empty())
                .with_context(|| format!("it has no `{name}` as text"))
        };
        let stage = stage(text("event")?)
            .context("its `event` is none of before, after, prompt and stop")?;
        let mut envelope = Envelope {
            session: text("session")?,
            cwd: text("cwd").ok().map(str::to_owned),
            ..Envelope::default()
        };
        Ok(match stage {
            Stage::Prompt | Stage::Stop => {
                // A harness attaches no file for an `@`.
                envelope.attachments = Some(Vec::new());
                envelope.without_call(stage, &json!({"prompt": event["text"]}))
            }
            _ => {
                ensure!(event["input"].is_object(), "its `input` is not an object");
                let name = record::full_name(text("tool")?);
                let is_command = tool::SHELLS.contains(&name.as_str());
                let ending = (stage != Stage::BeforeCall)
                    .then(|| ending(&event, is_command))
                    .transpose()?;
                envelope.call_id = Some(text("id")?);
                envelope.calls(
                    vec![Tool::new(&name, event["input"].clone())],
                    ending.as_ref(),
                )?
            }
        })
    }

    /// A harness may write its fields in any order, and a call's input may hold the same names.
    fn peek(&self, json: &str) -> (Stage, Option<ToolId>) {
        let event = Fields::parse(json).ok();
        let name = match &event {
            Some(event) => event.text("event"),
            None => text_after(json, "event").map(str::to_owned),
        };
        let error = event.and_then(|event| event.get::<Value>("error"));
        let stage = match name.as_deref().and_then(stage) {
            Some(Stage::AfterSuccess) if error.is_some_and(|error| !error.is_null()) => {
                Stage::AfterFailure
            }
            stage => stage.unwrap_or(Stage::BeforeCall),
        };
        (stage, Some(ToolId::parse(&tool::full_name("*", "*"))))
    }

    fn send(&self, answer: &Answer, _: Stage) -> u8 {
        let result = match (answer.verdict, &answer.result) {
            (Verdict::Withheld, _) => Some(answer.reason.as_str().into()),
            (_, result) => result.as_ref().map(super::profile::text_of).map(|text| {
                let parsed = json::parse(&text)
                    .ok()
                    .filter(|value| value.is_object() || value.is_array());
                parsed.unwrap_or_else(|| text.into())
            }),
        };
        let words = |text: &str| (!text.is_empty()).then(|| Value::from(text));
        let fields = [
            ("verdict", words(&name_of(answer.verdict))),
            ("rule", words(&answer.rule)),
            ("reason", words(&answer.reason)),
            (
                "request",
                answer.request.map(|id| Request::name_for(id).into()),
            ),
            ("notice", words(&answer.notice)),
            ("input", answer.input.clone()),
            ("result", result),
        ];
        let object: Value = fields
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect();
        let is_delivered = writeln!(io::stdout(), "{object}").is_ok();
        if is_delivered && !answer.verdict.is_stop() {
            0
        } else {
            2
        }
    }

    fn session_folder(&self) -> Option<PathBuf> {
        std::env::current_dir()
            .ok()
            .filter(|folder| folder.ancestors().any(Project::has_policy))
    }

    fn is_ancestor(&self) -> bool {
        false
    }

    fn resume_command(&self, _: &str, _: Option<&str>) -> Option<String> {
        None
    }
}
