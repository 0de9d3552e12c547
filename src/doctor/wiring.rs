//! The settings: whether the client loads them, and whether they send the gate every call that it must see.

use std::path::PathBuf;

use serde_json::Value;

use super::{Findings, Level, error_if, probe, surroundings};
use crate::install::SettingsFile;
use crate::policy::{Chooser, On, Policy};
use crate::project::{self, LOCAL_SETTINGS, Project, SETTINGS};
use crate::protocol::Tool;
use crate::text;

const COMMAND_TOOLS: [&str; 3] = ["Bash", "Monitor", "PowerShell"];
const FILE_TOOLS: [&str; 6] = ["Read", "Write", "Edit", "NotebookEdit", "Grep", "mcp__filesystem__read_text_file"];
const REWIRE: &str = "Run `hookgate init` to restore the wiring.";

pub fn examine(project: &Project, policy: &Policy, findings: &mut Findings) {
    let managed = project::managed_settings().map(|folder| folder.join("managed-settings.json"));
    let paths =
        managed.chain([project.root.join(LOCAL_SETTINGS), project.root.join(SETTINGS)]).chain(project::user_settings());
    // Strongest first.
    let scopes: Vec<(PathBuf, SettingsFile)> = paths.map(|path| (path.clone(), SettingsFile::read(path))).collect();
    let holds_calls = |hook: &Value| hook["async"] != true && hook.get("if").is_none();
    let gates = |event: &str| -> Vec<(&str, &Value)> {
        scopes.iter().flat_map(|(_, file)| file.gates(event)).filter(|(_, hook)| holds_calls(hook)).collect()
    };
    let is_wired = !gates("PreToolUse").is_empty();
    let mut is_overruled = false;
    for (path, file) in &scopes {
        let (shown, settings) = (project.show(path), file.value());
        if let Err(cause) = &file.content {
            findings.add(
                error_if(!is_wired),
                format!("Claude Code drops all of {shown}, because {cause}."),
                "Correct that value.",
            );
        }
        if settings["disableAllHooks"] == true {
            let effect = if is_overruled { "which only a stronger settings file undoes" } else { "so no hook runs" };
            findings.add(
                error_if(!is_overruled),
                format!("{shown} sets disableAllHooks, {effect}."),
                "Remove that key.",
            );
        }
        is_overruled |= settings["disableAllHooks"] == false;
        if settings["allowManagedHooksOnly"] == true
            && path.ends_with("managed-settings.json")
            && file.gates("PreToolUse").is_empty()
        {
            findings.add(
                Level::Error,
                format!("{shown} allows only managed hooks."),
                "Ask its owner to wire hookgate there.",
            );
        }
    }
    if !is_wired {
        let plugins = scopes.iter().filter_map(|(_, file)| file.value()["enabledPlugins"].as_object()).flatten();
        return match plugins.into_iter().find(|(name, _)| name.starts_with("hookgate@")).filter(|(_, on)| **on == true)
        {
            Some(_) => findings.add(
                Level::Warning,
                "Only the plugin wires the gate, and it cannot be tried from here.",
                "Run `hookgate init` as well.",
            ),
            None => findings.add(
                Level::Error,
                "No settings file that Claude Code loads runs the gate before every call.",
                "Run `hookgate init`.",
            ),
        };
    }
    let variables = scopes.iter().rev().filter_map(|(_, file)| file.value()["env"].as_object()).flatten();
    let variables: Vec<(&str, &str)> =
        variables.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))).collect();
    for (matcher, hook) in gates("PreToolUse") {
        probe::hook(project, hook, &variables, findings);
        if looks_around(matcher) {
            findings.add(
                Level::Warning,
                format!("The matcher `{}` cannot be checked from here.", text::brief(matcher)),
                REWIRE,
            );
        }
        if hook["onFailure"] != "block" {
            findings.add(
                Level::Warning,
                "If the gate is killed or missing, the call runs: its hook has no `onFailure: \"block\"`.",
                REWIRE,
            );
        }
    }

    let servers = surroundings::server_names(project).unwrap_or_default();
    let tools_of = |choosers: &mut dyn Iterator<Item = &Chooser>| -> Vec<Vec<String>> {
        choosers.flat_map(|chooser| spellings(chooser, &servers)).collect()
    };
    let guarded = FILE_TOOLS
        .iter()
        .chain(&COMMAND_TOOLS)
        .filter(|_| !policy.paths.is_empty())
        .map(|tool| vec![(*tool).to_owned()]);
    let needs = [
        (
            "PreToolUse",
            guarded.chain(tools_of(&mut policy.choosers())).collect(),
            true,
            "so the policy is not applied to them",
        ),
        (
            "PostToolUse",
            tools_of(&mut policy.rules_on(On::Result).map(|rule| &rule.chooser)),
            true,
            "so their results are not withheld",
        ),
        ("PostToolUse", tools_of(&mut policy.choosers()), false, "so they earn no facts and escape the audit"),
    ];
    for (event, tools, is_vital, consequence) in needs {
        let is_seen = |names: &&Vec<String>| {
            names.iter().any(|name| gates(event).iter().any(|(matcher, _)| matches(matcher, name)))
        };
        let mut missed: Vec<&str> =
            tools.iter().filter(|names| !is_seen(names)).map(|names| names[0].as_str()).collect();
        missed.sort_unstable();
        missed.dedup();
        if !missed.is_empty() {
            findings.add(
                error_if(is_vital),
                format!("The gate's {event} matcher misses {}, {consequence}.", missed.join(", ")),
                REWIRE,
            );
        }
    }
    let obliges = policy.rules_on(On::Stop).next().is_some();
    for event in ["PostToolUseFailure", "UserPromptSubmit", "ConfigChange", "SessionStart", "Stop", "SessionEnd"] {
        if gates(event).is_empty() {
            findings.add(error_if(event == "Stop" && obliges), format!("The gate does not run on {event}."), REWIRE);
        }
    }
    if scopes.last().is_none_or(|(_, user)| user.gates("PreToolUse").is_empty()) {
        let message = "A session started in a subdirectory skips the project's settings, and has no gate.";
        findings.add(Level::Warning, message, "Start Claude Code in the root, or run `hookgate init --user`.");
    }
}

/// For each tool that a chooser names, the full names that it may have.
fn spellings(chooser: &Chooser, servers: &[String]) -> Vec<Vec<String>> {
    if chooser.tools.is_empty() {
        let files = FILE_TOOLS.iter().filter(|_| chooser.commands.is_empty());
        return COMMAND_TOOLS.iter().chain(files).map(|tool| vec![(*tool).to_owned()]).collect();
    }
    let names = |tool: &crate::policy::ToolPattern| {
        let name = tool.name.replace('*', "any");
        let on = |server: &str| format!("mcp__{}__{name}", server.replace('*', "any"));
        match &tool.server {
            Some(server) => vec![on(server)],
            None if Tool::is_built_in(&name) || name.starts_with("mcp__") => vec![name.clone()],
            None => servers.iter().map(|server| on(server)).chain([on("SERVER")]).collect(),
        }
    };
    chooser.tools.iter().map(names).collect()
}

/// The client's regular expressions have this, and ours do not.
fn looks_around(matcher: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| matcher.contains(start))
}

/// Plain names are exact. Anything else is a regular expression that may match anywhere.
fn matches(matcher: &str, tool: &str) -> bool {
    if matches!(matcher, "" | "*") || looks_around(matcher) {
        true
    } else if matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
        matcher.split(['|', ',']).any(|name| name.trim() == tool)
    } else {
        regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
    }
}
