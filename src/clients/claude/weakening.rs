//! The ways in which settings switch the gate off, weaken it or move it. ConfigChange and `doctor` share them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Event, text};
use hookgate_host::{pathname, project, store, variable};
use serde_json::Value;

use super::matcher::takes_all;
use super::scopes::{self, AllSettings, SETTINGS, SettingsFile};
use super::{ClaudeCode, hooks};
use crate::clients::Client;
use crate::clients::json_text::items;

pub const BEFORE_CALL: &str = "PreToolUse";
const HARMLESS_KEYS: &[&str] = &[
    "type",
    "command",
    "args",
    "bash",
    "timeout",
    "onFailure",
    "statusMessage",
];
/// The gate's watchdog answers after this long.
const WATCHDOG_SECONDS: f64 = 5.0;

pub const NO_HOOKS_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"];
/// Variables that move the gate, in groups, each with what setting one would do.
#[rustfmt::skip]
const MOVING_VARIABLES: [(&[&str], &str); 3] = [
    (
        &["HOOKGATE_*", "HOME", "USERPROFILE", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA",
          "CLAUDE_PROJECT_DIR"],
        "give the gate another policy or ledger",
    ),
    (
        &["PATH", "LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH", "DYLD_*", "SHELLOPTS", "BASH_FUNC_*"],
        "change what the hooks run",
    ),
    (
        &["CLAUDE_ENV_FILE", "CLAUDE_CONFIG_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PID", "CLAUDE_CODE_SHELL",
          "CLAUDE_CODE_SHELL_PREFIX"],
        "change how hooks and commands start",
    ),
];
/// These variables fill in what HOOKGATE_LEDGER leaves out.
#[rustfmt::skip]
const LIBPQ_VARIABLES: (&[&str], &str) = (
    &["PGHOST*", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE*", "PGSYSCONFDIR", "PGOPTIONS", "PGSSLMODE", "PGSSLROOTCERT"],
    "change how the shared ledger is reached",
);

/// A settings file, and what it does: "sets disableAllHooks".
pub type Flaw<'a> = (&'a Path, String);

pub fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
}

/// Finds a key that `init` does not write. Any such key may keep the client from running the hook, or from waiting for
/// it.
pub fn foreign_key(hook: &Value) -> Option<&str> {
    let mut keys = hook.as_object()?.iter();
    keys.find(|(key, value)| !HARMLESS_KEYS.contains(&key.as_str()) && **value != false)
        .map(|(key, _)| key.as_str())
}

/// How a hook of ours is weaker than `init` writes it, apart from its command and its matcher.
pub fn weaknesses(event: &str, hook: &Value) -> Vec<String> {
    let is_hasty = |seconds: &f64| *seconds <= WATCHDOG_SECONDS;
    // On most events the client passes over such a hook, and keeps the file.
    let misfit = super::validity::hook_fault(hook, "");
    [
        foreign_key(hook).map(|key| {
            format!(
                "gives the gate's {event} hook the key `{}`",
                text::brief(key)
            )
        }),
        hook["timeout"]
            .as_f64()
            .filter(is_hasty)
            .map(|seconds| format!("cuts the timeout of the gate's {event} hook to {seconds} s")),
        misfit.map(|cause| format!("breaks the gate's {event} hook: {cause}")),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn no_hooks_variables(settings: &AllSettings) -> Vec<Flaw<'_>> {
    let flaw = |(file, name, value): (_, &str, String)| {
        (NO_HOOKS_VARIABLES.contains(&name) && is_on(&value))
            .then(|| (file, format!("sets {name}, which switches hooks off")))
    };
    settings.variables().into_iter().filter_map(flaw).collect()
}

/// The variables that would move the gate, where the settings give them another value than this process has.
pub fn moving_variables(settings: &AllSettings) -> Vec<Flaw<'_>> {
    let flaw = |(file, name, value): (_, &str, String)| {
        let spelled = if cfg!(windows) {
            name.to_uppercase()
        } else {
            name.to_owned()
        };
        let shared = hookgate_host::variable("HOOKGATE_LEDGER").map(|_| &LIBPQ_VARIABLES);
        let (_, effect) = MOVING_VARIABLES
            .iter()
            .chain(shared)
            .find(|(names, _)| names.iter().any(|known| text::wildcard(known, &spelled)))?;
        (std::env::var(name).unwrap_or_default() != value).then(|| {
            (
                file,
                format!("sets {}, which would {effect}", text::brief(name)),
            )
        })
    };
    settings.variables().into_iter().filter_map(flaw).collect()
}

