//! The files that `git clean` would remove.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use hookgate_host::pathname;

use super::pathspec::Pathspec;
use super::status::CheckoutStatus;
use super::{Checkout, GitStep};
use crate::git::words;
use crate::shell::UNKNOWN;

/// The files and folders that `git clean` would remove as the disk is now.
pub fn would_clean(checkout: &Checkout, step: &GitStep) -> Result<BTreeSet<PathBuf>> {
    let command = step.command;
    let mut flags = Vec::new();
    for names in [&["-d"][..], &["-x"], &["-X"], &["-f", "--force"]] {
        flags.extend(command.given(names).map(|_| names[0].to_owned()));
    }
    let excluded = Vec::from_iter(command.given(&["-e", "--exclude"]).flatten());
    let mut question = words::clean_question(flags, &excluded);
    question.push("--".into());
    question.extend(
        command
            .operands
            .iter()
            .map(|word| word.replace(UNKNOWN, "*")),
    );
    let question: Vec<&str> = question.iter().map(String::as_str).collect();
    let answer = checkout
        .repository
        .ask_in(&step.location.folder, &question, b"")?;
    let answer = String::from_utf8_lossy(answer.as_deref().unwrap_or_default());
    let names = answer.lines().filter_map(words::cleaned_name);
    let paths = names.map(|name| pathname::tidy(&step.location.folder.join(unquoted(name))));
    Ok(paths.collect())
}

/// The untracked files of the status that `git clean` would remove.
pub fn cleaned(
    checkout: &Checkout,
    step: &GitStep,
    status: &CheckoutStatus,
) -> Result<BTreeSet<PathBuf>> {
    let command = step.command;
    let untracked = status.files.iter().filter(|(_, file)| file.is_untracked);
    if command.has(&["-n", "--dry-run"]) || untracked.clone().next().is_none() {
        return Ok(BTreeSet::new());
    }
    let (listed, before) = (
        would_clean(checkout, step)?,
        checkout.repository.uncommitted()?,
    );
    let before = before
        .files
        .iter()
        .filter(|(_, letters)| letters.ends_with('?'));
    let before: BTreeSet<_> = before
        .map(|(name, _)| checkout.repository.top().join(name))
        .collect();
    let paths = match command.operands.is_empty() {
        true => Pathspec::new(&[".".into()], step.location),
        false => Pathspec::new(&command.operands, step.location),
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

/// git quotes an odd name much as JSON does.
fn unquoted(name: &str) -> String {
    serde_json::from_str(name).unwrap_or_else(|_| name.to_owned())
}
