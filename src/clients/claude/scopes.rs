//! The settings files that Claude Code reads.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_host::{git, variable};
use serde_json::Value;

use super::hooks::{LINE, job};
use crate::clients::json_text::{self, items};

pub const SETTINGS: &str = ".claude/settings.json";
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// The folders in which an organisation may keep settings that nobody can override.
pub fn managed_folders() -> impl Iterator<Item = PathBuf> {
    let folders = [
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
        "C:/Program Files/ClaudeCode",
    ];
    folders
        .into_iter()
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
}

pub fn user_folder() -> Option<PathBuf> {
    variable("CLAUDE_CONFIG_DIR").or_else(|| Some(std::env::home_dir()?.join(".claude")))
}

/// The settings that the client reads in every project.
pub fn user_settings() -> Option<PathBuf> {
    Some(user_folder()?.join("settings.json"))
}

/// Where the hook's line looks for a launcher after the project's: for sh, and for PowerShell.
pub fn own_launchers() -> Vec<PathBuf> {
    let files =
        |home: PathBuf| [".hookgate/hook", ".hookgate/hook.ps1"].map(|file| home.join(file));
    // Git Bash may have a home folder of its own.
    let homes = std::env::home_dir()
        .into_iter()
        .chain(variable("HOME").filter(|home| cfg!(windows) && home.is_absolute()));
    homes.flat_map(files).collect()
}

/// Whether these settings gate calls with the line that `init` writes for a project.
pub fn has_line(file: &Path) -> bool {
    let settings = SettingsFile::read(file.to_owned());
    settings
        .gates("PreToolUse")
        .iter()
        .any(|(_, hook)| hook["command"] == LINE)
}

pub fn is_wired_by_organisation() -> bool {
    let managed = AllSettings::managed();
    managed
        .files
        .iter()
        .any(|(_, file)| !file.gates("PreToolUse").is_empty())
}

pub struct SettingsFile {
    /// `Null` if the file is absent. An error says why the client drops it.
    pub content: Result<Value, String>,
}

impl SettingsFile {
    /// `read_text` would accept UTF-16, and so find a gate in a file that is meant to count as dropped.
    pub fn read(path: PathBuf) -> Self {
        Self::parse(&String::from_utf8_lossy(
            &fs::read(&path).unwrap_or_default(),
        ))
    }

    pub(super) fn parse(text: &str) -> Self {
        let content = json_text::value_or_null(text)
            .map_err(|error| format!("it is not valid JSON: {error}"));
        Self {
            content: content
                .and_then(|value| super::validity::fault(&value).map_or(Ok(value), Err)),
        }
    }

    /// What the client takes from this file.
    pub fn value(&self) -> &Value {
        self.content.as_ref().unwrap_or(&Value::Null)
    }

    /// The hooks that run the gate on an event, each with its matcher.
    pub fn gates(&self, event: &str) -> Vec<(&str, &Value)> {
        let groups = items(&self.value()["hooks"][event]).iter();
        let hooks = groups.flat_map(|group| {
            items(&group["hooks"])
                .iter()
                .map(|hook| (group["matcher"].as_str().unwrap_or(""), hook))
        });
        hooks
            .filter(|(_, hook)| matches!(job(hook), Some("hook" | "gate")))
            .collect()
    }
}

/// Every file that the client reads, strongest first.
pub struct AllSettings {
    pub files: Vec<(PathBuf, SettingsFile)>,
    /// How many of the files are the organisation's.
    managed: usize,
}

impl AllSettings {
    pub fn read(session_folder: &Path) -> Self {
        // In a subdirectory the client still loads the local settings at the repository's top.
        let top = git::top(session_folder).filter(|top| *top != session_folder);
        let own = top
            .map(|top| top.join(LOCAL_SETTINGS))
            .into_iter()
            .chain([LOCAL_SETTINGS, SETTINGS].map(|file| session_folder.join(file)));
        Self::from(managed_folders(), own.chain(user_settings()))
    }

    /// Reads only the organisation's files.
    pub fn managed() -> Self {
        Self::from(managed_folders(), std::iter::empty())
    }

