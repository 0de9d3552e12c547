//! The uncommitted files of a checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{Deadline, git, pathname};

/// Outside git, the search stops at one file more than this.
pub const MAX_FILES: usize = 20_000;

/// Names are relative to the top of the checkout. A folder's name ends in a slash.
#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    /// The commit that is checked out. It is empty before the first commit, and outside git.
    pub head: String,
    /// Each name with git's two status letters. A file that is deleted from the index but still there has `D?`.
    pub files: BTreeMap<String, String>,
    /// The files inside submodules, with their letters.
    inner_files: BTreeMap<String, String>,
    pub ignored: BTreeSet<String>,
}

impl Status {
    /// Outside git, all that no ignore file lists is untracked.
    pub fn of(top: &Path, deadline: Deadline) -> Result<Self> {
        if !top.join(".git").exists() {
            return Ok(Self::outside_git(top));
        }
        let question = [
            "status",
            "--porcelain=v2",
            "-zb",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--no-ahead-behind",
        ];
        let answer = git::at(top, deadline).run(&question, b"");
        let answer = answer.map_err(|cause| git::failure("status", &cause))?;
        ensure!(
            answer.status.success(),
            "`git status` fails in {}. Run it there, and repair what it reports.",
            top.display()
        );
        let mut status = Self::default();
        for record in git::records(&answer.stdout) {
            match record.split_at_checked(2).unwrap_or_default() {
                ("? ", name) => {
                    let letters = status.files.entry(name.into());
                    letters
                        .and_modify(|letters| *letters = "D?".into())
                        .or_insert("??".into());
                }
                ("! ", name) => _ = status.ignored.insert(name.into()),
                (kind @ ("1 " | "u "), _) => {
                    let fields =
                        Vec::from_iter(record.splitn(if kind == "1 " { 9 } else { 11 }, ' '));
                    if let [_, letters, module, .., name] = fields[..] {
                        status.add(top, letters, module, name, deadline)?;
                    }
                }
                (_, header) => {
                    let commit = header
                        .strip_prefix("branch.oid ")
                        .filter(|commit| *commit != "(initial)");
                    status.head.extend(commit);
                }
            }
        }
        Ok(status)
    }

    /// A submodule's `module` field is `S`, then a letter each for a new commit, changed files and untracked ones.
    fn add(
        &mut self,
        top: &Path,
        letters: &str,
        module: &str,
        name: &str,
        deadline: Deadline,
    ) -> Result<()> {
        let mut letters = letters.replace('.', " ");
        if module.starts_with('S') && module.contains(['M', 'U']) {
            let inner = Self::of(&top.join(name), deadline)?;
            let inside =
                |(file, letters): (&String, &String)| (format!("{name}/{file}"), letters.clone());
            self.inner_files.extend(inner.all_files().map(inside));
            if !module.contains('C') {
                letters.replace_range(1.., " ");
            }
        }
        if letters != "  " {
            self.files.insert(name.into(), letters);
        }
        Ok(())
    }

    fn outside_git(top: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(top);
        walk.require_git(false)
            .filter_entry(|entry| entry.file_name() != "node_modules");
        let untracked = |entry: ignore::DirEntry| {
            Some((
                pathname::portable(entry.path().strip_prefix(top).ok()?),
                "??".into(),
            ))
        };
        Self {
            files: walk
                .build()
                .flatten()
                .take(MAX_FILES + 1)
                .filter_map(untracked)
                .collect(),
            ..Self::default()
        }
    }

    pub fn all_files(&self) -> impl Iterator<Item = (&String, &String)> {
        self.files.iter().chain(&self.inner_files)
    }

    pub fn has_conflict(&self) -> bool {
        (self.all_files()).any(|(_, letters)| letters.contains('U') || letters == "AA")
    }

    /// Whether git ignores this, or a folder above it.
    pub fn ignores(&self, name: &str) -> bool {
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..=end]);
        self.ignored.contains(name) || folders.any(|folder| self.ignored.contains(folder))
    }

    /// Whether the path is as `HEAD` has it: there with the same content, or in neither.
    pub fn is_clean(&self, top: &Path, path: &Path) -> bool {
        let name = pathname::portable(path.strip_prefix(top).unwrap_or(path));
        !self.head.is_empty()
            && !self.files.contains_key(&name)
            && !self.ignores(&name)
            && git::top(path) == Some(top)
    }
}
