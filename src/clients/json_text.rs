//! Edits to JSON text that leave every other byte as it was. jsonc-parser's `cst` cannot do that: it spreads a one-line
//! object over several lines, and drops blank lines beside a bracket.

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_core::text::{bom, without_bom};
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

const ONLY_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_non_finite_numbers: false,
};

/// The steps to a value in the JSON. Each is an object's key, or an array's position in digits.
pub type Pointer<'a> = [&'a str];

/// A list in the settings, such as `permissions.deny`, and a text to put in it.
pub type ListItem = (String, String);

pub struct JsonText {
    bom: String,
    text: String,
    may_have_comments: bool,
}

impl JsonText {
    /// Accepts only strict JSON, since Claude Code drops a settings file with as much as a comment.
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(text, false)
    }

    pub fn parse_with_comments(text: &str) -> Result<Self> {
        Self::new(text, true)
    }

    fn new(text: &str, may_have_comments: bool) -> Result<Self> {
        let json = Self {
            bom: bom(text).into(),
            text: without_bom(text).into(),
            may_have_comments,
        };
        json.value().map(|_| json)
    }

    pub fn value(&self) -> Result<Value> {
        let value = match self.may_have_comments {
            true => {
                parse_to_serde_value(&self.text, &ONLY_COMMENTS).map_err(|error| error.to_string())
            }
            false => serde_json::from_str(&self.text).map_err(|error| error.to_string()),
        };
        value.map_err(|error| {
            anyhow!(
                "it is not valid JSON: {error}. Fix that and run this again. Nothing was changed."
            )
        })
    }

    pub fn into_string(self) -> String {
        format!("{}{}", self.bom, self.text)
    }

    /// Adds `value` to the end of the array at `pointer`, or under `key` to the object there.
    pub fn append(&mut self, pointer: &Pointer, key: Option<&str>, value: &Value) -> Result<()> {
        let (container, members) = self.members(pointer)?;
        let newline = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let unit = self
            .text
            .lines()
            .skip(1)
            .map(indentation)
            .find(|indent| !indent.is_empty())
            .unwrap_or("  ");
        let outer = self.indentation_at(container.start);
        let key = key.map_or(String::new(), |key| format!("{}: ", Value::from(key)));
        let indented = |indent: &str| -> Result<String> {
            let mut bytes = Vec::new();
            value.serialize(&mut Serializer::with_formatter(
                &mut bytes,
                PrettyFormatter::with_indent(unit.as_bytes()),
            ))?;
            // Formatters keep a list of one or two short words on its line.
            let text = Regex::new(r#"\[\s+("[\w-]{1,12}")(?:,\s+("[\w-]{1,12}"))?\s+\]"#)?
                .replace_all(str::from_utf8(&bytes)?, |list: &Captures| {
                    list.get(2).map_or(format!("[{}]", &list[1]), |second| {
                        format!("[{}, {}]", &list[1], second.as_str())
                    })
                });
            Ok(format!("\n{key}{text}").replace('\n', &format!("{newline}{indent}")))
        };
        let (at, insertion) = match members.last() {
            Some(last) if self.text[container.start..last.start].contains('\n') => (
                last.end,
                format!(",{}", indented(self.indentation_at(last.start))?),
            ),
            Some(last) => (last.end, format!(", {key}{value}")),
            None if self.text[container.start..container.end].contains('\n') => {
                (container.start + 1, indented(&format!("{outer}{unit}"))?)
            }
            None => (
                container.start + 1,
                format!("{}{newline}{outer}", indented(&format!("{outer}{unit}"))?),
            ),
        };
        self.text.insert_str(at, &insertion);
        Ok(())
    }

    /// Takes out the member at `position` of the array or object at `pointer`: the reverse of [`Self::append`].
    pub fn remove(&mut self, pointer: &Pointer, position: usize) -> Result<()> {
        let (container, members) = self.members(pointer)?;
        let member = members.get(position).context("an entry is missing")?;
        let cut = match (position.checked_sub(1), members.get(position + 1)) {
            (Some(before), _) => members[before].end..member.end,
            (None, Some(next)) => member.start..next.start,
            (None, None) => container.start + 1..container.end - 1,
        };
        self.text.replace_range(cut, "");
        Ok(())
    }

    pub fn at(&self, pointer: &Pointer) -> Result<Option<Value>> {
        Ok(pointer
            .iter()
            .try_fold(&self.value()?, |value, step| value.get(step))
            .cloned())
    }

    /// Takes out an empty list or object, and those above it that this leaves empty.
    pub fn remove_if_empty(&mut self, pointer: &Pointer) -> Result<()> {
        let Some((key, above)) = pointer.split_last().filter(|_| {
            self.members(pointer)
                .is_ok_and(|(_, members)| members.is_empty())
        }) else {
            return Ok(());
        };
        let is_it =
            |member: &Range| self.text[member.start..].starts_with(&Value::from(*key).to_string());
        let Some(position) = self.members(above)?.1.iter().rposition(is_it) else {
            return Ok(());
        };
        self.remove(above, position)?;
        self.remove_if_empty(above)
    }

    fn indentation_at(&self, at: usize) -> &str {
        indentation(&self.text[self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)..])
    }

    /// Where a container and each of its members stand.
    fn members(&self, pointer: &Pointer) -> Result<(Range, Vec<Range>)> {
        let root =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default())?.value;
        let node = pointer
            .iter()
            .fold(root.as_ref(), |node, step| match node? {
                // Of two equal keys the last counts.
                Node::Object(object) => object
                    .properties
                    .iter()
                    .rfind(|p| p.name.as_str() == *step)
                    .map(|p| &p.value),
                Node::Array(array) => array.elements.get(step.parse::<usize>().ok()?),
                _ => None,
            });
        match node {
            Some(Node::Object(object)) => Ok((
                object.range,
                object.properties.iter().map(Ranged::range).collect(),
            )),
            Some(Node::Array(array)) => Ok((
                array.range,
                array.elements.iter().map(Ranged::range).collect(),
            )),
            _ => Err(anyhow!(
                "`{}` is neither an object nor a list. Fix that and run this again.",
                pointer.join(".")
            )),
        }
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Whether a file holds nothing but white space, after any byte order mark.
pub fn is_blank(text: &str) -> bool {
    without_bom(text).trim().is_empty()
}

