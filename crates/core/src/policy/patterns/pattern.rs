//! One pattern: how it is written, and what it covers.

use std::cell::OnceCell;
use std::ops::Range;

use globset::{Glob, GlobBuilder, GlobMatcher};

use super::anchors::{Anchors, Located, comparable};
use crate::Span;
use crate::path::below;
use crate::policy::{Problem, Severity};
use crate::text::wildcard;

/// The folder that a pattern starts from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor {
    Root,
    Home,
    Top,
}

pub struct Pattern {
    pub(super) from: Anchor,
    pub(super) exempts: bool,
    pub(super) folders_only: bool,
    pub(super) glob: String,
    spelling: OnceCell<Spelling>,
}

/// Compiling a glob costs more than all the rest of a decision, so its plain text is compared first.
struct Spelling {
    /// Where the text stands that every match holds.
    needle: Range<usize>,
    /// The length of the folders before the first wildcard.
    literal_length: usize,
    /// The glob in the form in which paths are compared, if that is another.
    respelled: Option<String>,
    matcher: OnceCell<Option<GlobMatcher>>,
}

impl Pattern {
    pub(super) fn new(from: Anchor, glob: String) -> Self {
        Self {
            from,
            exempts: false,
            folders_only: false,
            glob,
            spelling: OnceCell::new(),
        }
    }

    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let refuse = |help| Err((format!("`{text}` is not a usable pattern"), help));
        let (pattern, body) = Self::split(text);
        if matches!(text.trim(), "" | "!") {
            return refuse("Name a file or folder, such as `.env` or `/secrets/`.");
        } else if body.starts_with("$HOME") || body.starts_with("${") || body.starts_with("$CLAUDE")
        {
            return refuse(
                "Variables are not expanded. Start with `~/` for the home folder, or `/` for the root.",
            );
        } else if body.ends_with(')')
            && ["Read(", "Edit(", "Write("]
                .iter()
                .any(|tool| body.starts_with(tool))
        {
            return refuse(
                "Write the path alone, such as `.env`, and `read` or `write` in `deny`.",
            );
        } else if body.as_bytes().contains(&b',')
            && body.replace("\\,", "").contains(", ")
            && !body.contains('{')
        {
            return refuse("Write several patterns as a list, or `\\,` for a comma in a name.");
        } else if matches!(body.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
        {
            return refuse("Write a drive as `//c/Users/…`.");
        } else if body
            .split('\\')
            .skip(1)
            .any(|after| !after.starts_with(|c| "*?[]{}!# ,".contains(c)))
        {
            return refuse("Separate folders with `/`, on Windows too.");
        } else if !body.is_empty() && body.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return refuse(
                "Write the path without `.`, `..` or `//`. Start with `//` or `~/` to leave the project.",
            );
        }
        if !is_well_formed(&pattern.glob) {
            return refuse("Close each `[` and `{`, or put a `\\` before it.");
        }
        Ok(pattern)
    }

    /// The text must be one that [`Self::parse`] accepts.
    pub(in crate::policy) fn unchecked(text: &str) -> Self {
        Self::split(text).0
    }

    /// The pattern, and its text without the marks at either end.
    fn split(text: &str) -> (Self, &str) {
        let trimmed = if text.ends_with("\\ ") {
            text.trim_start()
        } else {
            text.trim()
        };
        let (exempts, rest) = trimmed
            .strip_prefix('!')
            .map_or((false, trimmed), |rest| (true, rest));
        let (from, start) = match rest.as_bytes() {
            [b'/', b'/', ..] => (Anchor::Top, 2),
            [b'~', b'/', ..] => (Anchor::Home, 2),
            [b'.', b'/', ..] => (Anchor::Root, 2),
            [b'/', ..] => (Anchor::Root, 1),
            _ => (Anchor::Root, 0),
        };
        let body = rest[start..].trim_end_matches('/');
        let glob = match body {
            "" => "**".to_owned(),
            _ if start > 0 || body.as_bytes().contains(&b'/') => body.to_owned(),
            _ => ["**/", body].concat(),
        };
        let folders_only = start + body.len() < rest.len();
        (
            Self {
                exempts,
                folders_only,
                ..Self::new(from, glob)
            },
            body,
        )
    }

    /// As git would, this passes over a line that can match nothing.
    pub(super) fn of_ignore_line(line: &str) -> Option<Self> {
        let (mut text, mut letters) = (String::new(), line.chars().peekable());
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => match letters.next_if(|next| "!# [".contains(*next)) {
                    Some(escaped) => text.extend([letter, escaped]),
                    // The ignore file was written on Windows.
                    None => text.push('/'),
                },
                ',' if letters.peek() == Some(&' ') => text.push_str("\\,"),
                _ => text.push(letter),
            }
        }
        Self::parse(&text)
            .ok()
            .filter(|_| !line.trim_start().starts_with('#'))
    }

    pub(super) fn literal_start(&self, anchors: &Anchors) -> &str {
        let (glob, spelling) = self.spelling(anchors);
        &glob[..spelling.literal_length]
    }

    /// Plain text that one name in each matching path holds. An accent has two forms, so it is not plain.
    pub(super) fn part_of_name(&self) -> &str {
        let names = self.glob[longest_plain_run(&self.glob)].split('/');
        let longest = names.max_by_key(|name| name.len());
        longest.filter(|name| name.is_ascii()).unwrap_or("")
    }

    /// The name, if it exempts all that is in each folder of that name in a checkout.
    pub(super) fn exempt_folder(&self, anchors: &Anchors) -> Option<&str> {
        let (glob, spelling) = self.spelling(anchors);
        let needle = &glob[spelling.needle.clone()];
        let is_plain = glob.strip_prefix("**/") == Some(needle) && !needle.contains('/');
        (self.exempts && self.from == Anchor::Root && is_plain).then_some(needle)
    }

    fn spelling(&self, anchors: &Anchors) -> (&str, &Spelling) {
        let spelling = self.spelling.get_or_init(|| {
            let respelled = (anchors.ignore_case || !self.glob.is_ascii())
                .then(|| comparable(self.glob.clone(), anchors.ignore_case));
            let glob = respelled.as_ref().unwrap_or(&self.glob);
            let literal_length = literal_start(glob).len();
            let needle = if literal_length == glob.len() {
                0..glob.len()
            } else {
                longest_plain_run(glob)
            };
            Spelling {
                needle,
                literal_length,
                respelled,
                matcher: OnceCell::new(),
            }
        });
        (spelling.respelled.as_ref().unwrap_or(&self.glob), spelling)
    }

    pub(super) fn covers(&self, located: &Located, anchors: &Anchors) -> bool {
        let covers = |rest: &str| self.covers_relative(rest, located.is_folder, anchors);
        match self.from {
            Anchor::Root => located
                .inside
                .is_some_and(|start| covers(&located.path[start..])),
            Anchor::Home => anchors
                .homes
                .iter()
                .filter_map(|home| below(&located.path, home))
                .any(covers),
            Anchor::Top => covers(located.path.trim_start_matches('/')),
        }
    }

    fn covers_relative(&self, path: &str, is_folder: bool, anchors: &Anchors) -> bool {
        let (glob, spelling) = self.spelling(anchors);
        let needle = &glob[spelling.needle.clone()];
        let is_literal = spelling.literal_length == glob.len();
        if path.is_empty()
            || !(if is_literal {
                path.starts_with(glob)
            } else {
                path.contains(needle)
            })
        {
            return false;
        }
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut names = folders.chain((is_folder || !self.folders_only).then_some(path));
        if glob == "**" {
            return true;
        } else if is_literal {
            return names.any(|name| name == glob);
        } else if let Some(last) = glob.strip_prefix("**/")
            && !last.contains(['/', '?', '[', '{', '\\'])
        {
            return names.any(|name| wildcard(last, name.rsplit('/').next().unwrap_or(name)));
        }
        let compiled = || compile(glob).map(|glob| glob.compile_matcher());
        names.any(|name| {
            let matcher = spelling.matcher.get_or_init(compiled).as_ref();
            matcher.map_or(!self.exempts, |matcher| matcher.is_match(name))
        })
    }
}

