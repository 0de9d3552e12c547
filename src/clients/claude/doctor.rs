//! Whether the client loads the settings, and whether they send the gate every event that it must see.

use std::path::Path;

use hookgate_core::{ToolPattern, text, tool};
use hookgate_host::git;
use hookgate_host::project::Project;
use serde_json::Value;

use super::hooks::EVENTS;
use super::matcher::{looks_around, matches, takes_all};
use super::scopes::{self, AllSettings, LOCAL_SETTINGS, SETTINGS};
use super::weakening::{self, BEFORE_CALL};
use super::{ClaudeCode, hiding, probe};
use crate::clients::{ChosenTools, Client, Findings, Level, Needs};

const FILE_TOOLS: [&str; 6] = [
    "Read",
    "Write",
    "Edit",
    "NotebookEdit",
    "Grep",
    "mcp__filesystem__read_text_file",
];
const REWIRE: &str = "Run `hookgate init` to restore the wiring.";

pub fn examine(project: &Project, needs: &Needs, findings: &mut Findings) {
    let settings = &AllSettings::read(&project.root);
    check_switches(settings, project, findings);
    check_variables(settings, project, findings);
    check_keys(settings, project, findings);
    if is_wired(settings) {
        try_hooks(settings, project, findings);
        check_matchers(settings, project, needs, findings);
        check_events(settings, project, needs, findings);
        if needs.hides {
            check_hiding(settings, project, &needs.filter_folder, findings);
        }
    } else {
        report_unwired(settings, project, findings);
    }
    if needs.awaits_results {
        check_background(settings, findings);
    }
    probe::client(findings);
}

/// The hooks that run the gate on an event and are waited for, each with its matcher.
fn gates<'a>(settings: &'a AllSettings, event: &str) -> Vec<(&'a str, &'a Value)> {
    let gates = settings
        .with_hooks()
        .iter()
        .flat_map(|(_, file)| file.gates(event));
    let mut gates =
        Vec::from_iter(gates.filter(|(_, hook)| weakening::foreign_key(hook).is_none()));
    // The client runs equal hooks once.
    gates.dedup_by_key(|(matcher, hook)| (*matcher, &hook["command"], &hook["args"]));
    gates
}

/// A hook that runs the gate on every event of this name.
fn gate_for_all<'a>(settings: &'a AllSettings, event: &str) -> Option<&'a Value> {
    let mut gates = gates(settings, event).into_iter();
    gates
        .find(|(matcher, _)| takes_all(matcher))
        .map(|(_, hook)| hook)
}

fn is_wired(settings: &AllSettings) -> bool {
    !gates(settings, BEFORE_CALL).is_empty()
}

/// Finds files that the client drops, and keys that switch hooks off.
fn check_switches(settings: &AllSettings, project: &Project, findings: &mut Findings) {
    let mut is_overruled = false;
    for (path, file) in &settings.files {
        let (shown, content) = (project.show(path), file.value());
        if let Err(cause) = &file.content {
            let message = format!("Claude Code drops all of {shown}, because {cause}.");
            findings.add(
                Level::error_if(!is_wired(settings)),
                message,
                "Correct that value.",
            );
        }
        if content["disableAllHooks"] == true {
            let effect = if is_overruled {
                "which only a stronger settings file undoes"
            } else {
                "so no hook runs"
            };
            let message = format!("{shown} sets disableAllHooks, {effect}.");
            findings.add(Level::error_if(!is_overruled), message, "Remove that key.");
        }
        is_overruled |= content["disableAllHooks"] == false;
    }
}

fn check_variables(settings: &AllSettings, project: &Project, findings: &mut Findings) {
    for name in weakening::NO_HOOKS_VARIABLES {
        if std::env::var(name).is_ok_and(|value| weakening::is_on(&value)) {
            let message = format!("{name} is set here, which switches hooks off.");
            findings.add(
                Level::Error,
                message,
                "Unset it before you start Claude Code.",
            );
        }
    }
    for (file, how) in weakening::no_hooks_variables(settings) {
        let message = format!("{} {how}.", project.show(file));
        findings.add(Level::Error, message, "Remove it from `env`.");
    }
    for (file, how) in weakening::moving_variables(settings) {
        let fix = "Remove it from `env`, or set it in your own shell too. A running session refuses a change to it.";
        findings.add(
            Level::Warning,
            format!("{} {how}.", project.show(file)),
            fix,
        );
    }
}

