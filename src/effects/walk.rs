//! The files that a recursive call would reach.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::Deadline;

/// Given a path below the walk's folder and whether it is a folder, says whether to leave it out.
pub type Skip = Arc<dyn Fn(&str, bool) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Walk {
    /// Skips what `.gitignore` and git's other exclude files list.
    pub obeys_git: bool,
    /// Skips what `.ignore` and `.rgignore` list.
    pub obeys_dot_ignore: bool,
    pub skips_hidden: bool,
    pub follows_links: bool,
    pub max_depth: Option<usize>,
    /// ripgrep's globs, which override the ignore files.
    pub globs: Vec<String>,
    /// Where those globs start, if not at the walk's folder.
    pub globs_from: Option<PathBuf>,
    /// ripgrep's file types. `!` negates one.
    pub types: Vec<String>,
    pub skip: Option<Skip>,
    pub advice: Advice,
}

/// How the program that walks is told to leave files out.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Advice {
    #[default]
    None,
    GrepTool,
    Grep,
    Ripgrep,
    GitPathspec,
    Exclude,
    Zip,
    Copy,
}

impl Advice {
    /// The sentence that makes the same command pass, given each protected name and whether it is a folder.
    pub fn to_skip(self, names: &BTreeSet<(String, bool)>) -> Option<String> {
        let flag = |(name, is_folder): &(String, bool)| {
            let name: String =
                name.chars().flat_map(|c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c])).collect();
            let below = if *is_folder { "/*" } else { "" };
            match self {
                Self::GrepTool => format!("!{name}"),
                Self::Grep if *is_folder => format!("--exclude-dir={}", quote(&name)),
                Self::Ripgrep => format!("-g {}", quote(&format!("!{name}"))),
                Self::GitPathspec => quote(&format!(":!*{name}{below}")),
                Self::Zip => format!("-x {}", quote(&format!("*{name}{below}"))),
                _ => format!("--exclude={}", quote(&name)),
            }
        };
        let flags = names.iter().map(flag).collect::<Vec<_>>().join(" ");
        match self {
            Self::None => None,
            _ if names.is_empty() => None,
            Self::GrepTool => Some(format!("To skip protected files, end `glob` with {flags} and search again.")),
            Self::Exclude => Some(format!("To skip protected files, put {flags} before the paths.")),
            Self::Copy => Some(format!("To skip protected files, copy with rsync -a {flags} instead.")),
            _ => Some(format!("To skip protected files, add {flags} to that command.")),
        }
    }
}

/// One shell word that means exactly this text.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._-/@%+".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// There was no time to look at every file.
pub struct GaveUp;

impl Walk {
    /// Shows `visit` each entry below `folder`, until it returns `false`. Enters only folders that `enter` accepts.
    pub fn run(
        &self,
        folder: &Path,
        deadline: Deadline,
        enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
        mut visit: impl FnMut(&DirEntry) -> bool,
    ) -> Result<(), GaveUp> {
        let mut builder = WalkBuilder::new(folder);
        builder.standard_filters(false).parents(self.obeys_git || self.obeys_dot_ignore).ignore(self.obeys_dot_ignore);
        builder.git_ignore(self.obeys_git).git_exclude(self.obeys_git).git_global(self.obeys_git);
        builder.hidden(self.skips_hidden).follow_links(self.follows_links).max_depth(self.max_depth);
        if self.obeys_dot_ignore {
            builder.add_custom_ignore_filename(".rgignore");
        }
        // A glob or type that cannot be read narrows nothing.
        let mut globs = OverrideBuilder::new(self.globs_from.as_deref().unwrap_or(folder));
        if self.globs.iter().all(|glob| globs.add(glob).is_ok())
            && let Ok(globs) = globs.build()
        {
            builder.overrides(globs);
        }
        if !self.types.is_empty() {
            let mut types = TypesBuilder::new();
            self.types.iter().fold(types.add_defaults(), |types, name| match name.strip_prefix('!') {
                Some(name) => types.negate(name),
                None => types.select(name),
            });
            types.build().map(|types| builder.types(types)).ok();
        }
        let (skip, top) = (self.skip.clone(), folder.to_owned());
        builder.filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let relative = || entry.path().strip_prefix(&top).unwrap_or(entry.path()).to_string_lossy();
            !skip.as_ref().is_some_and(|skip| skip(&relative(), is_folder)) && (!is_folder || enter(entry.path()))
        });
        // What cannot be listed here cannot be listed by the call either.
        for entry in builder.build().flatten().filter(|entry| entry.depth() > 0) {
            if deadline.is_over() {
                return Err(GaveUp);
            } else if !visit(&entry) {
                break;
            }
        }
        Ok(())
    }
}
