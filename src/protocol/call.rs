//! A tool call and how it ended.

use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::event::Fields;

/// Longer values are hashed as they came, without a parsed copy.
const MAX_CANONICAL_BYTES: usize = 1 << 20;

pub struct Call<'a> {
    pub id: Option<String>,
    pub tool: Tool,
    pub input: Fields<'a>,
    pub(super) raw_input: &'a RawValue,
}

impl Call<'_> {
    pub fn input_json(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.raw_input.get())
    }

    /// The tool and its main argument, for a person.
    pub fn summary(&self) -> String {
        let main = ["command", "file_path", "notebook_path"].iter().find_map(|name| self.input.text(name));
        let json = || self.input_json().map(|input| input.to_string()).unwrap_or_default();
        format!("{} {}", self.tool.name(), main.filter(|_| !self.tool.is_mcp()).unwrap_or_else(json))
    }

    /// Equal for the same tool and input, however the JSON was spaced or its keys ordered.
    pub fn fingerprint(&self) -> String {
        let mut hasher = Sha256::new_with_prefix(Value::from(self.tool.full_name()).to_string());
        for (name, raw) in &self.input.0 {
            hasher.update(Value::from(name.as_str()).to_string());
            let small = Some(raw.get()).filter(|json| json.len() <= MAX_CANONICAL_BYTES);
            match small.and_then(|json| serde_json::from_str::<Value>(json).ok()) {
                Some(mut value) => {
                    value.sort_all_objects();
                    hasher.update(value.to_string());
                }
                None => hasher.update(raw.get()),
            }
        }
        hex::encode(&hasher.finalize()[..16])
    }
}

/// A tool's name: `Write`, or `mcp__support__process_refund`.
#[derive(Clone)]
pub struct Tool(String);

impl Tool {
    pub fn new(full_name: String) -> Self {
        Self(full_name)
    }

    pub fn full_name(&self) -> &str {
        &self.0
    }

    /// The name without its server.
    pub fn name(&self) -> &str {
        self.readings().next().map_or(&self.0, |(_, name)| name)
    }

    pub fn is_built_in(name: &str) -> bool {
        Self::built_ins().any(|built_in| built_in == name)
    }

    pub fn built_ins() -> impl Iterator<Item = &'static str> {
        "Agent Bash Edit Glob Grep Monitor NotebookEdit PowerShell Read WebFetch WebSearch Write".split(' ')
    }

    pub fn is_mcp(&self) -> bool {
        self.readings().next().is_some()
    }

    /// Each way to split an MCP name into server and tool. There are several when either holds `__`.
    pub fn readings(&self) -> impl Iterator<Item = (&str, &str)> {
        let rest = self.0.strip_prefix("mcp__").unwrap_or("");
        (1..rest.len()).filter_map(move |at| Some((rest.get(..at)?, rest.get(at..)?.strip_prefix("__")?)))
    }

    /// The names that a server may have been given: its own, or, in `plugin_<plugin>_<server>`, any ending.
    pub fn server_names(server: &str) -> impl Iterator<Item = &str> {
        let in_plugin = server.strip_prefix("plugin_").unwrap_or("");
        [server].into_iter().chain(in_plugin.match_indices('_').map(move |(at, _)| &in_plugin[at + 1..]))
    }

    /// A configured server name as the client spells it in tool names. `*` is kept for patterns.
    pub fn spell_server(name: &str) -> String {
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "-*".contains(c) { c } else { '_' }).collect()
    }
}

pub enum Outcome<'a> {
    Success(&'a RawValue),
    Failure(String),
}

impl Outcome<'_> {
    /// What expressions see as `result`: the first text block that is a JSON object or array, else the text.
    pub fn result(&self) -> Option<Value> {
        let Self::Success(response) = self else { return None };
        let response: Value = serde_json::from_str(response.get()).ok()?;
        let texts: Vec<&str> = match &response {
            Value::String(text) => vec![text],
            Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => {
                blocks.iter().filter_map(|block| block["text"].as_str()).collect()
            }
            _ => return Some(response),
        };
        let structured =
            |text: &&str| serde_json::from_str(text).ok().filter(|v: &Value| v.is_object() || v.is_array());
        Some(texts.iter().find_map(structured).unwrap_or_else(|| texts.join("\n").into()))
    }

    /// The text that an Edit or Write found in its file.
    pub fn original_file(&self) -> Option<String> {
        let Self::Success(response) = self else { return None };
        Fields::parse(response.get()).ok()?.text("originalFile")
    }

    /// Whether a command really ran to its end with exit code 0. The client also reports success for one that
    /// went to the background, and for a failure that it explains, such as grep's "no match".
    pub fn is_clean_exit(&self, call: &Call) -> bool {
        let Self::Success(response) = self else { return false };
        let response = Fields::parse(response.get()).unwrap_or_default();
        let is_set = |name| response.get::<Value>(name).is_some_and(|value| !value.is_null() && value != false);
        call.tool.full_name() != "Monitor"
            && call.input.get("run_in_background") != Some(true)
            && !["backgroundTaskId", "interrupted", "returnCodeInterpretation"].into_iter().any(is_set)
    }

    /// The client reports a result over its size cap as a success, with a notice in the result's place.
    pub fn is_cut_off(&self) -> bool {
        matches!(self, Self::Success(response)
            if response.get().starts_with("\"Error: ") && response.get().contains("exceeds maximum allowed tokens"))
    }
}
