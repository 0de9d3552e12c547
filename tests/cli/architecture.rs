//! The rules of docs/architecture.md that the compiler does not hold.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::source;

/// Each file's path from the root, and its code without comments and tests.
fn sources() -> Vec<(String, String)> {
    let files = ["src", "crates"]
        .into_iter()
        .flat_map(|folder| ignore::Walk::new(source(folder)));
    let files = files.map(|entry| entry.unwrap().into_path());
    let code = |file: std::path::PathBuf| {
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines();
        let lines = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        let name = file
            .strip_prefix(source(""))
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        (name, lines.join("\n"))
    };
    files
        .filter(|file| {
            file.extension().is_some_and(|found| found == "rs") && !file.ends_with("tests.rs")
        })
        .map(code)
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

/// The module that a file holds, such as `["src", "gate", "files"]`.
fn module_of(file: &str) -> Vec<&str> {
    let mut parts = Vec::from_iter(file.trim_end_matches(".rs").split('/'));
    parts.pop_if(|last| ["mod", "lib"].contains(last));
    parts
}

/// The files and folders that import a sibling which, in the end, imports them.
fn cycles(sources: &[(String, String)]) -> Vec<String> {
    let path = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\w+|\{[^;]*\})").unwrap();
    let first_name = Regex::new(r"[{,]\s*(\w+)").unwrap();
    let modules = BTreeSet::from_iter(sources.iter().map(|(file, _)| module_of(file)));
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (file, code) in sources {
        let own = module_of(file);
        for found in path.captures_iter(code) {
            let kept = match &found[1] {
                "crate::" => own.iter().position(|part| *part == "src").unwrap() + 1,
                supers => own.len() - supers.matches("super").count(),
            };
            let last = format!(",{}", &found[3]);
            for name in first_name.captures_iter(&last) {
                let mut target = own[..kept].to_vec();
                target.extend(found[2].split_terminator("::").chain([&name[1]]));
                // The two are compared where their paths part.
                let Some(fork) = own.iter().zip(&target).position(|(a, b)| a != b) else {
                    continue;
                };
                if modules.contains(&target[..=fork]) {
                    imports
                        .entry(own[..=fork].join("/"))
                        .or_default()
                        .insert(target[..=fork].join("/"));
                }
            }
        }
    }
    let is_in_cycle = |start: &&String| {
        let (mut seen, mut ahead) = (BTreeSet::new(), vec![*start]);
        while let Some(next) = ahead.pop() {
            ahead.extend(
                imports
                    .get(next)
                    .into_iter()
                    .flatten()
                    .filter(|other| seen.insert(*other)),
            );
        }
        seen.contains(*start)
    };
    imports.keys().filter(is_in_cycle).cloned().collect()
}

#[test]
fn no_two_files_or_folders_import_each_other() {
    assert_eq!(cycles(&sources()), [""; 0]);
}

#[test]
fn the_methods_of_a_type_are_in_one_file() {
    let (own_impl, definition) = (
        Regex::new(r"(?m)^impl(?:<[^{]*?>)? (\w+)(?:<[^<>]*>)? \{").unwrap(),
        |name: &str| Regex::new(&format!(r"\b(struct|enum) {name}\b")).unwrap(),
    );
    let mut elsewhere = Vec::new();
    for (file, code) in sources() {
        let names = own_impl
            .captures_iter(&code)
            .map(|found| found[1].to_owned());
        elsewhere.extend(
            names
                .filter(|name| !definition(name).is_match(&code))
                .map(|name| format!("{file}: {name}")),
        );
    }
    assert_eq!(elsewhere, [""; 0]);
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    for (a, b) in [
        ("use super::b::B;", "use super::{A, a};"),
        ("crate::gate::b::run()", "use crate::gate::{self, a::A};"),
    ] {
        let files = [
            ("src/gate/a.rs", a),
            ("src/gate/b.rs", b),
            ("src/gate/c.rs", "use super::a;"),
        ];
        let files = files.map(|(name, code)| (name.to_owned(), code.to_owned()));
        assert_eq!(cycles(&files), ["src/gate/a", "src/gate/b"]);
    }
}

#[test]
fn only_its_own_folder_knows_a_clients_words() {
    for (folder, words) in [
        (
            "",
            r#"ToolUse"|UserPromptSubmit|hook_event_name|tool_input|settings\.json"#,
        ),
        ("claude/", r#"CLAUDE_"#),
        ("codex/", r"CODEX_|\.codex|view_image"),
        ("gemini/", r"GEMINI_|\.gemini|BeforeTool"),
        ("copilot/", r"COPILOT_|\.copilot|modifiedResult"),
        ("opencode/", r"OPENCODE|\.opencode|tool\.execute"),
        ("cursor/", r"CURSOR_|\.cursor/|conversation_id"),
    ] {
        assert_eq!(
            uses(words, |name| !name
                .starts_with(&format!("src/clients/{folder}"))),
            [""; 0]
        );
    }
}

#[test]
fn the_core_touches_no_file_clock_or_process() {
    let io = r"std::(fs|env|io|process|thread)|\bfs::|::now\(|\.(is_dir|is_file|exists|metadata|canonicalize)\(\)";
    assert_eq!(
        uses(io, |name| name.starts_with("crates/core/src/")),
        [""; 0]
    );
}

#[test]
fn programs_start_in_one_place() {
    // In the inbox's routes, `.status()` is an HTTP response's.
    let is_exempt = |name: &str| {
        name == "crates/host/src/process.rs" || name.starts_with("crates/inbox/src/routes/")
    };
    assert_eq!(
        uses(r"\.(spawn|output|status)\(\)", |name| !is_exempt(name)),
        [""; 0]
    );
}
