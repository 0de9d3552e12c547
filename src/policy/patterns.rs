//! Path patterns in gitignore syntax.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::sys::pathname::{self, below};
use crate::sys::project::Project;

/// The folders that patterns start from, as portable text.
pub struct Anchors {
    /// Longest first, so that a worktree inside the root is judged as its own root.
    checkouts: Vec<String>,
    homes: Vec<String>,
    ignore_case: bool,
}

/// One name of a path, ready for matching.
pub struct Located {
    path: String,
    /// Where the part below its checkout starts.
    inside: Option<usize>,
    is_folder: bool,
}

impl Anchors {
    pub fn of(project: &Project) -> Self {
        let mut anchors = Self {
            checkouts: Vec::new(),
            homes: Vec::new(),
            ignore_case: project.ignores_case(),
        };
        anchors.checkouts = project
            .checkouts
            .iter()
            .map(|checkout| anchors.text(checkout))
            .collect();
        anchors
            .checkouts
            .sort_by_key(|checkout| std::cmp::Reverse(checkout.len()));
        anchors.homes = std::env::home_dir()
            .iter()
            .flat_map(|h| pathname::aliases(h))
            .map(|h| anchors.text(&h))
            .collect();
        anchors
    }

    #[cfg(test)]
    pub fn at(root: &str) -> Self {
        Self {
            checkouts: vec![root.into()],
            homes: vec!["/home/dev".into()],
            ignore_case: false,
        }
    }

    pub fn locate(&self, path: &Path, is_folder: bool) -> Located {
        let path = self.text(path);
        let inside = self
            .checkouts
            .iter()
            .find_map(|checkout| below(&path, checkout))
            .map(|rest| path.len() - rest.len());
        Located {
            path,
            inside,
            is_folder,
        }
    }

    fn text(&self, path: &Path) -> String {
        let text = pathname::portable(path);
        if self.ignore_case {
            text.to_lowercase()
        } else {
            text
        }
    }
}

#[derive(Default)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self(patterns)
    }

    /// Exactly these paths and what is below them: some from the root, some absolute and portable.
    pub fn literal(from_root: &[&str], absolute: impl Iterator<Item = String>) -> Self {
        let pattern = |from, path: &str| {
            let glob = globset::escape(path.trim_matches('/')).replace('\\', "\\\\");
            Pattern {
                from,
                exempts: false,
                folders_only: false,
                glob,
                spelling: OnceCell::new(),
            }
        };
        let from_root = from_root.iter().map(|path| pattern(From::Root, path));
        Self(
            from_root
                .chain(absolute.map(|path| pattern(From::Top, &path)))
                .collect(),
        )
    }

    /// The last pattern that matches the path or a folder above it decides.
    pub fn matches(&self, located: &Located, anchors: &Anchors) -> bool {
        self.0
            .iter()
            .rev()
            .find(|pattern| pattern.covers(located, anchors))
            .is_some_and(|pattern| !pattern.exempts)
    }

    /// Each pattern as its start (`/`, `~/` or `//`), its glob, and whether it is for folders only. `None` if
    /// one exempts or has alternatives.
    pub fn plain(&self) -> Option<Vec<(&'static str, &str, bool)>> {
        let start = |from| match from {
            From::Root => "/",
            From::Home => "~/",
            From::Top => "//",
        };
        self.0
            .iter()
            .map(|p| {
                (!p.exempts && !p.glob.contains('{'))
                    .then(|| (start(p.from), p.glob.as_str(), p.folders_only))
            })
            .collect()
    }

    pub fn anchored_to_root(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(|pattern| matches!(pattern.from, From::Root))
            .map(|pattern| format!("/{}", pattern.glob))
    }

    /// The folders or files to walk, for all that matches in one checkout.
    pub fn starts(&self, checkout: &Path) -> BTreeSet<PathBuf> {
        let start = |pattern: &Pattern| {
            let literal = literal_start(&pattern.glob);
            match pattern.from {
                From::Root => checkout.join(literal),
                From::Home => pathname::absolute(&format!("~/{literal}"), checkout),
                From::Top => pathname::absolute(&format!("/{literal}"), checkout),
            }
        };
        self.0
            .iter()
            .filter(|pattern| !pattern.exempts)
            .map(|pattern| pathname::tidy(&start(pattern)))
            .collect()
    }

    /// Folders or files outside which nothing matches, so that a walk can skip the rest.
    pub fn prefixes(&self, anchors: &Anchors) -> Prefixes {
        let mut bases = Vec::new();
        for pattern in self.0.iter().filter(|pattern| !pattern.exempts) {
            let literal = pattern.spelling(anchors).literal_start.as_str();
            let starts = match pattern.from {
                From::Root => anchors.checkouts.as_slice(),
                From::Home => anchors.homes.as_slice(),
                From::Top => &[String::new()],
            };
            bases.extend(
                starts
                    .iter()
                    .map(|start| format!("{}/{literal}", start.trim_end_matches('/'))),
            );
        }
        Prefixes {
            bases,
            ignore_case: anchors.ignore_case,
        }
    }
}

