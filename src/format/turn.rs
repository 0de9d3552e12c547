//! The files that a turn has written, by whatever route. Earlier work is not among them, even if the turn moved it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use hookgate_core::{Time, text};
use hookgate_host::{Deadline, git, pathname, project, store};
use serde::{Deserialize, Serialize};

use super::checks::Changes;
use super::rewrite::Earlier;
use super::snapshot::Snapshot;
use super::{GIT_TIMEOUT, Workspace, ask_git};

const NOTES_LAST: Duration = Duration::from_secs(7 * 86_400);
const MAX_KEPT_BYTES: u64 = 16 << 20;
/// How many of the files that have gone are compared with a new one, which may be one of them.
const MAX_ORIGINS: usize = 8;
/// What a checkout, a merge or a stash could bring into the working tree.
const EARLIER_COMMITS: [&str; 8] = [
    "rev-list",
    "--max-count=30",
    "--no-walk=unsorted",
    "--ignore-missing",
    "HEAD",
    "refs/stash",
    "refs/stash^3",
    "--branches",
];

/// How things stood when the turn began, or last stopped.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub top: PathBuf,
    checkouts: Vec<PathBuf>,
    files: Snapshot,
    commits: Vec<String>,
    /// The text of uncommitted files, as far as there is room.
    texts: BTreeMap<String, String>,
    pub has_stopped: bool,
    #[serde(default)]
    pub started: Time,
    /// The digests of the files that a stop has left, because of work in the background.
    #[serde(default)]
    waiting: BTreeMap<String, String>,
}

impl Workspace {
    /// The formatter's own folder, in which nothing stays for more than a week.
    pub(super) fn notes(&self) -> Result<PathBuf> {
        let folder = self.project.state()?.join("format");
        project::create_private(&folder)?;
        Ok(folder)
    }

    /// `subject` is a session or a file.
    pub(super) fn note_file(&self, subject: &str, name: &str) -> Result<PathBuf> {
        Ok(self
            .notes()?
            .join(format!("{}.{name}", &text::digest(subject)[..20])))
    }

    /// `files` is `None` if git did not answer.
    pub(super) fn start_turn(
        &self,
        session: &str,
        top: &Path,
        files: Option<Snapshot>,
        has_stopped: bool,
    ) -> Result<()> {
        store::prune(&self.notes()?.join("replaced"), NOTES_LAST);
        store::prune(&self.notes()?, NOTES_LAST);
        let mut turn = files.map(|files| Turn {
            top: top.to_owned(),
            checkouts: self.repository.checkouts.clone(),
            commits: lines(ask_git(top, &EARLIER_COMMITS, "").unwrap_or_default()),
            texts: self.texts(top, &files),
            files,
            has_stopped,
            started: chrono::Utc::now(),
            waiting: BTreeMap::new(),
        });
        if let Some((turn, last)) = turn
            .as_mut()
            .filter(|_| !has_stopped)
            .zip(self.turn(session))
        {
            turn.take_over(last);
        }
        Ok(store::write(&self.note_file(session, "turn")?, &turn)?)
    }

    /// `None` if its start was not seen: then nothing tells Claude's changes from the user's.
    pub(super) fn turn(&self, session: &str) -> Option<Turn> {
        store::read(&self.note_file(session, "turn").ok()?)?
    }

    /// Notes what the turn has written so far, in case the user's next prompt comes before its end.
    pub(super) fn pause_turn(&self, session: &str, mut turn: Turn) -> Result<()> {
        turn.waiting = self
            .snapshot(&turn.top, &turn.files)
            .unwrap_or_default()
            .digests;
        turn.waiting
            .retain(|name, digest| turn.files.digests.get(name) != Some(digest));
        Ok(store::write(&self.note_file(session, "turn")?, &turn)?)
    }

    /// Each checkout that the turn has worked in. `top` is where the session now works.
    pub(super) fn work_of(&self, turn: &Turn, top: &Path) -> Option<Vec<Work>> {
        // All that is uncommitted in a worktree that the turn has made is the turn's.
        let has = |checkouts: &[PathBuf]| checkouts.iter().any(|checkout| checkout == top);
        let is_new = top != turn.top && has(&self.repository.checkouts) && !has(&turn.checkouts);
        let since = |top: &Path, start: &Snapshot| {
            let now = self.snapshot(top, start)?;
            Some(Work {
                written: written(top, start, &now, &turn.commits),
                top: top.to_owned(),
                now,
            })
        };
        let new = is_new.then(|| since(top, &Snapshot::default()));
        std::iter::once(since(&turn.top, &turn.files))
            .chain(new)
            .collect()
    }

