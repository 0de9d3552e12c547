//! What a step of git does to the status.

use std::path::PathBuf;

use anyhow::Result;

use super::pathspec::Pathspec;
use super::status::{CheckoutStatus, Difference, FileStatus, Files};
use super::{Checkout, GitStep, clean, overwrite};

/// A step that may not run, or names unknown files, can stage more. It is never relied on to save anything.
pub fn follow(checkout: &Checkout, step: &GitStep, status: &mut CheckoutStatus) -> Result<()> {
    let command = step.command;
    match command.subcommand.as_str() {
        _ if command.has(&["--dry-run"]) => {}
        "add" | "stage" if !command.has(&["-n"]) => add(checkout, step, status)?,
        _ if !step.is_sure => {}
        "commit" => {
            let taken = stage_for_commit(step, status);
            status.update(|path, file| {
                if taken.matches(path) && !taken.is_unsure && file.staged != Difference::None {
                    (file.staged, file.is_new) = (Difference::None, file.is_untracked);
                }
            });
        }
        "stash" => stash(checkout, step, status)?,
        "clean" => {
            let removed = clean::cleaned(checkout, step, status)?;
            status.files.retain(|path, _| !removed.contains(path));
        }
        "rm" if command.has(&["--cached"]) => {
            for path in listed(checkout, &["--cached"], step)? {
                let file = status.files.entry(path).or_default();
                file.staged = if file.is_new {
                    Difference::None
                } else {
                    Difference::Safe
                };
                (file.unstaged, file.is_untracked) = (Difference::Work, true);
            }
        }
        // The writes of `rm` and `mv` are followed as touches.
        "rm" | "mv" => {}
        _ => reset(checkout, step, status)?,
    }
    Ok(())
}

fn listed(checkout: &Checkout, options: &[&str], step: &GitStep) -> Result<Vec<PathBuf>> {
    let paths = step.command.operands.iter().map(String::as_str);
    let paths = paths.filter(|path| !path.is_empty());
    let question = [&["ls-files", "-z", "--full-name"], options, &["--"]].concat();
    let question: Vec<&str> = question.into_iter().chain(paths).collect();
    let answer = checkout
        .repository
        .ask_in(&step.location.folder, &question, b"")?;
    let names = hookgate_host::git::records(answer.as_deref().unwrap_or_default());
    Ok(names
        .map(|name| checkout.repository.top().join(&*name))
        .collect())
}

fn add(checkout: &Checkout, step: &GitStep, status: &mut CheckoutStatus) -> Result<()> {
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
        for path in listed(checkout, &["-oi", "--exclude-standard"], step)? {
            status.files.entry(path).or_insert(FileStatus::UNTRACKED);
        }
    }
    let paths = Pathspec::new(&command.operands, step.location);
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

fn reset(checkout: &Checkout, step: &GitStep, status: &mut CheckoutStatus) -> Result<()> {
    let command = step.command;
    if command.is(&["reset"]) && !command.has(&["--hard", "--keep", "--merge"]) {
        // What the commits that are undone have changed is left to commit again.
        if let (Some(revision), []) = overwrite::revision_and_paths(checkout, step)? {
            let question = [
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                revision,
                "HEAD",
                "--",
            ];
            for path in checkout.repository.files(&question, b"")? {
                let file = status.files.entry(path).or_default();
                file.staged = file.staged.max(Difference::Safe);
            }
        }
    }
    let overwrite = overwrite::of(checkout, step)?;
    let Some(overwrite) = overwrite.filter(|overwrite| !overwrite.paths.is_unsure) else {
        return Ok(());
    };
    status.update(|path, file| match (overwrite.in_index, overwrite.on_disk) {
        _ if file.is_untracked || !overwrite.paths.matches(path) => {}
        (true, true) => *file = FileStatus::default(),
        (true, false) => file.unstage(),
        (false, _) => file.unstaged = Difference::None,
    });
    // Paths from another revision differ from `HEAD`.
    let has_paths = command.is(&["restore"])
        || (command.is(&["checkout"])
            && !overwrite::revision_and_paths(checkout, step)?.1.is_empty());
    if let Some(source) = overwrite.source.filter(|_| has_paths) {
        let question = ["diff-tree", "-rz", "--name-only", "--end-of-options"];
        let question = [&question[..], &["HEAD", &source, "--"]].concat();
        let files = checkout.repository.files(&question, b"")?.into_iter();
        for path in files.filter(|path| overwrite.paths.matches(path)) {
            let file = status.files.entry(path).or_default();
            match overwrite.in_index {
                true => file.staged = Difference::Safe,
                false => file.unstaged = Difference::Safe,
            }
        }
    }
    Ok(())
}

fn stash(checkout: &Checkout, step: &GitStep, status: &mut CheckoutStatus) -> Result<()> {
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
        for path in checkout.repository.files(&question, b"")? {
            let fresh = if path.exists() {
                FileStatus::default()
            } else {
                FileStatus::UNTRACKED
            };
            let file = status.files.entry(path).or_insert(fresh);
            // What is applied stays in the stash.
            let edit = if stash.action == "pop" {
                Difference::Work
            } else {
                Difference::Safe
            };
            file.unstaged = file.unstaged.max(edit);
        }
        status.applied.push(number - count);
    } else if matches!(stash.action, "push" | "save") {
        push_stash(step, status);
    }
    Ok(())
}

fn push_stash(step: &GitStep, status: &mut CheckoutStatus) {
    let command = step.command;
    let paths = command.as_stash().paths();
    let (paths, mut stashed) = (Pathspec::new(paths, step.location), Files::new());
    if paths.is_unsure || command.has(&["-p", "--patch", "--pathspec-from-file"]) {
        return;
    }
    let takes_untracked = command.has(&["-u", "--include-untracked", "-a", "--all"]);
    status.update(|path, file| {
        let is_left = (file.is_untracked && !takes_untracked)
            || (command.has(&["-S", "--staged"]) && file.staged == Difference::None);
        if paths.matches(path) && !is_left {
            stashed.insert(path.to_owned(), *file);
            if !command.has(&["-S", "--staged"]) {
                file.unstaged = Difference::None;
            }
            file.staged = match command.has(&["-k", "--keep-index"]) {
                true => file.staged.min(Difference::Safe),
                false => Difference::None,
            };
        }
    });
    status
        .stashed
        .extend((!stashed.is_empty()).then_some(stashed));
}

/// Stages what a commit names, and returns the paths that it is limited to.
pub fn stage_for_commit(step: &GitStep, status: &mut CheckoutStatus) -> Pathspec {
    let command = step.command;
    let paths = Pathspec::new(&command.operands, step.location);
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
