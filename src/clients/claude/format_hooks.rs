//! Finds a team's own hooks that format edited files, since hookgate would format them again.

use serde_json::Value;

use super::hooks::is_ours;
use super::matcher::matches;
use crate::clients::json_text::{JsonText, items};

/// In a command that names one of these, `format` or `fmt` is a subcommand and not a script.
#[rustfmt::skip]
const TOOLS: &[&str] = &[
    "ruff", "biome", "dprint", "taplo", "clang-format", "mix", "dart", "deno",
    "terraform", "tofu", "dotnet", "cargo", "go", "zig",
];

/// A warning for each hook of someone else's that formats edited files as one of these formatters would.
pub fn warnings(settings: &str, formatters: &[String]) -> Vec<String> {
    let settings: Value = JsonText::parse(settings)
        .and_then(|text| text.value())
        .unwrap_or_default();
    let sees_edits = |group: &&Value| {
        let matcher = group["matcher"].as_str().unwrap_or("");
        matches(matcher, "Edit") || matches(matcher, "Write")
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
        let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
        let is_script = |word: &&str| {
            let mut parts = word.split(['-', '_', '.', ':']);
            !word.starts_with('-')
                && !word.contains("check")
                && parts.any(|part| matches!(part, "format" | "fmt" | "autoformat"))
        };
        let rewrites = |name: &str| match name {
            "prettier" | "biome" | "gofmt" | "shfmt" | "clang-format" => {
                has(&["--write", "-w", "-i", "--fix"])
            }
            "ruff" | "dprint" | "taplo" | "tofu" => has(&["format", "fmt"]),
            _ => true,
        };
        let names_tool = has(TOOLS);
        let runs = |name: &String| {
            (words.contains(&name.as_str()) && rewrites(name))
                || (name == "rustfmt" && words.contains(&"cargo") && words.contains(&"fmt"))
                || (name == "gofmt" && words.contains(&"go") && words.contains(&"fmt"))
                || (!names_tool && words.iter().any(is_script))
        };
        !has(&["echo", "printf", "--check", "--diff"]) && formatters.iter().any(runs)
    })
}
