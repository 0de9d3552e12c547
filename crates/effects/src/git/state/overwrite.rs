//! What the words of `checkout`, `restore`, `reset` and their kind name: a revision, paths, or both.

use anyhow::Result;

use super::pathspec::Pathspec;
use super::{Checkout, GitStep};
use crate::git::words::Restore;
use crate::shell::UNKNOWN;

/// Files that a step replaces, whatever they hold.
pub struct Overwrite {
    pub paths: Pathspec,
    /// The revision that the files come from. Without one, they come from the index.
    pub source: Option<String>,
    pub in_index: bool,
    pub on_disk: bool,
}

/// The operands of `checkout` or `reset`, as a revision and paths.
pub fn revision_and_paths<'s>(
    checkout: &Checkout,
    step: &GitStep<'s>,
) -> Result<(Option<&'s str>, &'s [String])> {
    let (command, operands) = (step.command, &step.command.operands);
    let count = match (command.dashes, command.operand(0)) {
        (Some(dashes), _) => dashes,
        (None, None) => 0,
        (None, Some(word)) => {
            let is_path = word.contains(['*', '?', '['])
                || word.starts_with(':')
                || step.location.folder.join(word).symlink_metadata().is_ok();
            // What is not there yet is a branch that an earlier step makes, or a remote's.
            let is_revision = !(is_path || is_tracked(checkout, word, step)?)
                || checkout.repository.revision(word)?.is_some();
            usize::from(is_revision)
        }
    };
    let (revision, paths) = operands.split_at(count.min(operands.len()));
    Ok((revision.first().map(String::as_str), paths))
}

/// Whether the index holds a path, which need not be on the disk.
fn is_tracked(checkout: &Checkout, word: &str, step: &GitStep) -> Result<bool> {
    let question = ["ls-files", "--error-unmatch", "--", word];
    let answer = checkout
        .repository
        .ask_in(&step.location.folder, &question, b"")?;
    Ok(answer.is_some())
}

pub fn of(checkout: &Checkout, step: &GitStep) -> Result<Option<Overwrite>> {
    let command = step.command;
    let listed_elsewhere = [UNKNOWN.to_string()];
    let overwrite = |paths: &[String], source: Option<&str>, in_index, on_disk| {
        let is_listed = command.has(&["--pathspec-from-file", "--stdin"]);
        Some(Overwrite {
            paths: Pathspec::new(
                if is_listed { &listed_elsewhere } else { paths },
                step.location,
            ),
            source: source.map(str::to_owned),
            in_index,
            on_disk,
        })
    };
    let has_paths = |paths: &[String]| !paths.is_empty() || command.has(&["--pathspec-from-file"]);
    let whole = |revision: Option<&str>| overwrite(&[], revision.or(Some("HEAD")), true, true);
    let (operands, is_forced) = (&command.operands, command.has(&["-f", "--force"]));
    Ok(match command.subcommand.as_str() {
        "reset" if command.has(&["--hard"]) => whole(command.operand(0)),
        "reset" if command.has(&["--soft", "--keep", "--merge"]) => None,
        "reset" => {
            let (revision, paths) = revision_and_paths(checkout, step)?;
            overwrite(paths, revision.or(Some("HEAD")), true, false)
        }
        "switch" if is_forced || command.has(&["--discard-changes"]) => whole(command.operand(0)),
        "read-tree" if command.has(&["--reset"]) && command.has(&["-u"]) => {
            whole(command.operand(0))
        }
        "checkout" => match revision_and_paths(checkout, step)? {
            (revision, paths) if has_paths(paths) => {
                overwrite(paths, revision, revision.is_some(), true)
            }
            (revision, _) if is_forced => whole(revision),
            _ => None,
        },
        "restore" if has_paths(operands) => {
            let Restore { in_index, on_disk } = Restore::new(|names| command.has(names));
            let source = command
                .value(&["-s", "--source"])
                .or(in_index.then_some("HEAD"));

            overwrite(operands, source, in_index, on_disk)
        }
        "checkout-index" if is_forced && !command.has(&["--prefix", "--temp"]) => {
            overwrite(operands, None, false, true)
        }
        "rm" if is_forced && !command.has(&["--cached", "-n", "--dry-run"]) => {
            overwrite(operands, None, true, true)
        }
        _ => None,
    })
}
