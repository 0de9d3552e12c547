//! Lays out the JSON that `init` writes as the project's own format check wants it.

use std::fs;
use std::path::Path;

use ec4rs::property::{IndentSize, IndentStyle};
use hookgate_core::text::without_bom;
use hookgate_host::{git, read_text};
use regex::Regex;
use serde_json::Value;

use crate::format;
use crate::workspace::{self, Workspace};

pub fn is_same_json(one: &str, other: &str) -> bool {
    let parse = |text| serde_json::from_str::<Value>(without_bom(text)).ok();
    parse(one).is_some_and(|value| Some(value) == parse(other))
}

/// Lays out `after`, the new text of a file that held `before`. `after` comes indented by two spaces, unless `before`
/// had an indentation to follow. A file that was untidy before is not formatted, so that it keeps its bytes.
pub fn tidy(root: &Path, file: &Path, before: Option<&str>, mut after: String) -> String {
    let before = before.unwrap_or("");
    if before == after {
        return after;
    } else if !before.lines().any(|line| line.starts_with([' ', '\t'])) {
        let unit = indentation(root, file);
        let indent = |line: &str| {
            let rest = line.trim_start_matches(' ');
            unit.repeat((line.len() - rest.len()) / 2) + rest
        };
        after = after.split_inclusive('\n').map(indent).collect();
    }
    let loaded = workspace::load(root).ok();
    let workspace = loaded
        .as_ref()
        .map(|(project, policy)| Workspace::new(project, policy, root));
    let tidied = |text: &str| format::format_text(workspace.as_ref()?, file, text);
    let was_tidy = before.is_empty() || tidied(before).is_some_and(|text| text == before);
    let formatted = was_tidy.then(|| tidied(&after)).flatten();
    formatted
        .filter(|text| is_same_json(text, &after))
        .unwrap_or(after)
}

/// One step of indentation as Prettier would choose it, for a project whose formatter is not installed yet.
fn indentation(root: &Path, file: &Path) -> String {
    let top = git::top(root).unwrap_or(root);
    let mut folders = root
        .ancestors()
        .take_while(|folder| folder.starts_with(top));
    let config = folders.find_map(prettier_config).unwrap_or_default();
    let general = config.split("overrides").next().unwrap_or("");
    let option = |name: &str| {
        let pattern = Regex::new(&format!(r#"\b{name}["']?\s*[:=]\s*(\w+)"#)).ok()?;
        Some(pattern.captures(general)?[1].to_owned())
    };
    let editor = ec4rs::properties_of(file).unwrap_or_default();
    let uses_tabs = option("useTabs").map_or(editor.get() == Ok(IndentStyle::Tabs), |value| {
        value == "true"
    });
    let width = match (
        option("tabWidth").and_then(|width| width.parse().ok()),
        editor.get(),
    ) {
        (Some(width), _) | (None, Ok(IndentSize::Value(width))) => width,
        _ => 2,
    };
    if uses_tabs {
        "\t".into()
    } else {
        " ".repeat(width.min(16))
    }
}

fn prettier_config(folder: &Path) -> Option<String> {
    let mut files = fs::read_dir(folder).ok()?.flatten();
    files.find_map(|file| {
        let (name, read) = (file.file_name(), || read_text(&file.path()).ok());
        match name.to_str()? {
            "package.json" => {
                let package: Value = serde_json::from_str(&read()?).ok()?;
                package.get("prettier").map(Value::to_string)
            }
            name if name.starts_with(".prettierrc") || name.starts_with("prettier.config.") => {
                read()
            }
            _ => None,
        }
    })
}
