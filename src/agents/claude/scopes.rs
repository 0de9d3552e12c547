//! The settings files that Claude Code reads, and the ways that one of them switches the gate off.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hooks::job;
use super::{ClaudeCode, PROJECT_VARIABLE};
use crate::agents::Agent;
use crate::agents::json_text::items;
use crate::model::text::without_bom;
use crate::sys::{pathname, variable};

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

/// The settings that the client reads in every project.
pub fn user_settings() -> Option<PathBuf> {
    Some(
        variable("CLAUDE_CONFIG_DIR")
            .or_else(|| Some(std::env::home_dir()?.join(".claude")))?
            .join("settings.json"),
    )
}

pub struct SettingsFile {
    /// `Null` if the file is absent. An error says why the client drops it.
    pub content: Result<Value, String>,
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Self {
        Self::parse(&String::from_utf8_lossy(
            &fs::read(&path).unwrap_or_default(),
        ))
    }

    pub(super) fn parse(text: &str) -> Self {
        let content = match without_bom(text).trim() {
            "" => Ok(Value::Null),
            json => {
                serde_json::from_str(json).map_err(|error| format!("it is not valid JSON: {error}"))
            }
        };
        Self {
            content: content
                .and_then(|value| super::validity::fault(&value).map_or(Ok(value), Err)),
        }
    }

    /// What the client takes from this file.
    pub fn value(&self) -> &Value {
        self.content.as_ref().unwrap_or(&Value::Null)
    }

    /// The hooks that run `hookgate gate` on an event, each with its matcher.
    pub fn gates(&self, event: &str) -> Vec<(&str, &Value)> {
        let groups = items(&self.value()["hooks"][event]).iter();
        let hooks = groups.flat_map(|group| {
            items(&group["hooks"])
                .iter()
                .map(|hook| (group["matcher"].as_str().unwrap_or(""), hook))
        });
        hooks
            .filter(|(_, hook)| job(hook) == Some("gate"))
            .collect()
    }
}

/// Every file that the client reads, strongest first.
pub struct AllSettings(pub Vec<(PathBuf, SettingsFile)>);

impl AllSettings {
    pub fn read(session_folder: &Path) -> Self {
        let managed = managed_folders().map(|folder| folder.join("managed-settings.json"));
        let own = [LOCAL_SETTINGS, SETTINGS].map(|file| session_folder.join(file));
        let paths = managed.chain(own).chain(user_settings());
        Self(
            paths
                .map(|path| (path.clone(), SettingsFile::read(path)))
                .collect(),
        )
    }

    /// Everyone's, on every event.
    pub fn hooks(&self) -> impl Iterator<Item = &Value> {
        self.0
            .iter()
            .filter_map(|(_, file)| file.value()["hooks"].as_object())
            .flat_map(|events| events.values().flat_map(items))
            .flat_map(|group| items(&group["hooks"]))
    }
}

/// How the file, as it now stands, would switch the gate off.
pub fn switches_off(file: &Path, project: &Path, wired_for_user: bool) -> Option<String> {
    let changed = SettingsFile::read(file.to_owned());
    let settings = changed.value();
    let moved = ["HOOKGATE_STATE_DIR", "HOOKGATE_LEDGER", PROJECT_VARIABLE]
        .into_iter()
        .find(|name| {
            settings["env"][name]
                .as_str()
                .is_some_and(|value| std::env::var(name).ok().as_deref() != Some(value))
        });
    let plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    let is_plugin = ClaudeCode.is_plugin();
    if settings["disableAllHooks"] == true {
        return Some("sets disableAllHooks".into());
    } else if let Some(name) = moved {
        return Some(format!(
            "sets {name}, which would give the gate another policy or ledger"
        ));
    } else if is_plugin {
        return plugins
            .into_iter()
            .any(|(name, on)| name.starts_with("hookgate@") && on == false)
            .then(|| "disables the hookgate plugin".into());
    }
    let wiring = if wired_for_user {
        user_settings()?
    } else {
        project.join(SETTINGS)
    };
    let scopes = [
        Some(project.join(SETTINGS)),
        Some(project.join(LOCAL_SETTINGS)),
        user_settings(),
    ];
    let gates_all = |file: SettingsFile| {
        file.gates("PreToolUse")
            .iter()
            .any(|(matcher, _)| matches!(*matcher, "" | "*" | ".*"))
    };
    if pathname::real(file) != pathname::real(&wiring)
        || scopes
            .into_iter()
            .flatten()
            .map(SettingsFile::read)
            .any(gates_all)
    {
        return None;
    }
    Some(changed.content.map_or_else(
        |cause| format!("makes Claude Code drop that file: {cause}"),
        |_| "takes the gate off some or all tool calls".into(),
    ))
}
