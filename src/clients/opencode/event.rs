//! What the plugin sends, as events: a hook's name with its `input` and `output`, and what it has looked up.

use anyhow::Result;
use hookgate_core::{Event, Stage, tool};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::clients::json_text::items;
use crate::clients::profile::events::{Envelope, text};
use crate::clients::profile::{Ending, Tool, patch};

/// How the client's own words start, where it has stopped a call.
const STOPS: [&str; 3] = [
    "Tool execution aborted",
    "The user rejected",
    "The user has specified a rule",
];

pub fn read(event: &Value, stage: Stage) -> Result<Vec<Event<'static>>> {
    let (input, output) = (&event["input"], &event["output"]);
    let (kind, about) = (text(&input["event"]["type"]), &input["event"]["properties"]);
    let session = text(if stage == Stage::Stop {
        &about["sessionID"]
    } else {
        &input["sessionID"]
    });
    let mut envelope = Envelope {
        session: event["root"].as_str().unwrap_or(session),
        cwd: event["directory"].as_str().map(str::to_owned),
        ..Envelope::default()
    };
    let is_subagent = envelope.session != session || about["info"]["parentID"].is_string();
    let state = &about["part"]["state"];
    let (call, arguments, ending) = match (stage, kind) {
        (Stage::BeforeCall, _) => (input, &output["args"], None),
        (Stage::AfterSuccess, _) => (input, &input["args"], Some(ending(input, output))),
        (_, "message.part.updated") if state["status"] == "error" => (
            &about["part"],
            &state["input"],
            Some(failure(text(&state["error"]))),
        ),
        (Stage::Prompt, _) => return Ok(prompt(envelope, items(&output["parts"]), is_subagent)),
        _ if is_subagent => return Ok(Vec::new()),
        (_, "session.created") => return Ok(envelope.without_call(Stage::Start, event)),
        (_, "session.idle") => return Ok(envelope.without_call(Stage::Stop, event)),
        _ => return Ok(Vec::new()),
    };
    envelope.call_id = call["callID"].as_str();
    if call["tool"] == "bash" {
        envelope.enter(&arguments["workdir"]);
    }
    envelope.calls(
        tools(text(&call["tool"]), arguments, &event["servers"])?,
        ending.as_ref(),
    )
}

/// A message with nothing that the user has typed or attached is the client's own, or the plugin's. A subagent's task
/// attaches files too.
fn prompt(mut envelope: Envelope, parts: &[Value], is_subagent: bool) -> Vec<Event<'static>> {
    let typed = parts.iter().filter(|part| part["synthetic"] != true);
    let typed = Vec::from_iter(typed.filter_map(|part| part["text"].as_str()));
    let path = |part: &Value| {
        let path = text(&part["url"])
            .strip_prefix("file://")?
            .split('?')
            .next()?;
        Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
    };
    let files = parts.iter().filter(|part| part["type"] == "file");
    let paths = Vec::from_iter(
        files.filter_map(|part| path(part).or(part["source"]["path"].as_str().map(str::to_owned))),
    );
    if (is_subagent || typed.is_empty()) && paths.is_empty() {
        return Vec::new();
    }
    (envelope.attachments, envelope.is_relayed) = (Some(paths), is_subagent);
    envelope.without_call(Stage::Prompt, &json!({"prompt": typed.join("\n")}))
}

fn tools(name: &str, input: &Value, servers: &Value) -> Result<Vec<Tool>> {
    const FILE: &[(&str, &str)] = &[
        ("filePath", "file_path"),
        ("oldString", "old_string"),
        ("newString", "new_string"),
        ("replaceAll", "replace_all"),
    ];
    let renamed = |name, fields| Tool::renamed(name, input, fields);
    let may_be_server = |name: &str| {
        let is_it = |server: &Value| tool::spell(text(server)) == name;
        servers
            .as_array()
            .is_none_or(|servers| servers.iter().any(is_it))
    };
    Ok(vec![match name {
        "apply_patch" => return patch::tools(text(&input["patchText"])),
        "bash" => renamed("Bash", &[]),
        "read" => renamed("Read", FILE),
        "write" => renamed("Write", FILE),
        "edit" => renamed("Edit", FILE),
        "grep" => renamed("Grep", &[("include", "glob")]),
        "glob" => renamed("Glob", &[]),
        "task" => renamed("Agent", &[]),
        "webfetch" => renamed("WebFetch", &[]),
        "websearch" => renamed("WebSearch", &[]),
        _ => Tool::joined(name, '_', may_be_server, input),
    }])
}

fn ending(call: &Value, output: &Value) -> Ending {
    let printed = text(&output["output"]).to_owned();
    match output["metadata"]["exit"].as_i64() {
        _ if output["content"].is_array() => Ending::of_mcp(output),
        _ if call["tool"] != "bash" => Ending::Success(vec![printed]),
        Some(code) => Ending::Exit(printed, code),
        None => Ending::Unknown(printed),
    }
}

fn failure(error: &str) -> Ending {
    match STOPS.iter().any(|words| error.starts_with(words)) {
        true => Ending::Stopped(error.into()),
        false => Ending::Failure(error.into()),
    }
}
