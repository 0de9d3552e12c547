//! Our hooks in another client's files. Each is a line for the shell.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use hookgate_core::text::{quote, without_bom};
use hookgate_core::{Event, Stage};
use hookgate_host::project::{LAUNCHER, Project};
use regex::Regex;
use serde_json::{Value, json};

use super::{Adapter, doctor};
use crate::clients::json_text::JsonText;
use crate::clients::{Findings, HookCommand, Needs, Settings, hook_lists};

/// A plugin that is all ours starts with this.
const PLUGIN_START: &str = "// Written by `hookgate init";

/// The gate answers within five. It gets far more, since some clients run the call after a timeout.
const TIMEOUT_SECONDS: u32 = 60;

/// The lines that start hookgate.
pub struct Lines {
    pub gate: String,
    pub format: String,
}

impl Lines {
    pub(super) fn new<T: Adapter>(hook: &HookCommand) -> Self {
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
            ["gate", "format"].map(|job| format!("{program} {job} --agent {}{scope}", T::ID));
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
fn lists<T: Adapter>(
    lines: &Lines,
    hook: impl Fn(Stage, &str, u32) -> Value,
) -> impl Iterator<Item = (&'static str, Value)> {
    T::EVENTS.1.iter().map(move |(name, stage)| {
        let hooks = lines
            .at(*stage)
            .map(|line| hook(*stage, line, TIMEOUT_SECONDS));
        (*name, hooks.collect())
    })
}

/// A file with those lists.
pub fn listed_hooks<T: Adapter>(lines: &Lines, hook: impl Fn(Stage, &str, u32) -> Value) -> String {
    let hooks = Value::from_iter(lists::<T>(lines, hook));
    format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
}

/// A file with each of those lists in one group.
pub fn grouped_hooks<T: Adapter>(
    lines: &Lines,
    hook: impl Fn(Stage, &str, u32) -> Value,
) -> String {
    let groups = lists::<T>(lines, hook).map(|(name, hooks)| (name, json!([{"hooks": hooks}])));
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

pub(super) fn is_plugin<T: Adapter>() -> bool {
    T::PROJECT_FILES[0].ends_with(".js")
}

fn is_our_plugin(text: &str) -> bool {
    without_bom(text).starts_with(PLUGIN_START)
}

pub(super) fn user_files<T: Adapter>() -> Vec<PathBuf> {
    let files = |folder: PathBuf| T::USER_FILES.iter().map(move |file| folder.join(file));
    T::user_folder().into_iter().flat_map(files).collect()
}

impl<T: Adapter> Settings for T {
    fn project_file(&self) -> &'static str {
        T::PROJECT_FILES[0]
    }

    fn user_file(&self) -> Option<PathBuf> {
        user_files::<T>().into_iter().next()
    }

    fn files_in_project(&self) -> &'static [&'static str] {
        T::PROJECT_FILES
    }

    fn files_elsewhere(&self) -> Vec<PathBuf> {
        user_files::<T>()
    }

    fn wire(&self, settings: &str, hook: &HookCommand) -> Result<String> {
        let wanted = T::hooks(&Lines::new::<T>(hook));
        if without_bom(settings).trim().is_empty() {
            return Ok(wanted);
        } else if is_plugin::<T>() {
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

    fn unwire(&self, settings: &str) -> Result<String> {
        match settings {
            _ if is_our_plugin(settings) => Ok(String::new()),
            _ if is_plugin::<T>() || without_bom(settings).trim().is_empty() => {
                Ok(settings.to_owned())
            }
            _ => hook_lists::unwire(JsonText::parse_with_comments(settings)?, is_ours),
        }
    }

    fn is_wired(&self, file: &Path) -> bool {
        std::fs::read_to_string(file)
            .is_ok_and(|text| text.contains(&format!(" gate --agent {}", T::ID)))
    }

    fn warnings(&self, _wired: &str, _formatters: &[String]) -> Vec<String> {
        T::TRUST
            .map(|step| format!("{} {step}", doctor::needs_trust::<T>()))
            .into_iter()
            .collect()
    }

    fn weakens_gate(&self, _: &Event, file: &Path, _: &Path, is_wired_for_user: bool) -> bool {
        let is_wiring = is_wired_for_user && self.user_file().is_some_and(|own| own == file);
        doctor::off_switch::<T>(file).is_some() || (is_wiring && !self.is_wired(file))
    }

    fn examine(&self, project: &Project, _: &Needs, findings: &mut Findings) {
        doctor::examine(self, project, findings);
    }
}
