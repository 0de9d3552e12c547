//! The text that a file tool adds.

use std::collections::HashMap;
use std::fs;

use hookgate_core::{Access, Effects, Event, EventKind};
use serde_json::Value;

/// Fields that hold the text to be written, and the text that it replaces, in lower case and without `_`.
const NEW: &[&str] = &[
    "content",
    "contents",
    "filecontent",
    "filetext",
    "text",
    "newstring",
    "newtext",
    "newstr",
    "newsource",
    "replace",
    "replacement",
];
const OLD: &[&str] = &["oldstring", "oldtext", "oldstr", "find"];
/// A larger file is not read, so every line that is written to it counts as added.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The lines of the new text that the text it replaces does not have.
pub fn lines(event: &Event, effects: &Effects) -> String {
    let written = effects
        .touches
        .iter()
        .find(|touch| touch.access == Access::Write);
    let (Some(call), Some(written), false) = (event.call(), written, effects.is_command) else {
        return String::new();
    };
    let (mut new, mut old) = (Vec::new(), Vec::new());
    collect(
        "",
        call.input.to_json().unwrap_or_default(),
        &mut new,
        &mut old,
    );
    if old.is_empty() {
        let is_readable = |file: fs::Metadata| file.is_file() && file.len() <= MAX_FILE_BYTES;
        old.extend(match &event.kind {
            EventKind::After(_, outcome) => outcome
                .response()
                .and_then(|response| response.original_text()),
            _ if written.path.metadata().is_ok_and(is_readable) => {
                hookgate_host::read_text(&written.path).ok()
            }
            _ => None,
        });
    }
    let mut counts = HashMap::<&str, usize>::new();
    for line in old.iter().flat_map(|text| text.split_inclusive('\n')) {
        *counts.entry(line_text(line)).or_default() += 1;
    }
    let new = new.join("\n");
    let is_added = |line: &&str| match counts.get_mut(line_text(line)) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    new.split_inclusive('\n').filter(is_added).collect()
}

fn line_text(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n'])
}

fn collect(name: &str, value: Value, new: &mut Vec<String>, old: &mut Vec<String>) {
    match value {
        Value::String(text) if NEW.contains(&name) => new.push(text),
        Value::String(text) if OLD.contains(&name) => old.push(text),
        Value::Array(items) => items
            .into_iter()
            .for_each(|item| collect(name, item, new, old)),
        Value::Object(fields) => fields.into_iter().for_each(|(name, field)| {
            collect(&name.to_lowercase().replace('_', ""), field, new, old)
        }),
        _ => {}
    }
}
