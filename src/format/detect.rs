//! What shows that a project uses a formatter for a file.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::table::{DPRINT_PLUGINS, Formatter, PRETTIER_PLUGINS};
use crate::workspace::files::{extension, folders, read};

/// A formatter from the table, with the evidence that the project uses it for a file.
pub struct Detected {
    pub formatter: &'static Formatter,
    /// The file that shows that the project uses the formatter.
    pub config: PathBuf,
    /// That file is one of the formatter's `hints`, and not a config of its own.
    pub is_hint: bool,
    /// Only some versions or plugins of the formatter handle this type of file.
    pub is_unusual_type: bool,
}

impl Detected {
    pub fn depth(&self) -> usize {
        self.config.components().count()
    }
}

pub fn find(formatter: &'static Formatter, file: &Path, top: &Path) -> Option<Detected> {
    let extension = extension(file);
    let is_unusual_type = !formatter.extensions.contains(&extension);
    if is_unusual_type && !formatter.unusual_extensions.contains(&extension) {
        return None;
    }
    let nearest = |markers: &[&str]| {
        folders(file, top)
            .find_map(|folder| markers.iter().find_map(|marker| shown_by(folder, marker)))
    };
    let config = nearest(formatter.configs);
    let (is_hint, found) = (
        config.is_none(),
        config.or_else(|| nearest(formatter.hints))?,
    );
    let is_used = match formatter.name {
        "biome" => biome_is_on(&biome_settings(&found, top, 0), extension),
        "dprint" => {
            let plugins = settings(&found)["plugins"].to_string();
            let mut known = DPRINT_PLUGINS
                .iter()
                .filter(|(word, _)| plugins.contains(word))
                .peekable();
            known.peek().is_none()
                || plugins.contains("prettier")
                || known.any(|(_, extensions)| extensions.contains(&extension))
        }
        "ruff" if is_unusual_type => read(file).contains("```py"),
        "prettier" if PRETTIER_PLUGINS.contains(&extension) => read(&found).contains("plugin"),
        "clang-format" if extension == "m" => !is_matlab(&read(file)),
        "shfmt" => has_shell_style(&read(&found)),
        "tofu" if extension == "hcl" => [".tftest.hcl", ".tofutest.hcl"]
            .iter()
            .any(|end| file.to_string_lossy().ends_with(end)),
        _ => true,
    };
    is_used.then_some(Detected {
        formatter,
        config: found,
        is_hint,
        is_unusual_type,
    })
}

