//! What each of the client's tools does.

use hookgate_core::text::among;
use hookgate_core::{Action, Fields, Shell, ToolId};

/// Twice what the API allows. A name's readings grow with the square of its length.
pub const MAX_NAME_BYTES: usize = 256;

pub fn action(tool: &ToolId, input: &Fields) -> Action {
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
        // These list names, or move the session.
        "Glob" | "ReadMcpResourceDirTool" | "EnterWorktree" | "ExitWorktree" | "ExitPlanMode" => {
            Action::Other
        }
        "LSP" => optional("filePath"),
        "Workflow" => optional("scriptPath"),
        "Projects" => optional("local_path"),
        "Artifact" if input.raw("out_dir").is_some() => from("out_dir", Action::Write),
        "Artifact" if input.raw("file_paths").is_none() => optional("file_path"),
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
            || (among("uri url", &plain)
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