/// The folders before the first wildcard.
pub fn literal_start(glob: &str) -> &str {
    let first_mark = glob
        .bytes()
        .position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\'));
    first_mark.map_or(glob, |at| {
        glob[..at]
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders)
    })
}

/// Where the longest text stands that is outside wildcards, classes and alternatives.
fn longest_plain_run(glob: &str) -> Range<usize> {
    let bytes = glob.as_bytes();
    // Each can hold the other, so only the text around them all is certain.
    let first = bytes
        .iter()
        .position(|byte| matches!(byte, b'[' | b'{' | b'\\'));
    let last = bytes
        .iter()
        .rposition(|byte| matches!(byte, b']' | b'}' | b'\\'));
    let uncertain = first.unwrap_or(0)..last.map_or(0, |last| last + 1);
    let (mut longest, mut start) = (0..0, 0);
    for (at, byte) in bytes.iter().enumerate() {
        if matches!(byte, b'*' | b'?') || uncertain.contains(&at) || (at == start && *byte == b'/')
        {
            start = at + 1;
        } else if *byte != b'/' && at + 1 - start >= longest.len() {
            longest = start..at + 1;
        }
    }
    longest
}

fn is_well_formed(glob: &str) -> bool {
    let is_mark = |byte| matches!(byte, b'[' | b'{' | b'}' | b'\\');
    !glob.bytes().any(is_mark) || compile(glob).is_some()
}

