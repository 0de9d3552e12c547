//! Shell patterns, and the files that they name.

use std::fs;
use std::path::Path;

use glob::MatchOptions;
use hookgate_host::pathname;

use super::state::State;
use super::{UNKNOWN, World, is_known};

/// After this many names, a list keeps only those that could lead to a protected file.
pub const MAX_PLAIN_NAMES: usize = 200;
const GROUP_MARKS: [char; 5] = ['!', '@', '+', '?', '*'];
/// A compiled pattern takes this many bytes for each character.
const CHAR_BYTES: usize = 48;

const CLASSES: &[(&str, &str)] = &[
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:punct:]", "\"-/:-@_"),
    ("[:space:]", " \t"),
    ("[:upper:]", "A-Z"),
];

/// A pattern as `case` and `find -path` read it: `*` also matches `/` and a leading dot, and `\` escapes.
#[derive(Clone)]
pub struct Pattern {
    alternatives: Vec<glob::Pattern>,
    /// The pattern is `!(…)`, so it matches what its alternatives do not.
    negated: bool,
    pub options: MatchOptions,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let group = text
            .split_once('(')
            .and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
        let extended = group.filter(|(before, _)| before.ends_with(GROUP_MARKS));
        let texts = extended.map_or(vec![text.to_owned()], |(before, (inner, after))| {
            inner
                .split('|')
                .map(|choice| format!("{}{choice}{after}", &before[..before.len() - 1]))
                .collect()
        });
        let negated = extended.is_some_and(|(before, _)| before.ends_with('!'));
        Self {
            alternatives: texts.iter().map(|text| translate(text)).collect(),
            negated,
            options: MatchOptions::new(),
        }
    }

    pub fn ignoring_case(mut self, ignores: bool) -> Self {
        self.options.case_sensitive = !ignores;
        self
    }

    pub fn matches(&self, text: &str) -> bool {
        self.alternatives
            .iter()
            .any(|pattern| pattern.matches_with(text, self.options))
            != self.negated
    }

    /// Whether the pattern matches the path from the start of any of its names, as `--exclude` patterns do.
    pub fn matches_ending(&self, path: &str) -> bool {
        self.matches(path)
            || path
                .match_indices('/')
                .any(|(at, _)| self.matches(&path[at + 1..]))
    }
}

/// What compiling a text as a pattern would take. Each choice of `@(a|b)` gets its own copy of the rest.
pub fn weight(text: &str) -> usize {
    let group = text
        .split_once('(')
        .filter(|(before, _)| before.ends_with(GROUP_MARKS));
    let choices = group
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or(1, |(inner, _)| inner.split('|').count());
    (text.len() * CHAR_BYTES).saturating_mul(choices)
}

fn translate(text: &str) -> glob::Pattern {
    let text = CLASSES
        .iter()
        .fold(text.replace("[^", "[!"), |text, (class, range)| {
            text.replace(class, range)
        });
    let mut translated = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => translated.push_str(&glob::Pattern::escape(
                &chars.next().unwrap_or(c).to_string(),
            )),
            '*' if translated.ends_with('*') => {}
            _ => translated.push(c),
        }
    }
    glob::Pattern::new(&translated)
        .or_else(|_| glob::Pattern::new(&glob::Pattern::escape(&translated)))
        .unwrap_or_default()
}

pub fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| "*?[\\(".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

pub fn has_wildcard(pattern: &str) -> bool {
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '*' | '?' => return true,
            '[' if chars.as_str().contains(']') => return true,
            '(' if chars.as_str().contains(')') => return true,
            _ => {}
        }
    }
    false
}

