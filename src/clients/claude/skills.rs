//! Skills and slash commands. While the client expands one it attaches each `@file`, and reports no call for that.
//! Each !`command` has an event of its own, so those are read only for `doctor`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Event, EventKind, Stage};
use hookgate_host::pathname;
use regex::{Captures, Regex};
use serde_json::Value;

use super::markdown::{self, Markdown};
use super::mentions::mentions;
use super::{scopes, tools};
use crate::clients::FileCall;
use crate::clients::json_text::items;

const COMMAND: &str = r"(?s)```!\s*(.*?)```|(?:^|\s)!`([^`]+)`";
const PLACEHOLDER: &str = r"\$(?:ARGUMENTS\[(\d+)\]|(\d+)\b|(\w+)|\{(CLAUDE_\w+)\})";

struct Skill {
    page: Markdown,
    name: String,
    /// The name and folder of the plugin that brings the skill.
    plugin: Option<(String, PathBuf)>,
}

/// How a skill is used.
struct Use<'a> {
    arguments: &'a str,
    is_typed: bool,
    session_folder: &'a Path,
    cwd: &'a Path,
}

/// What the skill that this event starts would attach.
pub fn of_event(event: &Event, session_folder: &Path) -> Result<Vec<FileCall>> {
    let (name, arguments) = match &event.kind {
        EventKind::Before(call) if call.tool.full_name() == "Skill" => {
            (call.input.text("skill"), call.input.text("args"))
        }
        EventKind::Expansion => (
            event.fields.text("command_name"),
            event.fields.text("command_args"),
        ),
        _ => return Ok(Vec::new()),
    };
    let (name, arguments) = (name.unwrap_or_default(), arguments.unwrap_or_default());
    let usage = Use {
        arguments: &arguments,
        is_typed: event.stage == Stage::Expansion,
        session_folder,
        cwd: event.cwd.as_deref().unwrap_or(session_folder),
    };
    let mut skills = find(&usage);
    skills.retain(|skill| skill.is_called(name.trim().trim_start_matches('/')));
    // A plugin's skill also goes by its bare name, unless another has that.
    if skills.iter().any(|skill| skill.plugin.is_none()) {
        skills.retain(|skill| skill.plugin.is_none());
    }
    let mut calls = attachments(&skills, &usage)?;
    // Each call keeps its id when the event is delivered twice, and so counts once.
    let id = ["tool_use_id", "prompt_id"]
        .iter()
        .find_map(|key| event.fields.text(key));
    for (position, attached) in calls.iter_mut().enumerate() {
        attached.call.id = id.as_ref().map(|id| format!("{id}-{position}"));
    }
    Ok(calls)
}

/// What every skill would do, without arguments.
pub fn all(root: &Path) -> Result<Vec<FileCall>> {
    let usage = Use {
        arguments: "",
        is_typed: false,
        session_folder: root,
        cwd: root,
    };
    let (skills, command) = (find(&usage), Regex::new(COMMAND)?);
    let runs_commands = scopes::AllSettings::read(root)
        .strongest("disableSkillShellExecution")
        .is_none_or(|(_, is_off)| is_off != true);
    let mut calls = attachments(&skills, &usage)?;
    for Skill { page, .. } in skills.iter().filter(|_| runs_commands) {
        let (start, shell) = (
            page.body_start(),
            if page.field("shell") == Some("powershell") {
                "PowerShell"
            } else {
                "Bash"
            },
        );
        for found in command
            .captures_iter(&page.text[start..])
            .filter_map(|found| found.get(1).or(found.get(2)))
        {
            let input = serde_json::json!({"command": found.as_str().trim()});
            calls.push(page.call_at(
                start + found.start(),
                tools::call(shell, input.to_string())?,
            ));
        }
    }
    Ok(calls)
}

fn attachments(skills: &[Skill], usage: &Use) -> Result<Vec<FileCall>> {
    let (placeholder, mut calls) = (Regex::new(PLACEHOLDER)?, Vec::new());
    for skill @ Skill { page, .. } in skills {
        let fill = |text: &str| {
            let value = |found: &Captures| {
                skill
                    .value(found, usage)
                    .unwrap_or_else(|| found[0].to_owned())
            };
            placeholder.replace_all(text, value).into_owned()
        };
        let start = page.body_start();
        let body = &page.text[start..];
        let mut at = start;
        for line in body.split_inclusive('\n') {
            // The client attaches nothing that Claude's own arguments name.
            let filled = if usage.is_typed {
                fill(line)
            } else {
                line.to_owned()
            };
            let files = mentions(&filled)
                .map(|(_, word)| pathname::absolute(&fill_folders(word, skill, usage), usage.cwd));
            for file in files.filter(|file| file.is_file()) {
                calls.push(page.call_at(at, tools::read(&file.to_string_lossy())?));
            }
            at += line.len();
        }
    }
    Ok(calls)
}