    /// The smallest first. No copy is made of a file that Claude may not see.
    fn texts(&self, top: &Path, files: &Snapshot) -> BTreeMap<String, String> {
        let names = files
            .digests
            .keys()
            .filter(|name| !self.is_secret(&top.join(name)));
        let mut sized: Vec<(u64, &String)> = names
            .filter_map(|name| Some((top.join(name).metadata().ok()?.len(), name)))
            .collect();
        sized.sort_unstable();
        let mut room = MAX_KEPT_BYTES;
        let fitting = sized.into_iter().map_while(|(size, name)| {
            room = room.checked_sub(size)?;
            Some(name)
        });
        fitting
            .filter_map(|name| Some((name.clone(), fs::read_to_string(top.join(name)).ok()?)))
            .collect()
    }
}

/// What a turn has done in one checkout.
pub struct Work {
    pub top: PathBuf,
    pub now: Snapshot,
    pub written: Vec<String>,
}

impl Turn {
    /// The files that the last turn left waiting are this one's, unless somebody has changed them since.
    fn take_over(&mut self, mut last: Self) {
        for (name, digest) in &last.waiting {
            if last.top == self.top && self.files.digests.get(name) == Some(digest) {
                self.files.digests.remove(name);
                self.files
                    .digests
                    .extend(last.files.digests.remove_entry(name));
                self.texts.remove(name);
                self.texts.extend(last.texts.remove_entry(name));
                self.started = last.started;
            }
        }
    }

    /// The file as it was when the turn began.
    pub fn earlier(&self, file: &Path) -> Earlier {
        let name = file.strip_prefix(&self.top).ok().map(pathname::portable);
        match name {
            Some(name) if self.files.digests.contains_key(&name) => self
                .texts
                .get(&name)
                .cloned()
                .map_or(Earlier::Unknown, Earlier::Text),
            Some(name)
                if !self
                    .files
                    .crowded
                    .iter()
                    .any(|folder| name.starts_with(folder)) =>
            {
                committed(file).map_or(Earlier::Absent, Earlier::Text)
            }
            _ => committed(file).map_or(Earlier::Unknown, Earlier::Text),
        }
    }

    /// All that the turn has written, removed or committed in a checkout. What has no known earlier text is left out.
    pub fn changes(&self, work: &Work) -> Changes {
        let mut changes = Changes::new();
        let start = self.commits.first().filter(|_| work.top == self.top);
        for name in start
            .into_iter()
            .flat_map(|start| self.committed_since(start))
        {
            let old = start.and_then(|start| text_at(start, &self.top.join(&name)));
            match self.texts.get(&name) {
                None if self.files.digests.contains_key(&name) => {}
                // The user's own work, which the turn has only committed.
                Some(text)
                    if fs::read_to_string(self.top.join(&name)).is_ok_and(|now| now == *text) => {}
                text => _ = changes.insert(name, text.cloned().or(old)),
            }
        }
        let deleted = work
            .now
            .deleted
            .iter()
            .filter(|name| !self.files.deleted.contains(name));
        let vanished = self
            .texts
            .keys()
            .filter(|name| work.top == self.top && !work.top.join(name).exists());
        for name in work.written.iter().chain(deleted).chain(vanished) {
            let earlier = match self.earlier_or_origin(work, &work.top.join(name)) {
                Earlier::Text(text) => Some(text),
                Earlier::Absent => None,
                Earlier::Unknown => continue,
            };
            changes.entry(name.clone()).or_insert(earlier);
        }
        changes
    }

