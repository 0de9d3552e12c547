//! Our hooks in a settings file.

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::agents::json_text::{JsonText, items};
use crate::agents::{HookCommand, hook_lists};
use crate::model::text::{among, quote, without_bom};
use crate::sys::project::LAUNCHER;

/// Every template has these same settings. Each hook is a script that reads the launcher into its own shell, and
/// looks for the binary itself when a checkout has removed or broken that file. The slash that it puts before each
/// folder keeps a relative one in PATH from following `cd`. It is one line with no `args`, because the clients that
/// borrow these settings drop those. At Stop, the model is shown `statusMessage` in place of the script.
const TEMPLATE: &str = include_str!("../../../settings-templates/coding/settings.json");
/// How each of those scripts starts. Its job comes next.
const SCRIPT_START: &str =
    r#"HOOKGATE_LAUNCHER="$CLAUDE_PROJECT_DIR/.claude/hooks/hookgate"; set -- "#;
/// Copilot CLI runs this in place of a `command` whose `args` it has dropped.
pub const LINE_KEY: &str = "bash";

/// An event whose script passes where there is no binary.
pub const LENIENT_EVENT: &str = "Stop";

/// A settings file with our hooks alone.
pub fn template(hook: &HookCommand) -> Result<String> {
    let mut text = TEMPLATE.to_owned();
    if hook.is_optional {
        let script = |event| in_template(event)["command"].to_string();
        text = text.replace(&script("PreToolUse"), &script(LENIENT_EVENT));
    }
    let Some(program) = &hook.program else {
        return Ok(text);
    };
    let direct = |found: &Captures| {
        let words = Vec::from_iter(
            [&found[2]]
                .into_iter()
                .chain(hook.if_policy.then_some("--if-policy")),
        );
        let (gap, line) = (&found[1], format!("{} {}", quote(program), words.join(" ")));
        format!(
            "{gap}\"command\": {},{gap}\"args\": [\"{}\"],{gap}\"{LINE_KEY}\": {},",
            json!(program),
            words.join("\", \""),
            json!(line)
        )
    };
    let script = Regex::new(r#"(\s*)"command": ".*; set -- (\w+); .*,"#)?;
    Ok(script.replace_all(&text, direct).into())
}

/// The gate's hook on an event, as a project gets it.
pub fn in_template(event: &str) -> Value {
    let mut settings: Value = serde_json::from_str(TEMPLATE).unwrap_or_default();
    let hook = settings.pointer_mut(&format!("/hooks/{event}/0/hooks/0"));
    hook.map(Value::take).unwrap_or_default()
}

/// Adds the hooks of `wanted`, a settings file of our own, in place of any others of ours.
pub fn wire(settings: &str, wanted: &str) -> Result<String> {
    if without_bom(settings).trim().is_empty() {
        return Ok(wanted.to_owned());
    }
    hook_lists::wire(JsonText::parse(settings)?, wanted, is_ours)
}

fn is_ours(hook: &Value) -> bool {
    job(hook).is_some()
}

/// What follows the start of our script, if the hook is that.
pub fn script(hook: &Value) -> Option<&str> {
    hook["command"].as_str()?.strip_prefix(SCRIPT_START)
}

/// The launcher or binary that a hook names. For a line of someone else's, all of that.
pub fn program(hook: &Value) -> &str {
    let own = hook["command"].as_str().unwrap_or("");
    script(hook).map_or(own, |_| "${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate")
}

/// Whether the hook is ours, and fails once the launcher is gone.
pub fn needs_launcher(hook: &Value) -> bool {
    is_ours(hook) && script(hook).is_none() && program(hook).contains(LAUNCHER)
}

/// `gate` or `format`, if that is all that the hook runs.
pub fn job(hook: &Value) -> Option<&str> {
    let command = program(hook);
    let in_script = script(hook).and_then(|rest| rest.split([';', ' ']).next());
    let (program, job) = match in_script.or(hook["args"][0].as_str()) {
        Some(job) => (command, job),
        None => command
            .trim_end_matches(" --if-policy")
            .rsplit_once(' ')
            .unwrap_or_default(),
    };
    let name = program
        .trim_matches(['"', '\''])
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or("");
    let is_alone = hook["args"].is_array() || !program.contains([';', '&', '|']);
    (matches!(name, "hookgate" | "hookgate.exe") && matches!(job, "gate" | "format") && is_alone)
        .then_some(job)
}

/// Takes our hooks out, with the lists that they leave empty.
pub fn unwire(settings: &str) -> Result<String> {
    if without_bom(settings).trim().is_empty() {
        return Ok(settings.to_owned());
    }
    hook_lists::unwire(JsonText::parse(settings)?, is_ours)
}

/// A warning for each hook of someone else's that formats edited files as one of these formatters would.
pub fn other_format_hooks(settings: &str, formatters: &[String]) -> Vec<String> {
    let settings: Value = serde_json::from_str(without_bom(settings)).unwrap_or_default();
    let sees_edits = |group: &&Value| {
        let matcher = group["matcher"].as_str().unwrap_or("");
        super::doctor::matches(matcher, "Edit") || super::doctor::matches(matcher, "Write")
    };
    let hooks = items(&settings["hooks"]["PostToolUse"])
        .iter()
        .filter(sees_edits)
        .flat_map(|group| items(&group["hooks"]))
        .filter(|hook| !is_ours(hook));
    let lines = hooks.map(|hook| {
        [&hook["command"]]
            .into_iter()
            .chain(items(&hook["args"]))
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    });
    let warning = |line: String| {
        format!(
            "another hook already formats edits, so that would run twice. Remove it: {}",
            crate::model::text::one_line(&line, 100)
        )
    };
    lines
        .filter(|line| runs_formatter(line, formatters))
        .map(warning)
        .collect()
}

/// Whether a line rewrites files with one of these. A script that is only called `format` may use any.
fn runs_formatter(line: &str, formatters: &[String]) -> bool {
    line.split(['|', ';', '&']).any(|command| {
        let words: Vec<&str> = command
            .split_whitespace()
            .filter_map(|word| word.trim_matches(['"', '\'']).rsplit('/').next())
            .collect();
        let has = |list: &str| words.iter().any(|word| among(list, word));
        let is_script = |word: &&str| {
            let mut parts = word.split(['-', '_', '.', ':']);
            !word.starts_with('-')
                && !word.contains("check")
                && parts.any(|part| among("format fmt autoformat", part))
        };
        let rewrites = |name: &str| match name {
            "prettier" | "biome" | "gofmt" | "shfmt" | "clang-format" => has("--write -w -i --fix"),
            "ruff" | "dprint" | "taplo" | "tofu" => has("format fmt"),
            _ => true,
        };
        let names_tool = has(
            "ruff biome dprint taplo clang-format mix dart deno terraform tofu dotnet cargo go zig",
        );
        let runs = |name: &String| {
            (has(name) && rewrites(name))
                || (name == "rustfmt" && has("cargo") && has("fmt"))
                || (name == "gofmt" && has("go") && has("fmt"))
                || (!names_tool && words.iter().any(is_script))
        };
        !has("echo printf --check --diff") && formatters.iter().any(runs)
    })
}
