//! The client's tools: their names, and what each does.

use super::ClaudeCode;
use crate::model::text::among;
use crate::model::{Action, Fields, Shell, ToolId, ToolNames};

const MCP_PREFIX: &str = "mcp__";
const SEPARATOR: &str = "__";
/// Twice what the API allows. A name's readings grow with the square of its length.
pub const MAX_NAME_BYTES: usize = 256;

impl ToolNames for ClaudeCode {
    /// A name splits in several ways when the server's or the tool's holds the separator.
    fn parse(&self, full_name: &str) -> ToolId {
        let rest = full_name.strip_prefix(MCP_PREFIX).unwrap_or("");
        let splits = (1..rest.len())
            .filter_map(|at| Some((rest.get(..at)?, rest.get(at..)?.strip_prefix(SEPARATOR)?)));
        let readings = splits.flat_map(|(server, name)| {
            server_names(server).map(move |server| (server, name.to_owned()))
        });
        ToolId::new(full_name, readings.collect())
    }

    fn full_name(&self, server: &str, name: &str) -> String {
        format!("{MCP_PREFIX}{server}{SEPARATOR}{name}")
    }

    fn spell(&self, name: &str) -> String {
        name.chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || "-*".contains(c) {
                    c
                } else {
                    '_'
                }
            })
            .collect()
    }

    fn starts_full_name(&self, pattern: &str) -> bool {
        pattern.starts_with("mcp_")
    }

    fn is_server_alone(&self, pattern: &str) -> bool {
        pattern
            .strip_prefix(MCP_PREFIX)
            .is_some_and(|rest| !rest.contains(SEPARATOR) && !rest.contains('*'))
    }

    fn built_ins(&self) -> &'static [&'static str] {
        &[
            "Agent",
            "Bash",
            "Edit",
            "Glob",
            "Grep",
            "Monitor",
            "NotebookEdit",
            "PowerShell",
            "Read",
            "WebFetch",
            "WebSearch",
            "Write",
        ]
    }

    fn shells(&self) -> &'static [&'static str] {
        &["Bash", "Monitor", "PowerShell"]
    }
}

/// The names that a server may have been given: its own; in `plugin_<plugin>_<server>`, any ending; and a
/// connector's title, also as a server of that name would be spelled.
fn server_names(server: &str) -> impl Iterator<Item = String> {
    let in_plugin = server.strip_prefix("plugin_").unwrap_or("");
    let endings = in_plugin
        .match_indices('_')
        .map(|(at, _)| &in_plugin[at + 1..]);
    let connector = server.strip_prefix("claude_ai_");
    // A second connector of one title is `Stripe (2)`.
    let unnumbered = connector
        .and_then(|title| title.rsplit_once('_'))
        .filter(|(_, number)| number.len() == 1 && number.parse::<u8>().is_ok())
        .map(|(title, _)| title);
    let titles = connector.into_iter().chain(unnumbered).flat_map(|title| {
        let lower = title.to_lowercase();
        [title.to_owned(), lower.replace('_', "-"), lower]
    });
    [server]
        .into_iter()
        .chain(endings)
        .map(str::to_owned)
        .chain(titles)
}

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
