//! Whether the project itself runs its formatter on a file, as its scripts and its pre-commit entries say.

use std::path::Path;

use globset::GlobBuilder;
use hookgate_host::pathname;
use regex::Regex;
use serde_json::Value;

use super::detect::Detected;
use crate::workspace::files::{extension, folders, read};

const SOURCES: [&str; 5] = [
    "package.json",
    "Makefile",
    ".pre-commit-config.yaml",
    ".lintstagedrc",
    ".lintstagedrc.json",
];
/// A script or a target is about style if its name has one of these. Any other may format just what it has generated.
const STYLE_WORDS: [&str; 7] = ["format", "fmt", "pretti", "lint", "style", "fix", "check"];
const OPTIONS_WITH_FILE: [&str; 6] = [
    "--config",
    "--config-path",
    "--ignore-path",
    "--plugin",
    "--exclude",
    "--extend-exclude",
];

pub enum Scope {
    /// The project does not say.
    Unstated,
    Inside,
    /// The file of this name runs the formatter only on other files.
    Outside(&'static str),
}

pub fn of(detected: &Detected, file: &Path, top: &Path) -> Scope {
    let (name, mut scope) = (detected.formatter.name, Scope::Unstated);
    // The other formatters are run on a whole package or module, whatever a script names.
    if ![
        "prettier",
        "biome",
        "oxfmt",
        "black",
        "ruff",
        "clang-format",
        "shfmt",
    ]
    .contains(&name)
    {
        return scope;
    }
    for folder in folders(file, top) {
        let path = pathname::portable(file.strip_prefix(folder).unwrap_or(file));
        let scripts = Scripts {
            name,
            folder,
            path: &path,
        };
        for source in SOURCES {
            let text = read(&folder.join(source));
            let uses = match source {
                _ if !text.contains(name) => continue,
                "package.json" => scripts.in_package(&text),
                "Makefile" => scripts.in_makefile(&text),
                ".pre-commit-config.yaml" => scripts.in_pre_commit(&text),
                _ => scripts.in_lint_staged(&text),
            };
            if uses.contains(&true) {
                return Scope::Inside;
            } else if !uses.is_empty() {
                scope = Scope::Outside(source);
            }
        }
    }
    scope
}

/// The scripts of one folder. Each `in_` method finds the uses of the formatter in a text, and tells for each use
/// whether it covers the file.
struct Scripts<'a> {
    /// The formatter's name.
    name: &'a str,
    folder: &'a Path,
    /// The file's path from that folder.
    path: &'a str,
}

