//! git's pathspecs, matched here so that they also reach the files that a command has yet to write.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use hookgate_host::pathname;

use super::Location;
use crate::shell::UNKNOWN;

/// The paths that a subcommand is limited to. The default matches every file.
#[derive(Default)]
pub struct Pathspec {
    included: Vec<Item>,
    excluded: Vec<Item>,
    /// A word is unknown, so the pathspec matches all that the word might.
    pub is_unsure: bool,
}

struct Item {
    path: PathBuf,
    glob: Option<GlobMatcher>,
}

impl Pathspec {
    pub fn new(words: &[String], location: &Location) -> Self {
        let mut pathspec = Self::default();
        for word in words {
            let (magic, name) = split_magic(word);
            let has = |wanted: &[&str]| magic.iter().any(|word| wanted.contains(word));
            let top = location.top.as_ref().filter(|_| has(&["top", "/"]));
            let is_unknown = name.contains(UNKNOWN);
            let path = match name.split_once(UNKNOWN) {
                Some((start, _)) => format!("{start}*"),
                None => name.to_owned(),
            };
            let path = pathname::tidy(&top.unwrap_or(&location.folder).join(path));
            let path = if Path::new(name).is_absolute() {
                pathname::real(&path)
            } else {
                path
            };
            let is_glob = is_unknown || name.contains(['*', '?', '[']) || has(&["icase"]);
            let glob = (is_glob && !has(&["literal"]))
                .then(|| compile(&path, location, has(&["glob"]), has(&["icase"])));
            let item = Item {
                glob: glob.flatten(),
                path,
            };
            pathspec.is_unsure |= is_unknown;
            if !has(&["exclude", "!", "^"]) {
                pathspec.included.push(item);
            } else if !is_unknown {
                pathspec.excluded.push(item);
            }
        }
        pathspec
    }

    pub fn matches(&self, file: &Path) -> bool {
        let covers = |item: &Item| {
            file.starts_with(&item.path) || item.glob.iter().any(|glob| glob.is_match(file))
        };
        (self.included.is_empty() || self.included.iter().any(covers))
            && !self.excluded.iter().any(covers)
    }
}

/// Splits a word such as `:(top,exclude)name` or `:/!name` into its magic words and its name.
fn split_magic(word: &str) -> (Vec<&str>, &str) {
    if let Some((magic, name)) = word
        .strip_prefix(":(")
        .and_then(|rest| rest.split_once(')'))
    {
        return (magic.split(',').collect(), name);
    }
    let Some(rest) = word.strip_prefix(':') else {
        return (Vec::new(), word);
    };
    let name = rest.trim_start_matches(['/', '!', '^']);
    let signs = rest[..rest.len() - name.len()].matches(|_| true);
    (signs.collect(), name.strip_prefix(':').unwrap_or(name))
}

/// The folders that the path shares with the run's own are plain text.
fn compile(
    path: &Path,
    location: &Location,
    by_folder: bool,
    ignores_case: bool,
) -> Option<GlobMatcher> {
    let mut folders = location.folder.ancestors();
    let (start, rest) = folders.find_map(|start| Some((start, path.strip_prefix(start).ok()?)))?;
    let start = globset::escape(start.to_string_lossy().trim_end_matches('/'));
    let glob = format!("{}/{}", start.replace('\\', "/"), pathname::portable(rest));
    let glob = GlobBuilder::new(&glob)
        .literal_separator(by_folder)
        .case_insensitive(ignores_case)
        .build();
    Some(glob.ok()?.compile_matcher())
}
