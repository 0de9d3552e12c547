//! Follows a session through its turns and calls, and keeps the files that it may change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hookgate_core::{Access, Effects, text};
use hookgate_host::index::{Index, Protection};
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{Deadline, git, stamp, store};

use super::at_risk::{self, AtRisk};
use super::built::{self, Tracking};
use super::change::Change;
use super::content::Content;
use super::list::{Report, Version};
use super::look::Look;
use super::store::Store;
use super::turns::TurnTimes;
use super::watch::{Course, MAX_FILE_BYTES, Running, Watch};
use super::{choose, notice, stores, undo};

/// Files that are not copied within this time are copied at the next event.
const COPY_TIMEOUT: Duration = Duration::from_secs(2);
/// Refused calls never end, so only the newest count as running.
const MAX_RUNNING: usize = 32;
/// A call whose result never came is taken to have done its work within this many nanoseconds.
const UNHEARD_NANOSECONDS: i64 = 1_000_000_000;

pub struct Keeper<'a> {
    snapshot: &'a Snapshot<'a>,
    session: &'a Session,
    /// The gate's own files, which are watched like protected ones.
    own_files: Vec<PathBuf>,
    pub store: Store,
    watch: Watch,
    turns: TurnTimes,
    notices: Vec<String>,
}

impl<'a> Keeper<'a> {
    /// Whether the session has kept anything yet.
    pub fn has_started(snapshot: &Snapshot, session: &Session) -> bool {
        Store::folder_of(snapshot.project)
            .is_ok_and(|folder| Watch::file(&folder, session).exists())
    }

    pub fn open(
        snapshot: &'a Snapshot<'a>,
        session: &'a Session,
        own_files: Vec<PathBuf>,
    ) -> Result<Self> {
        let store = stores::open(snapshot.project, Some(snapshot.policy.restore))?;
        let watch = store::read(&Watch::file(&store.folder, session)).unwrap_or_default();
        Ok(Self {
            snapshot,
            session,
            own_files,
            store,
            watch,
            turns: TurnTimes::of(session),
            notices: Vec::new(),
        })
    }

    /// Stores what has been seen, and gives the notices for the user.
    pub fn close(mut self) -> Result<Vec<String>> {
        let is_awaited = |path: &Path| {
            self.watch
                .running
                .iter()
                .any(|call| call.earlier.contains_key(path))
        };
        self.watch
            .files
            .retain(|path, file| file.content != Some(Content::Absent) || is_awaited(path));
        self.store.save()?;
        store::overwrite(&Watch::file(&self.store.folder, self.session), &self.watch)?;
        Ok(self.notices)
    }

    /// Removes the session's watch when the session ends. The versions stay.
    pub fn remove(mut self) -> Result<()> {
        self.store.save()?;
        Ok(std::fs::remove_file(Watch::file(
            &self.store.folder,
            self.session,
        ))?)
    }

    /// Whether this is the first time in the session that the topic comes up.
    pub fn is_first_mention(&mut self, topic: &str) -> bool {
        self.watch.told.insert(text::digest(topic)[..12].to_owned())
    }

    fn tell(&mut self, notice: String) {
        if self.is_first_mention(&notice) {
            self.notices.push(notice);
        }
    }

    fn tell_unkept(&mut self, files: &[PathBuf], cause: &str) {
        let names = Vec::from_iter(files.iter().map(|file| self.snapshot.project.show(file)));
        if !names.is_empty() {
            self.tell(format!(
                "hookgate keeps no copy of {}, because {cause}.",
                text::list(&names)
            ));
        }
    }

    /// Keeps all that is uncommitted, at the session's start and at each typed prompt. What has changed since Claude
    /// stopped is the user's. Gives the changes of calls that were interrupted.
    pub fn start_turn(&mut self, checkouts: &[PathBuf]) -> Result<Vec<Change>> {
        let now = stamp::now();
        let is_interrupted = self
            .watch
            .running
            .iter()
            .any(|call| call.course == Course::Foreground);
        let ended = self.watch.looked
            + if is_interrupted {
                UNHEARD_NANOSECONDS
            } else {
                0
            };
        let _lock = self.session.lock()?;
        self.turns.close(ended.min(now), self.session)?;
        let mut checkouts = BTreeSet::from_iter(checkouts.iter().cloned());
        checkouts.extend(
            std::mem::take(&mut self.watch.searches)
                .into_keys()
                .filter(|checkout| checkout.exists()),
        );
        let mut listed = BTreeSet::new();
        for checkout in checkouts {
            listed.extend(self.add_checkout(&checkout));
        }
        let changes = self.end_unheard(true);
        self.watch.files.retain(|path, _| listed.contains(path));
        self.turns.open(now, self.session)?;
        Ok(changes)
    }

