//! git, for questions only.

use std::path::Path;
use std::process::Command;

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

/// The records of an answer under `-z`.
pub fn records(answer: &[u8]) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    answer
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
        .map(String::from_utf8_lossy)
}
