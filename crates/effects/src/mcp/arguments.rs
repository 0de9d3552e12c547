//! The paths in a tool's input, at any depth. Prose is never a path.

use std::path::{Path, PathBuf};

use hookgate_core::Call;
use hookgate_host::pathname;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::verb::Name;
use crate::{Context, shell, spellings};

/// An argument whose name ends in one of these words holds paths, whatever the tool.
#[rustfmt::skip]
const PATHS: &[&str] = &[
    "path", "paths", "file", "files", "filepath", "filepaths", "filename", "filenames", "dir",
    "directory", "dirpath",
];
/// An argument with one of these names holds paths too. The names are in lower case, without `_` or `-`.
#[rustfmt::skip]
const WHOLE_NAMES: &[&str] = &[
    "filename", "filenames", "pathinproject", "relativepath", "absolutepath", "notebookpath",
    "localpath", "inputpath", "inputfile", "targetfile", "directorypath",
];
const OUTPUTS: &[&str] = &["outputpath", "outputfile", "savepath"];
/// These names surely hold paths only on a tool that moves or copies files: elsewhere `destination` may be an airport.
#[rustfmt::skip]
const SOURCES: &[&str] = &[
    "source", "sources", "sourcepath", "sourcefile", "src", "srcpath", "from", "frompath",
    "oldpath",
];
#[rustfmt::skip]
const DESTINATIONS: &[&str] = &[
    "destination", "destinationpath", "destinationfile", "dest", "destpath", "dst", "to", "topath",
    "target", "targetpath", "newpath",
];
/// An argument whose name ends in one of these words holds text, even if that is a file's name.
#[rustfmt::skip]
const PROSE: &[&str] = &[
    "title", "body", "text", "content", "contents", "message", "description", "comment", "comments",
    "summary", "subject", "note", "notes", "reason", "prompt", "question", "thought", "query", "q",
    "pattern", "patterns", "regex", "glob", "search", "find", "replace", "replacement", "old",
    "new", "string", "str", "value", "values", "code", "label", "labels", "tag", "tags", "keyword",
    "keywords", "term", "name", "observations", "line", "lines", "data", "exclude", "ignore",
];
/// How the patches of coding agents name a file.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];
/// No system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, PartialOrd, Ord, Eq)]
pub enum Role {
    /// What the tool's verb acts on.
    Subject,
    Source,
    Destination,
    Output,
    /// A file under a name that says nothing.
    Other,
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

pub fn is_output(name: &str) -> bool {
    OUTPUTS.contains(&plain(name).as_str())
}

/// What an argument's name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Path(Role),
    /// The value is a path only if it is one of the project's, or a file that exists.
    Unsure(Role),
    Diff,
    Prose,
}

struct Finder<'f> {
    context: &'f Context<'f>,
    moves_files: bool,
    takes_diff: bool,
    found: Vec<(Role, PathBuf)>,
}

pub fn paths(
    call: &Call,
    context: &Context,
    moves_files: bool,
    takes_diff: bool,
) -> Vec<(Role, PathBuf)> {
    let mut finder = Finder {
        context,
        moves_files,
        takes_diff,
        found: Vec::new(),
    };
    for name in call.input.names() {
        let meaning = finder.meaning(name);
        // A file's whole text is never copied.
        let is_text = call.input.raw(name).is_some_and(|raw| raw.starts_with('"'));
        if (meaning != Meaning::Prose || !is_text || takes_diff)
            && let Some(value) = call.input.get(name)
        {
            finder.visit(meaning, &value);
        }
    }
    finder.found.sort_by_key(|(role, _)| *role);
    finder.found.dedup();
    finder.found
}