    /// The files of the commits that the turn has made. One that a pull or a rebase has brought was written earlier.
    fn committed_since(&self, start: &str) -> Vec<String> {
        let question = [
            "log",
            "--no-merges",
            "--no-renames",
            "--format=%x00%at",
            "--name-only",
            "-n100",
            &format!("{start}..HEAD"),
        ];
        let has_moved = git::at(&self.top, Deadline::after(GIT_TIMEOUT))
            .head()
            .is_some_and(|head| head != start);
        let log = has_moved
            .then(|| ask_git(&self.top, &question, ""))
            .flatten()
            .unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let own = log
            .split('\0')
            .filter_map(|commit| commit.split_once('\n'))
            .filter(|(at, _)| {
                at.parse()
                    .is_ok_and(|at: i64| at >= self.started.timestamp())
            });
        own.flat_map(|(_, names)| names.lines())
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// The file as it was when the turn began, where a new file may be one that the turn has moved and then changed.
    pub fn earlier_or_origin(&self, work: &Work, file: &Path) -> Earlier {
        let earlier = if work.top == self.top {
            self.earlier(file)
        } else {
            committed(file).map_or(Earlier::Absent, Earlier::Text)
        };
        if !matches!(earlier, Earlier::Absent) {
            return earlier;
        }
        let vanished = self
            .texts
            .keys()
            .filter(|name| !work.now.digests.contains_key(*name));
        let mut gone: Vec<PathBuf> = vanished
            .chain(&work.now.deleted)
            .map(|name| work.top.join(name))
            .collect();
        gone.sort_by_key(|old| {
            (
                old.file_name() != file.file_name(),
                old.file_stem() != file.file_stem(),
                old.parent() != file.parent(),
            )
        });
        let text = fs::read_to_string(file).unwrap_or_default();
        let lines: HashSet<&str> = text.lines().collect();
        let is_alike = |old: &String| {
            2 * old.lines().filter(|line| lines.contains(line)).count()
                >= old.lines().count().max(lines.len())
        };
        let text_of = |old: &PathBuf| {
            let name = pathname::portable(old.strip_prefix(&work.top).ok()?);
            self.texts.get(&name).cloned().or_else(|| committed(old))
        };
        gone.iter()
            .filter(|old| !old.exists())
            .take(MAX_ORIGINS)
            .filter_map(text_of)
            .find(is_alike)
            .map_or(Earlier::Absent, Earlier::Text)
    }
}

/// The file's text in `HEAD`.
pub fn committed(file: &Path) -> Option<String> {
    text_at("HEAD", file)
}

fn text_at(commit: &str, file: &Path) -> Option<String> {
    let top = git::top(file)?;
    let object = format!(
        "{commit}:{}",
        pathname::portable(file.strip_prefix(top).ok()?)
    );
    let blob = ask_git(top, &["cat-file", "blob", &object], "")?;
    Some(String::from_utf8_lossy(&blob).into_owned())
}

fn written(top: &Path, start: &Snapshot, now: &Snapshot, commits: &[String]) -> Vec<String> {
    let moved: HashSet<&String> = start
        .digests
        .iter()
        .filter(|(name, _)| !top.join(name).exists())
        .map(|(_, digest)| digest)
        .collect();
    let changed = now.digests.iter().filter(|(name, digest)| {
        start.digests.get(*name) != Some(digest) && !moved.contains(digest)
    });
    let changed: Vec<&String> = changed
        .map(|(name, _)| name)
        .filter(|name| !now.merged.contains(*name))
        .collect();
    let restored = restored(top, &changed, &now.deleted, commits).unwrap_or_default();
    changed
        .into_iter()
        .filter(|name| !restored.contains(name))
        .cloned()
        .collect()
}

/// The files whose content git already had, under the same name in one of these commits or under a name now deleted.
fn restored<'n>(
    top: &Path,
    names: &[&'n String],
    deleted: &[String],
    commits: &[String],
) -> Option<HashSet<&'n String>> {
    // git reads one name a line, and takes a leading quote for quoting.
    let names: Vec<&String> = names
        .iter()
        .copied()
        .filter(|name| !name.contains(['\n', '"']))
        .collect();
    if names.is_empty() || commits.is_empty() {
        return None;
    }
    let ask = |question: [&str; 2], items: Vec<String>| {
        let input: String = items.into_iter().map(|item| item + "\n").collect();
        ask_git(top, &question, &input).map(lines)
    };
    let blobs = |paths: &[&String]| {
        let objects = paths
            .iter()
            .flat_map(|path| commits.iter().map(move |commit| format!("{commit}:{path}")));
        ask(
            ["cat-file", "--batch-check=%(objectname)"],
            objects.collect(),
        )
    };
    let current = ask(
        ["hash-object", "--stdin-paths"],
        names.iter().map(|name| name.to_string()).collect(),
    )?;
    let (earlier, moved) = (
        blobs(&names)?,
        blobs(&deleted.iter().collect::<Vec<_>>())?
            .into_iter()
            .collect::<HashSet<_>>(),
    );
    let known = names
        .into_iter()
        .zip(current.iter().zip(earlier.chunks(commits.len())));
    Some(
        known
            .filter(|(_, (blob, earlier))| earlier.contains(blob) || moved.contains(*blob))
            .map(|(name, _)| name)
            .collect(),
    )
}

fn lines(printed: Vec<u8>) -> Vec<String> {
    String::from_utf8_lossy(&printed)
        .lines()
        .map(str::to_owned)
        .collect()
}