#[derive(Clone, Default)]
pub struct Prefixes {
    bases: Vec<String>,
    ignore_case: bool,
}

impl Prefixes {
    pub fn join(mut self, other: Self) -> Self {
        self.bases.extend(other.bases);
        self.ignore_case |= other.ignore_case;
        self
    }

    /// Whether anything in or below `folder` could match.
    pub fn overlaps(&self, folder: &Path) -> bool {
        let folder = pathname::portable(folder);
        let folder = if self.ignore_case {
            folder.to_lowercase()
        } else {
            folder
        };
        self.bases
            .iter()
            .any(|base| below(base, &folder).is_some() || below(&folder, base).is_some())
    }
}

#[derive(Clone, Copy)]
enum From {
    Root,
    Home,
    Top,
}

pub struct Pattern {
    from: From,
    exempts: bool,
    folders_only: bool,
    glob: String,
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
        } else if body.replace("\\,", "").contains(", ") && !body.contains('{') {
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
            _ => format!("**/{body}"),
        };
        if glob.contains(['[', '{', '}', '\\']) && compile(&glob).is_none() {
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

    fn spelling(&self, anchors: &Anchors) -> &Spelling {
        self.spelling.get_or_init(|| {
            let glob = if anchors.ignore_case {
                self.glob.to_lowercase()
            } else {
                self.glob.clone()
            };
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

    fn covers(&self, located: &Located, anchors: &Anchors) -> bool {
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
fn literal_start(glob: &str) -> &str {
    let wildcard = glob
        .bytes()
        .position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\'));
    wildcard.map_or(glob, |at| {
        glob[..at]
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders)
    })
}

fn longest_plain_run(glob: &str) -> &str {
    let simple = glob.split(['[', '{', '\\']).next().unwrap_or("");
    simple
        .split(['*', '?'])
        .map(|run| run.trim_matches('/'))
        .max_by_key(|run| run.len())
        .unwrap_or("")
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
    use super::*;

    fn matches(patterns: &[&str], path: &str, ignore_case: bool) -> bool {
        let anchors = Anchors {
            ignore_case,
            ..Anchors::at("/repo")
        };
        let patterns = Patterns(
            patterns
                .iter()
                .map(|text| Pattern::parse(text).unwrap())
                .collect(),
        );
        let matched = patterns.matches(&anchors.locate(Path::new(path), false), &anchors);
        assert!(!matched || patterns.prefixes(&anchors).overlaps(Path::new(path)));
        matched
    }

    #[test]
    fn patterns_follow_gitignore() {
        for (pattern, inside, outside) in [
            (".env", "/repo/a/.env", "/repo/a.env"),
            (".env", "/repo/.env/bin/python", "/other/.env"),
            ("/secrets/", "/repo/secrets/a/b", "/repo/secrets"),
            ("secrets/", "/repo/a/secrets/b", "/repo/my-secrets/b"),
            ("a/b", "/repo/a/b", "/repo/x/a/b"),
            ("*.pem", "/repo/a/b.pem", "/repo/a/b.pem.md"),
            ("/a/*.sql", "/repo/a/b.sql", "/repo/a/c/b.sql"),
            ("/a/**/b", "/repo/a/b", "/repo/b"),
            ("**/a/**", "/repo/a/b", "/repo/a"),
            ("*.{pem,key}", "/repo/b.key", "/repo/b.keys"),
            (r"\[id\].ts", "/repo/[id].ts", "/repo/i.ts"),
            ("~/.ssh/", "/home/dev/.ssh/id", "/repo/.ssh/id"),
            ("//etc/shadow", "/etc/shadow", "/repo/etc/shadow"),
        ] {
            assert!(matches(&[pattern], inside, false), "{pattern} {inside}");
            assert!(!matches(&[pattern], outside, false), "{pattern} {outside}");
        }
    }

    #[test]
    fn an_exemption_holds_below_a_matched_folder() {
        let confined = ["//**", "!/src/"];
        assert!(!matches(&confined, "/repo/src/a/b.rs", false));
        assert!(matches(&confined, "/repo/README.md", false));
        assert!(matches(&confined, "/tmp/src/a", false));
    }

    #[test]
    fn case_counts_only_where_the_file_system_has_it() {
        assert!(matches(&["/Secrets/*.txt"], "/REPO/secrets/A.TXT", true));
        assert!(!matches(&["/Secrets/*.txt"], "/repo/secrets/a.txt", false));
    }
}
