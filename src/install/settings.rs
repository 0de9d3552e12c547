//! Our entries in a Claude Code settings file.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::json_text::JsonText;
use crate::text::without_bom;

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
        ensure!(present.is_array(), refusal(&format!("`hooks.{event}` is not a list")));
        if ours(present) != ours(groups) {
            remove_ours(&mut text, event, present)?;
            items(groups).iter().try_for_each(|group| text.append(&["hooks", event], None, group))?;
        }
    }
    Ok(text.into_string())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Our hooks among an event's groups, each with its group's matcher.
fn ours(groups: &Value) -> Vec<(&Value, &Value)> {
    let hooks =
        items(groups).iter().flat_map(|group| items(&group["hooks"]).iter().map(|hook| (&group["matcher"], hook)));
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
        None => command.trim_end_matches(" --if-policy").rsplit_once(' ').unwrap_or_default(),
    };
    let name = program.trim_matches(['"', '\'']).rsplit(['/', '\\']).next().unwrap_or("");
    let is_alone = hook["args"].is_array() || !program.contains([';', '&', '|']);
    (matches!(name, "hookgate" | "hookgate.exe") && matches!(job, "gate" | "format") && is_alone).then_some(job)
}

fn remove_ours(text: &mut JsonText, event: &str, groups: &Value) -> Result<()> {
    for (position, group) in items(groups).iter().enumerate().rev() {
        let hooks = items(&group["hooks"]);
        if !hooks.is_empty() && hooks.iter().all(is_ours) {
            text.remove(&["hooks", event], position)?;
            continue;
        }
        for (inner, _) in hooks.iter().enumerate().rev().filter(|(_, hook)| is_ours(hook)) {
            text.remove(&["hooks", event, &position.to_string(), "hooks"], inner)?;
        }
    }
    Ok(())
}