/// Parses a file's strict JSON. A blank file gives `Null`.
pub fn value_or_null(text: &str) -> serde_json::Result<Value> {
    match without_bom(text).trim() {
        "" => Ok(Value::Null),
        json => serde_json::from_str(json),
    }
}

/// Whether a file starts with these words, after any byte order mark.
pub fn starts_with(text: &str, start: &str) -> bool {
    without_bom(text).starts_with(start)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Adds those of the entries that are missing, and notes them in `added`.
pub fn add_entries(
    settings: &str,
    entries: &[ListItem],
    added: &mut Vec<ListItem>,
) -> Result<String> {
    if entries.is_empty() {
        return Ok(settings.to_owned());
    }
    let mut text = JsonText::parse(settings)?;
    for (list, item) in entries {
        let steps: Vec<&str> = list.split('.').collect();
        for (depth, step) in steps.iter().enumerate() {
            let is_list = depth + 1 == steps.len();
            match text.at(&steps[..=depth])? {
                None => text.append(
                    &steps[..depth],
                    Some(step),
                    &if is_list { json!([]) } else { json!({}) },
                )?,
                Some(found) => ensure!(
                    if is_list {
                        found.is_array()
                    } else {
                        found.is_object()
                    },
                    "`{step}` has the wrong type. Fix that and run this again."
                ),
            }
        }
        if !items(&text.at(&steps)?.unwrap_or_default()).contains(&json!(item)) {
            text.append(&steps, None, &json!(item))?;
            added.push((list.clone(), item.clone()));
        }
    }
    Ok(text.into_string())
}

pub fn remove_entries(settings: &str, entries: &[ListItem]) -> Result<String> {
    if entries.is_empty() {
        return Ok(settings.to_owned());
    }
    let mut text = JsonText::parse(settings)?;
    for (list, item) in entries {
        let steps: Vec<&str> = list.split('.').collect();
        if let Some(position) = items(&text.at(&steps)?.unwrap_or_default())
            .iter()
            .position(|present| present == item)
        {
            text.remove(&steps, position)?;
            text.remove_if_empty(&steps)?;
        }
    }
    Ok(text.into_string())
}
