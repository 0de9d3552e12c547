//! What a step of git does to the status.

use std::path::PathBuf;

use anyhow::Result;

use super::pathspec::Pathspec;
use super::status::{Edit, File, Files, Status};
use super::{Step, Tree, clean, overwrite};

/// A step that may not run, or names unknown files, can stage more. It is never relied on to save anything.
pub fn follow(tree: &Tree, step: &Step, status: &mut Status) -> Result<()> {
    let command = step.command;
    match command.subcommand.as_str() {
        _ if command.has(&["--dry-run"]) => {}
        "add" | "stage" if !command.has(&["-n"]) => add(tree, step, status)?,
        _ if !step.is_sure => {}
        "commit" => {
            let taken = stage_for_commit(step, status);
            status.update(|path, file| {
                if taken.matches(path) && !taken.is_unsure && file.staged != Edit::None {
                    (file.staged, file.is_new) = (Edit::None, file.is_untracked);
                }
            });
        }
        "stash" => stash(tree, step, status)?,
        "clean" => {
            let removed = clean::cleaned(tree, step, status)?;
            status.files.retain(|path, _| !removed.contains(path));
        }
        "rm" if command.has(&["--cached"]) => {
            for path in listed(tree, &["--cached"], step)? {
                let file = status.files.entry(path).or_default();
                file.staged = if file.is_new { Edit::None } else { Edit::Safe };
                (file.unstaged, file.is_untracked) = (Edit::Work, true);
            }
        }
        // Their writes are followed.
        "rm" | "mv" => {}
        _ => reset(tree, step, status)?,
    }
    Ok(())
}

fn listed(tree: &Tree, options: &[&str], step: &Step) -> Result<Vec<PathBuf>> {
    let paths = step.command.operands.iter().map(String::as_str);
    let paths = paths.filter(|path| !path.is_empty());
    let question = [&["ls-files", "-z", "--full-name"], options, &["--"]].concat();
    let question: Vec<&str> = question.into_iter().chain(paths).collect();
    let answer = tree.repository.ask_in(&step.place.folder, &question, b"")?;
    let names = hookgate_host::git::records(answer.as_deref().unwrap_or_default());
    Ok(names
        .map(|name| tree.repository.top().join(&*name))
        .collect())
}

fn add(tree: &Tree, step: &Step, status: &mut Status) -> Result<()> {
    let (command, only_tracked) = (step.command, step.command.has(&["-u", "--update"]));
    if command.operands.is_empty()
        && !command.has(&[
            "-A",
            "--all",
            "-u",
            "--update",
            "-p",
            "--patch",
            "--pathspec-from-file",
        ])
    {
        return Ok(());
    } else if command.has(&["-f", "--force"]) && !only_tracked {
        for path in listed(tree, &["-oi", "--exclude-standard"], step)? {
            status.files.entry(path).or_insert(File::UNTRACKED);
        }
    }
    let paths = Pathspec::new(&command.operands, step.place);
    let is_sure = step.is_sure
        && !paths.is_unsure
        && !command.has(&["-p", "--patch", "--pathspec-from-file"]);
    status.update(|path, file| match () {
        () if !paths.matches(path) || (only_tracked && file.is_untracked) => {}
        () if command.has(&["-N", "--intent-to-add"]) => file.is_untracked = false,
        () if is_sure => file.stage(),
        () => file.staged = file.staged.max(file.unstaged),
    });
    Ok(())
}

