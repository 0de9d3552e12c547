//! git, for questions only.

use std::path::{Path, PathBuf};
use std::process::Command;

/// One of these is in git's folder while a merge, or the like, has stopped half way.
pub const MERGE_HEADS: [&str; 4] = [
    "MERGE_HEAD",
    "REBASE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

/// It takes no lock, fetches nothing, and starts no monitor that the repository names.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder);
    for setting in [
        "core.fsmonitor=false",
        "core.quotePath=false",
        "log.showSignature=false",
    ] {
        git.args(["-c", setting]);
    }
    git.envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("LC_ALL", "C"),
    ]);
    git
}

/// The top of the checkout that holds `path`.
pub fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The checkout's own folder in git, which for a linked worktree lies elsewhere.
pub fn folder(top: &Path) -> PathBuf {
    pointer(&top.join(".git"), "gitdir:").unwrap_or_else(|| top.join(".git"))
}

/// The path that one of git's one-line files names.
pub fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let target = std::fs::read_to_string(file).ok()?;
    Some(super::pathname::tidy(
        &file.parent()?.join(target.strip_prefix(prefix)?.trim()),
    ))
}

/// The records of an answer under `-z`.
pub fn records(answer: &[u8]) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    answer
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
        .map(String::from_utf8_lossy)
}

/// Those of the files that git neither tracks nor ignores, from this folder.
pub fn untracked(folder: &Path, files: Vec<&Path>) -> Vec<String> {
    let mut question = command(folder);
    question.args([
        "--literal-pathspecs",
        "ls-files",
        "-z",
        "--others",
        "--exclude-standard",
        "--",
    ]);
    let ask = || super::process::stdout(question.args(&files), b"", super::Deadline::for_event());
    let answer = (!files.is_empty()).then(ask).flatten().unwrap_or_default();
    records(&answer).map(String::from).collect()
}
