//! What a tool gave back.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Call, Fields, Response};

pub struct ToolResponse<'a> {
    json: &'a str,
    runs_in_background: bool,
}

impl<'a> ToolResponse<'a> {
    pub fn new(json: &'a RawValue, call: &Call) -> Self {
        let runs_in_background =
            call.tool.full_name() == "Monitor" || call.input.get("run_in_background") == Some(true);
        Self {
            json: json.get(),
            runs_in_background,
        }
    }

    fn is_set(&self, field: &str) -> bool {
        let value = Fields::parse(self.json)
            .ok()
            .and_then(|fields| fields.get::<Value>(field));
        value.is_some_and(|value| !value.is_null() && value != false)
    }
}

impl Response for ToolResponse<'_> {
    /// The first text block that is a JSON object or array, else the text.
    fn result(&self) -> Option<Value> {
        // The client reports a result over its size cap as a success, with a notice in the result's place.
        if self.json.starts_with("\"Error: ")
            && self.json.contains("exceeds maximum allowed tokens")
        {
            return None;
        }
        let response: Value = serde_json::from_str(self.json).ok()?;
        let texts: Vec<&str> = match &response {
            Value::String(text) => vec![text],
            Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect(),
            _ => return Some(response),
        };
        // The result itself comes later, in a notification.
        let is_notice = |text: &&str| {
            text.starts_with("MCP tool \"") && text.contains("moved to the background as task")
        };
        if texts.first().is_some_and(is_notice) {
            return None;
        }
        let structured = |text: &&str| {
            serde_json::from_str(text)
                .ok()
                .filter(|v: &Value| v.is_object() || v.is_array())
        };
        Some(
            texts
                .iter()
                .find_map(structured)
                .unwrap_or_else(|| texts.join("\n").into()),
        )
    }

    fn whole(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.json)
    }

    fn is_in_background(&self) -> bool {
        self.runs_in_background || self.is_set("backgroundTaskId")
    }

    fn original_text(&self) -> Option<String> {
        Fields::parse(self.json).ok()?.text("originalFile")
    }

    /// The client also reports success for a command that went to the background, and for a failure that it
    /// explains, such as grep's "no match".
    fn is_clean_exit(&self) -> bool {
        !self.is_in_background()
            && !self.is_set("interrupted")
            && !self.is_set("returnCodeInterpretation")
    }
}
