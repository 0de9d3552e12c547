//! Path patterns in gitignore syntax.

mod anchors;
mod pattern;

use std::path::Path;

pub use self::anchors::Anchors;
pub use self::pattern::{Anchor, Pattern, braces};

use self::anchors::{Located, comparable};
use self::pattern::literal_start;
use crate::path::{self, below};
use crate::text::wildcard;

#[derive(Default)]
pub struct Patterns {
    list: Vec<Pattern>,
    /// Outside the project, a file with one of these names is matched as if it lay in the root.
    elsewhere: Vec<String>,
}

impl Patterns {
    pub fn new(list: Vec<Pattern>) -> Self {
        let elsewhere = Vec::new();
        Self { list, elsewhere }
    }

    /// Puts the lines of an ignore file first, so that the policy's own patterns can exempt from them.
    pub fn add_listed(&mut self, text: &str) {
        self.list
            .splice(..0, text.lines().filter_map(Pattern::of_ignore_line));
    }

    /// The patterns that include, nearly as they were written.
    pub fn examples(&self) -> impl Iterator<Item = String> {
        let including = self.list.iter().filter(|pattern| !pattern.exempts);
        including.map(|pattern| match pattern.from {
            Anchor::Root => pattern.glob.trim_start_matches("**/").to_owned(),
            Anchor::Home => format!("~/{}", pattern.glob),
            Anchor::Top => format!("/{}", pattern.glob),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn also_for(self, elsewhere: Vec<String>) -> Self {
        Self { elsewhere, ..self }
    }

    /// Patterns for these paths and all below them: globs from the root, and exact paths that are absolute and
    /// portable.
    pub fn literal(from_root: &[&str], absolute: impl Iterator<Item = String>) -> Self {
        let from_root = from_root
            .iter()
            .map(|glob| Pattern::new(Anchor::Root, (*glob).into()));
        let escape = |path: String| match path.trim_matches('/') {
            plain if literal_start(plain) == plain && !plain.contains([']', '}']) => {
                plain.to_owned()
            }
            path => globset::escape(path).replace('\\', "\\\\"),
        };
        let absolute = absolute.map(|path| Pattern::new(Anchor::Top, escape(path)));
        Self::new(from_root.chain(absolute).collect())
    }

    /// The last pattern that matches the path or a folder above it decides.
    pub fn matches(&self, located: &Located, anchors: &Anchors) -> bool {
        let name = located.path.rsplit('/').next().unwrap_or("");
        let is_named = located.inside.is_none()
            && !located.is_folder
            && self.elsewhere.iter().any(|names| wildcard(names, name));
        let in_root = is_named.then(|| Located {
            path: located.path.clone(),
            inside: Some(located.path.len() - name.len()),
            is_folder: false,
        });
        let located = in_root.as_ref().unwrap_or(located);
        // Most paths match nothing, and then no exemption needs compiling.
        let covers = |pattern: &Pattern| pattern.covers(located, anchors);
        let last = self
            .list
            .iter()
            .rposition(|pattern| !pattern.exempts && covers(pattern));
        last.is_some_and(|last| {
            !self.list[last..]
                .iter()
                .any(|pattern| pattern.exempts && covers(pattern))
        })
    }

    /// Each file that matches has one of these in its name, or in that of a folder above it.
    pub fn parts_of_names(&self) -> impl Iterator<Item = &str> {
        let including = self.list.iter().filter(|pattern| !pattern.exempts);
        including.map(Pattern::part_of_name)
    }

    /// Each pattern as its start (`/`, `~/` or `//`), its glob, and whether it is for folders only. `None` if
    /// one exempts or has alternatives.
    pub fn plain(&self) -> Option<Vec<(&'static str, &str, bool)>> {
        let start = |from| match from {
            Anchor::Root => "/",
            Anchor::Home => "~/",
            Anchor::Top => "//",
        };
        self.list
            .iter()
            .map(|p| {
                (!p.exempts && !p.glob.contains('{'))
                    .then(|| (start(p.from), p.glob.as_str(), p.folders_only))
            })
            .collect()
    }

    pub fn anchored_to_root(&self) -> impl Iterator<Item = String> {
        self.list
            .iter()
            .filter(|pattern| matches!(pattern.from, Anchor::Root))
            .map(|pattern| format!("/{}", pattern.glob))
    }

    /// The folders or files to walk, for all that matches. Some come more than once.
    pub fn starts(&self) -> impl Iterator<Item = (Anchor, &str)> {
        let including = self.list.iter().filter(|pattern| !pattern.exempts);
        including.map(|pattern| (pattern.from, ascii_start(&pattern.glob)))
    }

    /// Folders or files outside which nothing matches, so that a walk can skip the rest.
    pub fn prefixes(&self, anchors: &Anchors) -> Prefixes {
        let (mut all, mut exempt) = (Vec::<Prefix>::new(), Vec::new());
        for pattern in self.list.iter().rev() {
            if pattern.exempts {
                exempt.extend(pattern.exempt_folder(anchors).map(str::to_owned));
                continue;
            }
            let (starts, exempt) = match pattern.from {
                Anchor::Root => (anchors.checkouts.as_slice(), exempt.as_slice()),
                Anchor::Home => (anchors.homes.as_slice(), &[][..]),
                Anchor::Top => (&[String::new()][..], &[][..]),
            };
            for start in starts {
                let path = format!(
                    "{}/{}",
                    start.trim_end_matches('/'),
                    pattern.literal_start(anchors)
                );
                // A later pattern has no exemption that this one lacks.
                if !all
                    .iter()
                    .any(|later| later.path == path && later.exempt.len() <= exempt.len())
                {
                    all.push(Prefix {
                        path,
                        exempt: exempt.to_vec(),
                    });
                }
            }
        }
        Prefixes {
            all,
            ignore_case: anchors.ignore_case,
        }
    }
}

/// An accent may be stored in either form, so it counts as a wildcard.
fn ascii_start(glob: &str) -> &str {
    let literal = literal_start(glob);
    match literal.bytes().position(|byte| !byte.is_ascii()) {
        Some(at) => literal[..at].rsplit_once('/').unwrap_or_default().0,
        None => literal,
    }
}

#[derive(Clone, Default)]
pub struct Prefixes {
    all: Vec<Prefix>,
    ignore_case: bool,
}

#[derive(Clone)]
struct Prefix {
    path: String,
    /// Nothing matches in a folder below it that has one of these names.
    exempt: Vec<String>,
}

impl Prefixes {
    pub fn join(mut self, other: Self) -> Self {
        self.all.extend(other.all);
        self.ignore_case |= other.ignore_case;
        self
    }

    /// Whether anything in or below `folder` could match.
    pub fn overlaps(&self, folder: &Path) -> bool {
        let folder = comparable(path::portable(folder), self.ignore_case);
        self.all.iter().any(|Prefix { path, exempt }| {
            let is_exempt = |name: &str| exempt.iter().any(|exempt| exempt == name);
            below(path, &folder).is_some()
                || below(&folder, path).is_some_and(|rest| !rest.split('/').any(is_exempt))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(patterns: &[&str], path: &str, ignore_case: bool) -> bool {
        let anchors = Anchors {
            ignore_case,
            ..Anchors::at("/repo")
        };
        let patterns = Patterns::new(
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
            ("V[0-9]*__*.sql", "/repo/V1__a.sql", "/repo/V__a.sql"),
            (r"a\*b", "/repo/a*b", "/repo/axb"),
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
    fn an_accent_matches_in_either_form() {
        let forms = ["r\u{e9}sum\u{e9}", "re\u{301}sume\u{301}"];
        for (typed, stored) in [(0, 1), (1, 0), (1, 1)] {
            let path = format!("/repo/{}/a.txt", forms[stored]);
            for pattern in ["/NAME/", "NAME", "/NAME/*.txt"] {
                assert!(matches(
                    &[&pattern.replace("NAME", forms[typed])],
                    &path,
                    false
                ));
            }
        }
        assert!(!matches(&[forms[0]], "/repo/resume", false));
    }

    #[test]
    fn an_exempt_folder_needs_no_walk_unless_a_later_pattern_reaches_into_it() {
        let overlaps = |texts: &[&str], folder: &str| {
            let patterns = texts.iter().map(|text| Pattern::parse(text).unwrap());
            let prefixes = Patterns::new(patterns.collect()).prefixes(&Anchors::at("/vendor/repo"));
            prefixes.overlaps(&Path::new("/vendor/repo").join(folder))
        };
        assert!(!overlaps(&[".env", "!vendor/"], "a/vendor/b"));
        assert!(overlaps(&[".env", "!vendor/"], "a/vendors"));
        assert!(overlaps(&[".env", "!/vendor/"], "a/vendor"));
        assert!(overlaps(&[".env", "!vendor/", "*.key"], "vendor"));
        assert!(overlaps(&[".env", "!vendor/", "/vendor/own/"], "vendor"));
        assert!(!overlaps(
            &[".env", "!vendor/", "/vendor/own/"],
            "vendor/other"
        ));
    }

    #[test]
    fn case_counts_only_where_the_file_system_has_it() {
        assert!(matches(&["/Secrets/*.txt"], "/REPO/secrets/A.TXT", true));
        assert!(!matches(&["/Secrets/*.txt"], "/repo/secrets/a.txt", false));
    }
}
