//! The names and values in a file, read leniently: a file that its own program would refuse still holds secrets.

use serde_json::Value as Json;
use toml::de::{DeTable, DeValue};

use super::random::looks_random;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Empty for a line that stands alone.
    pub name: String,
    pub value: String,
}

fn entry(name: &str, value: &str) -> Entry {
    Entry {
        name: name.to_owned(),
        value: value.to_owned(),
    }
}

pub fn entries(file_name: &str, text: &str) -> Vec<Entry> {
    if let Some(entries) = json(text) {
        entries
    } else if file_name.ends_with(".toml")
        && let Ok(table) = DeTable::parse(text)
    {
        let mut entries = Vec::new();
        toml_leaves("", &DeValue::Table(table.into_inner()), &mut entries);
        entries
    } else if file_name.ends_with("netrc") {
        let words: Vec<&str> = text.split_whitespace().collect();
        let passwords = words.windows(2).filter(|pair| pair[0] == "password");
        passwords
            .map(|pair| entry(pair[0], pair[1].trim_matches('"')))
            .collect()
    } else if file_name.contains("pgpass") {
        let passwords = text.lines().filter_map(|line| line.splitn(5, ':').nth(4));
        passwords
            .map(|password| entry("password", password))
            .collect()
    } else {
        lines(&text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

pub fn json(text: &str) -> Option<Vec<Entry>> {
    text.trim_start().strip_prefix(['{', '['])?;
    let mut entries = Vec::new();
    json_leaves("", &serde_json::from_str(text).ok()?, &mut entries);
    Some(entries)
}

fn json_leaves(name: &str, value: &Json, entries: &mut Vec<Entry>) {
    match value {
        Json::String(text) => entries.push(entry(name, text)),
        Json::Number(number) => entries.push(entry(name, &number.to_string())),
        Json::Array(items) => items
            .iter()
            .for_each(|item| json_leaves(name, item, entries)),
        Json::Object(fields) => {
            let label = fields.get("name").and_then(Json::as_str).unwrap_or(name);
            for (key, field) in fields {
                json_leaves(if key == "value" { label } else { key }, field, entries);
            }
        }
        Json::Null | Json::Bool(_) => {}
    }
}

fn toml_leaves(name: &str, value: &DeValue, entries: &mut Vec<Entry>) {
    match value {
        DeValue::String(text) => entries.push(entry(name, text)),
        DeValue::Array(items) => items
            .iter()
            .for_each(|item| toml_leaves(name, item.get_ref(), entries)),
        DeValue::Table(fields) => fields
            .iter()
            .for_each(|(key, field)| toml_leaves(key.get_ref(), field.get_ref(), entries)),
        _ => {}
    }
}

/// dotenv, INI, YAML and plain lines, which differ too little to be told apart.
fn lines(mut rest: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    // The name of YAML's list or block of text, or of what a `value:` belongs to.
    let mut heading = String::new();
    while !rest.is_empty() {
        let start = rest.trim_start();
        let (line, after) = start.split_once('\n').unwrap_or((start, ""));
        rest = after;
        let is_comment = line.starts_with(['#', ';']);
        let statement = ["export ", "declare -x ", "set ", "- "].iter().fold(
            line.trim_start_matches(['#', ';']).trim_start(),
            |text, word| text.strip_prefix(word).unwrap_or(text).trim_start(),
        );
        let assigned = assignment(statement);
        let (name, raw) = assigned.unwrap_or((&heading, statement));
        let name = if name == "value" { &heading } else { name }.to_owned();
        if is_comment {
            // A setting that was commented out may still be valid. Prose is not.
            let value = raw
                .split_whitespace()
                .next()
                .unwrap_or("")
                .trim_matches(['"', '\'']);
            if assigned.is_some() && looks_random(value) {
                entries.push(entry(&name, value));
            }
        } else if assigned.is_some() && raw.trim_matches(['|', '>', '-', '+', ' ']).is_empty() {
            heading = if statement.contains('=') {
                String::new()
            } else {
                name
            };
        } else if assigned.is_some() || !(raw.starts_with('[') && raw.trim_end().ends_with(']')) {
            let from_value = &start[line.len() - raw.len()..];
            let (value, length) = read_value(from_value, raw, &entries);
            rest = from_value[length..]
                .split_once('\n')
                .map_or("", |(_, after)| after);
            if name == "name" {
                heading.clone_from(&value);
            }
            entries.push(Entry { name, value });
        }
    }
    entries
}

/// The name, and the rest of the line after `=` or `: `.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_sign = |(at, sign): &(usize, &str)| {
        *sign == "="
            || line[..*at].ends_with('"')
            || !line[at + 1..].starts_with(|c: char| !c.is_whitespace())
    };
    let (at, _) = line.match_indices(['=', ':']).find(is_sign)?;
    let (name, value) = (
        line[..at].trim().trim_matches(['"', '\'']),
        line[at + 1..].trim_start(),
    );
    let is_padding = value.trim_end().trim_matches('=').is_empty() && looks_random(name);
    let is_name = !name.is_empty() && name.split(' ').count() <= 3 && !name.contains("://");
    (is_name && !is_padding).then_some((name, value))
}

/// The value at the start of `text`, whose first line is `line`, and how many bytes it takes.
fn read_value(text: &str, line: &str, earlier: &[Entry]) -> (String, usize) {
    if let Some((value, length)) = quoted(text) {
        let is_literal = text.starts_with('\'');
        return (
            if is_literal {
                value
            } else {
                expand(&value, earlier)
            },
            length,
        );
    }
    if line.starts_with("-----BEGIN") {
        let end = text.find("-----END").unwrap_or(line.len());
        return (text[..end].to_owned(), end);
    }
    let comment = (line.match_indices('#').map(|(at, _)| at))
        .find(|at| line[..*at].ends_with([' ', '\t']))
        .unwrap_or(line.len());
    let value = line[..comment].trim_end();
    let unclosed = value.strip_prefix(['"', '\'']).unwrap_or(value);
    (expand(unclosed, earlier), line.len())
}

fn quoted(text: &str) -> Option<(String, usize)> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let (mut value, mut chars) = (String::new(), text.char_indices().skip(1).peekable());
    while let Some((at, c)) = chars.next() {
        if c == '\\'
            && quote == '"'
            && let Some((_, escaped)) = chars.next_if(|(_, next)| "n\"\\$`".contains(*next))
        {
            value.push(if escaped == 'n' { '\n' } else { escaped });
        } else if c != quote || chars.next_if(|(_, next)| *next == quote).is_some() {
            value.push(c);
        } else {
            // A quote that was never closed must not swallow the settings up to the next one.
            let is_end =
                !text[at + 1..].starts_with(|c: char| !c.is_whitespace() && !",;".contains(c));
            return (is_end || !text[..at].contains('\n')).then_some((value, at + 1));
        }
    }
    None
}

/// Fills in `${NAME}` and `${NAME:-default}`. An unknown reference stays.
fn expand(value: &str, earlier: &[Entry]) -> String {
    const MAX_BYTES: usize = 16 << 10;
    if !value.contains('$') {
        return value.to_owned();
    }
    let known = |name: &str| {
        Some(
            earlier
                .iter()
                .rfind(|entry| entry.name == name)?
                .value
                .as_str(),
        )
    };
    let filled = |part: &str| {
        let (reference, after) = part.split_once('}')?;
        let value = match reference.split_once(":-") {
            Some((name, default)) => known(name).unwrap_or(default),
            None => known(reference)?,
        };
        Some(format!("{value}{after}"))
    };
    let mut parts = value.split("${");
    let mut expanded = parts.next().unwrap_or("").to_owned();
    for part in parts {
        let filled = (expanded.len() < MAX_BYTES).then(|| filled(part)).flatten();
        expanded += &filled.unwrap_or_else(|| format!("${{{part}"));
    }
    expanded
}
