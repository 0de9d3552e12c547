//! Which of a policy's files a touch would reach.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use hookgate_core::decide::paths::{Found, Guard, Skips};
use hookgate_core::{Access, Advice, Extent, Touch, Walk};
use hookgate_host::walk::{self, Unfinished};
use hookgate_host::{Deadline, pathname};

use super::ProjectFiles;

/// Says whether a touch would show or destroy a secret in a file.
pub type IsAtStake<'a> = &'a dyn Fn(&Path, &Touch) -> bool;

/// Gives, for each guard, the first of its files that the touch would reach.
pub fn reach(
    files: &ProjectFiles,
    touch: &Touch,
    guards: &[Guard],
    skips: &mut Skips,
    deadline: Deadline,
    is_at_stake: IsAtStake,
) -> Vec<Option<Found>> {
    let mut search = Search {
        files,
        is_at_stake,
        touch,
        guards,
        skips,
        found: vec![None; guards.len()],
    };
    let names = names_of(touch);
    let tree = match &touch.extent {
        Extent::Tree(walk) if touch.path.is_dir() => Some((&touch.path, walk)),
        Extent::Mirror(source, walk) => Some((source, walk)),
        _ => None,
    };
    // Reading a folder reads the files in it, which may all be exempt.
    if tree.is_none() || touch.access == Access::Write {
        search.check_path(&names);
    }
    if let Some(Err(cause)) =
        tree.map(|(folder, walk)| search.check_tree(&names, folder, walk, deadline))
    {
        let unknown = match cause {
            Unfinished::OutOfTime => Found::Doubt(format!(
                "{} holds too many files to list in time",
                files.project.show(&names[0])
            )),
            Unfinished::Blocked(file) => {
                Found::File(Unfinished::blocked(&files.project.show(&file)))
            }
        };
        search.skips.cannot_skip = true;
        search
            .found
            .iter_mut()
            .for_each(|found| _ = found.get_or_insert_with(|| unknown.clone()));
    }
    search.found
}

fn names_of(touch: &Touch) -> Vec<PathBuf> {
    match (touch.follows, touch.path.parent(), touch.path.file_name()) {
        (false, Some(folder), Some(name)) => pathname::aliases(folder)
            .iter()
            .map(|folder| folder.join(name))
            .collect(),
        _ => pathname::aliases(&touch.path),
    }
}

/// The search for the guarded files that one touch reaches.
struct Search<'s> {
    files: &'s ProjectFiles<'s>,
    is_at_stake: IsAtStake<'s>,
    touch: &'s Touch,
    guards: &'s [Guard<'s>],
    skips: &'s mut Skips,
    found: Vec<Option<Found>>,
}

