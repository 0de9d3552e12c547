//! What a tool's name says that it does.

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    List,
    Read,
    Search,
    /// Writes without reading.
    Write,
    /// Reads and writes. So does any tool that is not known to do less.
    Edit,
    Delete,
    Move,
    Copy,
}

/// These verbs count wherever they stand, so `find_replace` is no search.
#[rustfmt::skip]
const CHANGING: &[(&[&str], Verb)] = &[
    (&["write", "create", "mkdir", "save", "append", "touch", "chmod"], Verb::Write),
    (&["edit", "update", "replace", "patch", "insert", "modify", "apply", "put", "overwrite", "set", "fix",
       "format", "rewrite"], Verb::Edit),
    (&["delete", "remove", "rm"], Verb::Delete),
    (&["move", "rename", "mv"], Verb::Move),
    (&["copy", "cp"], Verb::Copy),
];
#[rustfmt::skip]
const LOOKING: &[(&[&str], Verb)] = &[
    (&["list", "ls", "glob"], Verb::List),
    (&["grep", "search", "find"], Verb::Search),
    (&["read", "get", "view", "show", "cat", "head", "tail", "open", "preview", "inspect", "analyze",
       "describe", "parse", "navigate"], Verb::Read),
];
/// These words say what a tool does only beside plain words: `file_info` lists, but `stamp_info` may not.
#[rustfmt::skip]
const TOPICS: &[(&[&str], Verb)] = &[
    (&["tree", "info", "stat", "exists", "find", "metadata", "status", "size"], Verb::List),
    (&["diff", "log", "blame", "outline", "symbols", "diagnostics", "hover", "definition", "references"],
       Verb::Read),
];
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "get", "git", "fs", "file", "files", "directory", "dir", "folder", "path", "project", "by",
    "name", "staged", "unstaged",
];

/// The words of a name. `readTextFile` and `read_text_file` give the same words.
pub struct Name(Vec<String>);

impl Name {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
            if c.is_uppercase() && before.is_lowercase() {
                spaced.push('_');
            }
            spaced.push(c.to_ascii_lowercase());
        }
        let words = spaced
            .split(['_', '-', '.'])
            .filter(|word| !word.is_empty());
        Self(words.map(str::to_owned).collect())
    }

    pub fn mentions(&self, list: &[&str]) -> bool {
        self.0.iter().any(|word| list.contains(&word.as_str()))
    }

    pub fn ends_with(&self, list: &[&str]) -> bool {
        self.0
            .last()
            .is_some_and(|word| list.contains(&word.as_str()))
    }

    pub fn is_one_word(&self) -> bool {
        self.0.len() == 1
    }

    pub fn verb(&self) -> Verb {
        // It stores a file, and changes none.
        if self.0 == ["git", "add"] {
            return Verb::Read;
        }
        let clauses = self
            .0
            .split(|word| ["and", "or", "then"].contains(&word.as_str()));
        let verbs = clauses
            .map(verb_of)
            .reduce(|first, second| match (first, second) {
                _ if first == second => first,
                (Verb::Delete | Verb::Move, _) => first,
                (_, Verb::Delete | Verb::Move) => second,
                (Verb::List, Verb::Read | Verb::Search) => second,
                (Verb::Read | Verb::Search, Verb::List | Verb::Read | Verb::Search) => Verb::Search,
                _ => Verb::Edit,
            });
        verbs.unwrap_or(Verb::Edit)
    }
}

fn verb_of(words: &[String]) -> Verb {
    let first_in = |table: &[(&[&str], Verb)]| {
        let row = |word: &String| {
            table
                .iter()
                .find(|(verbs, _)| verbs.contains(&word.as_str()))
        };
        words.iter().find_map(row).map(|(_, verb)| *verb)
    };
    let is_plain = words
        .iter()
        .filter(|word| !PLAIN.contains(&word.as_str()))
        .count()
        == 1;
    let looking = first_in(LOOKING);
    match first_in(CHANGING) {
        Some(Verb::Write) if looking.is_some() => Verb::Edit,
        Some(verb) => verb,
        None => first_in(TOPICS)
            .filter(|_| is_plain)
            .or(looking)
            .unwrap_or(Verb::Edit),
    }
}