fn check_keys(settings: &AllSettings, project: &Project, findings: &mut Findings) {
    for (path, file) in settings.with_hooks() {
        for (event, ..) in EVENTS {
            let gates = file.gates(event).into_iter();
            for how in gates.flat_map(|(_, hook)| weakening::weaknesses(event, hook)) {
                findings.add(
                    Level::Warning,
                    format!("{} {how}.", project.show(path)),
                    REWIRE,
                );
            }
        }
    }
}

fn report_unwired(settings: &AllSettings, project: &Project, findings: &mut Findings) {
    let lock = settings.hooks_lock();
    let admits_plugins = lock.is_none_or(|(_, key)| key != "allowManagedHooksOnly");
    if admits_plugins && settings.plugin().is_some_and(|(_, on)| on == true) {
        let message = "Only the plugin wires the gate, and it cannot be tried from here.";
        findings.add(Level::Warning, message, "Run `hookgate init` as well.");
    } else if let Some((file, key)) = lock {
        let message = format!(
            "{} sets {key}, so the project's hooks and your own do not run.",
            project.show(file)
        );
        findings.add(
            Level::Error,
            message,
            "Ask its owner to wire hookgate there.",
        );
    } else {
        let message = "No settings file that Claude Code loads runs the gate before every call.";
        findings.add(Level::Error, message, "Run `hookgate init`.");
    }
}

fn check_hiding(settings: &AllSettings, project: &Project, folder: &Path, findings: &mut Findings) {
    let text = match gate_for_all(settings, "SessionStart") {
        _ if probe::shell().1 != "-c" => Err((
            "PowerShell's output cannot be filtered",
            "Install Git for Windows.",
        )),
        None => Err(("the gate does not run on every SessionStart", REWIRE)),
        Some(hook) => probe::text_before_commands(project, hook, &settings.variables()).ok_or((
            "the SessionStart hook did not set it up",
            "Install this version of hookgate where the hook finds it.",
        )),
    };
    match text {
        Ok(text) => hiding::try_filter(settings, &text, &project.root, folder, findings),
        Err((cause, fix)) => {
            let message = format!(
                "The output filter cannot start, because {cause}. So `show` is judged as `read`."
            );
            findings.add(Level::Warning, message, fix);
        }
    }
    hiding::check_replacing_hooks(settings, &project.root, findings);
    if gate_for_all(settings, "PostToolUse").is_none() {
        let message = "The gate does not run on every PostToolUse, so secret values in a tool's result are not hidden.";
        findings.add(Level::Error, message, REWIRE);
    }
}

fn check_background(settings: &AllSettings, findings: &mut Findings) {
    let variables = settings.variables();
    let value = |name: &str| {
        let set = variables.iter().find(|(_, known, _)| *known == name);
        set.map_or_else(
            || std::env::var(name).unwrap_or_default(),
            |(_, _, value)| value.clone(),
        )
    };
    let (delay, tasks) = (
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS",
        "CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND",
    );
    if value(delay) != "0" || !weakening::is_on(&value(tasks)) {
        findings.add(
            Level::Warning,
            "Claude Code moves a slow MCP call to the background, where Claude goes on without its facts, and learns late of a withheld result.",
            format!("Add \"{delay}\": \"0\" and \"{tasks}\": \"1\" to `env` in {SETTINGS}."),
        );
    }
}

fn try_hooks(settings: &AllSettings, project: &Project, findings: &mut Findings) {
    for (matcher, hook) in gates(settings, BEFORE_CALL) {
        probe::hook(project, hook, &settings.variables(), findings);
        if looks_around(matcher) {
            let message = format!(
                "The matcher `{}` cannot be checked from here.",
                text::brief(matcher)
            );
            findings.add(Level::Warning, message, REWIRE);
        }
        if hook["onFailure"] != "block" {
            let message = "If the gate is killed or missing, the call runs: its hook has no `onFailure: \"block\"`.";
            findings.add(Level::Warning, message, REWIRE);
        }
    }
}

