//! Whether a command would commit a change that nobody has agreed to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Context;
use crate::model::Run;
use crate::model::text::among;
use crate::observe::kept::Kept;
use crate::sys::{git, pathname, process};

impl Context<'_> {
    pub(super) fn committed_change(&self) -> Option<String> {
        let runs = &self.effects.runs;
        let commit = runs.iter().rposition(|run| is_git(run, "commit"))?;
        let project = Some(self.gate.project)
            .filter(|project| !self.gate.is_replay && Kept::exists(project))?;
        let mut changes = Kept::open(project).ok()?.pending().ok()?;
        changes.retain(|change| change.is_as_left());
        changes.first()?;
        let steps = runs[..=commit]
            .iter()
            .filter(|run| is_git(run, "add stage commit"));
        let taken: BTreeSet<PathBuf> = steps.flat_map(|run| self.taken_by(run)).collect();
        let change = changes.iter().find(|change| taken.contains(&change.file))?;
        Some(project.show(&change.file))
    }

    /// The changed files that `git add` would stage, or `git commit` would commit.
    fn taken_by(&self, run: &Run) -> Vec<PathBuf> {
        let has = |flags: &str| run.options.iter().any(|(name, _)| among(flags, name));
        let folder = pathname::real(&run.cwd);
        let top = git::top(&folder).unwrap_or(&folder);
        let is_commit = is_git(run, "commit");
        let mut paths: Vec<&str> = run.operands.iter().map(|(word, _)| word.as_str()).collect();
        paths.drain(
            ..=paths
                .iter()
                .position(|word| among("add stage commit", word))
                .unwrap_or(0),
        );
        // git refuses the whole question for one path that is empty or lies outside.
        paths.retain(|path| {
            !path.is_empty()
                && !path.contains('\0')
                && pathname::tidy(&folder.join(path)).starts_with(top)
        });
        if (is_commit && has("-a --all"))
            || (!is_commit && paths.is_empty() && has("-A --all -u --update"))
        {
            paths = vec![":/"];
        }
        let mut questions = Vec::new();
        if is_commit {
            questions.push(vec![
                "diff",
                "--cached",
                "--name-only",
                "--no-renames",
                "--no-relative",
                "-z",
            ]);
        }
        if !paths.is_empty() {
            let which: &[&str] = match () {
                () if is_commit || has("-u --update") => &["-mz"],
                () if has("-f --force") => &["-moz"],
                () => &["-moz", "--exclude-standard"],
            };
            questions.push([&["ls-files", "--full-name"], which, &["--"], &paths].concat());
        }
        let ask =
            |question| process::stdout(git::command(&folder).args(question), b"", self.deadline);
        let names = questions
            .into_iter()
            .filter_map(ask)
            .collect::<Vec<_>>()
            .concat();
        git::records(&names).map(|name| top.join(&*name)).collect()
    }
}

fn is_git(run: &Run, subcommands: &str) -> bool {
    let mut operands = run.operands.iter();
    let subcommand = operands.find(|(word, is_doubtful)| !is_doubtful || among(subcommands, word));
    run.program == "git" && subcommand.is_some_and(|(word, _)| among(subcommands, word))
}
