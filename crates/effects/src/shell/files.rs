//! From a command's words to touches, and the files that the command itself has made so far.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_core::{Access, Displaces, Extent, Touch};
use hookgate_host::pathname;

use super::exposure::{untagged, without_values};
use super::pattern::Pattern;
use super::state::State;
use super::stream::Stream;
use super::{Shell, UNKNOWN, is_known};
use crate::{Protected, looks_like_file};

/// A file that names others is read up to this size.
const MAX_LIST_BYTES: u64 = 256 << 10;
/// How an unknown part of a path is shown and matched.
const SHOWN_UNKNOWN: &str = "…";

/// What a program does with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    /// Reads it for its own use, whatever it does with other files.
    Load,
    /// Starts it as a program or a script.
    Start,
    /// Creates it or replaces its content.
    Write,
    /// Creates it or adds to its end.
    Append,
    /// Reads and rewrites it.
    Edit,
    /// Edits it, or files that it picks in this folder.
    Rewrite,
    /// Changes its mode, owner or times. It may be a folder.
    Change,
    /// Makes it a folder.
    Make,
    /// Removes it, unless it is a folder.
    Unlink,
    /// Removes it and all that is below it.
    Remove,
    ReadTree,
    ChangeTree,
    /// Reads it, if it is a path at all.
    Maybe,
}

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

impl Shell<'_> {
    /// Notes what `run`, or else the shell itself, does with the path that a word names.
    pub(super) fn use_path(&mut self, how: Use, word: &str, cwd: &Path, run: Option<usize>) {
        if self.is_remote || !self.world.budget.spend(cwd.as_os_str().len()) {
            return;
        }
        let path = self.overlay.locate(word, cwd);
        if let (Use::Remove, Some(run), false) = (how, run, word.is_empty()) {
            self.note_removal(word, &path, run);
        }
        let makes_it = matches!(how, Use::Write | Use::Append | Use::Make);
        if word.is_empty() || word == "-" || (!makes_it && self.overlay.names_nothing(&path)) {
            return;
        }
        let names_link = names_link(word, &path);
        let first = self.effects.touches.len();
        let mut touch =
            |access, extent, follows| self.touch(access, word, cwd, extent, follows, run);
        match how {
            Use::Read => touch(Access::Read, Extent::File, true),
            Use::Load | Use::Start => {
                touch(Access::Read, Extent::File, true);
                self.take_sources(first, run, |_| false);
            }
            Use::Rewrite if path.is_dir() => touch(Access::Write, Extent::Folder, true),
            Use::Write | Use::Append | Use::Edit if path.is_dir() => {}
            Use::Write | Use::Append | Use::Change => touch(Access::Write, Extent::File, true),
            Use::Edit | Use::Rewrite => [Access::Read, Access::Write]
                .into_iter()
                .for_each(|access| touch(access, Extent::File, true)),
            Use::Make if path.is_dir() => {}
            Use::Make => {
                touch(Access::Write, Extent::Folder, true);
                // Each folder above it is kept too.
                if self.world.budget.spend(
                    path.as_os_str()
                        .len()
                        .saturating_mul(word.split('/').count()),
                ) {
                    self.overlay.make_folder(&path);
                }
            }
            Use::Unlink if path.is_dir() && !names_link => {}
            Use::Unlink | Use::Remove if names_link => touch(Access::Write, Extent::File, false),
            Use::Unlink => touch(Access::Write, Extent::File, true),
            Use::Remove | Use::ChangeTree => {
                touch(Access::Write, Extent::Tree(Default::default()), true)
            }
            Use::ReadTree => touch(Access::Read, Extent::Tree(Default::default()), true),
            // A bare word that happens to name a folder is more likely a subcommand: `kubectl get secrets`.
            Use::Maybe if path.is_dir() && word.contains('/') => {
                touch(Access::Read, Extent::Folder, true)
            }
            Use::Maybe if looks_like_file(word, &path) || !is_known(word) => {
                touch(Access::Read, Extent::File, true)
            }
            Use::Maybe => {}
        }
        let may_create = makes_it || how == Use::Change;
        for touch in &mut self.effects.touches[first..] {
            touch.may_create = may_create;
            touch.starts = how == Use::Start;
            touch.removes = matches!(how, Use::Unlink | Use::Remove);
            touch.discards = touch.removes;
            touch.displaces = match how {
                Use::Append => Displaces::Nothing,
                Use::Edit | Use::Rewrite | Use::Change | Use::ChangeTree => Displaces::Part,
                _ => Displaces::All,
            };
        }
    }

    fn note_removal(&mut self, word: &str, path: &Path, run: usize) {
        let run = &mut self.effects.runs[run];
        let last = self.overlay.starred.get(word);
        if last.is_some_and(|last| run.arguments.contains(last)) {
            run.removes.extend(path.parent().map(Path::to_owned));
        }
        if path.is_dir() && !names_link(word, path) {
            run.removes.push(path.to_owned());
        }
    }

    /// Where part of the path is unknown, judges the part that is known.
    pub(super) fn touch(
        &mut self,
        access: Access,
        word: &str,
        cwd: &Path,
        extent: Extent,
        follows: bool,
        run: Option<usize>,
    ) {
        let path = self.overlay.locate(word, cwd);
        if self.is_remote
            || !self
                .world
                .budget
                .spend(2 * size_of::<Touch>() + 3 * path.as_os_str().len())
        {
            return;
        }
        if access == Access::Write && !path.starts_with("/dev") {
            self.overlay.changed.insert(pathname::tidy(&path));
        }
        let (word, text) = (untagged(word), path.to_string_lossy());
        self.effects.is_opaque |= access == Access::Write && !is_known(&text);
        let mut paths = vec![if is_known(&text) {
            path.clone()
        } else {
            text.replace(UNKNOWN, SHOWN_UNKNOWN).into()
        }];
        if let Some(rest) = word
            .strip_prefix(UNKNOWN)
            .and_then(|rest| rest.strip_prefix('/'))
            && pathname::tidy(Path::new(rest)).file_name().is_some()
        {
            // An unknown folder may be the root.
            paths.push(
                self.world
                    .context
                    .root
                    .join(rest.replace(UNKNOWN, SHOWN_UNKNOWN)),
            );
        } else if let Some(start) = text
            .strip_suffix(UNKNOWN)
            .filter(|start| is_known(start) && Path::new(start).is_file())
        {
            // An unknown ending may be empty.
            paths.push(start.into());
        }
        for path in paths.iter().filter(|path| !is_device(path)) {
            let after_runs = self.effects.runs.len();
            self.effects.touches.push(Touch {
                access,
                path: path.clone(),
                extent: extent.clone(),
                exposure: access.plain_exposure(),
                is_git_move: false,
                may_create: true,
                removes: false,
                displaces: Displaces::All,
                discards: false,
                follows,
                starts: false,
                run,
                after_runs,
            });
        }
    }
}

/// With a final `/`, a link stands for the folder behind it.
fn names_link(word: &str, path: &Path) -> bool {
    path.is_symlink() && !word.ends_with('/') && !word.ends_with("/.")
}

/// These hold no data of their own, so even a policy that confines writing lets them be.
pub fn is_device(path: &Path) -> bool {
    let names = [
        "null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom",
    ];
    let Ok(name) = path.strip_prefix("/dev") else {
        return false;
    };
    names.iter().any(|known| name == Path::new(known)) || name.parent() == Some(Path::new("fd"))
}
