//! What a tool gave back.

use std::borrow::Cow;

use hookgate_core::{Call, Fields, Response, json};
use serde_json::Value;

use super::tasks;

const MAX_NOTICE_BYTES: usize = 8 << 10;

pub struct ToolResponse<'a> {
    json: Cow<'a, str>,
    runs_in_background: bool,
    is_unknown: bool,
}

impl<'a> ToolResponse<'a> {
    pub fn new(json: Cow<'a, str>, call: &Call, is_unknown: bool) -> Self {
        let runs_in_background =
            call.tool.full_name() == "Monitor" || call.input.get("run_in_background") == Some(true);
        Self {
            json,
            runs_in_background,
            is_unknown,
        }
    }

    fn is_set(&self, field: &str) -> bool {
        let value = Fields::parse(&*self.json)
            .ok()
            .and_then(|fields| fields.get::<Value>(field));
        value.is_some_and(|value| !value.is_null() && value != false)
    }
}

fn texts(response: &Value) -> Option<Vec<&str>> {
    match response {
        Value::String(text) => Some(vec![text]),
        Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => Some(
            blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect(),
        ),
        _ => None,
    }
}

/// The first text that is a JSON object or array, else all the texts.
pub fn result_of(texts: &[&str]) -> Value {
    let structured = |text: &&str| {
        let json = Some(*text).filter(|text| text.trim_start().starts_with(['{', '[']))?;
        json::parse(json).ok()
    };
    texts
        .iter()
        .find_map(structured)
        .unwrap_or_else(|| texts.join("\n").into())
}

impl Response for ToolResponse<'_> {
    fn result(&self) -> Option<Value> {
        let response = json::parse(&self.json).ok().filter(|_| !self.is_unknown)?;
        let Some(texts) = texts(&response) else {
            return Some(response);
        };
        let first = texts.first().copied().unwrap_or("");
        // The client reports a result over its size cap as a success, with a notice in the result's place.
        let is_cut_off =
            first.starts_with("Error: ") && first.contains("exceeds maximum allowed tokens");
        if is_cut_off || tasks::in_notice(first).is_some() {
            return None;
        }
        Some(result_of(&texts))
    }

    fn whole(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.json)
    }

    fn is_in_background(&self) -> bool {
        self.runs_in_background || self.is_set("backgroundTaskId")
    }

    fn task(&self) -> Option<String> {
        let response = (self.json.len() < MAX_NOTICE_BYTES).then(|| self.whole().ok())??;
        match texts(&response)?[..] {
            [text] => tasks::in_notice(text).map(str::to_owned),
            _ => None,
        }
    }

    fn original_text(&self) -> Option<String> {
        let fields = Fields::parse(&*self.json).ok()?;
        let is_new = || fields.text("type").is_some_and(|kind| kind == "create");
        fields
            .text("originalFile")
            .or_else(|| is_new().then(String::new))
    }

    /// The client also reports success for a command that went to the background, and for a failure that it
    /// explains, such as grep's "no match".
    fn is_clean_exit(&self) -> bool {
        !self.is_in_background()
            && !self.is_set("interrupted")
            && !self.is_set("returnCodeInterpretation")
    }
}
