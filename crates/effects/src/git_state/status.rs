//! What `git status` would say, after the files that a command has written so far.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::{Access, Extent, Touch};
use hookgate_host::{git, pathname};

use super::Tree;

/// How a file differs from its older copy, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    #[default]
    None,
    /// Undoing it loses nothing: it is a deletion, or git has made it from commits.
    Safe,
    Work,
}

#[derive(Clone, Copy, Default)]
pub struct File {
    /// The index against `HEAD`.
    pub staged: Edit,
    /// The disk against the index.
    pub unstaged: Edit,
    pub is_untracked: bool,
    /// `HEAD` does not have it.
    pub is_new: bool,
}

impl File {
    pub const UNTRACKED: Self = Self {
        staged: Edit::None,
        unstaged: Edit::Work,
        is_untracked: true,
        is_new: true,
    };

    pub fn has_work(&self) -> bool {
        self.staged.max(self.unstaged) == Edit::Work
    }
}

/// By real paths.
pub type Files = BTreeMap<PathBuf, File>;

#[derive(Default)]
pub struct Status {
    pub files: Files,
    /// What earlier steps have stashed, oldest first.
    pub stashed: Vec<Files>,
    /// The older stashes that they have applied, by number.
    pub applied: Vec<usize>,
}

impl Status {
    /// Changes each file, and forgets those that are then as `HEAD` has them.
    pub fn update(&mut self, mut change: impl FnMut(&Path, &mut File)) {
        self.files.retain(|path, file| {
            change(path, file);
            file.staged.max(file.unstaged) != Edit::None
        });
    }
}

impl Tree<'_> {
    pub(super) fn status_at_run(&self) -> Result<Status> {
        let mut status = Status {
            files: self.on_disk()?,
            ..Status::default()
        };
        let mut writes = self.writes()?.into_iter().peekable();
        for step in self.earlier()? {
            while let Some((path, touch)) = writes.next_if(|(_, it)| it.after_runs <= step.index) {
                self.write(&mut status, path, touch)?;
            }
            self.follow(&step, &mut status)?;
        }
        for (path, touch) in writes {
            self.write(&mut status, path, touch)?;
        }
        Ok(status)
    }

    fn on_disk(&self) -> Result<Files> {
        let is_merging = self.repository.is_merging();
        let file = |(name, letters): (&String, &String)| {
            let (path, letters) = (self.repository.top().join(name), letters.as_str());
            let edit = |at: usize| match letters.as_bytes()[at] {
                b' ' => Edit::None,
                b'D' => Edit::Safe,
                // A submodule's own files are left alone.
                _ if (at == 0 && is_merging) || path.join(".git").exists() => Edit::Safe,
                _ => Edit::Work,
            };
            let file = match letters {
                "??" => File::UNTRACKED,
                // After `git rm --cached`, a file is both deleted and untracked.
                "D?" => File {
                    staged: edit(0),
                    is_new: false,
                    ..File::UNTRACKED
                },
                "DD" | "AU" | "UD" | "UA" | "DU" | "AA" | "UU" => File {
                    unstaged: Edit::Safe,
                    ..File::default()
                },
                _ => File {
                    staged: edit(0),
                    unstaged: edit(1),
                    is_untracked: false,
                    is_new: letters.contains('A'),
                },
            };
            (path, file)
        };
        Ok(self
            .repository
            .uncommitted()?
            .files
            .iter()
            .map(file)
            .collect())
    }

    /// The earlier writes in this checkout that git does not ignore, other than those that `follow` knows of.
    fn writes(&self) -> Result<Vec<(PathBuf, &Touch)>> {
        let (Some(top), Some(end)) = (&self.place.top, self.run) else {
            return Ok(Vec::new());
        };
        let is_followed = |run| {
            let located = self.state.git_commands().get(&run);
            located.is_some_and(|located| !located.command.is(&["rm", "mv", "apply"]))
        };
        let is_file = |touch: &Touch| matches!(touch.extent, Extent::File | Extent::Mirror(..));
        let touches = self.state.effects.touches.iter().filter(|touch| {
            touch.access == Access::Write
                && touch.after_runs <= end
                && (is_file(touch) || (touch.removes && matches!(touch.extent, Extent::Tree(_))))
                && !touch.run.is_some_and(is_followed)
        });
        let mut writes: Vec<_> = touches
            .filter_map(|touch| {
                let path = match touch.follows {
                    true => pathname::real(&touch.path),
                    false => pathname::real(touch.path.parent()?).join(touch.path.file_name()?),
                };
                let is_ours = git::top(&path) == Some(top) && !path.starts_with(top.join(".git"));
                let is_content = touch.removes || !path.is_dir();
                (is_ours && is_content && !path.to_string_lossy().contains('…'))
                    .then_some((path, touch))
            })
            .collect();
        if !writes.is_empty() {
            let names = writes.iter().map(|(path, _)| path.to_string_lossy() + "\0");
            let (question, names) = (["check-ignore", "-z", "--stdin"], String::from_iter(names));
            let mut ignored = self.repository.files(&question, names.as_bytes())?;
            ignored.sort();
            writes.retain(|(path, _)| ignored.binary_search(path).is_err());
        }
        Ok(writes)
    }

    fn write(&self, status: &mut Status, path: PathBuf, touch: &Touch) -> Result<()> {
        let by_git = touch
            .run
            .and_then(|run| self.state.git_commands().get(&run));
        let stages = by_git.is_some_and(|located| located.command.is(&["rm", "mv"]));
        if !touch.removes && !stages {
            let is_new = path.symlink_metadata().is_err();
            let fresh = if is_new {
                File::UNTRACKED
            } else {
                File::default()
            };
            status.files.entry(path).or_insert(fresh).unstaged = Edit::Work;
            return Ok(());
        }
        let mut tracked = vec![path.clone()];
        if path.is_dir() {
            tracked = self.repository.files(&["ls-files", "-z"], b"")?;
            tracked.retain(|file| file.starts_with(&path));
        } else if touch.removes && path.symlink_metadata().is_err() {
            tracked.clear();
        }
        for file in tracked {
            status.files.entry(file).or_default().unstaged = Edit::Safe;
        }
        status.update(|name, file| match file {
            _ if !name.starts_with(&path) => {}
            File {
                is_untracked: true, ..
            } => file.unstaged = Edit::None,
            _ if stages => (file.staged, file.unstaged) = (Edit::Safe, Edit::None),
            _ => file.unstaged = Edit::Safe,
        });
        Ok(())
    }
}
