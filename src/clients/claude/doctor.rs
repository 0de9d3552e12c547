//! Whether the client loads the settings, and whether they send the gate every event that it must see.

use std::path::Path;

use hookgate_core::{ToolPattern, text, tool};
use hookgate_host::git;
use hookgate_host::project::Project;
use serde_json::Value;

use super::hooks::EVENTS;
use super::scopes::{self, AllSettings, LOCAL_SETTINGS, SETTINGS};
use super::weakening::{self, BEFORE_CALL};
use super::{ClaudeCode, probe};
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
    let settings = AllSettings::read(&project.root);
    settings.check_switches(project, findings);
    settings.check_variables(project, findings);
    settings.check_keys(project, findings);
    if settings.is_wired() {
        settings.try_hooks(project, findings);
        settings.check_matchers(project, needs, findings);
        settings.check_events(project, needs, findings);
        if needs.hides {
            settings.check_hiding(project, &needs.filter_folder, findings);
        }
    } else {
        settings.report_unwired(project, findings);
    }
    if needs.awaits_results {
        settings.check_background(findings);
    }
    probe::client(findings);
}

impl AllSettings {
    /// The hooks that run the gate on an event and are waited for, each with its matcher.
    fn gates(&self, event: &str) -> Vec<(&str, &Value)> {
        let gates = self
            .with_hooks()
            .iter()
            .flat_map(|(_, file)| file.gates(event));
        let mut gates =
            Vec::from_iter(gates.filter(|(_, hook)| weakening::foreign_key(hook).is_none()));
        // The client runs equal hooks once.
        gates.dedup();
        gates
    }

    /// A hook that runs the gate on every event of this name.
    fn gate_for_all(&self, event: &str) -> Option<&Value> {
        let mut gates = self.gates(event).into_iter();
        gates
            .find(|(matcher, _)| weakening::takes_all(matcher))
            .map(|(_, hook)| hook)
    }

    fn is_wired(&self) -> bool {
        !self.gates(BEFORE_CALL).is_empty()
    }

    /// Finds files that the client drops, and keys that switch hooks off.
    fn check_switches(&self, project: &Project, findings: &mut Findings) {
        let mut is_overruled = false;
        for (path, file) in &self.files {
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
        }
    }

    fn check_variables(&self, project: &Project, findings: &mut Findings) {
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
        for (file, how) in self.no_hooks_variables() {
            let message = format!("{} {how}.", project.show(file));
            findings.add(Level::Error, message, "Remove it from `env`.");
        }
        for (file, how) in self.moving_variables() {
            let fix = "Remove it from `env`, or set it in your own shell too. A running session refuses a change to it.";
            findings.add(
                Level::Warning,
                format!("{} {how}.", project.show(file)),
                fix,
            );
        }
    }

    fn check_keys(&self, project: &Project, findings: &mut Findings) {
        for (path, file) in self.with_hooks() {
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

    fn report_unwired(&self, project: &Project, findings: &mut Findings) {
        let lock = self.hooks_lock();
        let admits_plugins = lock.is_none_or(|(_, key)| key != "allowManagedHooksOnly");
        if admits_plugins && self.plugin().is_some_and(|(_, on)| on == true) {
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
            let message =
                "No settings file that Claude Code loads runs the gate before every call.";
            findings.add(Level::Error, message, "Run `hookgate init`.");
        }
    }

    fn check_hiding(&self, project: &Project, folder: &Path, findings: &mut Findings) {
        let text = match self.gate_for_all("SessionStart") {
            _ if probe::shell().1 != "-c" => Err((
                "PowerShell's output cannot be filtered",
                "Install Git for Windows.",
            )),
            None => Err(("the gate does not run on every SessionStart", REWIRE)),
            Some(hook) => probe::text_before_commands(project, hook, &self.variables()).ok_or((
                "the SessionStart hook did not set it up",
                "Install this version of hookgate where the hook finds it.",
            )),
        };
        match text {
            Ok(text) => self.try_filter(&text, &project.root, folder, findings),
            Err((cause, fix)) => {
                let message = format!(
                    "The output filter cannot start, because {cause}. So `show` is judged as `read`."
                );
                findings.add(Level::Warning, message, fix);
            }
        }
        self.check_replacing_hooks(&project.root, findings);
        if self.gate_for_all("PostToolUse").is_none() {
            let message = "The gate does not run on every PostToolUse, so secret values in a tool's result are not hidden.";
            findings.add(Level::Error, message, REWIRE);
        }
    }

    fn check_background(&self, findings: &mut Findings) {
        let variables = self.variables();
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

    fn try_hooks(&self, project: &Project, findings: &mut Findings) {
        for (matcher, hook) in self.gates(BEFORE_CALL) {
            probe::hook(project, hook, &self.variables(), findings);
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

    fn check_events(&self, project: &Project, needs: &Needs, findings: &mut Findings) {
        // The matchers of these two are checked against the policy's tools.
        for event in EVENTS
            .map(|(event, ..)| event)
            .into_iter()
            .filter(|event| !matches!(*event, BEFORE_CALL | "PostToolUse"))
        {
            if self.gate_for_all(event).is_none() {
                let level = Level::error_if(event == "Stop" && needs.has_stop_rules);
                let every = if self.gates(event).is_empty() {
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
        if self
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

/// The client's regular expressions have this, and ours do not.
fn looks_around(matcher: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"]
        .iter()
        .any(|start| matcher.contains(start))
}

/// Plain names are exact. Anything else is a regular expression that may match anywhere.
pub fn matches(matcher: &str, tool: &str) -> bool {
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
