//! A tool's name, and the patterns that choose tools. Policies and the log name tools as Claude Code does.

use serde_json::Value;

use crate::text::wildcard;

const MCP_PREFIX: &str = "mcp__";
const SEPARATOR: &str = "__";
pub const BUILT_INS: &[&str] = &[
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
];
/// The built-in tools that run commands.
pub const SHELLS: &[&str] = &["Bash", "Monitor", "PowerShell"];

#[derive(Clone)]
pub struct ToolId {
    full_name: String,
    /// For an MCP tool, each server and name that its full name may stand for, the plainest first.
    readings: Vec<(String, String)>,
}

impl ToolId {
    /// A name splits in several ways when the server's or the tool's holds the separator.
    pub fn parse(full_name: &str) -> Self {
        let rest = full_name.strip_prefix(MCP_PREFIX).unwrap_or("");
        let splits = (1..rest.len())
            .filter_map(|at| Some((rest.get(..at)?, rest.get(at..)?.strip_prefix(SEPARATOR)?)));
        let readings = splits.flat_map(|(server, name)| {
            server_names(server).map(move |server| (server, name.to_owned()))
        });
        Self {
            full_name: full_name.to_owned(),
            readings: readings.collect(),
        }
    }

    /// The name as the log keeps it.
    pub fn full_name(&self) -> &str {
        &self.full_name
    }

    /// The name without its server.
    pub fn name(&self) -> &str {
        self.readings
            .first()
            .map_or(&self.full_name, |(_, name)| name)
    }

    pub fn server(&self) -> Option<&str> {
        self.readings.first().map(|(server, _)| server.as_str())
    }

    pub fn is_mcp(&self) -> bool {
        !self.readings.is_empty()
    }

    /// A call of this tool, with its input exact.
    pub fn with_input(&self, input: &Value) -> String {
        if input.is_null() {
            self.name().to_owned()
        } else {
            format!("{} {input}", self.name())
        }
    }
}

pub fn full_name(server: &str, name: &str) -> String {
    format!("{MCP_PREFIX}{server}{SEPARATOR}{name}")
}

/// A configured name as it stands in a full one. `*` is kept for patterns.
pub fn spell(name: &str) -> String {
    name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c),
        "_",
    )
}

pub fn is_built_in(name: &str) -> bool {
    BUILT_INS.contains(&name)
}

/// Whether the pattern is the start of a full name, up to the server.
fn is_server_alone(pattern: &str) -> bool {
    pattern
        .strip_prefix(MCP_PREFIX)
        .is_some_and(|rest| !rest.contains(SEPARATOR) && !rest.contains('*'))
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

pub struct ToolPattern {
    pub server: Option<String>,
    pub name: String,
    /// With this set, `name` holds the server too.
    pub is_full_name: bool,
    /// A server that only may be the one named is not chosen, since its word would earn a fact.
    pub is_strict: bool,
}

impl ToolPattern {
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let (server, name) = text
            .split_once('/')
            .map_or((None, text), |(server, name)| (Some(server), name));
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c));
        if !is_name || server == Some("") || is_server_alone(name) || name.contains(".*") {
            let help = "Write `tool`, `server/tool` or `server/*`, with `*` as the only wildcard, and several as a list.";
            return Err((format!("`{text}` can match no tool"), help));
        }
        let is_full_name = server.is_none() && name.starts_with("mcp_");
        Ok(Self {
            server: server.map(spell),
            name: spell(name),
            is_full_name,
            is_strict: false,
        })
    }

    pub fn matches(&self, tool: &ToolId) -> bool {
        let is_reading = |(server, name): &(String, String)| {
            wildcard(&self.name, name) && self.chooses_server(server)
        };
        // `*_file` is about tools, so it must not be tried on the server's part of a full name.
        let is_about_whole = self.is_full_name || (self.server.is_none() && !tool.is_mcp());
        (is_about_whole && wildcard(&self.name, tool.full_name()))
            || tool.readings.iter().any(is_reading)
    }

    pub fn chooses_server(&self, server: &str) -> bool {
        let Some(wanted) = &self.server else {
            return true;
        };
        // An id hides which server it is, so the tool's own name has to tell.
        let may_be_hidden = || is_id(server) && !is_id(wanted) && !self.name.contains('*');
        wildcard(wanted, server)
            || (!self.is_strict && (wildcard(&plain(wanted), &plain(server)) || may_be_hidden()))
    }
}

/// A server's name without what differs by who spells it: case, and what stands between the words.
fn plain(server: &str) -> String {
    let words = server.split(['-', '_']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// A UUID, under which a client may connect a server in place of its name.
fn is_id(server: &str) -> bool {
    server.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && server.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
