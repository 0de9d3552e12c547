//! The names and values in a file, read leniently: a file that its own program would refuse still holds secrets.

use serde_json::Value as Json;
use toml::de::{DeTable, DeValue};

use super::random::looks_random;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `NAME=value` or the like.
    Named,
    /// A line with no name of its own.
    Line,
    /// A comment, including its `#`.
    Comment,
}

pub struct Entry {
    pub form: Form,
    /// A line has the name of the list or block that it is in, if any.
    pub name: String,
    /// The value as the file has it, without the quotes round it.
    pub value: String,
}

impl Entry {
    pub fn named(name: &str, value: &str) -> Self {
        Self::new(Form::Named, name, value)
    }

    fn new(form: Form, name: &str, value: &str) -> Self {
        let (name, value) = (name.to_owned(), value.to_owned());
        Self { form, name, value }
    }
}

pub fn of(file_name: &str, text: &str) -> Vec<Entry> {
    if let Some(entries) = json(text) {
        return entries;
    }
    let mut entries = Vec::new();
    if file_name.ends_with("netrc") {
        let words: Vec<&str> = text.split_whitespace().collect();
        let passwords = words.windows(2).filter(|pair| pair[0] == "password");
        entries.extend(passwords.map(|pair| Entry::named(pair[0], pair[1].trim_matches('"'))));
    } else if file_name.contains("pgpass") {
        let passwords = text.lines().filter_map(|line| line.splitn(5, ':').nth(4));
        entries.extend(passwords.map(|password| Entry::named("password", password)));
    } else if file_name.ends_with(".toml")
        && let Ok(table) = DeTable::parse(text)
    {
        toml_leaves("", &DeValue::Table(table.into_inner()), &mut entries);
    }
    entries.extend(lines(&text.replace("\r\n", "\n").replace('\r', "\n")));
    entries
}

pub fn json(text: &str) -> Option<Vec<Entry>> {
    text.trim_start().strip_prefix(['{', '['])?;
    let mut entries = Vec::new();
    json_leaves("", &serde_json::from_str(text).ok()?, &mut entries);
    Some(entries)
}

fn json_leaves(name: &str, value: &Json, entries: &mut Vec<Entry>) {
    match value {
        Json::String(text) => entries.push(Entry::named(name, text)),
        Json::Number(number) => entries.push(Entry::named(name, &number.to_string())),
        Json::Array(items) => {
            // In a list of arguments, an option names the item after it.
            let mut option = None;
            for item in items {
                json_leaves(option.unwrap_or(name), item, entries);
                option =
                    (item.as_str()).filter(|text| text.starts_with("--") && !text.contains('='));
            }
        }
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
        DeValue::String(text) => entries.push(Entry::named(name, text)),
        DeValue::Array(items) => items
            .iter()
            .for_each(|item| toml_leaves(name, item.get_ref(), entries)),
        DeValue::Table(fields) => fields
            .iter()
            .for_each(|(key, field)| toml_leaves(key.get_ref(), field.get_ref(), entries)),
        _ => {}
    }
}

/// Reads dotenv, INI, YAML, HCL, shell profiles and plain lines, which differ too little to be told apart.
fn lines(mut rest: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    // The name of YAML's list or block of text, or of what a `value:` belongs to.
    let mut heading = String::new();
    loop {
        rest = rest.trim_start();
        let line = first_line(rest);
        let statement = statement(line);
        let mut length = line.len();
        if line.is_empty() {
            return entries;
        } else if line.starts_with(['#', ';']) {
            comment(line, &mut entries);
        } else if line.starts_with("-----BEGIN") {
            let end = rest.find("-----END").unwrap_or(line.len());
            entries.push(Entry::new(Form::Line, &heading, &rest[..end]));
            length = end + first_line(&rest[end..]).len();
        } else if let Some((name, value)) = assignment(statement) {
            let name = if name == "value" { &heading } else { name }.to_owned();
            let start = line.len() - value.len();
            let (value, end) = read_value(&rest[start..]);
            let after = first_line(&rest[start + end..]);
            length = start + end + after.len();
            if value.trim_matches(['|', '>', '-', '+', ' ']).is_empty() {
                heading = if statement.contains('=') {
                    String::new()
                } else {
                    name
                };
            } else {
                entries.push(Entry::named(&name, value));
                if name == "name" {
                    value.clone_into(&mut heading);
                }
            }
            if let Some(at) = after.find('#') {
                comment(&after[at..], &mut entries);
            }
        } else if !(line.starts_with('[') && line.trim_end().ends_with(']')) {
            let value = statement.trim_end().trim_matches(['"', '\'']);
            entries.push(Entry::new(Form::Line, &heading, value));
        }
        rest = &rest[length..];
    }
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// The line without the words that come before a variable's name.
fn statement(line: &str) -> &str {
    let words = ["export ", "export\t", "declare -x ", "set ", "- "];
    words.iter().fold(line, |text, word| {
        text.strip_prefix(word).unwrap_or(text).trim_start()
    })
}

/// A setting that was commented out may still be valid.
fn comment(line: &str, entries: &mut Vec<Entry>) {
    let text = statement(line.trim_start_matches(['#', ';']).trim_start());
    if let Some((name, value)) = assignment(text) {
        entries.push(Entry::named(name, read_value(value).0));
    }
    entries.push(Entry::new(Form::Comment, "", line.trim_end()));
}

/// The name, and the rest of the line after `=` or `: `.
fn assignment(line: &str) -> Option<(&str, &str)> {
    // This is how fish and csh set a variable.
    let spaced = ["-gx ", "-Ux ", "-xg ", "-x ", "setenv "].iter();
    if let Some(rest) = spaced.filter_map(|word| line.strip_prefix(word)).next() {
        let (name, value) = rest.split_once(' ')?;
        return Some((name, value.trim_start()));
    }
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

/// The value at the start of the text, and where it ends.
fn read_value(text: &str) -> (&str, usize) {
    if let Some(end) = closing_quote(text) {
        return (&text[1..end], end + 1);
    }
    let line = first_line(text);
    let mut signs = line.match_indices('#').map(|(at, _)| at);
    let comment = signs.find(|at| line[..*at].ends_with([' ', '\t']));
    let end = comment.unwrap_or(line.len());
    let value = line[..end].trim_end();
    (value.strip_prefix(['"', '\'']).unwrap_or(value), end)
}

/// The closing quote is the first on the value's line that only a comment follows, or else the next on a later line.
fn closing_quote(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let line_length = first_line(text).len();
    let is_end = |at: &usize| {
        let after = text[at + 1..].trim_start_matches([',', ';']);
        let rest = after.trim_start_matches([' ', '\t']);
        rest.is_empty()
            || rest.starts_with('\n')
            || (rest.starts_with('#') && rest.len() < after.len())
    };
    let mut quotes = text.match_indices(quote).map(|(at, _)| at).skip(1);
    match text[1..line_length].contains(quote) {
        true => quotes.take_while(|at| *at < line_length).find(is_end),
        // A quote that was never closed must not swallow the settings up to the next one.
        false => quotes
            .find(|at| !text[..*at].ends_with('\\'))
            .filter(is_end),
    }
}