impl Search<'_> {
    /// Checks the touched path itself, under each of its names.
    fn check_path(&mut self, names: &[PathBuf]) {
        let touch = self.touch;
        let is_folder = match touch.extent {
            Extent::File => touch.access == Access::Write && touch.follows && touch.path.is_dir(),
            Extent::Tree(_) => !touch.path.is_file(),
            Extent::Folder | Extent::Mirror(..) => true,
        };
        if self.note(names, is_folder, true) {
            match (&touch.extent, touch.path.file_name()) {
                (Extent::Tree(walk), Some(name))
                    if walk.advice == Advice::GitPathspec && touch.access == Access::Read =>
                {
                    self.skips.add(walk.advice, &name.to_string_lossy(), false);
                }
                _ => self.skips.cannot_skip = true,
            }
        }
    }

    /// Checks what a walk finds in `folder`, as if it lay under each of the touched path's names.
    fn check_tree(
        &mut self,
        names: &[PathBuf],
        folder: &Path,
        walk: &Walk,
        deadline: Deadline,
    ) -> Result<(), Unfinished> {
        let (prefixes, folder) = (
            self.files
                .prefixes_of(self.guards.iter().map(|guard| guard.patterns)),
            pathname::real(folder),
        );
        // A link anywhere in the project may lead to a protected file.
        let may_lead_anywhere = walk.follows_links
            && !self.guards.is_empty()
            && self.files.project.checkout_of(&folder).is_some();
        if !may_lead_anywhere && !names.iter().any(|name| prefixes.overlaps(name)) {
            return Ok(());
        }
        let moved = {
            let (folder, names) = (folder.clone(), names.to_vec());
            move |path: &Path| -> Vec<PathBuf> {
                names
                    .iter()
                    .map(|name| name.join(path.strip_prefix(&folder).unwrap_or(path)))
                    .collect()
            }
        };
        let enter = {
            let moved = moved.clone();
            move |path: &Path| {
                may_lead_anywhere || moved(path).iter().any(|name| prefixes.overlaps(name))
            }
        };
        let follows_links = walk.follows_links && !matches!(self.touch.extent, Extent::Mirror(..));
        let mut links: Vec<PathBuf> = Vec::new();
        walk::run(walk, &folder, deadline, enter, |entry| {
            let (path, is_folder) = (
                entry.path(),
                entry.file_type().is_some_and(|kind| kind.is_dir()),
            );
            links.extend((entry.path_is_symlink() && follows_links).then(|| path.to_owned()));
            if self.touch.access == Access::Read
                && (is_folder || (entry.path_is_symlink() && !walk.follows_links))
            {
                return true;
            }
            let names_of = |path: &Path| {
                if links.iter().any(|link| path.starts_with(link)) {
                    pathname::aliases(path)
                } else {
                    moved(path)
                }
            };
            if self.note(&names_of(path), is_folder, false) {
                // The highest protected folder stands for all that is in it.
                let is_protected = |above: &&Path| self.matches_folder(&names_of(above));
                let highest = path
                    .ancestors()
                    .skip(1)
                    .take(entry.depth())
                    .filter(is_protected)
                    .last();
                let name = highest
                    .unwrap_or(path)
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy();
                self.skips.cannot_skip |= highest == Some(&folder) || walk.advice == Advice::None;
                self.skips
                    .add(walk.advice, &name, highest.is_some() || is_folder);
            }
            !self.skips.cannot_skip
                || !self
                    .found
                    .iter()
                    .all(|found| matches!(found, Some(Found::File(_))))
        })
    }

    fn matches_folder(&self, names: &[PathBuf]) -> bool {
        let anchors = self.files.anchors();
        let mut paths = names.iter().map(|name| anchors.locate(name, true));
        paths.any(|path| {
            self.guards
                .iter()
                .any(|guard| guard.patterns.matches(&path, anchors))
        })
    }

    /// Notes the file for each guard that matches it, and says whether there was one.
    fn note(&mut self, names: &[PathBuf], is_folder: bool, is_named: bool) -> bool {
        let (anchors, mut is_matched) = (self.files.anchors(), false);
        let verb = if self.touch.access == Access::Read {
            "read"
        } else {
            "change"
        };
        for name in names {
            let path = anchors.locate(name, is_folder);
            for (index, guard) in self.guards.iter().enumerate() {
                if !guard.patterns.matches(&path, anchors) || !self.meets_conditions(guard, name) {
                    continue;
                }
                let verb = if guard.exists == Some(false) {
                    "create"
                } else {
                    verb
                };
                let found = &mut self.found[index];
                let is_unknown = guard
                    .only
                    .is_some_and(|only| !is_named && self.files.tracked.has_failed(only, name));
                *found = match found.take() {
                    Some(Found::File(first)) => Some(Found::File(first)),
                    _ if is_unknown => Some(Found::Doubt(
                        "git was too slow to tell which files it tracks".into(),
                    )),
                    _ => Some(Found::File(format!(
                        "This would {verb} {}.",
                        self.files.project.show(name)
                    ))),
                };
                is_matched = true;
            }
        }
        is_matched
    }

    fn meets_conditions(&self, guard: &Guard, name: &Path) -> bool {
        if guard.only.is_none() && guard.exists.is_none() && !guard.only_secrets {
            return true;
        }
        let file = match (
            self.touch.follows && !self.removes(),
            name.parent(),
            name.file_name(),
        ) {
            (false, Some(folder), Some(last)) => pathname::real(folder).join(last),
            _ => pathname::real(name),
        };
        let found = file.symlink_metadata().ok();
        // A folder is passed over under `only`, since git tracks only files. It is also passed over when something is
        // put into it, since that changes nothing that is there.
        let is_passed_over =
            guard.only.is_some() || !matches!(self.touch.extent, Extent::Tree(_) | Extent::File);
        let is_folder = found.as_ref().is_some_and(Metadata::is_dir);
        let files = self.files;
        !(is_folder && is_passed_over)
            && guard.exists.is_none_or(|exists| exists == found.is_some())
            && guard
                .only
                .is_none_or(|only| files.tracked.holds(only, &file, "HEAD", files.project))
            && (!guard.only_secrets || (self.is_at_stake)(name, self.touch))
    }

    /// Whether the touch writes a whole tree. It then acts on a link itself, and not on the link's target.
    fn removes(&self) -> bool {
        self.touch.access == Access::Write && matches!(self.touch.extent, Extent::Tree(_))
    }
}
