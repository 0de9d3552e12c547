//! Asks git for lists of files, in one folder. The words that a command supplies never start with `-`, so they cannot be options.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hookgate_host::walk::{self, Unfinished};
use hookgate_host::{git, pathname};

use crate::git::ask::Git;
use crate::shell::{World, is_known};

const TOO_SLOW: &str = "git was too slow to list the files";

#[derive(Clone)]
pub struct Lister<'a> {
    pub folder: PathBuf,
    pub world: &'a World<'a>,
    git: Git,
}

impl<'a> Lister<'a> {
    pub fn new(folder: PathBuf, world: &'a World<'a>) -> Self {
        let git = Git::new(world.context.deadline);
        Self { folder, world, git }
    }

    /// Returns `None` if git cannot tell: the folder is no repository yet, or a word is unknown or names nothing yet.
    pub fn ask(
        &self,
        question: &[&str],
        revisions: &[String],
        paths: &[String],
    ) -> Option<Vec<String>> {
        let is_askable =
            is_known(&question.concat()) && is_known(&[revisions, paths].concat().concat());
        if revisions.iter().any(|word| word.starts_with('-')) || !is_askable || !self.can_run() {
            return None;
        }
        let mut words = question.to_vec();
        words.extend(revisions.iter().map(String::as_str));
        words.extend((!paths.is_empty()).then_some("--"));
        words.extend(paths.iter().map(String::as_str));
        let answer = self.git.ask(&self.folder, &words, b"");
        let answer = self.world.answer_of("git", answer, TOO_SLOW)??;
        let answer = String::from_utf8_lossy(&answer);
        let mut seen = BTreeSet::new();
        Some(
            answer
                .split(['\n', '\0'])
                .filter(|name| !name.is_empty() && seen.insert(*name))
                .map(str::to_owned)
                .collect(),
        )
    }

    fn can_run(&self) -> bool {
        if !self.folder.is_dir() {
            return false;
        }
        // A `.gitignore` that is a pipe would keep git waiting.
        let mut folders = self.folder.ancestors();
        if let Some(pipe) = folders.find_map(|folder| walk::blocking_file(folder, &[".gitignore"]))
        {
            self.world.refuse_walk(Unfinished::Blocked(pipe));
            return false;
        }
        true
    }

    pub fn files(&self, options: &[&str], paths: &[String]) -> Option<Vec<String>> {
        self.ask(&[&["ls-files", "-z"], options].concat(), &[], paths)
    }

    /// The changed and untracked files, as absolute paths. `status` finds them sooner than `ls-files` does.
    pub fn unstaged(&self, paths: &[String]) -> Option<Vec<String>> {
        let top = self.top();
        let is_whole = paths == [":/"] || (paths == ["."] && pathname::real(&self.folder) == top);
        let unstaged = |letters: &str, name: &str| {
            (!letters.ends_with(' ')).then(|| top.join(name).to_string_lossy().into())
        };
        // A commit in the same command needs this status as well.
        if is_whole
            && git::top(&top).is_some()
            && self.can_run()
            && let Some(status) = (self.world.context.status)(&top)
        {
            let files = status.files.iter();
            return Some(Vec::from_iter(
                files.filter_map(|(name, letters)| unstaged(letters, name)),
            ));
        }
        let question = [
            "status",
            "--porcelain",
            "-z",
            "-uall",
            "--no-renames",
            "--ignore-submodules=dirty",
        ];
        let records = self.ask(&question, &[], paths)?;
        let names = records
            .iter()
            .filter_map(|record| unstaged(record.get(..2)?, record.get(3..)?));
        Some(names.collect())
    }

    /// The files that `diff`, `show` or `log` would be about, as absolute paths.
    pub fn changed(
        &self,
        question: &[&str],
        revisions: &[String],
        paths: &[String],
    ) -> Option<Vec<String>> {
        let options = [
            "--name-only",
            "-z",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
        ];
        let names = self.ask(&[question, &options].concat(), revisions, paths)?;
        let top = self.top();
        Some(
            names
                .iter()
                .map(|name| top.join(name).to_string_lossy().into())
                .collect(),
        )
    }

    pub fn top(&self) -> PathBuf {
        let folder = pathname::real(&self.folder);
        git::top(&folder).unwrap_or(&folder).to_owned()
    }

    pub fn is_revision(&self, word: &str) -> bool {
        self.ask(
            &["rev-parse", "--verify", "--quiet"],
            &[format!("{word}^{{commit}}")],
            &[],
        )
        .is_some()
    }
}
