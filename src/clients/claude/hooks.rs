//! Our hooks in a settings file.

use anyhow::Result;
use hookgate_core::text::{among, quote, without_bom};
use hookgate_host::project::LAUNCHER;
use serde_json::{Value, json};

use crate::clients::json_text::{JsonText, items};
use crate::clients::{HookCommand, hook_lists};

/// The hook on every event, in both sh and PowerShell: the part between `<#` and `#>` is a comment to PowerShell, and the
/// rest after it to sh. `set` gives both the launcher's path, and `-D` takes up the string that only PowerShell ends at `\"`.
/// Each shell reads the project's launcher, and else the user's stand-in for it. It has no `args`,
/// because the clients that borrow these settings drop those.
pub const LINE: &str = r##"set hook "${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate" -D "\"<#";command . "$2";command . ~/.hookgate/hook;hookgate hook #>;."$hook.ps1";. ~/.hookgate/hook.ps1"##;
/// How the scripts start that `init` replaces. Their job comes next.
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
    if without_bom(settings).trim().is_empty() {
        return Ok(wanted.to_owned());
    }
    hook_lists::wire(JsonText::parse(settings)?, wanted, is_ours)
}

fn is_ours(hook: &Value) -> bool {
    job(hook).is_some()
}

/// The job of a hook that reads the launcher into its own shell.
fn script(hook: &Value) -> Option<&str> {
    let command = hook["command"].as_str()?;
    let own = (command.starts_with("set hook ") && command.contains(LAUNCHER)).then_some("hook");
    own.or_else(|| command.strip_prefix(SCRIPT_START)?.split([';', ' ']).next())
}

/// The launcher or binary that a hook names. For a line of someone else's, all of that.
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
            hookgate_core::text::one_line(&line, 100)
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
