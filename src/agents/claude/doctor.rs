//! Whether the client loads the settings, and whether they send the gate every event that it must see.

use serde_json::Value;

use super::scopes::AllSettings;
use super::{ClaudeCode, probe};
use crate::agents::{ChosenTools, Needs, Settings};
use crate::model::{Findings, Level, ToolNames, ToolPattern, text};
use crate::sys::project::Project;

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
    let settings = AllSettings::read(&project.root);
    settings.check_switches(project, findings);
    if settings.is_wired() {
        settings.try_hooks(project, findings);
        settings.check_matchers(project, needs, findings);
        settings.check_events(needs, findings);
        if !ClaudeCode.outlives_launcher(project) {
            let message =
                "The hooks need the launcher file, so a checkout from before hookgate is stopped.";
            findings.add(
                Level::Warning,
                message,
                "Run `hookgate init` to upgrade the wiring.",
            );
        }
    } else {
        settings.report_unwired(findings);
    }
    probe::client(findings);
}

impl AllSettings {
    /// The hooks that run the gate on an event and are waited for, each with its matcher.
    fn gates(&self, event: &str) -> Vec<(&str, &Value)> {
        let holds_calls = |hook: &Value| hook["async"] != true && hook.get("if").is_none();
        self.0
            .iter()
            .flat_map(|(_, file)| file.gates(event))
            .filter(|(_, hook)| holds_calls(hook))
            .collect()
    }

    fn is_wired(&self) -> bool {
        !self.gates("PreToolUse").is_empty()
    }

    /// The entries of one object in each file, weakest first.
    fn entries(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.0
            .iter()
            .rev()
            .filter_map(move |(_, file)| file.value()[key].as_object())
            .flatten()
    }

    /// Finds files that the client drops, and keys that switch hooks off.
    fn check_switches(&self, project: &Project, findings: &mut Findings) {
        let mut is_overruled = false;
        for (path, file) in &self.0 {
            let (shown, settings) = (project.show(path), file.value());
            if let Err(cause) = &file.content {
                let message = format!("Claude Code drops all of {shown}, because {cause}.");
                findings.add(
                    Level::error_if(!self.is_wired()),
                    message,
                    "Correct that value.",
                );
            }
            if settings["disableAllHooks"] == true {
                let effect = if is_overruled {
                    "which only a stronger settings file undoes"
                } else {
                    "so no hook runs"
                };
                let message = format!("{shown} sets disableAllHooks, {effect}.");
                findings.add(Level::error_if(!is_overruled), message, "Remove that key.");
            }
            is_overruled |= settings["disableAllHooks"] == false;
            if settings["allowManagedHooksOnly"] == true
                && path.ends_with("managed-settings.json")
                && file.gates("PreToolUse").is_empty()
            {
                let message = format!("{shown} allows only managed hooks.");
                findings.add(
                    Level::Error,
                    message,
                    "Ask its owner to wire hookgate there.",
                );
            }
        }
    }

    fn report_unwired(&self, findings: &mut Findings) {
        let plugin = self
            .entries("enabledPlugins")
            .filter(|(name, _)| name.starts_with("hookgate@"))
            .last();
        if plugin.is_some_and(|(_, on)| on == true) {
            let message = "Only the plugin wires the gate, and it cannot be tried from here.";
            findings.add(Level::Warning, message, "Run `hookgate init` as well.");
        } else {
            let message =
                "No settings file that Claude Code loads runs the gate before every call.";
            findings.add(Level::Error, message, "Run `hookgate init`.");
        }
    }

    fn try_hooks(&self, project: &Project, findings: &mut Findings) {
        let variables: Vec<(&str, &str)> = self
            .entries("env")
            .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
            .collect();
        for (matcher, hook) in self.gates("PreToolUse") {
            probe::hook(project, hook, &variables, findings);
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

    fn check_matchers(&self, project: &Project, needs: &Needs, findings: &mut Findings) {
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
            let missed = self.missed(event, &tools).join(", ");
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
    fn missed<'t>(&self, event: &str, tools: &'t [Vec<String>]) -> Vec<&'t str> {
        let is_seen = |name: &String| {
            self.gates(event)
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

    fn check_events(&self, needs: &Needs, findings: &mut Findings) {
        for event in [
            "PostToolUseFailure",
            "UserPromptSubmit",
            "ConfigChange",
            "SessionStart",
            "Stop",
            "SessionEnd",
        ] {
            if self.gates(event).is_empty() {
                let level = Level::error_if(event == "Stop" && needs.has_stop_rules);
                findings.add(level, format!("The gate does not run on {event}."), REWIRE);
            }
        }
        if self
            .0
            .last()
            .is_none_or(|(_, user)| user.gates("PreToolUse").is_empty())
        {
            let message = "A session started in a subdirectory skips the project's settings, and has no gate.";
            findings.add(
                Level::Warning,
                message,
                "Start Claude Code in the root, or run `hookgate init --user`.",
            );
        }
    }
}

/// For each chosen tool, the full names that it may have.
fn full_names(chosen: &ChosenTools, servers: &[String]) -> Vec<Vec<String>> {
    if chosen.patterns.is_empty() {
        let files = FILE_TOOLS.iter().filter(|_| !chosen.only_commands);
        return ClaudeCode
            .shells()
            .iter()
            .chain(files)
            .map(|tool| vec![(*tool).to_owned()])
            .collect();
    }
    let names = |tool: &ToolPattern| {
        let name = tool.name.replace('*', "any");
        let on = |server: &str| ClaudeCode.full_name(&server.replace('*', "any"), &name);
        match &tool.server {
            Some(server) => vec![on(server)],
            None if ClaudeCode.is_built_in(&name) || name.starts_with("mcp__") => {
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

/// The client's regular expressions have this, and ours do not.
fn looks_around(matcher: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"]
        .iter()
        .any(|start| matcher.contains(start))
}

/// Plain names are exact. Anything else is a regular expression that may match anywhere.
fn matches(matcher: &str, tool: &str) -> bool {
    if matches!(matcher, "" | "*") || looks_around(matcher) {
        true
    } else if matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c))
    {
        matcher.split(['|', ',']).any(|name| name.trim() == tool)
    } else {
        regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
    }
}