fn reset(tree: &Tree, step: &Step, status: &mut Status) -> Result<()> {
    let command = step.command;
    if command.is(&["reset"]) && !command.has(&["--hard", "--keep", "--merge"]) {
        // What the commits that are undone have changed is left to commit again.
        if let (Some(revision), []) = overwrite::revision_and_paths(tree, step)? {
            let question = [
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                revision,
                "HEAD",
                "--",
            ];
            for path in tree.repository.files(&question, b"")? {
                let file = status.files.entry(path).or_default();
                file.staged = file.staged.max(Edit::Safe);
            }
        }
    }
    let overwrite = overwrite::of(tree, step)?;
    let Some(overwrite) = overwrite.filter(|overwrite| !overwrite.paths.is_unsure) else {
        return Ok(());
    };
    status.update(|path, file| match (overwrite.in_index, overwrite.on_disk) {
        _ if file.is_untracked || !overwrite.paths.matches(path) => {}
        (true, true) => *file = File::default(),
        (true, false) => file.unstage(),
        (false, _) => file.unstaged = Edit::None,
    });
    // Paths from another revision differ from `HEAD`.
    let has_paths = command.is(&["restore"])
        || (command.is(&["checkout"]) && !overwrite::revision_and_paths(tree, step)?.1.is_empty());
    if let Some(source) = overwrite.source.filter(|_| has_paths) {
        let question = ["diff-tree", "-rz", "--name-only", "--end-of-options"];
        let question = [&question[..], &["HEAD", &source, "--"]].concat();
        let files = tree.repository.files(&question, b"")?.into_iter();
        for path in files.filter(|path| overwrite.paths.matches(path)) {
            let file = status.files.entry(path).or_default();
            match overwrite.in_index {
                true => file.staged = Edit::Safe,
                false => file.unstaged = Edit::Safe,
            }
        }
    }
    Ok(())
}

fn stash(tree: &Tree, step: &Step, status: &mut Status) -> Result<()> {
    let command = step.command;
    let stash = command.as_stash();
    let (number, count) = (stash.number(), status.stashed.len());
    if matches!(stash.action, "pop" | "apply" | "drop") && number < count {
        let files = match stash.action == "apply" {
            true => &mut status.stashed[count - 1 - number],
            false => &mut status.stashed.remove(count - 1 - number),
        };
        for (path, mut file) in std::mem::take(files) {
            if !file.is_new && !command.has(&["--index"]) {
                file.unstage();
            }
            status
                .files
                .extend((stash.action != "drop").then_some((path, file)));
        }
    } else if matches!(stash.action, "pop" | "apply") {
        let name = format!("stash@{{{}}}", number - count);
        let question = ["stash", "show", "-uz", "--name-only", "--no-renames", &name];
        for path in tree.repository.files(&question, b"")? {
            let fresh = if path.exists() {
                File::default()
            } else {
                File::UNTRACKED
            };
            let file = status.files.entry(path).or_insert(fresh);
            // What is applied stays in the stash.
            let edit = if stash.action == "pop" {
                Edit::Work
            } else {
                Edit::Safe
            };
            file.unstaged = file.unstaged.max(edit);
        }
        status.applied.push(number - count);
    } else if matches!(stash.action, "push" | "save") {
        push_stash(step, status);
    }
    Ok(())
}

fn push_stash(step: &Step, status: &mut Status) {
    let command = step.command;
    let paths = command.as_stash().paths();
    let (paths, mut stashed) = (Pathspec::new(paths, step.place), Files::new());
    if paths.is_unsure || command.has(&["-p", "--patch", "--pathspec-from-file"]) {
        return;
    }
    let takes_untracked = command.has(&["-u", "--include-untracked", "-a", "--all"]);
    status.update(|path, file| {
        let is_left = (file.is_untracked && !takes_untracked)
            || (command.has(&["-S", "--staged"]) && file.staged == Edit::None);
        if paths.matches(path) && !is_left {
            stashed.insert(path.to_owned(), *file);
            if !command.has(&["-S", "--staged"]) {
                file.unstaged = Edit::None;
            }
            file.staged = match command.has(&["-k", "--keep-index"]) {
                true => file.staged.min(Edit::Safe),
                false => Edit::None,
            };
        }
    });
    status
        .stashed
        .extend((!stashed.is_empty()).then_some(stashed));
}

/// Stages what a commit names, and returns the paths that it is limited to.
pub fn stage_for_commit(step: &Step, status: &mut Status) -> Pathspec {
    let command = step.command;
    let paths = Pathspec::new(&command.operands, step.place);
    if command.has(&["-a", "--all"]) || !command.operands.is_empty() {
        status.update(|path, file| {
            if paths.matches(path) && !file.is_untracked {
                file.stage();
            }
        });
    }
    if command.has(&["-i", "--include"]) {
        Pathspec::default()
    } else {
        paths
    }
}
