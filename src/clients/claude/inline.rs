//! Settings that an application hands to the client, as the Agent SDK's `settings` or with `--settings`. They load
//! whatever the setting sources, and outrank every file but the organisation's.

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::scopes::{AllSettings, SettingsFile};
use super::{hooks, weakening};
use crate::clients::{HookCommand, InlineWiring};

const VARIABLES: [(&str, &str); 3] = [
    // The result of a call in the background passes no hook.
    ("CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS", "0"),
    ("CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND", "1"),
    // A run that is cut short opens its cases at the session's end, for which the client allows only 1.5 s.
    ("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS", "10000"),
];

/// Adds all that makes the gate hold to `own`, which is the application's settings, or empty.
pub fn settings(own: &str, wiring: &InlineWiring) -> Result<Value> {
    refuse_if_overruled(&AllSettings::managed())?;
    SettingsFile::parse(own).content.map_err(|cause| {
        anyhow!("Claude Code would drop the merged settings, and the gate with them, because {cause}. Correct that.")
    })?;
    let wired = hooks::wire(own, &our_hooks(wiring)?.to_string())?;
    let mut settings = SettingsFile::parse(&wired)
        .content
        .map_err(|cause| anyhow!(cause))?;
    settings["disableAllHooks"] = false.into();
    let switched_off = weakening::NO_HOOKS_VARIABLES.map(|name| (name, "0"));
    // An application may give each session its own HOME, and the totals must not start afresh with it.
    let state = ("HOOKGATE_STATE_DIR", wiring.state);
    for (name, value) in switched_off.into_iter().chain(VARIABLES).chain([state]) {
        settings["env"][name] = value.into();
    }
    Ok(settings)
}

fn our_hooks(wiring: &InlineWiring) -> Result<Value> {
    let mut settings: Value = serde_json::from_str(&hooks::template(&HookCommand {
        program: Some(wiring.program.to_owned()),
        if_policy: true,
        is_copy: false,
    }))?;
    let all = (settings["hooks"].as_object_mut().into_iter())
        .flat_map(|events| events.values_mut().filter_map(Value::as_array_mut))
        .flatten()
        .filter_map(|group| group["hooks"].as_array_mut())
        .flatten();
    for hook in all.filter_map(Value::as_object_mut) {
        hook.shift_remove(hooks::LINE_KEY);
        hook["args"] = json!(wiring.gate);
    }
    Ok(settings)
}

fn refuse_if_overruled(managed: &AllSettings) -> Result<()> {
    let lock = managed
        .hooks_lock()
        .map(|(file, key)| (file, format!("sets {key}")));
    if let Some((file, how)) = lock.or_else(|| weakening::off_switches(managed).into_iter().next())
    {
        bail!(
            "the gate would not run, because {} {how}. Ask its owner to allow these hooks, or to wire hookgate there.",
            file.display()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn managed_settings_that_keep_the_hooks_from_running_are_named() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("managed-settings.json");
        for (text, how) in [
            (r#"{"disableAllHooks": false}"#, None),
            (r#"{"disableAllHooks": true}"#, Some("disableAllHooks")),
            (
                r#"{"allowManagedHooksOnly": true}"#,
                Some("allowManagedHooksOnly"),
            ),
            (
                r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#,
                Some("CLAUDE_CODE_SIMPLE, which switches hooks off"),
            ),
        ] {
            std::fs::write(&file, text).unwrap();
            let managed =
                AllSettings::from([scratch.path().to_owned()].into_iter(), std::iter::empty());
            let refusal = refuse_if_overruled(&managed).err();
            assert_eq!(
                refusal.map(|error| error.to_string()),
                how.map(|how| format!(
                    "the gate would not run, because {} sets {how}. Ask its owner to allow these hooks, or to wire hookgate there.",
                    file.display()
                ))
            );
        }
    }
}