    /// Watches a checkout's uncommitted and protected files, and gives their paths.
    fn add_checkout(&mut self, checkout: &Path) -> Vec<PathBuf> {
        let (snapshot, top) = (self.snapshot, git::top(checkout).unwrap_or(checkout));
        // The home folder is no project, and too large to look through.
        let is_home =
            built::home().is_some_and(|home| home.starts_with(top)) && !top.join(".git").exists();
        let status = if is_home {
            Ok(Rc::default())
        } else {
            snapshot.status(top)
        };
        let status = status.unwrap_or_else(|cause| {
            self.tell(format!(
                "hookgate keeps no copy of your uncommitted work in this turn: {cause:#}"
            ));
            Default::default()
        });
        let found = snapshot.protected(checkout);
        let search = self.watch.searches.entry(checkout.to_owned()).or_default();
        search.update(&found, Protection::is_watched);
        let mut paths = choose::add_protected(
            &mut self.watch,
            snapshot.project,
            &self.own_files,
            found.files.iter().cloned(),
        );
        let (uncommitted, unkept) = choose::add_uncommitted(
            &mut self.watch,
            top,
            &status,
            &self.turns,
            self.store.limits.max_bytes,
        );
        paths.extend(uncommitted);
        self.tell_unkept(
            &unkept,
            "too much is uncommitted. Commit it, or list it in .gitignore",
        );
        paths
    }

    fn look(
        &mut self,
        paths: Vec<PathBuf>,
        max_bytes: u64,
        ended: Option<&str>,
        is_after_pause: bool,
    ) {
        let snapshot = self.snapshot;
        let commit_of = |path: &Path| {
            let top = git::top(snapshot.project.checkout_of(path)?)?;
            let status = snapshot.status(top).ok()?;
            status.is_clean(top, path).then(|| status.head.clone())
        };
        let deadline = Deadline::after(
            snapshot
                .deadline
                .left()
                .clamp(COPY_TIMEOUT / 4, COPY_TIMEOUT),
        );
        let mut look = Look {
            store: &mut self.store,
            ended,
            is_after_pause,
            commit_of: &commit_of,
            deadline,
            failures: BTreeMap::new(),
        };
        look.at(&mut self.watch, paths, max_bytes);
        for (cause, files) in look.failures {
            self.tell_unkept(&files, &cause);
        }
    }

    /// Protected files come first, in case the time runs out.
    fn look_at_all(&mut self, ended: Option<&str>, is_after_pause: bool) {
        let mut files = Vec::from_iter(&self.watch.files);
        files.sort_by_key(|(_, file)| (!file.is_secret, file.protected_as.is_none()));
        let paths = files.into_iter().map(|(path, _)| path.clone()).collect();
        self.look(paths, MAX_FILE_BYTES, ended, is_after_pause);
    }

    /// Keeps the files that a call names before it runs, and before a script also all that have changed. Gives the
    /// changes of commands in the background.
    pub fn before(
        &mut self,
        mut call: Running,
        effects: &Effects,
        checkouts: &[PathBuf],
    ) -> Result<Vec<Change>> {
        // Another wiring's hook may have noted this call already.
        self.watch
            .running
            .retain(|other| other.id != call.id || other.course != Course::Foreground);
        let now = stamp::now();
        for checkout in checkouts {
            match self.watch.searches.get(checkout).cloned() {
                None => _ = self.add_checkout(checkout),
                Some(search) if call.is_script => {
                    let index = Index::new(self.snapshot.policy, self.snapshot.project, checkout);
                    choose::add_protected(
                        &mut self.watch,
                        self.snapshot.project,
                        &self.own_files,
                        search.look(&index).into_iter(),
                    );
                }
                Some(_) => {}
            }
            let top = git::top(checkout).filter(|_| call.is_script);
            call.heads.extend(top.and_then(|top| {
                Some((top.to_owned(), git::at(top, self.snapshot.deadline).head()?))
            }));
        }
        let touches = Vec::from_iter(
            effects
                .touches
                .iter()
                .filter(|touch| at_risk::displaces(touch)),
        );
        let at_risk = AtRisk::of(&touches, self.snapshot, false).unwrap_or_else(|cause| {
            self.tell(format!(
                "hookgate keeps no copy of what this call replaces: {cause:#}"
            ));
            AtRisk::default()
        });
        let mut named = Vec::new();
        for file in at_risk.files {
            let is_users =
                file.tracking == Tracking::Untracked && self.turns.is_users(&file.found, true);
            self.watch
                .files
                .entry(file.path.clone())
                .or_default()
                .is_users |= is_users;
            named.push(file.path);
        }
        self.tell_unkept(&at_risk.too_large, "it is too large");
        self.look(named, u64::MAX, None, false);
        if call.is_script || self.watch.files.values().any(|file| file.content.is_none()) {
            self.look_at_all(None, false);
        }
        let writes = effects
            .touches
            .iter()
            .filter(|touch| touch.access == Access::Write);
        for touch in writes {
            let path = at_risk::real(touch);
            // What Claude writes is kept before the next script.
            if path.symlink_metadata().is_err()
                && !touch.removes
                && self.snapshot.project.checkout_of(&path).is_some()
            {
                call.earlier.insert(path.clone(), (Content::Absent, false));
                self.watch
                    .files
                    .entry(path.clone())
                    .or_default()
                    .content
                    .get_or_insert(Content::Absent);
            }
        }
        let changes = self.take_changes(|other| other.course == Course::Background);
        let _lock = self.session.lock()?;
        self.turns.open(now, self.session)?;
        call.started = stamp::now();
        self.watch.running.push(call);
        let oldest = self
            .watch
            .running
            .iter()
            .position(|other| other.course == Course::Foreground);
        oldest
            .filter(|_| self.watch.running.len() > MAX_RUNNING)
            .map(|oldest| self.watch.running.remove(oldest));
        Ok(changes)
    }

