//! Our hooks in a settings file.

use anyhow::Result;
use hookgate_core::text::quote;
use hookgate_host::project::LAUNCHER;
use serde_json::{Value, json};

use crate::clients::json_text::{self, JsonText};
use crate::clients::{HookCommand, hook_lists};

/// The hook on every event, in both sh and PowerShell: the part between `<#` and `#>` is a comment to PowerShell, and the
/// rest after it to sh. `set` gives both the launcher's path, and `-D` takes up the string that only PowerShell ends at `\"`.
/// Each shell reads the project's launcher, and else the user's stand-in for it. It has no `args`,
/// because the clients that borrow these settings drop those.
pub const LINE: &str = r##"set hook "${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate" -D "\"<#";command . "$2";command . ~/.hookgate/hook;hookgate hook #>;."$hook.ps1";. ~/.hookgate/hook.ps1"##;
/// How the old scripts start, which `init` replaces. The script's job comes after these words.
const SCRIPT_START: &str =
    r#"HOOKGATE_LAUNCHER="$CLAUDE_PROJECT_DIR/.claude/hooks/hookgate"; set -- "#;
pub const LAUNCHER_PATH: &str = "${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate";
/// Copilot CLI runs this in place of a `command` whose `args` it has dropped.
pub const LINE_KEY: &str = "bash";

/// Each event, with its timeout in seconds where the client's own would not do, and whether a failure must block.
pub const EVENTS: [(&str, Option<u32>, bool); 10] = [
    ("PreToolUse", Some(10), true),
    ("PreSkillShellCommand", Some(10), true),
    ("PostToolUse", Some(60), false),
    ("PostToolUseFailure", None, false),
    ("UserPromptSubmit", None, false),
    ("UserPromptExpansion", None, false),
    ("ConfigChange", None, false),
    ("SessionStart", None, false),
    ("Stop", Some(65), false),
    ("SessionEnd", Some(10), false),
];

/// A settings file with our hooks alone.
pub fn template(command: &HookCommand) -> String {
    let words = Vec::from_iter(
        ["hook"]
            .into_iter()
            .chain(command.if_policy.then_some("--if-policy")),
    );
    let list = |(event, timeout, blocks): (&'static str, Option<u32>, bool)| {
        let mut hook =
            json!({"type": "command", "command": command.program.as_deref().unwrap_or(LINE)});
        if let Some(program) = &command.program {
            hook["args"] = json!(words);
            hook[LINE_KEY] = json!(format!("{} {}", quote(program), words.join(" ")));
        } else if command.is_copy {
            // Claude Code runs a hook that two files have once. Copilot CLI would run both, and count each call twice.
            hook[LINE_KEY] = json!("true");
        }
        // The model is shown this in place of the command, when it is sent back.
        let name = (event == "Stop").then(|| ("statusMessage", json!("hookgate")));
        let timeout = timeout.map(|seconds| ("timeout", json!(seconds)));
        for (key, value) in name
            .into_iter()
            .chain(timeout)
            .chain(blocks.then(|| ("onFailure", json!("block"))))
        {
            hook[key] = value;
        }
        (event, json!([{"hooks": [hook]}]))
    };
    let text = format!(
        "{:#}\n",
        json!({"hooks": Value::from_iter(EVENTS.map(list))})
    );
    // A formatter would put so short a list on one line.
    let spread = format!("{:#}", json!(words)).replace('\n', &format!("\n{:12}", ""));
    text.replace(&spread, &json!(words).to_string().replace(',', ", "))
}

/// Adds the hooks of `wanted`, a settings file of our own, in place of any others of ours.
pub fn wire(settings: &str, wanted: &str) -> Result<String> {
    if json_text::is_blank(settings) {
        return Ok(wanted.to_owned());
    }
    hook_lists::wire(JsonText::parse(settings)?, wanted, is_ours)
}

pub fn is_ours(hook: &Value) -> bool {
    job(hook).is_some()
}

/// The job of a hook that reads the launcher into its own shell.
fn script(hook: &Value) -> Option<&str> {
    let command = hook["command"].as_str()?;
    let own = (command.starts_with("set hook ") && command.contains(LAUNCHER)).then_some("hook");
    own.or_else(|| command.strip_prefix(SCRIPT_START)?.split([';', ' ']).next())
}

/// The launcher or binary that a hook names. A hook of someone else's gives its whole command.
pub fn program(hook: &Value) -> &str {
    let own = hook["command"].as_str().unwrap_or("");
    script(hook).map_or(own, |_| LAUNCHER_PATH)
}

/// `hook`, `gate` or `format`, if that is all that the hook runs.
pub fn job(hook: &Value) -> Option<&str> {
    let command = program(hook);
    let (program, job) = match script(hook).or(hook["args"][0].as_str()) {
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
    (matches!(name, "hookgate" | "hookgate.exe")
        && matches!(job, "hook" | "gate" | "format")
        && is_alone)
        .then_some(job)
}

/// Takes our hooks out, with the lists that they leave empty.
pub fn unwire(settings: &str) -> Result<String> {
    if json_text::is_blank(settings) {
        return Ok(settings.to_owned());
    }
    hook_lists::unwire(JsonText::parse(settings)?, is_ours)
}
