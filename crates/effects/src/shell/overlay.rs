//! The files, folders and links that the command itself has made so far, laid over those on the disk.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_host::pathname;

use super::exposure::{untagged, without_values};
use super::pattern::Pattern;
use super::state::State;
use super::stream::Stream;
use super::{UNKNOWN, is_known};
use crate::Protected;

/// A file that names others is read up to this size.
const MAX_LIST_BYTES: u64 = 256 << 10;

pub struct Overlay<'a> {
    protected: &'a dyn Protected,
    contents: HashMap<PathBuf, Stream<'a>>,
    links: HashMap<PathBuf, PathBuf>,
    folders: HashSet<PathBuf>,
    changed: HashSet<PathBuf>,
    /// Globs that name nothing, and so stay as written.
    unmatched: HashSet<PathBuf>,
    /// The first and last name that each `*` for a whole folder has stood for.
    starred: HashMap<String, String>,
    /// Something has run that may have changed any file.
    pub is_stale: bool,
}

impl<'a> Overlay<'a> {
    pub fn new(protected: &'a dyn Protected) -> Self {
        let (contents, links, folders, changed, unmatched) = Default::default();
        Self {
            protected,
            contents,
            links,
            folders,
            changed,
            unmatched,
            starred: HashMap::new(),
            is_stale: false,
        }
    }

    /// The path that a word names, through the links that the command has made.
    pub fn locate(&self, word: &str, cwd: &Path) -> PathBuf {
        let word = &untagged(word);
        // By now the shell has expanded every `~` that it is going to.
        let path = if word.starts_with('~') {
            cwd.join(word)
        } else {
            pathname::absolute(word, cwd)
        };
        (0..self.links.len().min(8)).fold(path, |path, _| {
            let tidy = pathname::tidy(&path);
            let linked = |start| {
                Some(
                    self.links
                        .get(start)?
                        .join(tidy.strip_prefix(start).ok()?)
                        .components()
                        .collect(),
                )
            };
            tidy.ancestors().find_map(linked).unwrap_or(path)
        })
    }

    pub fn link(&mut self, link: &Path, target: PathBuf) {
        self.links.insert(pathname::tidy(link), target);
    }

    pub fn make_folder(&mut self, folder: &Path) {
        self.folders
            .extend(pathname::tidy(folder).ancestors().map(Path::to_owned));
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        path.is_dir() || self.folders.contains(&pathname::tidy(path))
    }

    /// Whether the disk still tells the truth about this path.
    pub fn is_settled(&self, path: &Path) -> bool {
        let path = pathname::tidy(path);
        !self.is_stale
            && is_known(&path.to_string_lossy())
            && !self
                .changed
                .iter()
                .any(|c| path.starts_with(c) || c.starts_with(&path))
    }

    /// Gives a process substitution a name.
    pub fn pipe(&mut self, output: Stream<'a>) -> String {
        let name = format!("/dev/fd/{}", 63 + self.contents.len());
        self.contents.insert(name.clone().into(), output);
        name
    }

    pub fn store(&mut self, file: &Path, content: Stream<'a>, appends: bool) {
        let mut whole = if appends && (file.exists() || self.written(file).is_some()) {
            self.content(file)
        } else {
            Stream::default()
        };
        // Whoever stores it has noted the copy.
        let sources = content.sources.without_reads();
        whole.append(content.holding(sources));
        self.contents.insert(pathname::tidy(file), whole);
    }

    /// What the command itself has put in this file.
    pub fn written(&self, file: &Path) -> Option<Stream<'a>> {
        self.contents.get(&pathname::tidy(file)).cloned()
    }

    pub fn content(&self, file: &Path) -> Stream<'a> {
        let (file, protected) = (file.to_owned(), self.protected);
        self.written(&file).unwrap_or_else(|| {
            Stream::lazy(move || {
                // Opening a pipe or a device could block.
                let is_small = file.metadata().is_ok_and(|found| {
                    found.is_file() && (1..=MAX_LIST_BYTES).contains(&found.len())
                });
                match is_small.then(|| fs::read_to_string(&file)) {
                    Some(Ok(text)) if protected.is_secret(&file) => without_values(&file, &text),
                    Some(Ok(text)) => text,
                    _ => UNKNOWN.into(),
                }
            })
        })
    }

    /// The links made so far that a glob would find.
    pub fn new_names(&self, pattern: &str, state: &State) -> Vec<String> {
        let start = if pattern.starts_with('/') {
            Path::new("")
        } else {
            &state.env.cwd
        };
        let names = self.links.keys().filter_map(|link| {
            Some(
                link.strip_prefix(start)
                    .ok()?
                    .to_string_lossy()
                    .into_owned(),
            )
        });
        names
            .filter(|name| Pattern::new(pattern).matches(name))
            .collect()
    }

    /// Whether this path is a glob that found nothing.
    pub fn names_nothing(&self, path: &Path) -> bool {
        self.unmatched.contains(path)
    }

    pub fn note_change(&mut self, path: &Path) {
        self.changed.insert(pathname::tidy(path));
    }

    /// The last name of a `*` for a whole folder, if this word was its first.
    pub fn last_of_star(&self, first: &str) -> Option<&String> {
        self.starred.get(first)
    }

    pub fn note_star(&mut self, names: &[String]) {
        let ends = names.first().cloned().zip(names.last().cloned());
        self.starred.extend(ends);
    }

    pub fn note_unmatched(&mut self, word: &str, state: &State) {
        let path = self.locate(word, &state.env.cwd);
        if path.parent().is_some_and(|folder| folder.is_dir()) && !self.is_stale {
            self.unmatched.insert(path);
        }
    }
}
