//! Files that a tool has written, and will write again in its own style.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use hookgate_core::text::{self, wildcard};

use super::git;
use crate::workspace::files::{extension, folders, read};

/// Each kind of generated file, with patterns for its name. A pattern that ends in a slash names a folder.
#[rustfmt::skip]
const BY_NAME: &[(&str, &[&str])] = &[
    ("a lock file", &[
        "*.lock", "*.lock.json", "*.lock.y*ml", "*.lock.hcl", "*-lock.json", "*-lock.y*ml",
        "*shrinkwrap.json", "shrinkwrap.yaml", "pylock.toml", "pylock.*.toml", "*.lockfile",
        "go.sum", "go.work.sum", "Package.resolved",
    ]),
    ("a snapshot", &[
        "*.snap", "*.snap.*", "*.ambr", "*.golden", "*_snapshot.json", "__snapshots__/",
        "__file_snapshots__/", "*-snapshots/",
    ]),
    ("minified", &["*.min.*", "*-min.js", "*-min.css"]),
    ("generated", &["*.generated.*", "__generated__/", ".pnp.*", ".yarn/"]),
];
/// People write these files, but so do package managers.
#[rustfmt::skip]
const SHARED_WITH_TOOLS: &[&str] = &[
    "package.json", "pnpm-workspace.yaml", ".yarnrc.yml", "deno.json", "deno.jsonc",
    "composer.json", "Cargo.toml", "pyproject.toml", "pixi.toml", "vendor/", "third_party/",
];
/// These words may come before "generated" in a header.
#[rustfmt::skip]
const FILLER_WORDS: &[&str] = &[
    "note", "warning", "this", "file", "code", "module", "is", "was", "has", "been", "an", "auto",
    "automatically", "machine",
];
const HEAD_BYTES: u64 = 8192;

/// Why the file counts as written by a tool, if it does.
pub fn reason(file: &Path, top: &Path) -> Option<String> {
    if let Some((kind, _)) = BY_NAME.iter().find(|(_, names)| is_named(names, file, top)) {
        return Some(format!("it is {kind}"));
    }
    let mut head = Vec::new();
    // Opening a named pipe would wait for its writer.
    if file.is_file() {
        let _ = File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    }
    let head = text::decode(&head);
    if declares_generated(&header(&head, extension(file))) {
        Some("its header says that it is generated".into())
    } else if ["js", "mjs", "cjs", "css", "json"].contains(&extension(file)) && is_minified(&head) {
        Some("it is minified".into())
    } else {
        attribute(file, top).map(|name| format!("git's attributes mark it as {name}"))
    }
}

pub fn is_shared_with_tools(file: &Path, top: &Path) -> bool {
    is_named(SHARED_WITH_TOOLS, file, top)
}

fn is_named(patterns: &[&str], file: &Path, top: &Path) -> bool {
    let inner = file.strip_prefix(top).unwrap_or(file);
    let names: Vec<_> = inner.iter().map(|name| name.to_string_lossy()).collect();
    let (folders, name) = names.split_at(names.len().saturating_sub(1));
    patterns.iter().any(|pattern| {
        let (pattern, names) = pattern
            .strip_suffix('/')
            .map_or((*pattern, name), |folder| (folder, folders));
        names.iter().any(|name| wildcard(pattern, name))
    })
}

/// Minified code has long lines with hardly a space after a comma. A long string or comment has spaces, or no commas.
fn is_minified(head: &str) -> bool {
    let is_dense = |line: &&str| {
        let marks = line.matches([',', ';']).count();
        line.len() > 500
            && marks > 20
            && line.matches(", ").count() + line.matches("; ").count() < marks / 4
    };
    2 * head.lines().filter(is_dense).map(str::len).sum::<usize>() > head.len()
}

/// The lines of the comments that come before any code, in lower case.
fn header(text: &str, extension: &str) -> Vec<String> {
    const BLOCKS: [(&str, &str); 4] = [
        ("/*", "*/"),
        ("<!--", "-->"),
        ("\"\"\"", "\"\"\""),
        ("'''", "'''"),
    ];
    let is_prose = ["md", "mdx", "markdown"].contains(&extension);
    let mut closer = None;
    let is_header = |line: &&str| {
        let opened = BLOCKS
            .iter()
            .find_map(|(start, end)| Some((line.strip_prefix(start)?, *end)));
        if let Some((rest, end)) = closer.map(|end| (*line, end)).or(opened) {
            closer = Some(end).filter(|end| !rest.contains(end));
            return true;
        }
        let starts = ["//", "#", "--", ";", "<?", "\"use ", "'use "];
        line.is_empty() || (!is_prose && starts.iter().any(|start| line.starts_with(start)))
    };
    let lines = text.lines().map(str::trim).take_while(is_header);
    lines.map(str::to_lowercase).collect()
}

fn declares_generated(header: &[String]) -> bool {
    let has = |phrases: &[&str]| {
        header
            .iter()
            .any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
    };
    let declares = |line: &String| {
        let words = line
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut rest = words.skip_while(|word| FILLER_WORDS.contains(word));
        rest.next()
            .is_some_and(|word| ["generated", "autogenerated"].contains(&word))
            && match rest.next() {
                Some(word) => {
                    ["by", "file", "automatically"].contains(&word) || line.contains("this file")
                }
                // On its own, the word may be the end of a sentence from the line above.
                None => line.contains("auto") || line.contains("this"),
            }
    };
    has(&["@generated"])
        || (has(&["generated"])
            && has(&[
                "do not edit",
                "do not modify",
                "don't edit",
                "not be edited",
            ]))
        || header.iter().any(declares)
}

fn attribute(file: &Path, top: &Path) -> Option<String> {
    // Most projects set neither attribute, so git is not started for them.
    let lists = folders(file, top).map(|folder| folder.join(".gitattributes"));
    lists
        .chain([top.join(".git/info/attributes")])
        .find(|list| read(list).contains("linguist-"))?;
    let question = [
        "check-attr",
        "-z",
        "--stdin",
        "linguist-generated",
        "linguist-vendored",
    ];
    let name = format!("{}\0", file.file_name()?.to_str()?);
    let answer = String::from_utf8(git::ask(file.parent()?, &question, &name)?).ok()?;
    let fields: Vec<&str> = answer.split('\0').collect();
    let set = fields
        .chunks_exact(3)
        .find(|record| ["set", "true"].contains(&record[2]))?;
    Some(set[1].to_owned())
}
