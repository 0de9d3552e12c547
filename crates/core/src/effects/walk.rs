//! Which files a recursive call would reach, and how it can be told to leave some out.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::text::quote;

/// Given a path below the walk's folder and whether it is a folder, says whether to leave it out.
type Skip = Arc<dyn Fn(&str, bool) -> bool + Send + Sync>;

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
    /// A search tool that cannot leave files out.
    Narrower,
    Grep,
    Ripgrep,
    GitPathspec,
    Exclude,
    Zip,
    Copy,
    CopyTree,
}

impl Advice {
    /// The sentence that makes the same command pass, given each protected name and whether it is a folder.
    pub fn to_skip(self, names: &BTreeSet<(String, bool)>) -> Option<String> {
        let flag = |(name, is_folder): &(String, bool)| {
            if self == Self::CopyTree {
                return format!("'{}'", glob::Pattern::escape(name).replace('\'', "?"));
            }
            let name: String = name
                .chars()
                .flat_map(|c| {
                    "*?[]{}\\"
                        .contains(c)
                        .then_some('\\')
                        .into_iter()
                        .chain([c])
                })
                .collect();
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
        let separator = if self == Self::CopyTree { ", " } else { " " };
        let flags = names.iter().map(flag).collect::<Vec<_>>().join(separator);
        match self {
            Self::None => None,
            _ if names.is_empty() => None,
            Self::GrepTool => Some(format!(
                "To skip protected files, end `glob` with {flags} and search again."
            )),
            Self::Narrower => {
                Some("To skip protected files, search one folder or one kind of file.".into())
            }
            Self::Exclude => Some(format!(
                "To skip protected files, put {flags} before the paths."
            )),
            Self::CopyTree => Some(format!(
                "To skip protected files, give copytree ignore=shutil.ignore_patterns({flags}), with any patterns that it has now."
            )),
            Self::Copy => Some(format!(
                "To skip protected files, copy with rsync -a {flags} instead."
            )),
            _ => Some(format!(
                "To skip protected files, add {flags} to that command."
            )),
        }
    }
}
