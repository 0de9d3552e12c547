//! The work that a step discards, and that no commit holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_host::pathname;

use super::checkout::Overwrite;
use super::pathspec::Pathspec;
use super::status::{Edit, File, Status};
use super::steps::stash_number;
use super::{Place, Step, Tree, UNKNOWN};

impl Tree<'_> {
    pub(super) fn loses(&self, step: &Step) -> Result<Vec<PathBuf>> {
        let command = step.command;
        match command.subcommand.as_str() {
            "clean" => self.cleans_work(step),
            "stash" if command.does(&["drop", "clear"]) => self.drops_work(step),
            "worktree" if command.does(&["remove"]) && command.has(&["-f", "--force"]) => {
                self.removes_work(command.operand(1).unwrap_or(""))
            }
            _ => match self.overwrite(step)? {
                Some(overwrite) if overwrite.on_disk => self.overwrites_work(&overwrite),
                _ => Ok(Vec::new()),
            },
        }
    }

    fn overwrites_work(&self, overwrite: &Overwrite) -> Result<Vec<PathBuf>> {
        let mut files = self.status_at_run()?.files;
        files.retain(|path, file| {
            let is_lost =
                file.unstaged == Edit::Work || (overwrite.in_index && file.staged == Edit::Work);
            is_lost && overwrite.paths.matches(path)
        });
        // An untracked file is lost only if the revision has one of that name.
        let has_untracked = files.values().any(|file| file.is_untracked);
        let incoming = match overwrite.source.as_ref().filter(|_| has_untracked) {
            Some(source) => self.repository.files(
                &["ls-tree", "-rz", "--name-only", "--end-of-options", source],
                b"",
            )?,
            None => Vec::new(),
        };
        let incoming = BTreeSet::from_iter(incoming);
        files.retain(|path, file| !file.is_untracked || incoming.contains(path));
        Ok(files.into_keys().collect())
    }

    /// The files and folders that `git clean` would remove as the disk is now.
    fn would_clean(&self, step: &Step) -> Result<BTreeSet<PathBuf>> {
        let command = step.command;
        let mut question = vec!["clean".to_owned(), "-n".to_owned()];
        for names in [&["-d"][..], &["-x"], &["-X"], &["-f", "--force"]] {
            question.extend(command.given(names).map(|_| names[0].to_owned()));
        }
        // Without an unknown exclusion, git names more files and not fewer.
        let excluded = command.given(&["-e", "--exclude"]).flatten();
        let excluded = excluded.filter(|pattern| !pattern.contains(UNKNOWN));
        question.extend(excluded.map(|pattern| format!("--exclude={pattern}")));
        question.push("--".into());
        question.extend(
            command
                .operands
                .iter()
                .map(|word| word.replace(UNKNOWN, "*")),
        );
        let question: Vec<&str> = question.iter().map(String::as_str).collect();
        let answer = self.repository.ask_in(&step.place.folder, &question, b"")?;
        let answer = String::from_utf8_lossy(answer.as_deref().unwrap_or_default());
        let names = answer
            .lines()
            .filter_map(|line| line.strip_prefix("Would remove "));
        let paths = names.map(|name| pathname::tidy(&step.place.folder.join(unquoted(name))));
        Ok(paths.collect())
    }

    /// The untracked files of the status that it would remove.
    pub(super) fn cleaned(&self, step: &Step, status: &Status) -> Result<BTreeSet<PathBuf>> {
        let command = step.command;
        let untracked = status.files.iter().filter(|(_, file)| file.is_untracked);
        if command.has(&["-n", "--dry-run"]) || untracked.clone().next().is_none() {
            return Ok(BTreeSet::new());
        }
        let (listed, before) = (self.would_clean(step)?, self.repository.uncommitted()?);
        let before = before
            .files
            .iter()
            .filter(|(_, letters)| letters.ends_with('?'));
        let before: BTreeSet<_> = before
            .map(|(name, _)| self.repository.top().join(name))
            .collect();
        let paths = match command.operands.is_empty() {
            true => Pathspec::new(&[".".into()], step.place),
            false => Pathspec::new(&command.operands, step.place),
        };
        let is_removed = |path: &&PathBuf| match before.contains(*path) {
            true => path.ancestors().any(|above| listed.contains(above)),
            // An earlier step has made it, or taken it out of the index.
            false => paths.matches(path) && !command.has(&["-X"]),
        };
        Ok(untracked
            .map(|(path, _)| path)
            .filter(is_removed)
            .cloned()
            .collect())
    }

    fn cleans_work(&self, step: &Step) -> Result<Vec<PathBuf>> {
        let (command, status) = (step.command, self.status_at_run()?);
        let is_work = |path: &PathBuf| status.files[path].has_work();
        let mut lost = Vec::from_iter(self.cleaned(step, &status)?.into_iter().filter(is_work));
        if !command.has(&["-x", "-X"]) || command.has(&["-n", "--dry-run"]) {
            return Ok(lost);
        }
        // What git ignores is kept or can be built again, unless it is a secret or too large.
        let is_secret = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.is_file() && (name.starts_with(".env") || self.state.protected.is_secret(path))
        };
        lost.extend(self.would_clean(step)?.into_iter().filter(is_secret));
        let touches = self.state.effects.touches.iter();
        let touches = Vec::from_iter(touches.filter(|touch| touch.run == Some(step.index)));
        lost.extend((self.state.too_large)(&touches, self.state.snapshot)?);
        Ok(Vec::from_iter(BTreeSet::from_iter(lost)))
    }

    fn drops_work(&self, step: &Step) -> Result<Vec<PathBuf>> {
        let status = self.status_at_run()?;
        let (new, old) = (
            status.stashed.len(),
            self.repository.lines(&["stash", "list"])?.len(),
        );
        let number = stash_number(step.command);
        let is_any =
            step.command.does(&["clear"]) || step.command.operands.concat().contains(UNKNOWN);
        for number in (0..new + old).filter(|other| is_any || *other == number) {
            let is_lost = match number.checked_sub(new) {
                None => status.stashed[new - 1 - number]
                    .values()
                    .any(File::has_work),
                Some(older) => !status.applied.contains(&older) && !self.is_applied(older)?,
            };
            if is_lost {
                return Ok(vec![format!("stash@{{{number}}}").into()]);
            }
        }
        Ok(Vec::new())
    }

    /// Whether the files on the disk hold all of a stash's changes.
    fn is_applied(&self, number: usize) -> Result<bool> {
        let name = format!("stash@{{{number}}}");
        #[rustfmt::skip]
        let question = [
            "-c", "diff.noprefix=false", "stash", "show", "-u", "-p", "-U1", "--binary",
            "--no-color", "--no-ext-diff", "--no-textconv", &name,
        ];
        let repository = &self.repository;
        let Some(patch) = repository.ask(&question)? else {
            return Ok(false);
        };
        let question = ["apply", "--reverse", "--check", "--whitespace=nowarn"];
        Ok(repository
            .ask_in(repository.top(), &question, &patch)?
            .is_some())
    }

    /// A worktree is named by its path, or by the end of it.
    fn removes_work(&self, word: &str) -> Result<Vec<PathBuf>> {
        let lines = self
            .repository
            .lines(&["worktree", "list", "--porcelain"])?;
        let tops = lines
            .iter()
            .filter_map(|line| line.strip_prefix("worktree "));
        let (named, mut lost) = (pathname::real(&self.place.folder.join(word)), Vec::new());
        for top in tops.skip(1).map(|top| pathname::real(Path::new(top))) {
            let is_named = top == named || top.ends_with(word) || word.contains(UNKNOWN);
            let place = Place::of(&top, false);
            if is_named && place.top == Some(top) {
                let mut status = self.state.tree_at(place, self.run).status_at_run()?;
                status.files.retain(|_, file| file.has_work());
                lost.extend(status.files.into_keys());
            }
        }
        Ok(lost)
    }
}

/// git quotes an odd name much as JSON does.
fn unquoted(name: &str) -> String {
    serde_json::from_str(name).unwrap_or_else(|_| name.to_owned())
}
