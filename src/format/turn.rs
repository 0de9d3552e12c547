//! What a checkout held when a turn began, so that Claude's changes can be told from the user's.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::Time;
use hookgate_host::pathname;
use hookgate_host::session::Session;
use serde::{Deserialize, Serialize};

use super::git::{self, committed, text_at};
use super::trigger::Earlier;
use super::uncommitted::Uncommitted;
use super::written;
use crate::checks::Changes;
use crate::workspace::Workspace;

/// The name under which the session keeps its [`Turn`].
const TURN: &str = "format-turn";
const MAX_KEPT_BYTES: u64 = 16 << 20;
/// How many of the files that have gone are compared with a new one, which may be one of them.
const MAX_ORIGINS: usize = 8;
/// This command lists the commits that a checkout, a merge or a stash could bring into the working tree.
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
    top: PathBuf,
    checkouts: Vec<PathBuf>,
    files: Uncommitted,
    commits: Vec<String>,
    /// The text of uncommitted files, as far as there is room.
    texts: BTreeMap<String, String>,
    pub has_stopped: bool,
    pub started: Time,
    /// The digests of the files that a stop has left unformatted, because of work in the background.
    waiting: BTreeMap<String, String>,
}

/// What a turn has done in one checkout.
pub struct Work {
    pub top: PathBuf,
    pub now: Uncommitted,
    pub written: Vec<String>,
}

impl Turn {
    /// Records the start of a turn. `files` is `None` if git did not answer, and the session then has no turn.
    pub fn start(
        workspace: &Workspace,
        session: &Session,
        top: &Path,
        files: Option<Uncommitted>,
        has_stopped: bool,
    ) -> Result<()> {
        workspace.prune_notes()?;
        let mut turn = files.map(|files| Self {
            top: top.to_owned(),
            checkouts: workspace.repository().checkouts.clone(),
            commits: git::lines(top, &EARLIER_COMMITS, "").unwrap_or_default(),
            texts: texts(workspace, top, &files),
            files,
            has_stopped,
            started: chrono::Utc::now(),
            waiting: BTreeMap::new(),
        });
        if !has_stopped
            && let Some(turn) = &mut turn
            && let Some(last) = Self::of(session)
        {
            turn.take_over(last);
        }
        Ok(session.write(TURN, &turn)?)
    }

    /// The session's turn. If its start was not seen there is none, and nothing tells Claude's changes from the user's.
    pub fn of(session: &Session) -> Option<Self> {
        session.read(TURN)?
    }

    /// Notes what the turn has written so far, in case the user's next prompt comes before its end.
    pub fn pause(mut self, workspace: &Workspace, session: &Session) -> Result<()> {
        let now = Uncommitted::read(workspace, &self.top, &self.files);
        self.waiting = now.unwrap_or_default().digests;
        self.waiting
            .retain(|name, digest| self.files.digests.get(name) != Some(digest));
        Ok(session.write(TURN, &self)?)
    }

    /// What the turn has done in each checkout, or `None` if git fails. `top` is where the session now works.
    pub fn work(&self, workspace: &Workspace, top: &Path) -> Option<Vec<Work>> {
        // All that is uncommitted in a worktree that the turn has made is the turn's.
        let has = |checkouts: &[PathBuf]| checkouts.iter().any(|checkout| checkout == top);
        let is_new =
            top != self.top && has(&workspace.repository().checkouts) && !has(&self.checkouts);
        let since = |top: &Path, start: &Uncommitted| {
            let now = Uncommitted::read(workspace, top, start)?;
            Some(Work {
                written: written::files(top, start, &now, &self.commits),
                top: top.to_owned(),
                now,
            })
        };
        let new = is_new.then(|| since(top, &Uncommitted::default()));
        std::iter::once(since(&self.top, &self.files))
            .chain(new)
            .collect()
    }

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
                // This is the user's own work, which the turn has only committed.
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

    /// The files of the commits that the turn has made. A commit that a pull or a rebase has brought was written
    /// earlier.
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
        let has_moved = git::head(&self.top).is_some_and(|head| head != start);
        let log = has_moved
            .then(|| git::ask(&self.top, &question, ""))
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

    /// The file as it was when the turn began. For a file that the turn has moved and then changed, this is the text
    /// that it had under its old name.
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

/// The texts of as many uncommitted files as fit, the smallest first. Each keeps its exact bytes, so a file that is not
/// UTF-8 is left out. So is a file that Claude may not see.
fn texts(workspace: &Workspace, top: &Path, files: &Uncommitted) -> BTreeMap<String, String> {
    let names = files
        .digests
        .keys()
        .filter(|name| !workspace.is_secret(&top.join(name)));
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