/// What bash or zsh expands a pattern to, sorted. To zsh, `**/` always goes through every folder.
pub fn expand_in_either_shell(
    pattern: &str,
    qualifiers: &str,
    state: &State,
    world: &World,
) -> Vec<String> {
    let mut state = state.clone();
    state
        .env
        .options
        .extend(qualifiers.contains('D').then(|| "dotglob".into()));
    let mut names = expand(pattern, &state, world);
    if pattern.contains("**/") && state.env.options.insert("globstar".into()) {
        let deep = pattern.replace("***/", "**/");
        let deep = deep
            .strip_suffix("/**")
            .map_or(deep.clone(), |start| format!("{start}/*"));
        let counts = |(index, name): &(usize, String)| {
            let path = pathname::tidy(&state.env.cwd.join(name));
            *index < MAX_PLAIN_NAMES || world.context.protected.covers(&path) || !is_plain(&path)
        };
        let found = expand(&deep, &state, world).into_iter().enumerate();
        names.extend(found.filter(counts).map(|(_, name)| name));
        names.sort();
        names.dedup();
    }
    names.retain(|name| {
        let path = || state.env.cwd.join(name);
        (!qualifiers.contains('.') || is_plain(&path()))
            && (!qualifiers.contains('/') || path().is_dir())
    });
    names
}

fn is_plain(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// The names that a pattern expands to, sorted.
pub fn expand(pattern: &str, state: &State, world: &World) -> Vec<String> {
    let _compiled = world.budget.lease(weight(pattern));
    if world.budget.is_overdrawn() {
        return Vec::new();
    }
    let on_disk = |name: &str| state.env.cwd.join(name);
    let parts: Vec<&str> = pattern.split('/').collect();
    let mut found = vec![String::new()];
    for (index, part) in parts.iter().enumerate() {
        let separator = if index + 1 < parts.len() { "/" } else { "" };
        let shows_hidden =
            state.has_option("dotglob") || part.starts_with('.') || part.starts_with("\\.");
        if *part == "**" && state.has_option("globstar") {
            let below = |start: &String| {
                descend(
                    start,
                    &on_disk(start),
                    separator.is_empty(),
                    shows_hidden,
                    world,
                )
            };
            found = world.budget.collect(found.iter().flat_map(below));
        } else if has_wildcard(part) {
            let matcher = Pattern::new(&part.replace(UNKNOWN, "*"))
                .ignoring_case(state.has_option("nocaseglob"));
            let within = |start: &String| -> Vec<String> {
                let names = list(&on_disk(start), shows_hidden, world)
                    .into_iter()
                    .filter(|name| matcher.matches(name));
                names
                    .map(|name| format!("{start}{name}{separator}"))
                    .collect()
            };
            found = world.budget.collect(found.iter().flat_map(within));
        } else {
            let plain = part
                .split("\\\\")
                .map(|run| run.replace('\\', ""))
                .collect::<Vec<_>>()
                .join("\\");
            found.retain(|_| world.budget.spend(plain.len() + 1));
            found
                .iter_mut()
                .for_each(|start| *start += &format!("{plain}{separator}"));
        }
    }
    found.retain(|name| {
        !name.is_empty() && is_known(name) && on_disk(name).symlink_metadata().is_ok()
    });
    found.sort();
    found
}

/// The names in a folder, sorted.
pub fn list(folder: &Path, shows_hidden: bool, world: &World) -> Vec<String> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .take_while(|_| !world.stops_listing());
    let mut names: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    names.retain(|name| shows_hidden || !name.starts_with('.'));
    names.sort();
    names
}

/// `start` and the folders below it, for `**`.
fn descend(
    start: &str,
    folder: &Path,
    with_files: bool,
    shows_hidden: bool,
    world: &World,
) -> Vec<String> {
    let mut found = vec![start.to_owned()];
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.take_while(|_| !world.stops_listing()) {
        let (name, path) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        );
        if name.starts_with('.') && !shows_hidden {
            continue;
        }
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder && world.context.protected.may_be_in(&path) {
            found.extend(descend(
                &format!("{start}{name}/"),
                &path,
                with_files,
                shows_hidden,
                world,
            ));
        } else if with_files {
            found.push(format!("{start}{name}"));
        }
    }
    found
}
