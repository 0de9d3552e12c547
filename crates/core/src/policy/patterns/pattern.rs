//! One pattern: how it is written, and what it covers.

use std::cell::OnceCell;

use globset::{Glob, GlobBuilder, GlobMatcher};

use super::anchors::{Anchors, Located, comparable};
use crate::Span;
use crate::path::below;
use crate::policy::{Problem, Severity};

#[derive(Clone, Copy, PartialEq)]
pub enum From {
    Root,
    Home,
    Top,
}

pub struct Pattern {
    pub(super) from: From,
    pub(super) exempts: bool,
    pub(super) folders_only: bool,
    pub(super) glob: String,
    spelling: OnceCell<Spelling>,
}

/// Compiling a glob costs more than all the rest of a decision, so its plain text is compared first.
struct Spelling {
    /// Text that every match holds.
    needle: String,
    literal_start: String,
    glob: String,
    matcher: OnceCell<Option<GlobMatcher>>,
}

impl Pattern {
    pub(super) fn new(from: From, glob: String) -> Self {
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
        let trimmed = if text.ends_with("\\ ") {
            text.trim_start()
        } else {
            text.trim()
        };
        let (exempts, rest) = trimmed
            .strip_prefix('!')
            .map_or((false, trimmed), |rest| (true, rest));
        let starts = [
            ("//", From::Top),
            ("~/", From::Home),
            ("./", From::Root),
            ("/", From::Root),
        ];
        let anchored = starts
            .iter()
            .find_map(|(prefix, from)| Some((*from, rest.strip_prefix(prefix)?)));
        let (from, body) = anchored.unwrap_or((From::Root, rest));
        let folders_only = body.ends_with('/');
        let body = body.trim_end_matches('/');
        if rest.is_empty() {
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
        let glob = match body {
            "" => "**".to_owned(),
            _ if anchored.is_some() || body.contains('/') => body.to_owned(),
            _ => ["**/", body].concat(),
        };
        if !is_well_formed(&glob) {
            return refuse("Close each `[` and `{`, or put a `\\` before it.");
        }
        Ok(Self {
            from,
            exempts,
            folders_only,
            glob,
            spelling: OnceCell::new(),
        })
    }

    /// As git would, this passes over a line that can match nothing.
    pub(super) fn of_ignore_line(line: &str) -> Option<Self> {
        let (mut text, mut letters) = (String::new(), line.chars().peekable());
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => match letters.next_if(|next| "!# [".contains(*next)) {
                    Some(escaped) => text.extend([letter, escaped]),
                    // It was written on Windows.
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
        &self.spelling(anchors).literal_start
    }

    pub(super) fn part_of_name(&self) -> &str {
        let name = self.glob.rsplit('/').next().unwrap_or("");
        let is_plain = name.is_ascii() && !self.glob.contains(['{', '[', '\\']);
        if is_plain {
            longest_plain_run(name)
        } else {
            ""
        }
    }

    /// The name, if it exempts all that is in each folder of that name in a checkout.
    pub(super) fn exempt_folder(&self, anchors: &Anchors) -> Option<&str> {
        let Spelling { glob, needle, .. } = self.spelling(anchors);
        let is_plain = glob.strip_prefix("**/") == Some(needle) && !needle.contains('/');
        (self.exempts && self.from == From::Root && is_plain).then_some(needle)
    }

    fn spelling(&self, anchors: &Anchors) -> &Spelling {
        self.spelling.get_or_init(|| {
            let glob = comparable(self.glob.clone(), anchors.ignore_case);
            let literal_start = literal_start(&glob).to_owned();
            let needle = if literal_start == glob {
                &glob
            } else {
                longest_plain_run(&glob)
            }
            .to_owned();
            Spelling {
                needle,
                literal_start,
                glob,
                matcher: OnceCell::new(),
            }
        })
    }

    pub(super) fn covers(&self, located: &Located, anchors: &Anchors) -> bool {
        let covers =
            |rest: &str| self.covers_relative(rest, located.is_folder, self.spelling(anchors));
        match self.from {
            From::Root => located
                .inside
                .is_some_and(|start| covers(&located.path[start..])),
            From::Home => anchors
                .homes
                .iter()
                .filter_map(|home| below(&located.path, home))
                .any(covers),
            From::Top => covers(located.path.trim_start_matches('/')),
        }
    }

    fn covers_relative(&self, path: &str, is_folder: bool, spelling: &Spelling) -> bool {
        if path.is_empty() || !path.contains(&spelling.needle) {
            return false;
        }
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut names = folders.chain((is_folder || !self.folders_only).then_some(path));
        let glob = spelling.glob.as_str();
        if glob == "**" {
            return true;
        } else if glob == spelling.literal_start {
            return names.any(|name| name == glob);
        } else if glob.strip_prefix("**/") == Some(&spelling.needle) {
            return names.any(|name| {
                name.strip_suffix(&spelling.needle)
                    .is_some_and(|s| s.is_empty() || s.ends_with('/'))
            });
        }
        let matcher = spelling
            .matcher
            .get_or_init(|| compile(glob).map(|glob| glob.compile_matcher()));
        matcher.as_ref().map_or(!self.exempts, |matcher| {
            names.any(|name| matcher.is_match(name))
        })
    }
}

/// The folders before the first wildcard.
pub fn literal_start(glob: &str) -> &str {
    let wildcard = glob
        .bytes()
        .position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\'));
    wildcard.map_or(glob, |at| {
        glob[..at]
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders)
    })
}

/// The longest text outside wildcards, classes and alternatives.
fn longest_plain_run(glob: &str) -> &str {
    // Each can hold the other, so only the text around them all is certain.
    let start = glob
        .bytes()
        .position(|byte| matches!(byte, b'[' | b'{' | b'\\'));
    let end = glob
        .bytes()
        .rposition(|byte| matches!(byte, b']' | b'}' | b'\\'));
    [
        &glob[..start.unwrap_or(0)],
        &glob[end.map_or(0, |end| end + 1)..],
    ]
    .into_iter()
    .flat_map(|text| text.split(['*', '?']))
    .map(|run| run.trim_matches('/'))
    .max_by_key(|run| run.len())
    .unwrap_or("")
}

fn is_well_formed(glob: &str) -> bool {
    // Each hook reads the packs' 200 patterns, and a search by characters takes several times as long.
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