/// What its author should know about braces, which git takes as plain text.
pub fn braces(text: &str, span: &Span) -> Option<Problem> {
    let unescaped = text.contains('{').then(|| text.replace("\\{", ""))?;
    let (_, inside) = unescaped.split_once('{')?;
    Some(if inside.contains(',') {
        let help = "hookgate reads them so, but git and Claude Code's own rules do not. List each pattern to share it with them.";
        Problem::new(
            span,
            format!("the braces in `{text}` are alternatives"),
            help,
        )
        .with(Severity::Note)
    } else {
        let help = "Write `\\{` and `\\}` for a brace in a name, inside 'single quotes'.";
        Problem::new(span, format!("the braces in `{text}` match no brace"), help)
            .with(Severity::Slip)
    })
}

fn compile(glob: &str) -> Option<Glob> {
    GlobBuilder::new(glob)
        .literal_separator(true)
        .backslash_escape(true)
        .build()
        .ok()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Every text of up to `length` of these pieces.
    fn texts(pieces: &[&str], length: usize) -> Vec<String> {
        let mut all = vec![String::new()];
        for _ in 0..length {
            let longer =
                |text: &String| Vec::from_iter(pieces.iter().map(|p| format!("{text}{p}")));
            all = Vec::from_iter(all.iter().flat_map(longer).chain([String::new()]));
        }
        all
    }

    #[test]
    fn the_shortcuts_agree_with_the_compiled_glob() {
        let anchors = Anchors::at("/repo");
        let mut paths = texts(&["a", "b", "/"], 4);
        paths.retain(|path| !path.split('/').any(str::is_empty));
        let texts = texts(&["a", "b", "*", "/", "?", "[ab]", "{a/b,b}"], 4);
        for pattern in texts.iter().filter_map(|text| Pattern::parse(text).ok()) {
            let glob = compile(&pattern.glob).unwrap().compile_matcher();
            for path in paths.iter().filter(|_| pattern.from == Anchor::Root) {
                let above = Path::new(path).ancestors();
                let expected = above
                    .take_while(|name| *name != "")
                    .any(|name| glob.is_match(name));
                let covers = pattern.covers_relative(path, true, &anchors);
                assert_eq!(covers, expected, "{} {path}", pattern.glob);
                assert!(!covers || path.contains(pattern.part_of_name()));
            }
        }
    }
}
