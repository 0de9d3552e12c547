//! What the client sends, as events.

use anyhow::Result;
use hookgate_core::{Event, Stage, scalars};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::clients::profile::events::{Envelope, text};
use crate::clients::profile::{Ending, Tool, patch};

/// At how many braces of a result a block of JSON is looked for.
const MAX_BRACES: usize = 8;

pub fn read(event: &Value, stage: Stage) -> Result<Vec<Event<'static>>> {
    let (mut envelope, parent) = (Envelope::of(event), event["parent_agent_id"].as_str());
    // A subagent has a session of its own, and must not start with fresh sums.
    envelope.session = parent.unwrap_or(envelope.session);
    Ok(match stage {
        Stage::BeforeCall => envelope.calls(tools(event)?, None)?,
        Stage::AfterSuccess => envelope.calls(tools(event)?, Some(&ending(event)))?,
        Stage::AfterFailure => envelope.calls(
            tools(event)?,
            Some(&Ending::Failure(text(&event["error"]).into())),
        )?,
        _ if parent.is_some() => Vec::new(),
        _ => envelope.without_call(stage, event),
    })
}

fn tools(event: &Value) -> Result<Vec<Tool>> {
    const FILE: &[(&str, &str)] = &[
        ("path", "file_path"),
        ("file_text", "content"),
        ("old_str", "old_string"),
        ("new_str", "new_string"),
    ];
    let (name, input) = (text(&event["tool_name"]), &event["tool_input"]);
    let search = |path: &Value| {
        let mut input = input.clone();
        input["paths"] = path.clone();
        Tool::renamed(name, &input, &[("paths", "path")])
    };
    Ok(vec![match (name, input["paths"].as_array()) {
        _ if input.is_string() => return patch::tools(text(input)),
        ("Grep", Some(paths)) if !paths.is_empty() => {
            return Ok(paths.iter().map(search).collect());
        }
        ("Grep" | "Glob", _) => Tool::renamed(name, input, &[("paths", "path")]),
        ("Read" | "Write" | "Edit", _) => Tool::renamed(name, input, FILE),
        ("Agent", _) => Tool::renamed(name, input, &[("agent_type", "subagent_type")]),
        _ => Tool::joined(name, '-', |_| true, input),
    }])
}

fn ending(event: &Value) -> Ending {
    let result = &event["tool_result"];
    let output = text(&result["text_result_for_llm"]);
    match text(&event["tool_name"]) {
        _ if result["result_type"] != "success" => Ending::Failure(output.into()),
        "Bash" => exit(output),
        _ if output.starts_with("Output too large to read at once") => {
            Ending::Unknown(output.into())
        }
        name if name.contains('-') => Ending::Success(blocks(output, &event["tool_input"])),
        _ => Ending::Success(vec![output.into()]),
    }
}

/// The last line of a command's report is written by Copilot, not by the command.
fn exit(report: &str) -> Ending {
    let (output, last) = report.rsplit_once('\n').unwrap_or(("", report));
    let code = || {
        last.strip_prefix("<shellId: ")?
            .strip_suffix('>')?
            .split_once(" completed with exit code ")?
            .1
            .parse()
            .ok()
    };
    code().map_or_else(
        || Ending::Background(report.into()),
        |code| Ending::Exit(output.into(), code),
    )
}

/// The client joins an MCP result's blocks with no gap, and puts structured content after an empty line. JSON in a
/// sentence is no block, nor is what may be an echo of the call.
fn blocks(joined: &str, input: &Value) -> Vec<String> {
    let may_echo = scalars(input)
        .iter()
        .any(|(_, value)| text(value).contains('{'));
    let block = |(start, _): (usize, &str)| {
        let mut values = Deserializer::from_str(&joined[start..]).into_iter::<IgnoredAny>();
        values
            .next()?
            .ok()
            .filter(|_| !joined[..start].ends_with([' ', '"', '\'', '`']))?;
        let end = start + values.byte_offset();
        Some([&joined[..start], &joined[start..end], &joined[end..]])
    };
    let is_whole = serde_json::from_str::<IgnoredAny>(joined).is_ok();
    let mut braces = joined
        .match_indices('{')
        .take(MAX_BRACES)
        .filter(|_| !may_echo && !is_whole);
    let parts = braces.find_map(block).unwrap_or([joined, "", ""]);
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect()
}
