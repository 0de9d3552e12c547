//! The files that a recursive call would reach.

use std::path::Path;
use std::time::{Duration, Instant};

use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

/// One walk may take this long, which leaves time to say so before the deadline.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Walk {
    /// Skips what `.gitignore` and git's other exclude files list.
    pub obeys_git: bool,
    /// Skips what `.ignore` and `.rgignore` list.
    pub obeys_dot_ignore: bool,
    /// ripgrep's globs, which override the ignore files.
    pub globs: Vec<String>,
    /// ripgrep's file types.
    pub types: Vec<String>,
}

/// There was no time to look at every file.
pub struct GaveUp;

impl Walk {
    /// Shows `visit` each entry below `folder`, until it returns `false`. Enters only folders that `enter` accepts.
    pub fn run(
        &self,
        folder: &Path,
        started: Instant,
        enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
        mut visit: impl FnMut(&DirEntry) -> bool,
    ) -> Result<(), GaveUp> {
        let mut builder = WalkBuilder::new(folder);
        builder.standard_filters(false).parents(self.obeys_git || self.obeys_dot_ignore).ignore(self.obeys_dot_ignore);
        builder.git_ignore(self.obeys_git).git_exclude(self.obeys_git).git_global(self.obeys_git);
        if self.obeys_dot_ignore {
            builder.add_custom_ignore_filename(".rgignore");
        }
        // A glob or type that cannot be read narrows nothing.
        let mut globs = OverrideBuilder::new(folder);
        if self.globs.iter().all(|glob| globs.add(glob).is_ok())
            && let Ok(globs) = globs.build()
        {
            builder.overrides(globs);
        }
        if !self.types.is_empty() {
            let mut types = TypesBuilder::new();
            self.types.iter().fold(types.add_defaults(), |types, name| types.select(name));
            types.build().map(|types| builder.types(types)).ok();
        }
        builder.filter_entry(move |entry| !entry.file_type().is_some_and(|kind| kind.is_dir()) || enter(entry.path()));
        // What cannot be listed here cannot be listed by the call either.
        for entry in builder.build().flatten().filter(|entry| entry.depth() > 0) {
            if started.elapsed() > PATIENCE {
                return Err(GaveUp);
            } else if !visit(&entry) {
                break;
            }
        }
        Ok(())
    }
}
