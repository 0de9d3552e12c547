//! Cases written by hand, in TOML.

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_core::Verdict;
use hookgate_core::policy::Source;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::test_run::{Expectation, TestRun, judge};
use crate::clients::claude::record;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenarios {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    steps: Vec<Spanned<CaseStep>>,
}

/// One entry of a case's `steps`. `expecting` is what a parse error calls it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Step")]
struct CaseStep {
    tool: Option<String>,
    input: Option<Value>,
    command: Option<String>,
    read: Option<String>,
    write: Option<String>,
    prompt: Option<String>,
    finish: Option<bool>,
    result: Option<Value>,
    error: Option<String>,
    /// The time is text, or one of TOML's own dates.
    at: Option<toml::Value>,
    times: Option<u16>,
    granted: Option<bool>,
    expect: Option<String>,
    rule: Option<String>,
    reason_has: Option<String>,
}

impl CaseStep {
    /// The fields of the step's first event. Returns `None` unless the step names exactly one kind of event.
    fn fields(&self) -> Option<Value> {
        let kinds = [
            self.tool
                .as_ref()
                .map(|tool| record::call(tool, self.input.clone().unwrap_or_else(|| json!({})))),
            self.command.as_deref().map(record::command),
            self.read.as_deref().map(record::read),
            self.write.as_deref().map(record::write),
            self.prompt.as_deref().map(record::prompt),
            self.finish.map(|_| record::stop()),
        ];
        <[Value; 1]>::try_from(kinds.into_iter().flatten().collect::<Vec<_>>())
            .ok()
            .map(|[only]| only)
    }

    fn outcome(&self) -> Result<Value, &str> {
        self.error
            .as_deref()
            .map_or_else(|| Ok(self.result.clone().unwrap_or_else(|| json!({}))), Err)
    }
}

pub fn run(tests: &mut TestRun, name: &str, text: &str) -> Result<()> {
    let source = Source::new(name.to_owned(), text);
    let located = |error: toml::de::Error| {
        anyhow!(
            "{}: {}",
            source.position(&error.span().unwrap_or(0..0)),
            error.message()
        )
    };
    for case in toml::from_str::<Scenarios>(&source.text)
        .map_err(located)?
        .case
    {
        let (mut simulation, mut calls) = (tests.simulation()?, 0);
        for step in &case.steps {
            let (position, step) = (
                format!("{} ({})", source.position(&step.span()), case.name),
                step.get_ref(),
            );
            let mut event = step.fields().with_context(|| {
                format!(
                    "{position}: a step needs one of tool, command, read, write, prompt or finish."
                )
            })?;
            ensure!(
                step.times != Some(0),
                "{position}: `times` must be 1 or more."
            );
            let verdict = step
                .expect
                .clone()
                .unwrap_or_else(|| if step.rule.is_some() { "stop" } else { "pass" }.into());
            let expected = Expectation {
                verdict,
                rule: step.rule.clone(),
                reason_has: step.reason_has.clone(),
                is_recorded: false,
            };
            let at = step
                .at
                .as_ref()
                .map(|at| at.as_str().map_or_else(|| at.to_string(), str::to_owned));
            (event["at"], event["granted"]) = (json!(at), json!(step.granted));
            for _ in 0..step.times.unwrap_or(1) {
                calls += 1;
                record::place(
                    &mut event,
                    "case",
                    &tests.project.root,
                    &format!("call-{calls}"),
                );
                let (what, mut answer) =
                    judge(&mut simulation, &event).context(position.clone())?;
                if let Some(ended) =
                    record::ending(&event, step.outcome()).filter(|_| answer.verdict.lets_run())
                {
                    let (_, after) = judge(&mut simulation, &ended)?;
                    answer = if after.verdict == Verdict::Pass {
                        answer
                    } else {
                        after
                    };
                }
                tests.compare(&position, &what, &expected, &answer)?;
            }
        }
    }
    Ok(())
}
