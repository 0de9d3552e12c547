//! What the client sends, as events.

use std::path::Path;

use anyhow::{Result, ensure};
use hookgate_core::{Event, Stage};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::clients::Unjudged;
use crate::clients::json_text::items;
use crate::clients::profile::events::{Envelope, text};
use crate::clients::profile::{Ending, Tool};

/// What follows the user's own words, when they name files with `@`.
const ATTACHED: &str = "\n--- Content from referenced files ---";

pub fn read(event: &Value, stage: Stage) -> Result<Vec<Event<'static>>> {
    let mut envelope = Envelope::of(event);
    if event["tool_name"] == "run_shell_command" {
        envelope.enter(&event["tool_input"]["dir_path"]);
    }
    Ok(match stage {
        Stage::BeforeCall => {
            require_exact_path(event)?;
            let other = other_spelling(event).map(|event| tool(&event));
            envelope.calls([tool(event)].into_iter().chain(other).collect(), None)?
        }
        Stage::AfterSuccess => {
            let original = event["tool_response"]["returnDisplay"]["originalContent"].as_str();
            envelope.original = original.map(str::to_owned);
            envelope.calls(vec![tool(event)], Some(&ending(event)))?
        }
        Stage::Prompt => {
            let prompt = text(&event["prompt"]);
            let (typed, attached) = prompt.split_once(ATTACHED).unwrap_or((prompt, ""));
            let paths = attached
                .lines()
                .filter_map(|line| line.strip_prefix("Content from @")?.strip_suffix(':'));
            envelope.attachments = Some(paths.map(str::to_owned).collect());
            envelope.without_call(stage, &json!({"prompt": typed}))
        }
        _ => envelope.without_call(stage, event),
    })
}

/// Where a relative path leads nowhere, `replace` edits any file whose path ends so.
fn require_exact_path(event: &Value) -> Result<()> {
    let input = &event["tool_input"];
    let path = Path::new(text(&input["file_path"]));
    let is_edit = event["tool_name"] == "replace" && input["old_string"] != "";
    ensure!(
        !is_edit || path.is_absolute() || Path::new(text(&event["cwd"])).join(path).exists(),
        Unjudged("its file_path names no file from here. Send the file's whole path.")
    );
    Ok(())
}

/// The event for the path without its `@` and its percent signs, which the client may take off.
fn other_spelling(event: &Value) -> Option<Value> {
    let path = event["tool_input"]["file_path"]
        .as_str()
        .filter(|_| event["mcp_context"].is_null())?;
    let plain = percent_decode_str(path.trim_start_matches('@')).decode_utf8_lossy();
    (plain != path).then(|| {
        let mut other = event.clone();
        other["tool_input"]["file_path"] = plain.into();
        other
    })
}

fn tool(event: &Value) -> Tool {
    let (mut input, mcp) = (event["tool_input"].clone(), &event["mcp_context"]);
    // This field only orders the calls of one turn.
    input
        .as_object_mut()
        .and_then(|input| input.shift_remove("wait_for_previous"));
    let renamed = |name, fields| Tool::renamed(name, &input, fields);
    match text(&event["tool_name"]) {
        _ if mcp.is_object() => {
            Tool::mcp(text(&mcp["server_name"]), text(&mcp["tool_name"]), &input)
        }
        "run_shell_command" => renamed("Bash", &[("is_background", "run_in_background")]),
        "read_file" => renamed("Read", &[]),
        "write_file" => renamed("Write", &[]),
        "replace" => renamed("Edit", &[("allow_multiple", "replace_all")]),
        "grep_search" => search(&input),
        "read_many_files" => {
            let globs = items(&input["include"]).iter().map(text);
            Tool::new("Grep", json!({"glob": Vec::from_iter(globs).join(" ")}))
        }
        "glob" | "list_directory" => renamed("Glob", &[("dir_path", "path")]),
        "web_fetch" => renamed("WebFetch", &[]),
        "google_web_search" => renamed("WebSearch", &[]),
        "invoke_agent" => renamed("Agent", &[("agent_name", "subagent_type")]),
        name => match name.strip_prefix("mcp_") {
            Some(joined) => Tool::joined(joined, '_', |_| true, &input),
            None => renamed(name, &[]),
        },
    }
}

/// In a `Grep`, a glob overrides the ignore files. Here only `no_ignore` does.
fn search(input: &Value) -> Tool {
    let (mut input, glob) = (input.clone(), text(&input["include_pattern"]));
    let takes_all = glob.chars().all(|c| "*/.".contains(c));
    if takes_all && input.is_object() {
        input["include_pattern"] = if input["no_ignore"] == true { "*" } else { "" }.into();
    }
    Tool::renamed(
        "Grep",
        &input,
        &[("dir_path", "path"), ("include_pattern", "glob")],
    )
}

fn ending(event: &Value) -> Ending {
    let (response, content) = (
        &event["tool_response"],
        &event["tool_response"]["llmContent"],
    );
    let parts = content
        .as_array()
        .map_or(std::slice::from_ref(content), Vec::as_slice);
    let bare = |part: &str| {
        let inner = part
            .strip_prefix("<untrusted_context>\n")
            .and_then(|rest| rest.strip_suffix("\n</untrusted_context>"));
        inner.unwrap_or(part).to_owned()
    };
    let texts: Vec<String> = parts
        .iter()
        .filter_map(|part| part.as_str().or(part["text"].as_str()))
        .map(bare)
        .collect();
    match event["tool_name"].as_str() {
        _ if !response["error"].is_null() => {
            Ending::Failure(text(&response["error"]["message"]).into())
        }
        Some("run_shell_command") if event["tool_input"]["is_background"] == true => {
            Ending::Background(texts.concat())
        }
        Some("run_shell_command") => exit(texts.concat()),
        _ => Ending::Success(texts),
    }
}

/// A command that has run to its end is reported as `Output: …`, and then some lines of the client's own.
fn exit(report: String) -> Ending {
    let parts = report
        .strip_prefix("Output: ")
        .and_then(|rest| rest.rsplit_once("\nProcess Group PGID: "));
    let Some((output, _)) = parts.filter(|(_, group)| !group.contains('\n')) else {
        return Ending::Unknown(report);
    };
    let (before, last) = output.rsplit_once('\n').unwrap_or(("", ""));
    match last.split_once(": ") {
        Some(("Exit Code", code)) => match code.parse() {
            Ok(code @ 1..) => Ending::Exit(before.into(), code),
            _ => Ending::Unknown(report),
        },
        Some(("Signal" | "Error", _)) => Ending::Unknown(report),
        Some(("Background PIDs", _)) => Ending::Background(report),
        _ => Ending::Exit(output.into(), 0),
    }
}
