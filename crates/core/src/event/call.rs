//! A tool call and how it ended.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{ToolId, json};

/// Longer values are hashed as they came, without a parsed copy.
const MAX_CANONICAL_BYTES: usize = 1 << 20;

/// A JSON object whose values stay unparsed until asked for, so that a large file's text is never copied.
#[derive(Clone, Default)]
pub struct Fields<'a> {
    json: Cow<'a, str>,
    /// Where each value stands in the text.
    values: BTreeMap<String, Range<usize>>,
}

impl<'a> Fields<'a> {
    pub fn parse(json: impl Into<Cow<'a, str>>) -> serde_json::Result<Self> {
        let json = json.into();
        let place = |(name, value): (String, &RawValue)| {
            let start = value.get().as_ptr().addr() - json.as_ptr().addr();
            (name, start..start + value.get().len())
        };
        let values: BTreeMap<String, &RawValue> = serde_json::from_str(&json)?;
        let values = values.into_iter().map(place).collect();
        Ok(Self { json, values })
    }

    /// A field's JSON text.
    pub fn raw(&self, name: &str) -> Option<Cow<'a, str>> {
        let place = self.values.get(name)?.clone();
        Some(match &self.json {
            Cow::Borrowed(json) => json[place].into(),
            Cow::Owned(json) => json[place].to_owned().into(),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// A field, if it is there and of this type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.json[self.values.get(name)?.clone()]).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub fn byte_count(&self) -> usize {
        self.json.len()
    }

    pub fn is_empty(&self) -> bool {
        self.json.is_empty()
    }

    pub fn to_json(&self) -> serde_json::Result<Value> {
        json::parse(&self.json)
    }
}

pub struct Call<'a> {
    pub id: Option<String>,
    pub tool: ToolId,
    /// Each full name that the tool may have, where the client's own name does not tell which.
    pub possible_names: Vec<String>,
    pub input: Fields<'a>,
    pub action: Action,
}

/// What a call does. Paths are as the call wrote them.
pub enum Action {
    Read(String),
    Write(String),
    /// Writes the file, and shows the text around the change.
    Edit(String),
    /// Searches the content of a file or folder as ripgrep does, hidden files included.
    Search {
        path: String,
        globs: Vec<String>,
        file_type: Option<String>,
    },
    Run(Shell, String),
    /// Calls an MCP server's tool.
    CallTool,
    /// Touches no file's content.
    Other,
    /// Lacks this field, which would say what it does.
    Incomplete(&'static str),
}

#[derive(Clone, Copy)]
pub enum Shell {
    Posix,
    PowerShell,
}

impl Call<'_> {
    /// The tool and its main argument, for a person.
    pub fn summary(&self) -> String {
        let argument = match &self.action {
            Action::Read(text)
            | Action::Write(text)
            | Action::Edit(text)
            | Action::Run(_, text) => text.clone(),
            _ => self
                .input
                .to_json()
                .map(|input| input.to_string())
                .unwrap_or_default(),
        };
        format!("{} {argument}", self.tool.name())
    }

    pub fn command(&self) -> Option<&str> {
        if let Action::Run(_, command) = &self.action {
            Some(command)
        } else {
            None
        }
    }

    /// What a call's start and its end have in common.
    pub fn key(&self) -> String {
        self.id.clone().unwrap_or_else(|| self.fingerprint())
    }

    pub fn may_write(&self) -> bool {
        !matches!(
            self.action,
            Action::Read(_) | Action::Search { .. } | Action::Other
        )
    }

    /// A digest that is equal for the same tool and input, however the JSON was spaced or its keys ordered.
    pub fn fingerprint(&self) -> String {
        self.fingerprint_without(&[], None)
    }

    /// The fingerprint without the fields at these paths, such as `request.key`. With a folder, it holds only there.
    pub fn fingerprint_without(&self, fields: &[&str], folder: Option<&Path>) -> String {
        let mut hasher = Sha256::new_with_prefix(Value::from(self.tool.full_name()).to_string());
        if let Some(folder) = folder {
            hasher.update(Sha256::digest(folder.as_os_str().as_encoded_bytes()));
        }
        let values = self.input.values.iter();
        for (name, place) in values.filter(|(name, _)| !fields.contains(&name.as_str())) {
            let raw = &self.input.json[place.clone()];
            hasher.update(Value::from(name.as_str()).to_string());
            let small = Some(raw).filter(|json| json.len() <= MAX_CANONICAL_BYTES);
            match small.and_then(|json| json::parse(json).ok()) {
                Some(mut value) => {
                    let inner = fields
                        .iter()
                        .filter_map(|path| path.strip_prefix(name.as_str())?.strip_prefix('.'));
                    for path in inner {
                        parent_mut(&mut value, path).map(|(fields, name)| fields.remove(name));
                    }
                    value.sort_all_objects();
                    hasher.update(value.to_string());
                }
                None => hasher.update(raw),
            }
        }
        hex::encode(&hasher.finalize()[..16])
    }
}

/// The object that holds, or would hold, the field at a path such as `request.key`, and that field's name.
pub fn parent_mut<'v, 'p>(
    value: &'v mut Value,
    path: &'p str,
) -> Option<(&'v mut serde_json::Map<String, Value>, &'p str)> {
    match path.split_once('.') {
        Some((first, rest)) => parent_mut(value.get_mut(first)?, rest),
        None => Some((value.as_object_mut()?, path)),
    }
}

/// Each scalar with its path, such as `items.0.price`.
pub fn scalars(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), field))
            .collect(),
        scalar => return vec![(String::new(), scalar)],
    };
    let mut found = Vec::new();
    for (name, child) in children {
        found.extend(
            scalars(child)
                .into_iter()
                .map(|(path, scalar)| match path.is_empty() {
                    true => (name.clone(), scalar),
                    false => (format!("{name}.{path}"), scalar),
                }),
        );
    }
    found
}

pub fn each_scalar(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, visit)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| each_scalar(field, visit)),
        scalar => visit(scalar),
    }
}

pub enum Outcome<'a> {
    Success(Box<dyn Response + 'a>),
    Failure {
        error: String,
        /// The call was interrupted, refused or timed out, so its own work has not failed.
        was_stopped: bool,
    },
}

/// What a successful call gave back. It may be large, so it is read only when asked.
pub trait Response {
    /// What expressions see as `result`. `None` if the client has cut it off, or it is yet to come.
    fn result(&self) -> Option<Value>;
    /// The whole result, as the client sent it.
    fn whole(&self) -> serde_json::Result<Value>;
    /// Whether the command is still running.
    fn is_in_background(&self) -> bool;
    /// The task that an MCP call has become, if this is only a notice of that.
    fn task(&self) -> Option<String>;
    /// The text that a write or an edit found in its file.
    fn original_text(&self) -> Option<String>;
    /// Whether a command really ran to its end with exit code 0.
    fn is_clean_exit(&self) -> bool;

    /// The whole response with none of its texts.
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
}

impl Outcome<'_> {
    pub fn response(&self) -> Option<&dyn Response> {
        if let Self::Success(response) = self {
            Some(response.as_ref())
        } else {
            None
        }
    }
}
