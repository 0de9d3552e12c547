//! What a tool gave back.

use hookgate_core::{Call, Fields, Response, json};
use serde_json::Value;
use serde_json::value::RawValue;

use super::record::Notes;
use super::tasks;

const MAX_NOTICE_BYTES: usize = 8 << 10;

pub struct ToolResponse<'a> {
    json: &'a str,
    runs_in_background: bool,
    notes: Notes,
}

impl<'a> ToolResponse<'a> {
    pub fn new(json: &'a RawValue, call: &Call, notes: Notes) -> Self {
        let runs_in_background =
            call.tool.full_name() == "Monitor" || call.input.get("run_in_background") == Some(true);
        Self {
            json: json.get(),
            runs_in_background,
            notes,
        }
    }

    fn is_set(&self, field: &str) -> bool {
        let value = Fields::parse(self.json)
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

impl Response for ToolResponse<'_> {
    /// The first text block that is a JSON object or array, else the text.
    fn result(&self) -> Option<Value> {
        let response = json::parse(self.json)
            .ok()
            .filter(|_| !self.notes.is_unknown)?;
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
        let structured = |text: &&str| {
            let json = Some(*text).filter(|text| text.trim_start().starts_with(['{', '[']))?;
            json::parse(json).ok()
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

    fn emptied(&self) -> Option<Value> {
        fn empty(value: &mut Value) {
            match value {
                Value::String(text) => text.clear(),
                Value::Array(items) => items.iter_mut().for_each(empty),
                // The client discards a replacement in which these are not one of its own words.
                Value::Object(fields) => (fields.iter_mut())
                    .filter(|(name, _)| !["type", "mode", "status"].contains(&name.as_str()))
                    .for_each(|(_, field)| empty(field)),
                _ => {}
            }
        }
        let mut whole = self.whole().ok()?;
        empty(&mut whole);
        Some(whole)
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
        let Ok(fields) = Fields::parse(self.json) else {
            return self.notes.original.clone();
        };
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
