//! Our hooks in a settings file.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agents::json_text::{JsonText, items};
use crate::model::text::without_bom;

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

/// `gate` or `format`, if that is all that the hook runs.
pub fn job(hook: &Value) -> Option<&str> {
    let command = hook["command"].as_str().unwrap_or("");
    let (program, job) = match hook["args"][0].as_str() {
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

/// A warning for each hook of someone else's that seems to format edited files.
pub fn other_format_hooks(settings: &str) -> Vec<String> {
    let settings: Value = serde_json::from_str(without_bom(settings)).unwrap_or_default();
    let hooks = items(&settings["hooks"]["PostToolUse"])
        .iter()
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
    let formats = |line: &String| {
        ["format", "fmt", "prettier", "black", "stylua", "--write"]
            .iter()
            .any(|word| line.to_lowercase().contains(word))
    };
    let warning = |line: String| {
        format!(
            "another hook already formats edits, so that would run twice. Remove it: {}",
            crate::model::text::one_line(&line, 100)
        )
    };
    lines.filter(formats).map(warning).collect()
}