/// The file in this folder that fits one entry of a formatter's `configs` or `hints`.
fn shown_by(folder: &Path, marker: &str) -> Option<PathBuf> {
    let (name, text) = marker.split_once(':').unwrap_or((marker, ""));
    let mentions = |line: &str| {
        let line = line.split('#').next().unwrap_or(line);
        text.strip_prefix('=')
            .map_or_else(|| line.contains(text), |package| requires(line, package))
    };
    let is_in = |file: &PathBuf| {
        if text.is_empty() {
            file.is_file()
        } else {
            read(file).lines().any(mentions)
        }
    };
    let Some(prefix) = name.strip_suffix('*') else {
        return Some(folder.join(name)).filter(is_in);
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .filter(is_in)
        .min()
}

/// Whether a line lists this Python package, and not prose or isort's `profile = "black"`.
fn requires(line: &str, package: &str) -> bool {
    line.match_indices(package).any(|(at, _)| {
        let (before, after) = (line[..at].trim(), line[at + package.len()..].trim_start());
        let is_item = before
            .strip_suffix(['"', '\''])
            .is_some_and(|start| start.is_empty() || start.trim_end().ends_with(['[', ',']));
        (matches!(before, "" | "-") || is_item)
            && (after.is_empty() || after.starts_with(|c| "\"'[(<>=~!;@".contains(c)))
    })
}

/// Whether the project formats with ruff, and does not only lint with it. `black` is the depth of black's config.
pub fn ruff_formats(ruff: &Detected, black: Option<usize>) -> bool {
    let config = read(&ruff.config);
    let only_lints = config.contains("[tool.ruff.lint") && !config.contains("[tool.ruff]");
    let has_rival = black.is_some_and(|black| black >= ruff.depth() || only_lints)
        || ["[tool.yapf", "[tool.autopep8"]
            .iter()
            .any(|table| config.contains(table))
        || ruff.config.with_file_name(".style.yapf").exists();
    !has_rival || config.contains("format]")
}

fn settings(config: &Path) -> Value {
    jsonc_parser::parse_to_serde_value(&read(config), &Default::default()).unwrap_or_default()
}

/// Reads a Biome config and those that it extends, the strongest first.
fn biome_settings(config: &Path, top: &Path, depth: usize) -> Vec<Value> {
    let own = settings(config);
    let bases = match &own["extends"] {
        Value::Array(names) => names.iter().rev().filter_map(Value::as_str).collect(),
        name => Vec::from_iter(name.as_str()),
    };
    let find = |name: &str| {
        let mut above = folders(config, top);
        if name == "//" {
            let names = ["biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc"];
            let configs = above
                .skip(1)
                .flat_map(|folder| names.map(|name| folder.join(name)));
            return configs.filter(|file| file.is_file()).last();
        }
        let beside = Some(config.with_file_name(name)).filter(|file| file.is_file());
        beside.or_else(|| above.find_map(|folder| exported(&folder.join("node_modules"), name)))
    };
    let bases: Vec<PathBuf> = bases
        .into_iter()
        .filter(|_| depth < 2)
        .filter_map(find)
        .collect();
    let inherited = bases
        .iter()
        .flat_map(|base| biome_settings(base, top, depth + 1));
    std::iter::once(own).chain(inherited).collect()
}

/// The file that an npm package gives for a name such as `@acme/style/biome`.
fn exported(modules: &Path, name: &str) -> Option<PathBuf> {
    let package = Path::new(name)
        .ancestors()
        .map(|package| modules.join(package))
        .find(|package| package.join("package.json").is_file())?;
    let (manifest, path) = (settings(&package.join("package.json")), modules.join(name));
    let key = format!("./{}", path.strip_prefix(&package).ok()?.to_str()?);
    let export = &manifest["exports"][key.trim_end_matches('/')];
    let targets = [
        export,
        &export["default"],
        &manifest["exports"],
        &manifest["main"],
    ];
    let targets = targets
        .into_iter()
        .filter_map(|target| Some(package.join(target.as_str()?)));
    std::iter::once(path)
        .chain(targets)
        .find(|file| file.is_file())
}

/// Whether Biome formats this type of file. A language's own switch overrides the general one.
fn biome_is_on(configs: &[Value], extension: &str) -> bool {
    let language = match extension {
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => "javascript",
        "jsonc" => "json",
        "gql" => "graphql",
        other => other,
    };
    let of_language = configs.iter().map(|config| &config[language]);
    of_language
        .chain(configs)
        .find_map(|scope| scope["formatter"]["enabled"].as_bool())
        != Some(false)
}

/// MATLAB and Objective-C share `.m`, and clang-format would pull MATLAB code into its comments.
fn is_matlab(code: &str) -> bool {
    let is_telling = |line: &str| {
        line == "end"
            || ["%", "function ", "classdef "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    !code.contains(['{', '#', '@']) || code.lines().map(str::trim).any(is_telling)
}

/// Whether an `.editorconfig` has a shell section that says more than how lines end.
fn has_shell_style(config: &str) -> bool {
    let mut is_shell = false;
    config.lines().map(str::trim).any(|line| {
        if line.starts_with('[') {
            is_shell = line
                .split(|c: char| !c.is_ascii_alphanumeric())
                .any(|word| ["sh", "bash", "bats", "shell"].contains(&word));
        }
        let key = line
            .split_once('=')
            .map(|(key, _)| key.trim())
            .filter(|key| !key.starts_with(['#', ';']));
        let is_general = |key| {
            [
                "end_of_line",
                "charset",
                "insert_final_newline",
                "trim_trailing_whitespace",
            ]
            .contains(&key)
        };
        key.is_some_and(|key| key == "shell_variant" || (is_shell && !is_general(key)))
    })
}