impl Finder<'_> {
    fn meaning(&self, name: &str) -> Meaning {
        let (words, plain) = (Name::of(name), plain(name));
        let is_path = words.ends_with(PATHS) || WHOLE_NAMES.contains(&plain.as_str());
        let moved = if is_path || self.moves_files {
            Meaning::Path
        } else {
            Meaning::Unsure
        };
        match () {
            () if is_output(name) => Meaning::Path(Role::Output),
            () if words
                .mentions(&["cwd", "working", "workdir", "exclude", "excluded", "ignore"]) =>
            {
                Meaning::Prose
            }
            () if SOURCES.contains(&plain.as_str()) => moved(Role::Source),
            () if DESTINATIONS.contains(&plain.as_str()) => moved(Role::Destination),
            () if is_path => Meaning::Path(Role::Subject),
            () if words.mentions(&["diff", "diffs", "patch", "patches"]) => Meaning::Diff,
            () if words.ends_with(PROSE) => Meaning::Prose,
            () => Meaning::Unsure(Role::Other),
        }
    }

    fn visit(&mut self, meaning: Meaning, value: &Value) {
        match value {
            Value::String(text) => self.text(meaning, text),
            Value::Array(items) => items.iter().for_each(|item| self.visit(meaning, item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match meaning {
                        Meaning::Path(_) if name == "name" => self.visit(meaning, value),
                        // As in `"files": {"src/a.js": "…"}`.
                        Meaning::Path(_) | Meaning::Diff if name.contains(['.', '/']) => {
                            self.text(Meaning::Path(Role::Subject), name);
                        }
                        _ => self.visit(self.meaning(name), value),
                    }
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, meaning: Meaning, text: &str) {
        if meaning == Meaning::Diff || self.takes_diff {
            self.diff(text);
        }
        let (Meaning::Path(role) | Meaning::Unsure(role)) = meaning else {
            return;
        };
        if text.len() > MAX_PATH_BYTES {
            if meaning == Meaning::Path(role) {
                self.add(role, text, |_| true);
            }
            return;
        }
        // The reference server strips these too.
        let text = text.trim().trim_matches(['"', '\'']);
        if let Some(url) = text.strip_prefix("file:") {
            let path = url
                .strip_prefix("//")
                .unwrap_or(url)
                .trim_start_matches("localhost");
            let path = path.split(['#', '?']).next().unwrap_or(path);
            let role = if role == Role::Other {
                Role::Subject
            } else {
                role
            };
            let path = percent_decode_str(path).decode_utf8_lossy();
            self.add(role, &path, |_| true);
            // An address that is no path on this machine is the server's own name, which starts at its root.
            if !Path::new(&*path)
                .parent()
                .is_some_and(|folder| folder.parent().is_some() && folder.is_dir())
            {
                self.add(role, path.trim_start_matches('/'), |_| true);
            }
            return;
        }
        let context = self.context;
        let is_like_path =
            text.contains('/') && !text.contains("://") && !text.contains(char::is_whitespace);
        self.add(role, text, |path| {
            meaning == Meaning::Path(role)
                || path.is_file()
                || (is_like_path && context.protected.covers(&pathname::tidy(path)))
        });
    }

    fn diff(&mut self, text: &str) {
        let unified = shell::patched_files(text, Some(0));
        let headed = text.lines().flat_map(|line| {
            let pair = line
                .strip_prefix("diff --git a/")
                .and_then(|pair| pair.split_once(" b/"));
            let single = PATCH_HEADERS
                .iter()
                .find_map(|header| line.strip_prefix(header));
            pair.into_iter().flat_map(<[&str; 2]>::from).chain(single)
        });
        let unified = unified.iter().map(|name| {
            let name = name.trim_matches('"');
            name.strip_prefix("a/")
                .or_else(|| name.strip_prefix("b/"))
                .unwrap_or(name)
        });
        for name in headed.chain(unified) {
            self.add(Role::Subject, name.trim(), |_| true);
        }
    }

    fn add(&mut self, role: Role, text: &str, counts: impl Fn(&Path) -> bool) {
        // A server does not follow the session's `cd`, so a relative path may start at either.
        let starts = [self.context.cwd, self.context.root];
        let mut paths: Vec<_> = starts
            .iter()
            .flat_map(|start| spellings(text, start))
            .collect();
        paths.dedup();
        self.found.extend(
            paths
                .into_iter()
                .filter(|path| counts(path))
                .map(|path| (role, path)),
        );
    }
}
