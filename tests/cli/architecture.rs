//! The rules of docs/architecture.md, held against the source.

use regex::Regex;

use crate::support::source;

const LOWER: &str = "model sys agents policy effects decide observe secrets restore ledger gate";
/// What people run. Each may use those before it, and all that are lower.
const UPPER: [&str; 7] = [
    "format", "replay", "report", "queue", "install", "inbox", "cli",
];

fn may_use(folder: &str) -> Vec<&'static str> {
    let lower = match folder {
        "model" => "",
        "sys" => "model",
        "agents" | "policy" | "effects" | "ledger" => "model sys",
        "decide" => "model policy",
        "observe" => "model sys policy",
        "restore" => "model sys policy observe",
        "secrets" => "model sys agents policy observe",
        _ => LOWER,
    };
    let position = UPPER.iter().position(|upper| *upper == folder);
    assert!(
        position.is_some() || LOWER.split(' ').any(|known| known == folder),
        "{folder} is not in the table"
    );
    lower
        .split(' ')
        .chain(UPPER[..position.unwrap_or(0)].iter().copied())
        .collect()
}

/// Each file's path below src, and its code without comments and tests.
fn sources() -> Vec<(String, String)> {
    let files = ignore::Walk::new(source("src")).map(|entry| entry.unwrap().into_path());
    let code = |file: std::path::PathBuf| {
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines();
        let name = file
            .strip_prefix(source("src"))
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        (
            name,
            lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    let all: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|found| found == "rs"))
        .map(code)
        .collect();
    all.into_iter()
        .filter(|(name, _)| {
            name.contains('/') && !name.starts_with("bin/") && !name.ends_with("/tests.rs")
        })
        .collect()
}

/// The paths in a file's code that lead where its folder may not go.
fn wrong_imports(name: &str, code: &str) -> Vec<String> {
    let folder = name.split('/').next().unwrap();
    let depth = name.matches('/').count() - usize::from(name.ends_with("/mod.rs"));
    let paths = Regex::new(r"\b(crate::|(?:super::)+)(\w+|\{)").unwrap();
    let is_wrong = |path: &regex::Captures| {
        let leaves_folder = &path[1] == "crate::" || path[1].matches("super").count() > depth;
        leaves_folder && &path[2] != folder && !may_use(folder).contains(&&path[2])
    };
    paths
        .captures_iter(code)
        .filter(is_wrong)
        .map(|path| format!("{name}: {}", &path[0]))
        .collect()
}

fn uses(pattern: &str, is_about: impl Fn(&str) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    assert!(
        sources().iter().any(|(_, code)| pattern.is_match(code)),
        "{pattern} finds nothing anywhere"
    );
    let found =
        |(name, code): (String, String)| Some(format!("{name}: {}", pattern.find(&code)?.as_str()));
    sources()
        .into_iter()
        .filter(|(name, _)| is_about(name))
        .filter_map(found)
        .collect()
}

#[test]
fn no_import_points_up() {
    let wrong: Vec<String> = sources()
        .iter()
        .flat_map(|(name, code)| wrong_imports(name, code))
        .collect();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (name, code) in [
        ("decide/rules.rs", "use crate::sys::git;"),
        ("gate/mod.rs", "crate::report::clock(now)"),
        ("ledger/mod.rs", "use super::decide;"),
        ("model/text.rs", "use super::super::sys;"),
        ("policy/mod.rs", "use crate::{model, format};"),
        ("install/mod.rs", "use crate::cli::say;"),
    ] {
        assert_eq!(wrong_imports(name, code).len(), 1, "{code}");
    }
}

#[test]
fn only_its_own_folder_knows_a_clients_words() {
    for (folder, words) in [
        (
            "",
            r#""Bash"|ToolUse"|UserPromptSubmit|hook_event_name|tool_input|settings\.json"#,
        ),
        ("claude/", r#"mcp__|"(Monitor|NotebookEdit)"|CLAUDE_"#),
        ("codex/", r"CODEX_|\.codex|view_image"),
        ("gemini/", r"GEMINI_|\.gemini|BeforeTool"),
        ("copilot/", r"COPILOT_|\.copilot|modifiedResult"),
        ("opencode/", r"OPENCODE|\.opencode|tool\.execute"),
        ("cursor/", r"CURSOR_|\.cursor/|conversation_id"),
    ] {
        assert_eq!(
            uses(words, |name| !name.starts_with(&format!("agents/{folder}"))),
            [""; 0]
        );
    }
}

#[test]
fn the_core_touches_no_file_clock_or_process() {
    let io = r"std::(fs|env|io|process|thread)|\bfs::|::now\(|\.(is_dir|is_file|exists|metadata|canonicalize)\(\)";
    assert_eq!(
        uses(io, |name| name.starts_with("model/")
            || name.starts_with("decide/")),
        [""; 0]
    );
}

#[test]
fn programs_start_in_one_place() {
    assert_eq!(
        uses(r"\.(spawn|output|status)\(\)", |name| name
            != "sys/process.rs"),
        // That one is an HTTP response's.
        ["inbox/routes.rs: .status()"]
    );
}
