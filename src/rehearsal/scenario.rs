//! Cases written by hand, in TOML.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::{Expectation, Trial, judge};
use crate::ledger::Verdict;
use crate::policy::Source;
use crate::protocol::Tool;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenarios {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    steps: Vec<Spanned<Step>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    tool: Option<String>,
    input: Option<Value>,
    command: Option<String>,
    read: Option<String>,
    write: Option<String>,
    prompt: Option<String>,
    finish: Option<bool>,
    result: Option<Value>,
    error: Option<String>,
    /// Text, or one of TOML's own dates.
    at: Option<toml::Value>,
    times: Option<u16>,
    granted: Option<bool>,
    expect: Option<String>,
    rule: Option<String>,
    reason_has: Option<String>,
}

impl Step {
    /// The fields of its first event, if it is one thing.
    fn fields(&self) -> Option<Value> {
        let call =
            |tool: &str, input: Value| json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input});
        let full_name = |tool: &str| match tool.split_once('/') {
            Some((server, name)) => format!("mcp__{}__{name}", Tool::spell_server(server)),
            None if tool.starts_with("mcp__") || tool.starts_with(char::is_uppercase) => tool.to_owned(),
            None => format!("mcp__server__{tool}"),
        };
        let kinds = [
            self.tool.as_ref().map(|tool| call(&full_name(tool), self.input.clone().unwrap_or_else(|| json!({})))),
            self.command.as_ref().map(|command| call("Bash", json!({"command": command}))),
            self.read.as_ref().map(|path| call("Read", json!({"file_path": path}))),
            self.write.as_ref().map(|path| call("Write", json!({"file_path": path, "content": ""}))),
            self.prompt.as_ref().map(|prompt| json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt})),
            self.finish.map(|_| json!({"hook_event_name": "Stop"})),
        ];
        <[Value; 1]>::try_from(kinds.into_iter().flatten().collect::<Vec<_>>()).ok().map(|[only]| only)
    }

    /// Its ending, as an event's name, a field and that field's value.
    fn ending(&self) -> (&str, &str, Value) {
        let result = self.result.clone().unwrap_or_else(|| json!({}));
        self.error
            .as_ref()
            .map_or(("PostToolUse", "tool_response", result), |error| ("PostToolUseFailure", "error", json!(error)))
    }
}

impl Trial<'_> {
    pub(super) fn run_scenarios(&mut self, name: &str, text: &str) -> Result<()> {
        let source = Source::new(name.to_owned(), text);
        let located =
            |error: toml::de::Error| anyhow!("{}: {}", source.position(&error.span().unwrap_or(0..0)), error.message());
        for case in toml::from_str::<Scenarios>(&source.text).map_err(located)?.case {
            let (mut gate, mut calls) = (self.gate()?, 0);
            for step in &case.steps {
                let (position, step) = (format!("{} ({})", source.position(&step.span()), case.name), step.get_ref());
                let mut event = step.fields().with_context(|| {
                    format!("{position}: a step needs one of tool, command, read, write, prompt or finish.")
                })?;
                ensure!(step.times != Some(0), "{position}: `times` must be 1 or more.");
                let verdict =
                    step.expect.clone().unwrap_or_else(|| if step.rule.is_some() { "stop" } else { "pass" }.into());
                let expected = Expectation {
                    verdict,
                    rule: step.rule.clone(),
                    reason_has: step.reason_has.clone(),
                    is_recorded: false,
                };
                (event["session_id"], event["cwd"]) = (json!("case"), json!(self.project.root));
                let at = step.at.as_ref().map(|at| at.as_str().map_or_else(|| at.to_string(), str::to_owned));
                (event["at"], event["granted"]) = (json!(at), json!(step.granted));
                for _ in 0..step.times.unwrap_or(1) {
                    calls += 1;
                    event["tool_use_id"] = format!("call-{calls}").into();
                    let (what, mut ruling) = judge(&mut gate, &event).context(position.clone())?;
                    if event["hook_event_name"] == "PreToolUse" && ruling.verdict.lets_run() {
                        let (mut ended, (name, field, value)) = (event.clone(), step.ending());
                        (ended["hook_event_name"], ended[field]) = (name.into(), value);
                        let (_, after) = judge(&mut gate, &ended)?;
                        ruling = if after.verdict == Verdict::Pass { ruling } else { after };
                    }
                    self.compare(&position, &what, &expected, &ruling)?;
                }
            }
        }
        Ok(())
    }
}