    /// Gives the changes of a call that has ended, and of commands in the background. `goes_on` is true if the call has
    /// itself been moved to the background.
    pub fn after(&mut self, id: &str, goes_on: bool) -> Vec<Change> {
        let is_it = |call: &Running| call.id == id && call.course == Course::Foreground;
        let Some(call) = self.watch.running.iter().find(|call| is_it(call)).cloned() else {
            return Vec::new();
        };
        if call.is_script {
            choose::add_new_protected(
                &mut self.watch,
                self.snapshot,
                &self.own_files,
                call.started,
            );
            self.look_at_all(Some(id), false);
        } else {
            let named = self.watch.files.keys().filter(|path| call.names(path));
            self.look(named.cloned().collect(), MAX_FILE_BYTES, Some(id), false);
        }
        let changes = self.take_changes(|other| is_it(other) || other.course == Course::Background);
        self.watch.running.retain(|other| !is_it(other));
        if goes_on || call.leaves_running {
            let (course, earlier) = (Course::Background, BTreeMap::new());
            self.watch.running.push(Running {
                course,
                earlier,
                is_script: true,
                ..call
            });
        }
        changes
    }

    pub fn is_in_background(&self, id: &str) -> bool {
        self.watch
            .running
            .iter()
            .any(|call| call.id == id && call.course == Course::Background)
    }

    /// Gives the changes of commands in the background, at an event that has no call of its own.
    pub fn look_at_background(&mut self) -> Vec<Change> {
        if self
            .watch
            .running
            .iter()
            .any(|call| call.course == Course::Background)
        {
            self.look_at_all(None, false);
        }
        self.take_changes(|call| call.course == Course::Background)
    }

    /// Ends the turn, and gives the changes of calls whose result has not come. `is_idle` is true if nothing is left
    /// running in the background.
    pub fn stop(&mut self, is_idle: bool) -> Result<Vec<Change>> {
        let now = stamp::now();
        let changes = if self.watch.running.is_empty() {
            Vec::new()
        } else {
            self.end_unheard(false)
        };
        self.watch.running.retain(|_| !is_idle);
        let _lock = self.session.lock()?;
        self.turns = TurnTimes::of(self.session);
        self.turns.close(now, self.session)?;
        Ok(changes)
    }

    fn end_unheard(&mut self, is_after_pause: bool) -> Vec<Change> {
        let mut scripts = self
            .watch
            .running
            .iter()
            .filter(|call| call.course == Course::Foreground && call.is_script);
        if let Some(started) = scripts
            .next()
            .map(|call| call.started)
            .filter(|_| !is_after_pause)
        {
            choose::add_new_protected(&mut self.watch, self.snapshot, &self.own_files, started);
        }
        for call in self
            .watch
            .running
            .iter_mut()
            .filter(|call| call.course == Course::Foreground)
        {
            call.course = Course::Unheard;
        }
        self.look_at_all(None, is_after_pause);
        let changes = self.take_changes(|_| true);
        self.watch
            .running
            .retain(|call| call.course == Course::Background);
        changes
    }

    fn take_changes(&mut self, is_wanted: impl Fn(&Running) -> bool) -> Vec<Change> {
        let Watch { running, files, .. } = &mut self.watch;
        let calls = running.iter_mut().filter(|call| is_wanted(call));
        calls
            .flat_map(|call| notice::take_changes(call, files, &self.store, self.snapshot))
            .collect()
    }

    /// Whether the user's work has gone with this change. If so, the file no longer counts as the user's.
    pub fn take_loss(&mut self, change: &Change) -> bool {
        let is_lost = change.loses_work(&self.store);
        if let Some(file) = self.watch.files.get_mut(&change.path).filter(|_| is_lost) {
            file.is_users = false;
        }
        is_lost
    }

    /// Notes that the user is told of the change, so that a bare `restore` undoes it.
    pub fn report(&mut self, change: &Change, rule: Option<&str>) {
        let report = Report {
            rule: rule.map(str::to_owned),
            left: change.now.clone(),
        };
        let version = Version::displaced(&change.path, &change.earlier, Some(change.call.author()));
        self.store.add(Version {
            report: Some(report),
            ..version
        });
        if rule.is_some() && change.call.course == Course::Foreground {
            self.watch.unreported.insert(change.path.clone());
        }
    }

    pub fn undo(&mut self, change: &Change) -> Result<()> {
        undo::put_back(
            &mut self.store,
            &change.path,
            &change.earlier,
            change.call.started + 1,
        )?;
        let file = self.watch.files.entry(change.path.clone()).or_default();
        (file.content, file.stamp) = (Some(change.earlier.clone()), None);
        Ok(())
    }

    pub fn take_unreported(&mut self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.watch.unreported)
    }
}
