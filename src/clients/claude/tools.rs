//! What each of the client's tools does.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use hookgate_core::{Action, Call, Fields, Shell, ToolId};
use serde_json::json;

/// The limit is twice what the API allows. A name's readings grow with the square of its length.
pub const MAX_NAME_BYTES: usize = 256;

/// The call of a tool with this full name. `input` is JSON text.
pub fn call<'a>(name: &str, input: impl Into<Cow<'a, str>>) -> Result<Call<'a>> {
    ensure!(
        name.len() <= MAX_NAME_BYTES,
        "its tool_name is longer than 256 bytes"
    );
    let tool = ToolId::parse(name);
    let input = Fields::parse(input)
        .ok()
        .context("its tool_input is not an object")?;
    Ok(Call {
        id: None,
        action: action(&tool, &input),
        tool,
        possible_names: Vec::new(),
        input,
    })
}

pub fn command(command: &str) -> Result<Call<'static>> {
    call("Bash", json!({"command": command}).to_string())
}

pub fn read(path: &str) -> Result<Call<'static>> {
    call("Read", json!({"file_path": path}).to_string())
}

/// The fields of a tool's input that do not change what it does, and that a model rewords on a retry.
pub fn incidental_fields(tool: &ToolId) -> &'static [&'static str] {
    match tool.full_name() {
        "Agent" | "Bash" | "Monitor" | "PowerShell" => &["description", "timeout", "timeout_ms"],
        _ => &[],
    }
}

fn action(tool: &ToolId, input: &Fields) -> Action {
    let from = |field, action: fn(String) -> Action| {
        input.text(field).map_or(Action::Incomplete(field), action)
    };
    let optional = |field| input.text(field).map_or(Action::Other, Action::Read);
    match tool.full_name() {
        "Read" => from("file_path", Action::Read),
        "Write" => from("file_path", Action::Write),
        "Edit" | "MultiEdit" => from("file_path", Action::Edit),
        "NotebookEdit" => from("notebook_path", Action::Edit),
        "Bash" => from("command", |command| Action::Run(Shell::Posix, command)),
        "PowerShell" => from("command", |command| Action::Run(Shell::PowerShell, command)),
        // Monitor can also watch a socket, with no command.
        "Monitor" => input
            .text("command")
            .map_or(Action::Other, |command| Action::Run(Shell::Posix, command)),
        "Grep" => search(input),
        // These tools only list names, or move the session.
        "Glob" | "ReadMcpResourceDirTool" | "EnterWorktree" | "ExitWorktree" | "ExitPlanMode" => {
            Action::Other
        }
        "LSP" => optional("filePath"),
        "Workflow" => optional("scriptPath"),
        "Projects" => optional("local_path"),
        "Artifact" if input.has("out_dir") => from("out_dir", Action::Write),
        "Artifact" if !input.has("file_paths") => optional("file_path"),
        // Any other, such as ReadMcpResourceTool, is judged as an MCP tool is: by its name and its arguments.
        _ if tool.is_mcp() || may_name_file(input) => Action::CallTool,
        _ => Action::Other,
    }
}

fn may_name_file(input: &Fields) -> bool {
    input.names().any(|name| {
        let plain = name.to_lowercase();
        ["path", "file", "dir"]
            .iter()
            .any(|word| plain.contains(word))
            || ((plain == "uri" || plain == "url")
                && input.text(name).is_some_and(|url| url.starts_with("file:")))
    })
}

fn search(input: &Fields) -> Action {
    let globs = input.text("glob").unwrap_or_default();
    let globs = globs
        .split_whitespace()
        .flat_map(|word| word.split(move |c| c == ',' && !word.contains('{')));
    Action::Search {
        path: input.text("path").unwrap_or_default(),
        globs: globs
            .filter(|glob| !glob.is_empty())
            .map(str::to_owned)
            .collect(),
        file_type: input.text("type"),
    }
}