    pub fn from(
        managed: impl Iterator<Item = PathBuf>,
        others: impl Iterator<Item = PathBuf>,
    ) -> Self {
        let managed: Vec<PathBuf> = managed.flat_map(|folder| managed_files(&folder)).collect();
        let read = |path: PathBuf| (path.clone(), SettingsFile::read(path));
        Self {
            managed: managed.len(),
            files: managed.into_iter().chain(others).map(read).collect(),
        }
    }

    /// The managed file and key, if any, under which the hooks of all other files are ignored.
    pub fn hooks_lock(&self) -> Option<(&Path, &'static str)> {
        ["allowManagedHooksOnly", "strictPluginOnlyCustomization"]
            .into_iter()
            .find_map(|key| {
                let (file, value) = strongest(&self.files[..self.managed], key)?;
                (value == true || items(value).contains(&"hooks".into())).then_some((file, key))
            })
    }

    /// The files whose hooks the client runs.
    pub fn with_hooks(&self) -> &[(PathBuf, SettingsFile)] {
        match self.hooks_lock() {
            Some(_) => &self.files[..self.managed],
            None => &self.files,
        }
    }

    pub fn strongest(&self, key: &str) -> Option<(&Path, &Value)> {
        strongest(&self.files, key)
    }

    /// The entries of one object in each file, strongest first.
    fn entries(&self, key: &'static str) -> impl Iterator<Item = (&Path, &str, &Value)> {
        self.files.iter().flat_map(move |(path, file)| {
            let entries = file.value()[key].as_object().into_iter().flatten();
            entries.map(|(name, value)| (path.as_path(), name.as_str(), value))
        })
    }

    /// What the settings add to the environment, each with the file that wins.
    pub fn variables(&self) -> Vec<(&Path, &str, String)> {
        let mut seen = HashSet::new();
        self.entries("env")
            .filter(|(_, name, _)| seen.insert(*name))
            .map(|(file, name, value)| {
                (
                    file,
                    name,
                    value.as_str().map_or(value.to_string(), str::to_owned),
                )
            })
            .collect()
    }

    /// Whether our plugin is switched on or off, and where.
    pub fn plugin(&self) -> Option<(&Path, &Value)> {
        self.entries("enabledPlugins")
            .find(|(_, name, _)| name.starts_with("hookgate@"))
            .map(|(file, _, on)| (file, on))
    }
}

fn strongest<'a>(files: &'a [(PathBuf, SettingsFile)], key: &str) -> Option<(&'a Path, &'a Value)> {
    files
        .iter()
        .find_map(|(path, file)| Some((path.as_path(), file.value().get(key)?)))
}

/// The managed files, strongest first. A later name overrides an earlier one, and each overrides the main file.
fn managed_files(folder: &Path) -> Vec<PathBuf> {
    let is_loaded = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let mut files: Vec<PathBuf> = fs::read_dir(folder.join("managed-settings.d"))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| is_loaded(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    files.sort_by(|a, b| b.cmp(a));
    files.push(folder.join("managed-settings.json"));
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_strongest_managed_file_locks_the_hooks() {
        let (only, strict) = ("allowManagedHooksOnly", "strictPluginOnlyCustomization");
        let (main, first, last) = (
            "managed-settings.json",
            "managed-settings.d/1.json",
            "managed-settings.d/2.json",
        );
        for (files, lock) in [
            (&[(main, only, "true")][..], Some(only)),
            (&[(first, strict, "true")], Some(strict)),
            (&[(first, strict, r#"["skills", "hooks"]"#)], Some(strict)),
            (&[(first, strict, r#"["skills"]"#)], None),
            (
                &[
                    (main, only, "true"),
                    (first, only, "true"),
                    (last, only, "false"),
                ],
                None,
            ),
            (&[("managed-settings.d/.1.json", only, "true")], None),
            (&[("own.json", only, "true")], None),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let folder = scratch.path();
            fs::create_dir(folder.join("managed-settings.d")).unwrap();
            for (file, key, value) in files {
                fs::write(folder.join(file), format!("{{\"{key}\": {value}}}")).unwrap();
            }
            let settings = AllSettings::from(
                [folder.to_owned()].into_iter(),
                [folder.join("own.json")].into_iter(),
            );
            assert_eq!(settings.hooks_lock().map(|(_, key)| key), lock, "{files:?}");
            assert_eq!(
                settings.with_hooks().len() < settings.files.len(),
                lock.is_some()
            );
        }
    }
}
