//! Walks the files that a recursive call would reach.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hookgate_core::Walk;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::Deadline;

/// Why a walk did not see every file.
pub enum Unfinished {
    OutOfTime,
    /// This ignore file is a pipe or a device, so reading it might never end.
    Blocked(PathBuf),
}

impl Unfinished {
    pub fn blocked(file: &str) -> String {
        format!(
            "{file} is not a regular file, so reading it might never end. Ask the user to remove it."
        )
    }
}

/// Shows `visit` each entry below `folder`, until it returns `false`. Enters only folders that `enter` accepts.
pub fn run(
    walk: &Walk,
    folder: &Path,
    deadline: Deadline,
    enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
    mut visit: impl FnMut(&DirEntry) -> bool,
) -> Result<(), Unfinished> {
    let ignore_files = ignore_files(walk);
    if let Some(file) = folder
        .ancestors()
        .find_map(|folder| blocking_file(folder, &ignore_files))
    {
        return Err(Unfinished::Blocked(file));
    }
    let blocked = Arc::new(OnceLock::new());
    let (skip, top, found) = (walk.skip.clone(), folder.to_owned(), blocked.clone());
    let mut builder = builder(walk, folder);
    builder.filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let relative = || {
            entry
                .path()
                .strip_prefix(&top)
                .unwrap_or(entry.path())
                .to_string_lossy()
        };
        let is_readable = || {
            blocking_file(entry.path(), &ignore_files)
                .map(|file| found.set(file))
                .is_none()
        };
        !skip
            .as_ref()
            .is_some_and(|skip| skip(&relative(), is_folder))
            && (!is_folder || (enter(entry.path()) && is_readable()))
    });
    // What cannot be listed here cannot be listed by the call either.
    for entry in builder.build().flatten().filter(|entry| entry.depth() > 0) {
        if deadline.is_over() {
            return Err(Unfinished::OutOfTime);
        } else if !visit(&entry) {
            break;
        }
    }
    blocked
        .get()
        .cloned()
        .map(Unfinished::Blocked)
        .map_or(Ok(()), Err)
}

fn ignore_files(walk: &Walk) -> Vec<&'static str> {
    let of_git: &[&str] = if walk.obeys_git {
        &[".gitignore", ".git/info/exclude"]
    } else {
        &[]
    };
    let others: &[&str] = if walk.obeys_dot_ignore {
        &[".ignore", ".rgignore"]
    } else {
        &[]
    };
    [of_git, others].concat()
}

/// The first of these files in the folder that is a pipe or a device.
pub fn blocking_file(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    let is_special = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir())
            && dunce::canonicalize(file).is_ok_and(|real| real != Path::new("/dev/null"))
    };
    names.iter().map(|name| folder.join(name)).find(is_special)
}

fn builder(walk: &Walk, folder: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(folder);
    builder
        .standard_filters(false)
        .parents(walk.obeys_git || walk.obeys_dot_ignore)
        .ignore(walk.obeys_dot_ignore);
    builder
        .git_ignore(walk.obeys_git)
        .git_exclude(walk.obeys_git)
        .git_global(walk.obeys_git);
    builder
        .hidden(walk.skips_hidden)
        .follow_links(walk.follows_links)
        .max_depth(walk.max_depth);
    if walk.obeys_dot_ignore {
        builder.add_custom_ignore_filename(".rgignore");
    }
    // A glob or type that cannot be read narrows nothing.
    let mut globs = OverrideBuilder::new(walk.globs_from.as_deref().unwrap_or(folder));
    if walk.globs.iter().all(|glob| globs.add(glob).is_ok())
        && let Ok(globs) = globs.build()
    {
        builder.overrides(globs);
    }
    if !walk.types.is_empty() {
        let mut types = TypesBuilder::new();
        walk.types.iter().fold(types.add_defaults(), |types, name| {
            match name.strip_prefix('!') {
                Some(name) => types.negate(name),
                None => types.select(name),
            }
        });
        types.build().map(|types| builder.types(types)).ok();
    }
    builder
}
