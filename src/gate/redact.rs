//! What may be written to the log: no file contents, no secret value, and no masked field.

use std::cell::RefCell;
use std::collections::BTreeMap;

use hookgate_core::policy::Policy;
use hookgate_core::{Access, Call, Effects, each_scalar, text};
use serde_json::{Value, json};

use crate::secrets::Secrets;

const MASK: &str = "***";
const MAX_TEXT_CHARS: usize = 4000;
/// A longer text in a result is a document, and no id or status.
const MAX_SUMMARY_CHARS: usize = 100;
const MAX_ITEMS: usize = 50;
const MAX_SUMMARY_VALUES: usize = 100;

/// Fields that hold a file's text, in lower case and without `_`.
const CONTENTS: &[&str] = &[
    "content",
    "contents",
    "filecontent",
    "filetext",
    "oldstring",
    "newstring",
    "oldtext",
    "newtext",
    "oldstr",
    "newstr",
    "newsource",
    "edits",
    "patch",
    "diff",
    "stdout",
    "stderr",
];
/// These fields also hold a file's text, if the tool names a file.
const CONTENTS_BESIDE_A_PATH: &[&str] = &[
    "text",
    "data",
    "body",
    "code",
    "lines",
    "value",
    "repl",
    "replacement",
    "needle",
];

pub struct Redactor<'a> {
    secrets: &'a Secrets<'a>,
    masks: &'a [String],
    /// The values masked so far, which reasons and errors may quote.
    hidden: RefCell<Vec<String>>,
}

impl<'a> Redactor<'a> {
    pub fn new(secrets: &'a Secrets<'a>, policy: &'a Policy) -> Self {
        Self {
            secrets,
            masks: &policy.log.mask,
            hidden: RefCell::default(),
        }
    }

    pub fn input(&self, call: &Call, effects: &Effects) -> Value {
        let is_content = |name: &str| {
            let name = name.to_lowercase().replace('_', "");
            let is_file_tool = !effects.touches.is_empty()
                || !call.tool.is_mcp()
                || call.tool.name().contains("file");
            (is_file_tool && CONTENTS.contains(&name.as_str()))
                || (!effects.touches.is_empty() && CONTENTS_BESIDE_A_PATH.contains(&name.as_str()))
        };
        let mut input = json!({});
        for name in call.input.names() {
            input[name] = match call.command().filter(|command| {
                effects.is_command && call.input.text(name).as_deref() == Some(command)
            }) {
                _ if is_content(name) => "(not logged)".into(),
                Some(command) => command_line(command, effects, self.secrets).into(),
                None => call.input.get(name).unwrap_or_default(),
            };
        }
        self.clean(&mut input, "input", &is_content);
        input
    }

    /// The caller's context, masked. An empty one becomes `null`, which the log leaves out.
    pub fn context(&self, context: &Value) -> Value {
        if context.as_object().is_none_or(serde_json::Map::is_empty) {
            return Value::Null;
        }
        let mut context = context.clone();
        self.clean(&mut context, "context", &|_| false);
        context
    }

    /// The short fields of a result. Tools that are not about records have no summary.
    pub fn summary(&self, call: Option<&Call>, effects: &Effects, result: &Value) -> Value {
        let mut summary = result.clone();
        self.clean(&mut summary, "result", &|_| false);
        match summary {
            _ if call.is_some_and(|call| !reports_records(call, effects)) => Value::Null,
            Value::Object(_) | Value::Array(_) => {
                short_fields(summary, &mut { MAX_SUMMARY_VALUES }).unwrap_or_default()
            }
            Value::Number(_) | Value::Bool(_) => summary,
            _ => Value::Null,
        }
    }

    /// The start of an error, or of a result that is only text.
    pub fn words(&self, call: &Call, effects: &Effects, words: &str) -> Value {
        if reports_records(call, effects) {
            text::brief(&self.text(words)).into()
        } else {
            Value::Null
        }
    }

    /// Hides only secret values, and cuts nothing. The person who is asked for a grant must see all the rest.
    pub fn whole(&self, mut value: Value) -> Value {
        each_scalar(&mut value, &mut |scalar| {
            if let Value::String(text) = scalar {
                *text = self.secrets.hide(text);
            }
        });
        value
    }

    /// Masks a recorded event and cuts nothing, also inside results that are JSON in a text.
    pub fn mask_record(&self, event: &mut Value) {
        let mask = |value: &mut Value, path: &str| self.mask(value, path, &|_| false, usize::MAX);
        crate::clients::claude::record::input_mut(event)
            .into_iter()
            .for_each(|input| mask(input, "input"));
        each_scalar(event, &mut |scalar| {
            let inner = scalar
                .as_str()
                .filter(|_| !self.masks.is_empty())
                .and_then(|text| serde_json::from_str::<Value>(text).ok());
            if let Some(mut inner) = inner.filter(|inner| inner.is_object() || inner.is_array()) {
                mask(&mut inner, "result");
                *scalar = inner.to_string().into();
            }
        });
        each_scalar(event, &mut |scalar| {
            *scalar = scalar
                .as_str()
                .map_or_else(|| scalar.clone(), |text| self.text(text).into())
        });
    }

