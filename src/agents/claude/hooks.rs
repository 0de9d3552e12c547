//! Our hooks in a settings file.

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::{Value, json};

use crate::agents::HookCommand;
use crate::agents::json_text::{JsonText, items};
use crate::model::text::{among, without_bom};
use crate::sys::project::LAUNCHER;

/// Every template has these same settings. Each hook is a script that reads the launcher into its own shell, and
/// looks for the binary itself when a checkout has removed or broken that file. The slash that it puts before each
/// folder keeps a relative one in PATH from following `cd`.
const TEMPLATE: &str = include_str!("../../../settings-templates/coding/settings.json");

/// An event whose script passes where there is no binary.
pub const LENIENT_EVENT: &str = "Stop";

/// A settings file with our hooks alone.
pub fn template(hook: &HookCommand) -> Result<String> {
    let mut text = TEMPLATE.to_owned();
    if hook.is_optional {
        let script = |event| in_template(event)["args"][1].to_string();
        text = text.replace(&script("PreToolUse"), &script(LENIENT_EVENT));
    }
    if let Some(program) = &hook.program {
        text = Regex::new(r#"\s*"-c",\s*.*\s*.*/hookgate",\s*("\w+")\s*"#)?
            .replace_all(&text, "$1")
            .replace("\"/bin/sh\"", &serde_json::to_string(program)?);
    }
    if hook.if_policy {
        text = text.replace("\"],", "\", \"--if-policy\"],");
    }
    Ok(text)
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
    let mut text = JsonText::parse(settings)?;
    let before = text.value()?;
    let refusal = |what: &str| format!("{what}. Fix that and run this again. Nothing was changed.");
    ensure!(before.is_object(), refusal("it is not a JSON object"));
    match before.get("hooks") {
        Some(hooks) => ensure!(hooks.is_object(), refusal("`hooks` is not an object")),
        None => text.append(&[], Some("hooks"), &json!({}))?,
    }
    let wanted: Value = serde_json::from_str(wanted)?;
    for (event, groups) in wanted["hooks"].as_object().into_iter().flatten() {
        let Some(present) = before["hooks"].get(event) else {
            text.append(&["hooks"], Some(event), groups)?;
            continue;
        };
        ensure!(
            present.is_array(),
            refusal(&format!("`hooks.{event}` is not a list"))
        );
        if ours(present) != ours(groups) {
            remove_ours(&mut text, event, present)?;
            items(groups)
                .iter()
                .try_for_each(|group| text.append(&["hooks", event], None, group))?;
        }
    }
    Ok(text.into_string())
}

/// Our hooks among an event's groups, each with its group's matcher.
fn ours(groups: &Value) -> Vec<(&Value, &Value)> {
    let hooks = items(groups).iter().flat_map(|group| {
        items(&group["hooks"])
            .iter()
            .map(|hook| (&group["matcher"], hook))
    });
    hooks.filter(|(_, hook)| is_ours(hook)).collect()
}

fn is_ours(hook: &Value) -> bool {
    job(hook).is_some()
}

/// The `args` of a hook, parted into `-c SCRIPT LAUNCHER`, if it starts so, and those that hookgate gets.
pub fn arguments(hook: &Value) -> (&[Value], &[Value]) {
    let all = items(&hook["args"]);
    let is_script = hook["command"] == "/bin/sh" && hook["args"][0] == "-c";
    all.split_at_checked(3)
        .filter(|_| is_script)
        .unwrap_or((&[], all))
}

/// The launcher or binary that a hook names. Without `args`, its whole line.
pub fn program(hook: &Value) -> &str {
    let named = arguments(hook).0.last().unwrap_or(&hook["command"]);
    named.as_str().unwrap_or("")
}

/// Whether the hook is ours, and fails once the launcher is gone.
pub fn needs_launcher(hook: &Value) -> bool {
    is_ours(hook) && arguments(hook).0.is_empty() && program(hook).contains(LAUNCHER)
}

/// `gate` or `format`, if that is all that the hook runs.
pub fn job(hook: &Value) -> Option<&str> {
    let command = program(hook);
    let (program, job) = match arguments(hook).1.first().and_then(Value::as_str) {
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

fn remove_ours(text: &mut JsonText, event: &str, groups: &Value) -> Result<()> {
    for (position, group) in items(groups).iter().enumerate().rev() {
        let hooks = items(&group["hooks"]);
        if !hooks.is_empty() && hooks.iter().all(is_ours) {
            text.remove(&["hooks", event], position)?;
            continue;
        }
        for (inner, _) in hooks
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, hook)| is_ours(hook))
        {
            text.remove(&["hooks", event, &position.to_string(), "hooks"], inner)?;
        }
    }
    Ok(())
}

/// Takes our hooks out, with the lists that they leave empty.
pub fn unwire(settings: &str) -> Result<String> {
    if without_bom(settings).trim().is_empty() {
        return Ok(settings.to_owned());
    }
    let mut text = JsonText::parse(settings)?;
    let before = text.value()?;
    for (event, groups) in before["hooks"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, groups)| !ours(groups).is_empty())
    {
        remove_ours(&mut text, event, groups)?;
        text.remove_if_empty(&["hooks", event])?;
    }
    Ok(text.into_string())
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
