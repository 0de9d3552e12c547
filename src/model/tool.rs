//! A tool's name, and the patterns that choose tools.

use serde_json::Value;

use super::text::wildcard;

#[derive(Clone)]
pub struct ToolId {
    full_name: String,
    /// For an MCP tool, each server and name that its full name may stand for, the plainest first.
    readings: Vec<(String, String)>,
}

impl ToolId {
    pub fn new(full_name: &str, readings: Vec<(String, String)>) -> Self {
        Self {
            full_name: full_name.to_owned(),
            readings,
        }
    }

    /// As the log keeps it.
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

/// How policies and the log spell tools. A client supplies it.
pub trait ToolNames: Sync {
    fn parse(&self, full_name: &str) -> ToolId;
    fn full_name(&self, server: &str, name: &str) -> String;
    /// A configured name as it stands in a full one. `*` is kept for patterns.
    fn spell(&self, name: &str) -> String;
    /// Whether a pattern starts as the full names of MCP tools do.
    fn starts_full_name(&self, pattern: &str) -> bool;
    /// Whether it is the start of a full name, up to the server.
    fn is_server_alone(&self, pattern: &str) -> bool;
    fn built_ins(&self) -> &'static [&'static str];
    /// The built-in tools that run commands.
    fn shells(&self) -> &'static [&'static str];

    fn is_built_in(&self, name: &str) -> bool {
        self.built_ins().contains(&name)
    }
}

pub struct ToolPattern {
    pub server: Option<String>,
    pub name: String,
    /// `name` holds the server too.
    pub is_full_name: bool,
    /// A server that only may be the one named is not chosen, since its word would earn a fact.
    pub is_strict: bool,
}

impl ToolPattern {
    pub fn parse(text: &str, names: &dyn ToolNames) -> Result<Self, (String, &'static str)> {
        let (server, name) = text
            .split_once('/')
            .map_or((None, text), |(server, name)| (Some(server), name));
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c));
        if !is_name || server == Some("") || names.is_server_alone(name) || name.contains(".*") {
            let help = "Write `tool`, `server/tool` or `server/*`, with `*` as the only wildcard, and several as a list.";
            return Err((format!("`{text}` can match no tool"), help));
        }
        let is_full_name = server.is_none() && names.starts_full_name(name);
        Ok(Self {
            server: server.map(|server| names.spell(server)),
            name: names.spell(name),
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