    /// Learns the masked values in something that is not logged itself.
    pub fn learn(&self, value: &Value) {
        if !self.masks.is_empty() {
            self.clean(&mut value.clone(), "result", &|_| false);
        }
    }

    /// Text without secret values, and without the masked values that have been seen.
    pub fn text(&self, text: &str) -> String {
        self.hidden
            .borrow()
            .iter()
            .fold(self.secrets.hide(text), |text, hidden| {
                text.replace(hidden, MASK)
            })
    }

    /// Masks, first by name and then wherever else a masked value stands.
    fn clean(&self, value: &mut Value, path: &str, is_content: &dyn Fn(&str) -> bool) {
        self.mask(value, path, is_content, MAX_ITEMS);
        each_scalar(value, &mut |scalar| {
            if let Value::String(text) = scalar {
                *text = self.text(text);
                if let Some((cut, _)) = text.char_indices().nth(MAX_TEXT_CHARS) {
                    text.replace_range(cut.., "…");
                }
            }
        });
    }

    fn mask(
        &self,
        value: &mut Value,
        path: &str,
        is_content: &dyn Fn(&str) -> bool,
        max_items: usize,
    ) {
        if self.masks.iter().any(|mask| {
            path.strip_suffix(&mask.to_lowercase())
                .is_some_and(|start| start.ends_with('.') || start.is_empty())
        }) {
            each_scalar(value, &mut |scalar| {
                let text = scalar
                    .as_str()
                    .map_or_else(|| scalar.to_string(), str::to_owned);
                // A shorter value would be found all over ordinary words and numbers.
                self.hidden.borrow_mut().extend(
                    (text.len() > 3 && !scalar.is_boolean() && !scalar.is_null()).then_some(text),
                );
            });
            *value = MASK.into();
        } else if let Value::Object(fields) = value {
            for (name, field) in fields {
                match is_content(name) {
                    true => *field = "(not logged)".into(),
                    false => self.mask(
                        field,
                        &format!("{path}.{}", name.to_lowercase()),
                        is_content,
                        max_items,
                    ),
                }
            }
        } else if let Value::Array(items) = value {
            if items.len() > max_items {
                let more = items.split_off(max_items).len();
                items.push(format!("(and {more} more)").into());
            }
            items
                .iter_mut()
                .for_each(|item| self.mask(item, path, is_content, max_items));
        }
    }
}

/// Keeps the short values at any depth, as many as there is room for. A record's own fields come before those nested in
/// it.
fn short_fields(value: Value, room: &mut usize) -> Option<Value> {
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    let kept: Value = match value {
        Value::Object(mut fields) => {
            fields.retain(|name, field| {
                !CONTENTS.contains(&name.as_str())
                    && (is_nested(field) || !["text", "data", "body"].contains(&name.as_str()))
            });
            let mut order: Vec<_> = fields.into_iter().enumerate().collect();
            order.sort_by_key(|(_, (_, field))| is_nested(field));
            let shorten =
                |(index, (name, field))| Some((index, (name, short_fields(field, room)?)));
            let kept: BTreeMap<usize, (String, Value)> =
                order.into_iter().filter_map(shorten).collect();
            kept.into_values().collect()
        }
        Value::Array(items) => items
            .into_iter()
            .filter_map(|item| short_fields(item, room))
            .collect(),
        scalar if scalar.to_string().len() > MAX_SUMMARY_CHARS => return None,
        scalar => {
            *room = room.checked_sub(1)?;
            return Some(scalar);
        }
    };
    Some(kept).filter(|kept| *kept != json!({}) && *kept != json!([]))
}

fn reports_records(call: &Call, effects: &Effects) -> bool {
    call.tool.is_mcp() && effects.touches.is_empty()
}

/// The command as the log shows it. One that writes files may hold their text, so only what it runs and writes is
/// shown.
fn command_line(command: &str, effects: &Effects, secrets: &Secrets) -> String {
    let written = effects
        .touches
        .iter()
        .filter(|touch| touch.access == Access::Write)
        .take(5);
    let written: Vec<String> = written
        .map(|touch| touch.path.display().to_string())
        .collect();
    if written.is_empty() && !command.contains("<<") {
        return command.to_owned();
    }
    let runs = effects.runs.iter().take(MAX_ITEMS).map(|run| {
        let arguments = run
            .arguments
            .iter()
            .map(|word| text::brief(&secrets.hide(word)));
        // A wrapper such as `sudo` has the next program's arguments among its own.
        let words: Vec<String> = [run.program.clone()].into_iter().chain(arguments).collect();
        let writer = words.iter().position(|word| {
            hookgate_core::writes_arguments(word.rsplit('/').next().unwrap_or(""))
        });
        writer.map_or_else(|| words.join(" "), |at| words[..=at].join(" ") + " …")
    });
    let note = if written.is_empty() {
        String::new()
    } else {
        format!(" # writes {}", written.join(", "))
    };
    runs.collect::<Vec<_>>().join("; ") + &note
}
