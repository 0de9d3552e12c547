//! Our hooks in another client's files. Each is a line for the shell.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use hookgate_core::Stage;
use hookgate_core::text::quote;
use hookgate_host::project::LAUNCHER;
use regex::Regex;
use serde_json::{Value, json};

use super::Profile;
use crate::clients::json_text::{self, JsonText};
use crate::clients::{HookCommand, hook_lists};

/// A plugin that is all ours starts with this.
const PLUGIN_START: &str = "// Written by `hookgate init";

/// The gate answers within five seconds. It gets far longer, since some clients run the call after a timeout.
const TIMEOUT_SECONDS: u32 = 60;

/// The lines that start hookgate.
pub struct Lines {
    pub gate: String,
    pub format: String,
}

impl Lines {
    pub(super) fn new(profile: &Profile, hook: &HookCommand) -> Self {
        // Not every client tells the root, so it is looked for from where the hook starts. Gemini CLI would put its
        // own value in place of $PWD.
        let launcher = || {
            format!(
                "/bin/sh -c 'r=$(pwd); until [ -f \"$r/$0\" ] || [ -e \"$r/.git\" ] || [ -z \"$r\" ]; do r=${{r%/*}}; done; \
                 HOOKGATE_LAUNCHER=$r/$0; [ -f \"$r/$0\" ] && . \"$r/$0\"; exec hookgate \"$@\"' {LAUNCHER}"
            )
        };
        let program = hook.program.as_deref().map_or_else(launcher, quote);
        let scope = if hook.if_policy { " --if-policy" } else { "" };
        let [gate, format] =
            ["gate", "format"].map(|job| format!("{program} {job} --agent {}{scope}", profile.id));
        Self { gate, format }
    }

    fn at(&self, stage: Stage) -> impl Iterator<Item = &String> {
        let formats = matches!(stage, Stage::AfterSuccess | Stage::Prompt | Stage::Stop);
        [&self.gate]
            .into_iter()
            .chain(formats.then_some(&self.format))
    }
}

/// For each event, the list of the hooks that `hook` makes of a stage, a line and a timeout.
fn lists(
    profile: &Profile,
    lines: &Lines,
    hook: impl Fn(Stage, &str, u32) -> Value,
) -> impl Iterator<Item = (&'static str, Value)> {
    profile.event_names.1.iter().map(move |(name, stage)| {
        let hooks = lines
            .at(*stage)
            .map(|line| hook(*stage, line, TIMEOUT_SECONDS));
        (*name, hooks.collect())
    })
}

/// A settings file with a list of hooks for each event.
pub fn listed_hooks(
    profile: &Profile,
    lines: &Lines,
    hook: impl Fn(Stage, &str, u32) -> Value,
) -> String {
    let hooks = Value::from_iter(lists(profile, lines, hook));
    format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
}

/// A settings file with one group of hooks for each event.
pub fn grouped_hooks(
    profile: &Profile,
    lines: &Lines,
    hook: impl Fn(Stage, &str, u32) -> Value,
) -> String {
    let groups = lists(profile, lines, hook).map(|(name, hooks)| (name, json!([{"hooks": hooks}])));
    format!("{:#}\n", json!({"hooks": Value::from_iter(groups)}))
}

/// The hook's line, if that does nothing but run hookgate.
pub(super) fn line_of(hook: &Value) -> Option<&str> {
    static OURS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let program =
            r#"/bin/sh -c '[^']*' \S*hookgate|[^\s;&|]*hookgate(\.exe)?"?|'.*hookgate(\.exe)?'"#;
        let (start, ending) = (
            r"(hookgate_said=\$\()?",
            r#"( \|\| true|\) \|\| case .* "\$hookgate_said")?"#,
        );
        Regex::new(&format!(
            r"^{start}({program}) (gate|format) --agent \w+( --if-policy)?{ending}$"
        ))
        .ok()
    });
    let line = hook["command"].as_str().or(hook["bash"].as_str())?;
    OURS.as_ref()?.is_match(line).then_some(line)
}

fn is_ours(hook: &Value) -> bool {
    line_of(hook).is_some()
}

pub(super) fn is_plugin(profile: &Profile) -> bool {
    profile.project_files[0].ends_with(".js")
}

fn is_our_plugin(text: &str) -> bool {
    json_text::starts_with(text, PLUGIN_START)
}

pub fn wire(profile: &Profile, settings: &str, hook: &HookCommand) -> Result<String> {
    let wanted = (profile.hooks)(&Lines::new(profile, hook));
    if json_text::is_blank(settings) {
        return Ok(wanted);
    } else if is_plugin(profile) {
        ensure!(
            is_our_plugin(settings),
            "it is a plugin of your own. Rename it and run this again. Nothing was changed."
        );
        let is_current = settings.lines().eq(wanted.lines());
        return Ok(if is_current {
            settings.to_owned()
        } else {
            wanted
        });
    }
    hook_lists::wire(JsonText::parse_with_comments(settings)?, &wanted, is_ours)
}

pub fn unwire(profile: &Profile, settings: &str) -> Result<String> {
    match settings {
        _ if is_our_plugin(settings) => Ok(String::new()),
        _ if is_plugin(profile) || json_text::is_blank(settings) => Ok(settings.to_owned()),
        _ => hook_lists::unwire(JsonText::parse_with_comments(settings)?, is_ours),
    }
}