fn check_matchers(
    settings: &AllSettings,
    project: &Project,
    needs: &Needs,
    findings: &mut Findings,
) {
    let (servers, _) = ClaudeCode.servers(project).unwrap_or_default();
    let tools = |chosen: &[ChosenTools]| -> Vec<Vec<String>> {
        chosen
            .iter()
            .flat_map(|chosen| full_names(chosen, &servers))
            .collect()
    };
    let mut before = tools(&needs.calls);
    if needs.guards_paths {
        before.extend(tools(&[ChosenTools {
            patterns: &[],
            only_commands: false,
        }]));
    }
    for (event, tools, level, consequence) in [
        (
            "PreToolUse",
            before,
            Level::Error,
            "so the policy is not applied to them",
        ),
        (
            "PostToolUse",
            tools(&needs.results),
            Level::Error,
            "so their results are not withheld",
        ),
        (
            "PostToolUse",
            tools(&needs.calls),
            Level::Warning,
            "so they earn no facts and escape the audit",
        ),
    ] {
        let missed = missed(settings, event, &tools).join(", ");
        if !missed.is_empty() {
            findings.add(
                level,
                format!("The gate's {event} matcher misses {missed}, {consequence}."),
                REWIRE,
            );
        }
    }
}

/// The tools that no matcher takes under any of their names.
fn missed<'t>(settings: &AllSettings, event: &str, tools: &'t [Vec<String>]) -> Vec<&'t str> {
    let is_seen = |name: &String| {
        gates(settings, event)
            .iter()
            .any(|(matcher, _)| matches(matcher, name))
    };
    let mut missed: Vec<&str> = tools
        .iter()
        .filter(|names| !names.iter().any(is_seen))
        .map(|names| names[0].as_str())
        .collect();
    missed.sort_unstable();
    missed.dedup();
    missed
}

fn check_events(settings: &AllSettings, project: &Project, needs: &Needs, findings: &mut Findings) {
    // The matchers of these two are checked against the policy's tools.
    for event in EVENTS
        .map(|(event, ..)| event)
        .into_iter()
        .filter(|event| !matches!(*event, BEFORE_CALL | "PostToolUse"))
    {
        if gate_for_all(settings, event).is_none() {
            let level = Level::error_if(event == "Stop" && needs.has_stop_rules);
            let every = if gates(settings, event).is_empty() {
                ""
            } else {
                "every "
            };
            findings.add(
                level,
                format!("The gate does not run on {every}{event}."),
                REWIRE,
            );
        }
    }
    // The local settings are loaded from a subfolder too, if they are at the repository's top.
    let is_in_project = |path: &Path| {
        path == project.root.join(SETTINGS)
            || (path.ends_with(LOCAL_SETTINGS)
                && !(git::top(&project.root) == Some(&project.root) && scopes::has_line(path)))
    };
    if settings
        .with_hooks()
        .iter()
        .all(|(path, file)| is_in_project(path) || file.gates(BEFORE_CALL).is_empty())
    {
        let message =
            "A session started in a subdirectory skips the project's settings and has no gate.";
        findings.add(
            Level::Warning,
            message,
            "Run `hookgate init` at the top of a git repository, or else `hookgate init --user`.",
        );
    }
}

/// For each chosen tool, the full names that it may have.
fn full_names(chosen: &ChosenTools, servers: &[String]) -> Vec<Vec<String>> {
    if chosen.patterns.is_empty() {
        let files = FILE_TOOLS.iter().filter(|_| !chosen.only_commands);
        return tool::SHELLS
            .iter()
            .chain(files)
            .map(|tool| vec![(*tool).to_owned()])
            .collect();
    }
    let names = |tool: &ToolPattern| {
        let name = tool.name.replace('*', "any");
        let on = |server: &str| tool::full_name(&server.replace('*', "any"), &name);
        match &tool.server {
            Some(server) => vec![on(server)],
            None if tool::is_built_in(&name) || name.starts_with("mcp__") => {
                vec![name.clone()]
            }
            None => servers
                .iter()
                .map(|server| on(server))
                .chain([on("SERVER")])
                .collect(),
        }
    };
    chosen.patterns.iter().map(names).collect()
}