impl Scripts<'_> {
    fn in_package(&self, text: &str) -> Vec<bool> {
        let package: Value = serde_json::from_str(text).unwrap_or_default();
        let scripts = package["scripts"].as_object().into_iter().flatten();
        let scripts = scripts.filter(|(name, _)| is_about_style(name));
        let uses = scripts.flat_map(|(_, line)| self.in_line(line.as_str().unwrap_or("")));
        uses.chain(self.in_lint_staged(&package["lint-staged"].to_string()))
            .collect()
    }

    fn in_lint_staged(&self, text: &str) -> Vec<bool> {
        let tasks: Value = serde_json::from_str(text).unwrap_or_default();
        let tasks = tasks.as_object().into_iter().flatten();
        let globs = tasks.filter(|(_, commands)| commands.to_string().contains(self.name));
        globs
            .map(|(glob, _)| {
                self.is_matched(&if glob.contains('/') {
                    glob.clone()
                } else {
                    format!("**/{glob}")
                })
            })
            .collect()
    }

    fn in_makefile(&self, text: &str) -> Vec<bool> {
        let (mut uses, mut target) = (Vec::new(), "");
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        for line in text.lines() {
            match line.strip_prefix('\t') {
                Some(command) if is_about_style(target) => {
                    uses.extend(self.in_line(command.trim_start_matches(['@', '-'])))
                }
                Some(_) => {}
                None => target = line.split(':').next().unwrap_or(""),
            }
        }
        uses
    }

    fn in_line(&self, line: &str) -> Vec<bool> {
        // After `cd`, the paths start somewhere else.
        let is_elsewhere = line.contains("cd ");
        let covers = |command: &str| {
            let words = command
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'']));
            let mut words = words.skip_while(|word| word.rsplit('/').next() != Some(self.name));
            words.next()?;
            let words = Vec::from_iter(words);
            if (self.name == "ruff" && words.first() != Some(&"format"))
                || words.first() == Some(&"lint")
            {
                return None;
            }
            let is_path = |(index, word): &(usize, &&str)| {
                !word.starts_with('-')
                    && !words[..*index]
                        .last()
                        .is_some_and(|option| OPTIONS_WITH_FILE.contains(option))
                    && (word.contains(['*', '{']) || self.folder.join(word).exists())
            };
            let paths = words
                .iter()
                .enumerate()
                .filter(is_path)
                .map(|(_, word)| *word);
            let (left_out, named): (Vec<_>, Vec<_>) = paths.partition(|word| word.starts_with('!'));
            let is_unknown = is_elsewhere || named.is_empty() || command.contains(['$', '`']);
            Some(
                is_unknown
                    || (named.iter().any(|glob| self.is_matched(glob))
                        && !left_out.iter().any(|glob| self.is_matched(&glob[1..]))),
            )
        };
        line.split("&&")
            .flat_map(|part| part.split(';'))
            .flat_map(|part| part.split(" | "))
            .filter_map(covers)
            .collect()
    }

    /// Whether the glob matches the file or a folder above it. A glob that cannot be read is taken to match.
    fn is_matched(&self, glob: &str) -> bool {
        let mut glob = glob
            .trim_start_matches("./")
            .trim_end_matches('/')
            .to_owned();
        // `+(js|ts)` and `(js|ts)` are `{js,ts}`.
        for (from, to) in [("+(", "{"), ("@(", "{"), ("(", "{"), (")", "}"), ("|", ",")] {
            glob = glob.replace(from, to);
        }
        let compiled = GlobBuilder::new(&glob)
            .literal_separator(true)
            .empty_alternates(true)
            .build();
        let is_match = |glob: globset::Glob| {
            let matcher = glob.compile_matcher();
            Path::new(self.path)
                .ancestors()
                .any(|path| matcher.is_match(path))
        };
        matches!(glob.as_str(), "." | "")
            || glob.contains(['?', '!'])
            || compiled.map_or(true, is_match)
    }

    fn in_pre_commit(&self, text: &str) -> Vec<bool> {
        let is_found = |pattern: String| {
            Regex::new(&pattern)
                .ok()
                .map(|regex| regex.is_match(self.path))
        };
        let passes = |lines: &[&str]| {
            value(lines, "files").and_then(is_found) != Some(false)
                && value(lines, "exclude").and_then(is_found) != Some(true)
        };
        let lines = Vec::from_iter(text.lines());
        let own = lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '-', '#']));
        let everywhere = own
            .filter(|entry| !entry[0].starts_with("repos"))
            .all(passes);
        let covers = |hook: &[&str]| {
            let id = value(hook, "id")?;
            let is_ours = match self.name {
                "ruff" => id == "ruff-format",
                name => id.starts_with(name) && !id.contains("docs") && !id.ends_with("lint"),
            };
            let types = value(hook, "types_or").or_else(|| value(hook, "types"));
            is_ours.then(|| {
                everywhere && passes(hook) && types.is_none_or(|types| self.has_type(&types))
            })
        };
        lines
            .chunk_by(|_, next| !next.contains("- id:") && !next.contains("- repo:"))
            .filter_map(covers)
            .collect()
    }

    fn has_type(&self, types: &str) -> bool {
        let extension = extension(Path::new(self.path));
        let tags: &[&str] = match extension {
            "js" | "mjs" | "cjs" => &["javascript"],
            "mts" | "cts" => &["ts"],
            "py" => &["python"],
            "ipynb" => &["jupyter"],
            "md" => &["markdown"],
            "yml" => &["yaml"],
            "htm" => &["html"],
            "sh" | "bash" => &["shell", "sh", "bash"],
            "h" => &["c", "c++", "header"],
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => &["c++"],
            _ => &[extension],
        };
        let mut types = types.split(|c: char| !c.is_alphanumeric() && c != '+');
        types.any(|name| tags.contains(&name) || matches!(name, "text" | "file"))
    }
}

fn is_about_style(name: &str) -> bool {
    STYLE_WORDS.iter().any(|word| name.contains(word))
}

/// A key's value among lines of YAML, with the deeper lines that continue it.
fn value(lines: &[&str], key: &str) -> Option<String> {
    let column = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let (index, first) = lines.iter().enumerate().find_map(|(index, line)| {
        Some((
            index,
            line[column(line)..].strip_prefix(key)?.strip_prefix(':')?,
        ))
    })?;
    let first = first.split(" #").next().unwrap_or("").trim();
    let more = lines[index + 1..]
        .iter()
        .take_while(|line| column(line) > column(lines[index]));
    let all = std::iter::once(first)
        .filter(|first| !first.starts_with(['|', '>']))
        .chain(more.map(|line| line.trim()));
    let all = Vec::from_iter(all).join("\n");
    Some(match all.trim().strip_prefix('"') {
        Some(quoted) => quoted.trim_end_matches('"').replace("\\\\", "\\"),
        None => all.trim().trim_matches('\'').to_owned(),
    })
}
