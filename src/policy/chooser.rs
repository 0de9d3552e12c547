//! Which calls a fact, rule or limit is about.

use super::{CommandPattern, Expr, Span};
use crate::effects::Run;
use crate::protocol::Tool;

pub struct Chooser {
    /// Empty chooses every tool.
    pub tools: Vec<ToolPattern>,
    /// Empty chooses a call whatever it runs.
    pub commands: Vec<CommandPattern>,
    pub when: Option<Expr>,
    /// Of `tool`.
    pub span: Span,
}

impl Chooser {
    /// Whether the call is chosen, before `when` narrows the choice.
    pub fn concerns(&self, tool: &Tool, runs: &[Run]) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches(tool)))
            && (self.commands.is_empty() || runs.iter().any(|run| self.names(run)))
    }

    pub fn names(&self, run: &Run) -> bool {
        self.commands.iter().any(|command| command.matches(run))
    }
}

pub struct ToolPattern {
    pub server: Option<String>,
    pub name: String,
}

impl ToolPattern {
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let (server, name) = text.split_once('/').map_or((None, text), |(server, name)| (Some(server), name));
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c));
        let server_alone = name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__") && !rest.contains('*'));
        if !is_name || server == Some("") || server_alone || name.contains(".*") {
            let help =
                "Write `tool`, `server/tool` or `server/*`, with `*` as the only wildcard, and several as a list.";
            return Err((format!("`{text}` can match no tool"), help));
        }
        Ok(Self { server: server.map(Tool::spell_server), name: Tool::spell_server(name) })
    }

    pub fn matches(&self, tool: &Tool) -> bool {
        let on_server = |server: &str| {
            self.server.as_ref().is_none_or(|wanted| Tool::server_names(server).any(|name| wildcard(wanted, name)))
        };
        // `*_file` is about tools, so it must not be tried on the server's part of a full name.
        let is_full_name = self.server.is_none() && (!tool.is_mcp() || self.name.starts_with("mcp_"));
        (is_full_name && wildcard(&self.name, tool.full_name()))
            || tool.readings().any(|(server, name)| wildcard(&self.name, name) && on_server(server))
    }
}

/// Matches with `*` for any run of characters.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, later)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = later.rsplit_once('*').unwrap_or(("", later));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