/// What switches every hook off.
pub fn off_switches(settings: &AllSettings) -> Vec<Flaw<'_>> {
    let mut flaws = Vec::new();
    if let Some((file, Value::Bool(true))) = settings.strongest("disableAllHooks") {
        flaws.push((file, "sets disableAllHooks".into()));
    }
    flaws.extend(no_hooks_variables(settings));
    flaws
}

/// `wiring` is the file that is meant to hold our hooks.
fn all_flaws<'a>(settings: &'a AllSettings, wiring: &'a Path) -> Vec<Flaw<'a>> {
    let mut flaws = off_switches(settings);
    flaws.extend(moving_variables(settings));
    if !ClaudeCode.is_plugin() {
        flaws.extend(
            hooks::EVENTS
                .iter()
                .flat_map(|(event, ..)| flaws_on(settings, event, wiring)),
        );
    } else if let Some((file, Value::Bool(false))) = settings.plugin() {
        flaws.push((file, "disables the hookgate plugin".into()));
    }
    flaws
}

/// An event has no flaws while one of its hooks is sound.
fn flaws_on<'a>(settings: &'a AllSettings, event: &str, wiring: &'a Path) -> Vec<Flaw<'a>> {
    let mut flaws = Vec::new();
    for (path, file) in settings.with_hooks() {
        // The local copy is removed once the project's own wiring is gone, so the copy cannot stand in for that wiring.
        let is_beside = path.ends_with(scopes::LOCAL_SETTINGS) && path.parent() == wiring.parent();
        let gates = file.gates(event).into_iter();
        for (matcher, hook) in
            gates.filter(|(_, hook)| !is_beside || hook["command"] != hooks::LINE)
        {
            let mut found = weaknesses(event, hook);
            if !takes_all(matcher) {
                found.push(format!(
                    "narrows the gate's {event} hook to `{}`",
                    text::brief(matcher)
                ));
            }
            if event == BEFORE_CALL && hook["onFailure"] != "block" {
                found.push(format!(
                    "takes `onFailure: \"block\"` from the gate's {event} hook"
                ));
            }
            if !is_our_command(hook, path) {
                found.push(format!("changes the command of the gate's {event} hook"));
            }
            if found.is_empty() {
                return Vec::new();
            }
            flaws.extend(found.into_iter().map(|how| (path.as_path(), how)));
        }
    }
    if flaws.is_empty() {
        let how = match SettingsFile::read(wiring.to_owned()).content {
            Err(cause) => format!("makes Claude Code drop that file: {cause}"),
            Ok(_) if event == BEFORE_CALL => "takes the gate off some or all tool calls".into(),
            Ok(_) => format!("takes the gate off {event}"),
        };
        flaws.push((wiring, how));
    }
    flaws
}

/// Whether `init` may have written the hook's command.
fn is_our_command(hook: &Value, file: &Path) -> bool {
    let arguments = items(&hook["args"]);
    if hook["command"] == hooks::LINE {
        return hook["type"] == "command" && hook["args"].is_null();
    }
    let program = hook["command"].as_str().unwrap_or("");
    let is_this_binary = || {
        std::env::current_exe()
            .is_ok_and(|own| pathname::real(&own) == pathname::real(program.as_ref()))
    };
    let is_program = program == hooks::LAUNCHER_PATH || program == "hookgate" || is_this_binary();
    let spans_projects = !file.ends_with(SETTINGS) && !file.ends_with(scopes::LOCAL_SETTINGS)
        || Some(file) == scopes::user_settings().as_deref();
    hook["type"] == "command"
        && is_program
        && (["hook", "gate"].iter()).any(|job| {
            arguments == [*job] || (spans_projects && arguments == [*job, "--if-policy"])
        })
}

