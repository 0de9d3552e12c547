//! Adds and removes our hooks among a team's own, in a JSON file with a list for each event. A list holds hooks, or
//! groups of them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::json_text::{JsonText, items};

type IsOurs = fn(&Value) -> bool;

/// Each hook of an event's list, with its matcher.
pub fn hooks(list: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    items(list)
        .iter()
        .flat_map(|entry| members(entry).iter().map(|hook| (&entry["matcher"], hook)))
}

fn members(entry: &Value) -> &[Value] {
    entry
        .get("hooks")
        .map_or(std::slice::from_ref(entry), items)
}

fn ours(list: &Value, is_ours: IsOurs) -> Vec<(&Value, &Value)> {
    hooks(list).filter(|(_, hook)| is_ours(hook)).collect()
}

/// Adds the hooks in the JSON text `wanted`. They replace any other hooks of ours.
pub fn wire(mut text: JsonText, wanted: &str, is_ours: IsOurs) -> Result<String> {
    let (before, wanted): (_, Value) = (text.value()?, serde_json::from_str(wanted)?);
    let refusal = |what: &str| format!("{what}. Fix that and run this again. Nothing was changed.");
    ensure!(before.is_object(), refusal("it is not a JSON object"));
    if let (None, Some(version)) = (before.get("version"), wanted.get("version")) {
        text.append(&[], Some("version"), version)?;
    }
    match before.get("hooks") {
        Some(hooks) => ensure!(hooks.is_object(), refusal("`hooks` is not an object")),
        None => text.append(&[], Some("hooks"), &json!({}))?,
    }
    for (event, list) in wanted["hooks"].as_object().into_iter().flatten() {
        let Some(present) = before["hooks"].get(event) else {
            text.append(&["hooks"], Some(event), list)?;
            continue;
        };
        ensure!(
            present.is_array(),
            refusal(&format!("`hooks.{event}` is not a list"))
        );
        if ours(present, is_ours) != ours(list, is_ours) {
            remove_ours(&mut text, event, present, is_ours)?;
            (items(list).iter())
                .try_for_each(|entry| text.append(&["hooks", event], None, entry))?;
        }
    }
    Ok(text.into_string())
}

fn remove_ours(text: &mut JsonText, event: &str, list: &Value, is_ours: IsOurs) -> Result<()> {
    for (position, entry) in items(list).iter().enumerate().rev() {
        let hooks = members(entry);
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
pub fn unwire(mut text: JsonText, is_ours: IsOurs) -> Result<String> {
    let before = text.value()?;
    let lists = before["hooks"].as_object().into_iter().flatten();
    for (event, list) in lists.filter(|(_, list)| !ours(list, is_ours).is_empty()) {
        remove_ours(&mut text, event, list, is_ours)?;
        text.remove_if_empty(&["hooks", event])?;
    }
    Ok(text.into_string())
}
