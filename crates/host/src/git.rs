//! The one place that runs git, and only to read. git takes no lock here, and writes nothing in a repository.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fs, io};

use super::{Deadline, process};

/// One of these is in git's folder while a merge, or the like, has stopped half way.
const MERGE_HEADS: [&str; 4] = [
    "MERGE_HEAD",
    "REBASE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

#[derive(Clone, Copy)]
pub struct Git<'a> {
    folder: &'a Path,
    deadline: Deadline,
}

pub fn at(folder: &Path, deadline: Deadline) -> Git<'_> {
    Git { folder, deadline }
}

impl Git<'_> {
    /// Runs git so that it fetches nothing, and starts no file system monitor that the repository names.
    pub fn run(self, question: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Output> {
        let mut git = Command::new("git");
        git.arg("-C").arg(self.folder);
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
        // `git diff` refreshes the index even where locks are optional, so it gets a copy.
        let index = question.first().is_some_and(|word| word.as_ref() == "diff");
        let index = index.then(|| self.copy_of_index()).transpose()?.flatten();
        git.envs(
            index
                .iter()
                .map(|folder| ("GIT_INDEX_FILE", folder.path().join("index"))),
        );
        process::run(git.args(question), &process::stream(input)?, self.deadline)
    }

    fn copy_of_index(self) -> io::Result<Option<tempfile::TempDir>> {
        let index = top(self.folder).map(|top| folder(top).join("index"));
        let Some(index) = index.filter(|index| index.is_file()) else {
            return Ok(None);
        };
        let (scratch, modified) = (tempfile::tempdir()?, index.metadata()?.modified()?);
        let mut copy = fs::File::create(scratch.path().join("index"))?;
        io::copy(&mut fs::File::open(index)?, &mut copy)?;
        // git trusts only the entries that are older than the index itself.
        copy.set_modified(modified).map(|()| Some(scratch))
    }

    /// What git prints, if it succeeds in time.
    pub fn ask(self, question: &[impl AsRef<OsStr>], input: &[u8]) -> Option<Vec<u8>> {
        let output = self.run(question, input).ok()?;
        output.status.success().then_some(output.stdout)
    }

    /// Asks a question that reads one item a line, and gives the lines of the answer.
    pub fn lines(self, question: &[&str], items: &[String]) -> Option<Vec<String>> {
        let input: String = items.iter().flat_map(|item| [item, "\n"]).collect();
        let answer = self.ask(question, input.as_bytes())?;
        Some(
            String::from_utf8_lossy(&answer)
                .lines()
                .map(str::to_owned)
                .collect(),
        )
    }

    /// The paths among these that git ignores and does not track, spelled as they were given.
    pub fn ignored<'p>(self, paths: impl Iterator<Item = &'p Path>) -> BTreeSet<PathBuf> {
        let input: Vec<u8> = paths
            .flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat())
            .collect();
        let answer =
            (!input.is_empty()).then(|| self.ask(&["check-ignore", "-z", "--stdin"], &input));
        records(&answer.flatten().unwrap_or_default())
            .map(|name| PathBuf::from(&*name))
            .collect()
    }

    /// The files among these that git neither tracks nor ignores.
    pub fn untracked(self, files: &[&Path]) -> Vec<String> {
        let words = [
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
            "--",
        ];
        let question = [&words.map(Path::new)[..], files].concat();
        let answer = (!files.is_empty()).then(|| self.ask(&question, b""));
        records(&answer.flatten().unwrap_or_default())
            .map(String::from)
            .collect()
    }

    /// The commit that is checked out. git is started only if its plain files do not tell.
    pub fn head(self) -> Option<String> {
        let own = folder(top(self.folder)?);
        let common = pointer(&own.join("commondir"), "").unwrap_or(own.clone());
        let head = fs::read_to_string(own.join("HEAD")).ok()?;
        let commit = match head.strip_prefix("ref: ") {
            Some(name) => fs::read_to_string(common.join(name.trim())).unwrap_or_default(),
            None => head,
        };
        match commit.trim() {
            commit if commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Some(commit.into())
            }
            _ => self
                .lines(&["rev-parse", "-q", "--verify", "HEAD"], &[])?
                .pop(),
        }
    }
}

/// The error to show when git has given no answer to this subcommand.
pub fn failure(subcommand: &str, cause: &io::Error) -> anyhow::Error {
    match cause.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::FileTooLarge => {
            anyhow::anyhow!("`git {subcommand}` took too long. Run `git status` once, then retry.")
        }
        _ => anyhow::anyhow!("git could not be started: {cause}. Ask the user to put it on PATH."),
    }
}

/// Whether a merge, or the like, has stopped half way.
pub fn is_merging(top: &Path) -> bool {
    MERGE_HEADS
        .iter()
        .any(|name| folder(top).join(name).exists())
}

/// The top of the checkout that holds `path`.
pub fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The checkout's own folder in git, which for a linked worktree lies elsewhere.
fn folder(top: &Path) -> PathBuf {
    pointer(&top.join(".git"), "gitdir:").unwrap_or_else(|| top.join(".git"))
}

/// The folder in git that all worktrees share.
pub fn common_folder(top: &Path) -> PathBuf {
    let own = folder(top);
    pointer(&own.join("commondir"), "").unwrap_or(own)
}

/// The host and path of the remote `origin`, as in `github.com/team/shop`. It is read without starting git.
pub fn origin(path: &Path) -> Option<String> {
    let settings = fs::read_to_string(common_folder(top(path)?).join("config")).ok()?;
    let section = settings
        .split_once("[remote \"origin\"]")?
        .1
        .split("\n[")
        .next()?;
    let url = section.lines().find_map(|line| {
        line.trim()
            .strip_prefix("url")?
            .trim_start()
            .strip_prefix('=')
    })?;
    // What stands before an `@` may be a token.
    let address = url
        .trim()
        .rsplit("://")
        .next()?
        .rsplit('@')
        .next()?
        .split('?')
        .next()?;
    Some(
        address
            .trim_end_matches(".git")
            .replacen(':', "/", usize::from(!url.contains("://"))),
    )
}

/// The path that one of git's one-line files names.
pub fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let target = fs::read_to_string(file).ok()?;
    Some(super::pathname::tidy(
        &file.parent()?.join(target.strip_prefix(prefix)?.trim()),
    ))
}

/// Splits what git has printed under `-z`.
pub fn records(answer: &[u8]) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    answer
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
        .map(String::from_utf8_lossy)
}