fn current_flaws(session_folder: &Path, is_wired_for_user: bool) -> Vec<(PathBuf, String)> {
    let wiring = scopes::user_settings()
        .filter(|_| is_wired_for_user)
        .unwrap_or_else(|| session_folder.join(SETTINGS));
    let settings = &AllSettings::read(session_folder);
    let flaws = all_flaws(settings, &wiring).into_iter();
    flaws.map(|(file, how)| (file.to_owned(), how)).collect()
}

/// Where the flaws that a client started with are kept. The key is the client's process, since its settings outlast
/// `/clear` and a session's id does not.
fn accepted_file(event: &Event, session_folder: &Path, is_wired_for_user: bool) -> Result<PathBuf> {
    let client = variable("CLAUDE_PID").unwrap_or_else(|| event.session.clone().into());
    let key = (
        client,
        session_folder,
        is_wired_for_user,
        ClaudeCode.is_plugin(),
    );
    Ok(project::state_home()?
        .join("settings")
        .join(&text::digest(format!("{key:?}"))[..20]))
}

/// What the settings were like from the start is the user's choice, and no reason to refuse a later edit.
pub fn accept_current(event: &Event, session_folder: &Path, is_wired_for_user: bool) -> Result<()> {
    let source = event.fields.text("source").unwrap_or_default();
    if matches!(&*source, "clear" | "compact") {
        return Ok(());
    }
    let file = accepted_file(event, session_folder, is_wired_for_user)?;
    let flaws = current_flaws(session_folder, is_wired_for_user);
    file.parent()
        .inspect(|folder| store::prune(folder, 30 * store::DAY));
    let flaws: Vec<String> = flaws.into_iter().map(|(_, how)| how).collect();
    Ok(store::write(&file, &flaws)?)
}

/// The flaws that have come since the start, those of the changed file first.
fn new_flaws(
    event: &Event,
    changed: &Path,
    session_folder: &Path,
    is_wired_for_user: bool,
) -> Vec<(PathBuf, String)> {
    let accepted = accepted_file(event, session_folder, is_wired_for_user).ok();
    let accepted: Option<Vec<String>> = accepted.and_then(|file| store::read(&file));
    let mut flaws = current_flaws(session_folder, is_wired_for_user);
    // If the session's start was not seen, the other files may always have had their flaws.
    flaws.retain(|(file, how)| {
        accepted
            .as_ref()
            .map_or(is_same(file, changed), |accepted| !accepted.contains(how))
    });
    flaws.sort_by_key(|(file, _)| !is_same(file, changed));
    flaws
}

fn is_same(file: &Path, other: &Path) -> bool {
    pathname::real(file) == pathname::real(other)
}

pub fn weakens_gate(
    event: &Event,
    file: &Path,
    session_folder: &Path,
    is_wired_for_user: bool,
) -> bool {
    let flaws = new_flaws(event, file, session_folder, is_wired_for_user);
    flaws
        .first()
        .is_some_and(|(flawed, _)| is_same(flawed, file))
}

/// The client loads every file again once it may load one, so a change that was refused before counts too.
pub fn refuse_change(
    event: &Event,
    changed: &Path,
    session_folder: &Path,
    is_wired_for_user: bool,
) -> Option<String> {
    let (file, how) = new_flaws(event, changed, session_folder, is_wired_for_user)
        .into_iter()
        .next()?;
    let cause = if is_same(&file, changed) {
        format!("{how}.")
    } else {
        format!(
            "would also load {}, which {how}. Put that file right first.",
            file.display()
        )
    };
    Some(format!(
        "hookgate kept this session's hooks, because the change to {} {cause} \
         To switch hookgate off on purpose, run `hookgate uninstall` in your own terminal and restart Claude Code.",
        changed.display()
    ))
}