fn fill_folders(word: &str, skill: &Skill, usage: &Use) -> String {
    let folder = || {
        let (name, rest) = word.strip_prefix("${")?.split_once('}')?;
        Some(format!("{}{rest}", skill.folder(name, usage)?.display()))
    };
    folder().unwrap_or_else(|| word.to_owned())
}

impl Skill {
    fn is_called(&self, wanted: &str) -> bool {
        let in_plugin =
            |(plugin, _): &(String, _)| wanted.strip_prefix(plugin.as_str())?.strip_prefix(':');
        let wanted = self.plugin.as_ref().and_then(in_plugin).unwrap_or(wanted);
        self.name == wanted || self.page.field("name") == Some(wanted)
    }

    fn folder<'a>(&'a self, variable: &str, usage: &Use<'a>) -> Option<&'a Path> {
        match variable {
            "CLAUDE_SKILL_DIR" => self.page.file.parent(),
            "CLAUDE_PROJECT_DIR" => Some(usage.session_folder),
            "CLAUDE_PLUGIN_ROOT" => self.plugin.as_ref().map(|(_, folder)| folder.as_path()),
            _ => None,
        }
    }

    /// What the client puts in a placeholder's place.
    fn value(&self, found: &Captures, usage: &Use) -> Option<String> {
        let group = |number| found.get(number).map(|group| group.as_str());
        let position = match (group(1).or(group(2)), group(3)) {
            (Some(digits), _) => digits.parse().ok()?,
            (_, Some("ARGUMENTS")) => return Some(usage.arguments.to_owned()),
            (_, Some(name)) => self
                .page
                .field("arguments")?
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|word| !word.is_empty())
                .position(|word| word == name)?,
            _ => return Some(self.folder(group(4)?, usage)?.display().to_string()),
        };
        words(usage.arguments).into_iter().nth(position)
    }
}

/// Quotes keep a word together.
fn words(arguments: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in arguments.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if matches!(c, '"' | '\'') => quote = Some(c),
            None if c.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn find(usage: &Use) -> Vec<Skill> {
    let mut seen = HashSet::new();
    let projects = usage
        .cwd
        .ancestors()
        .chain(usage.session_folder.ancestors());
    let own = projects
        .map(|folder| folder.join(".claude"))
        .chain(scopes::user_folder())
        .chain(scopes::managed_folders().map(|folder| folder.join(".claude")))
        .filter(|folder| seen.insert(pathname::real(folder)))
        .flat_map(|folder| in_folder(&folder, None));
    let plugins = installed_plugins();
    own.chain(
        plugins
            .iter()
            .flat_map(|plugin| in_folder(&plugin.1, Some(plugin))),
    )
    .collect()
}

fn in_folder(folder: &Path, plugin: Option<&(String, PathBuf)>) -> Vec<Skill> {
    let skills = fs::read_dir(folder.join("skills"))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<PathBuf> = skills.map(|entry| entry.path().join("SKILL.md")).collect();
    files.sort();
    files.extend(markdown::files_in(&folder.join("commands")));
    let skill = |file: PathBuf| {
        let inner = file.strip_prefix(folder).ok()?.with_extension("");
        let steps = inner.iter().skip(1).filter_map(|step| step.to_str());
        Some(Skill {
            name: steps
                .filter(|step| *step != "SKILL")
                .collect::<Vec<_>>()
                .join(":"),
            page: Markdown::read(file)?,
            plugin: plugin.cloned(),
        })
    };
    files.into_iter().filter_map(skill).collect()
}

fn installed_plugins() -> Vec<(String, PathBuf)> {
    let list: Value = scopes::user_folder()
        .and_then(|folder| fs::read(folder.join("plugins/installed_plugins.json")).ok())
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    let plugins = list["plugins"].as_object().into_iter().flatten();
    let installs =
        plugins.flat_map(|(id, installs)| items(installs).iter().map(move |install| (id, install)));
    installs
        .filter_map(|(id, install)| {
            Some((
                id.split('@').next()?.to_owned(),
                install["installPath"].as_str()?.into(),
            ))
        })
        .collect()
}
