//! The work that a step discards, and that no commit holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_host::pathname;

use super::overwrite::Overwrite;
use super::status::{Difference, FileStatus};
use super::{Checkout, GitStep, Location, UNKNOWN, clean, overwrite, replay};

pub fn lost_work(checkout: &Checkout, step: &GitStep) -> Result<Vec<PathBuf>> {
    let command = step.command;
    match command.subcommand.as_str() {
        "clean" => cleans_work(checkout, step),
        "stash" if matches!(command.as_stash().action, "drop" | "clear") => {
            drops_work(checkout, step)
        }
        "worktree" if command.does(&["remove"]) && command.has(&["-f", "--force"]) => {
            removes_work(checkout, command.operand(1).unwrap_or(""))
        }
        _ => match overwrite::of(checkout, step)? {
            Some(overwrite) if overwrite.on_disk => overwrites_work(checkout, &overwrite),
            _ => Ok(Vec::new()),
        },
    }
}

fn overwrites_work(checkout: &Checkout, overwrite: &Overwrite) -> Result<Vec<PathBuf>> {
    let mut files = replay::status_at_run(checkout)?.files;
    files.retain(|path, file| {
        let is_lost = file.unstaged == Difference::Work
            || (overwrite.in_index && file.staged == Difference::Work);
        is_lost && overwrite.paths.matches(path)
    });
    // An untracked file is lost only if the revision has one of that name.
    let has_untracked = files.values().any(|file| file.is_untracked);
    let incoming = match overwrite.source.as_ref().filter(|_| has_untracked) {
        Some(source) => checkout.repository.files(
            &["ls-tree", "-rz", "--name-only", "--end-of-options", source],
            b"",
        )?,
        None => Vec::new(),
    };
    let incoming = BTreeSet::from_iter(incoming);
    files.retain(|path, file| !file.is_untracked || incoming.contains(path));
    Ok(files.into_keys().collect())
}

fn cleans_work(checkout: &Checkout, step: &GitStep) -> Result<Vec<PathBuf>> {
    let (command, status) = (step.command, replay::status_at_run(checkout)?);
    let is_work = |path: &PathBuf| status.files[path].has_work();
    let mut lost = Vec::from_iter(
        clean::cleaned(checkout, step, &status)?
            .into_iter()
            .filter(is_work),
    );
    if !command.has(&["-x", "-X"]) || command.has(&["-n", "--dry-run"]) {
        return Ok(lost);
    }
    // What git ignores is kept or can be built again, unless it is a secret or too large.
    let is_secret = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.is_file() && (name.starts_with(".env") || checkout.state.protected.is_secret(path))
    };
    lost.extend(
        clean::would_clean(checkout, step)?
            .into_iter()
            .filter(is_secret),
    );
    let touches = checkout.state.effects.touches.iter();
    let touches = Vec::from_iter(touches.filter(|touch| touch.run == Some(step.index)));
    lost.extend((checkout.state.too_large)(
        &touches,
        checkout.state.snapshot,
    )?);
    Ok(Vec::from_iter(BTreeSet::from_iter(lost)))
}

fn drops_work(checkout: &Checkout, step: &GitStep) -> Result<Vec<PathBuf>> {
    let status = replay::status_at_run(checkout)?;
    let (new, old) = (
        status.stashed.len(),
        checkout.repository.lines(&["stash", "list"])?.len(),
    );
    let stash = step.command.as_stash();
    let number = stash.number();
    let is_any = stash.action == "clear" || step.command.operands.concat().contains(UNKNOWN);
    for number in (0..new + old).filter(|other| is_any || *other == number) {
        let is_lost = match number.checked_sub(new) {
            None => status.stashed[new - 1 - number]
                .values()
                .any(FileStatus::has_work),
            Some(older) => !status.applied.contains(&older) && !is_applied(checkout, older)?,
        };
        if is_lost {
            return Ok(vec![format!("stash@{{{number}}}").into()]);
        }
    }
    Ok(Vec::new())
}

/// Whether the files on the disk hold all of a stash's changes.
fn is_applied(checkout: &Checkout, number: usize) -> Result<bool> {
    let name = format!("stash@{{{number}}}");
    #[rustfmt::skip]
    let question = [
        "-c", "diff.noprefix=false", "stash", "show", "-u", "-p", "-U1", "--binary",
        "--no-color", "--no-ext-diff", "--no-textconv", &name,
    ];
    let repository = &checkout.repository;
    let Some(patch) = repository.ask(&question)? else {
        return Ok(false);
    };
    let question = ["apply", "--reverse", "--check", "--whitespace=nowarn"];
    Ok(repository
        .ask_in(repository.top(), &question, &patch)?
        .is_some())
}

/// A worktree is named by its path, or by the end of it.
fn removes_work(checkout: &Checkout, word: &str) -> Result<Vec<PathBuf>> {
    let lines = checkout
        .repository
        .lines(&["worktree", "list", "--porcelain"])?;
    let tops = lines
        .iter()
        .filter_map(|line| line.strip_prefix("worktree "));
    let (named, mut lost) = (
        pathname::real(&checkout.location.folder.join(word)),
        Vec::new(),
    );
    for top in tops.skip(1).map(|top| pathname::real(Path::new(top))) {
        let is_named = top == named || top.ends_with(word) || word.contains(UNKNOWN);
        let location = Location::of(&top, false);
        if is_named && location.top == Some(top) {
            let mut status =
                replay::status_at_run(&checkout.state.checkout_at(location, checkout.run))?;
            status.files.retain(|_, file| file.has_work());
            lost.extend(status.files.into_keys());
        }
    }
    Ok(lost)
}
