//! Where a policy applies: its root, that root's git worktrees, and its state folder.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result};
use hookgate_core::policy::Anchors;
use hookgate_core::text;

use super::{git, pathname, variable};

pub const POLICY: &str = ".claude/hookgate.toml";
pub const CASES: &str = ".claude/hookgate-tests";
pub const LAUNCHER: &str = ".claude/hooks/hookgate";
pub const POWERSHELL_LAUNCHER: &str = ".claude/hooks/hookgate.ps1";

#[derive(Clone)]
pub struct Project {
    /// The folder that holds `.claude`.
    pub root: PathBuf,
    /// The same folder, with no link on the way to it.
    pub real_root: PathBuf,
    /// Every folder that patterns are anchored to: the root under each of its names, and the same folder in each
    /// worktree.
    pub checkouts: Vec<PathBuf>,
    /// The same folder in the main worktree. Its path names the ledger that all worktrees share.
    main: PathBuf,
    anchors: OnceLock<Anchors>,
}

impl Project {
    /// The nearest project with a policy at or above `start`.
    pub fn find(start: &Path) -> Option<Self> {
        let start = pathname::tidy(start);
        start
            .ancestors()
            .find(|folder| Self::has_policy(folder))
            .map(Self::at)
    }

    /// A dangling link counts, so that it is reported and not passed over for another policy.
    pub fn has_policy(folder: &Path) -> bool {
        folder.join(POLICY).symlink_metadata().is_ok()
    }

    /// Finds the project like [`Self::find`], or fails with an error that says where none was found.
    pub fn require(start: &Path) -> Result<Self> {
        Self::find(start).with_context(|| {
            format!(
                "there is no {POLICY} in or above {}. Run `hookgate init` there.",
                start.display()
            )
        })
    }

    pub fn at(root: &Path) -> Self {
        let real = pathname::real(root);
        let in_worktrees = in_all_worktrees(&real).unwrap_or_default();
        let main = in_worktrees
            .first()
            .filter(|main| **main != real)
            .map_or_else(|| real.clone(), |main| pathname::real(main));
        let mut checkouts = [vec![root.to_owned(), real.clone()], in_worktrees].concat();
        checkouts.sort();
        checkouts.dedup();
        Self {
            root: root.to_owned(),
            checkouts,
            main,
            real_root: real,
            anchors: OnceLock::new(),
        }
    }

    pub fn main(&self) -> &Path {
        &self.main
    }

    pub fn policy_file(&self) -> PathBuf {
        self.root.join(POLICY)
    }

    /// Whether `.env` and `.ENV` are one file here.
    pub fn ignores_case(&self) -> bool {
        self.root.join(POLICY.to_uppercase()).exists()
    }

    pub fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| {
            let homes = env::home_dir().map(|home| pathname::aliases(&home));
            Anchors::new(
                &self.checkouts,
                &homes.unwrap_or_default(),
                self.ignores_case(),
            )
        })
    }

    /// This project's own folder under the state folder.
    pub fn state(&self) -> Result<PathBuf> {
        let name = self.main.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(32)
            .collect();
        Ok(state_home()?.join(format!(
            "{name}-{}",
            &text::digest(pathname::portable(&self.main))[..16]
        )))
    }

    pub fn ledger_file(&self) -> Result<PathBuf> {
        Ok(self.state()?.join("ledger.db"))
    }

    /// The innermost checkout that holds this real path.
    pub fn checkout_of(&self, path: &Path) -> Option<&Path> {
        self.checkouts
            .iter()
            .rfind(|checkout| path.starts_with(checkout))
            .map(PathBuf::as_path)
    }

    /// A path as a person would name it: relative to its checkout, if it is in one.
    pub fn show(&self, path: &Path) -> String {
        let inside = self
            .checkouts
            .iter()
            .rev()
            .find_map(|checkout| path.strip_prefix(checkout).ok());
        text::brief(
            &inside
                .filter(|rest| rest.file_name().is_some())
                .unwrap_or(path)
                .to_string_lossy(),
        )
    }
}

/// The folder that holds everything hookgate keeps between events.
pub fn state_home() -> Result<PathBuf> {
    if let Some(chosen) = variable("HOOKGATE_STATE_DIR") {
        // A hook's working directory follows `cd`, so a relative one would scatter the totals.
        anyhow::ensure!(
            chosen.is_absolute(),
            "HOOKGATE_STATE_DIR is a relative path. Set it to an absolute one."
        );
        return Ok(chosen);
    }
    let in_home = |folder: &str| env::home_dir().map(|home| home.join(folder));
    let platform = if cfg!(windows) {
        variable("LOCALAPPDATA")
    } else if cfg!(target_os = "macos") {
        in_home("Library/Application Support")
    } else {
        variable("XDG_STATE_HOME").or_else(|| in_home(".local/state"))
    };
    let platform = platform.filter(|folder| folder.is_absolute());
    Ok(platform
        .context("there is no home folder to keep the ledger in. Set HOOKGATE_STATE_DIR.")?
        .join("hookgate"))
}

/// Creates a folder, and its parents, that only this user can enter.
pub fn create_private(folder: &Path) -> std::io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The same folder in every worktree of its repository, the main one first. They are read from git's own files, because
/// starting git would cost more than the whole decision.
fn in_all_worktrees(root: &Path) -> Option<Vec<PathBuf>> {
    let top = git::top(root)?;
    let common = match git::pointer(&top.join(".git"), "gitdir:") {
        Some(private) => git::pointer(&private.join("commondir"), "").unwrap_or(private),
        None => top.join(".git"),
    };
    let main = if common.ends_with(".git") {
        common.parent()?.to_owned()
    } else {
        common.clone()
    };
    let linked = fs::read_dir(common.join("worktrees"))
        .into_iter()
        .flatten()
        .flatten();
    let linked = linked.filter_map(|entry| {
        Some(
            git::pointer(&entry.path().join("gitdir"), "")?
                .parent()?
                .to_owned(),
        )
    });
    let inner = root.strip_prefix(top).ok()?;
    Some(
        [main]
            .into_iter()
            .chain(linked)
            .map(|worktree| pathname::tidy(&worktree.join(inner)))
            .collect(),
    )
}
