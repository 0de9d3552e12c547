//! Keeps the files that a session may change, and finds which of them each call has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hookgate_core::{Access, Effects, text};
use hookgate_host::index::{Index, Protection};
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::stamp::{self, Stamp};
use hookgate_host::{Deadline, git, pathname, store};

use super::built::{self, Tracking};
use super::content::Content;
use super::list::{self, Report, Version};
use super::store::Store;
use super::turns::TurnTimes;
use super::unheld::{self, Unheld};
use super::watch::{Course, Look, MAX_FILE_BYTES, Running, Watch, Watched};
use super::{git_moves, undo};

/// Of a checkout's uncommitted files, no more are kept. Each is looked at before and after every script.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 256 << 20;
/// What is left then is copied at the next event.
const COPY_TIMEOUT: Duration = Duration::from_secs(2);
/// Refused calls never end, so only the newest count as running.
const MAX_RUNNING: usize = 32;
/// A call that was not heard from again is taken to have done its work within this many nanoseconds.
const UNHEARD_NANOSECONDS: i64 = 1_000_000_000;

/// A change to a protected file, or to the user's work, that is put down to one call.
pub struct Change {
    pub path: PathBuf,
    pub protected_as: Option<PathBuf>,
    pub earlier: Content,
    pub now: Content,
    pub is_users: bool,
    pub call: Rc<Running>,
    /// It is now as `HEAD` has it.
    pub(super) is_reverted: bool,
    pub(super) is_earlier_in_git: bool,
    /// git has the new content, so a person's merge, commit or `stash pop` may have made the change.
    pub is_from_git: bool,
}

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
        let store = Store::open(snapshot.project, Some(snapshot.policy.restore))?;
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

    /// At the session's end. The versions stay.
    pub fn remove(mut self) -> Result<()> {
        self.store.save()?;
        Ok(std::fs::remove_file(Watch::file(
            &self.store.folder,
            self.session,
        ))?)
    }

    /// Whether this is the first time in the session.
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

    /// At the session's start and at each typed prompt: all that is uncommitted is kept, and what has changed since
    /// Claude stopped is the user's. Gives the changes of calls that were interrupted.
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
        let mut paths = self.add_protected(found.files.iter().cloned());

        let is_untracked = |letters: &str| letters.contains(['?', 'A']);
        let is_work = |(name, letters): &(&String, &String)| {
            !built::is_built(
                Path::new(name),
                if *letters == "??" {
                    Tracking::Untracked
                } else {
                    Tracking::Tracked
                },
            )
        };
        let files = status
            .all_files()
            .filter(is_work)
            .filter_map(|(name, letters)| {
                let path = top.join(name);
                let found = path
                    .symlink_metadata()
                    .ok()
                    .filter(|found| !found.is_dir())?;
                Some((path, found, is_untracked(letters)))
            });
        let mut files: Vec<_> = files.collect();
        files.sort_by_key(|(_, found, is_untracked)| (*is_untracked, found.len()));
        let (mut room, mut unkept) = (MAX_BYTES.min(self.store.limits.max_bytes / 2), Vec::new());
        for (number, (path, found, is_untracked)) in files.into_iter().enumerate() {
            let is_users = self.turns.is_users(&found, is_untracked);
            let fits = found.len() <= room.min(MAX_FILE_BYTES);
            room -= if fits { found.len() } else { 0 };
            unkept.extend((is_users && !(fits && number < MAX_FILES)).then(|| path.clone()));
            if number < MAX_FILES {
                let file = self.watch.files.entry(path.clone()).or_default();
                file.is_users |= is_users;
                file.is_uncopied = !fits && file.protected_as.is_none();
                paths.push(path);
            }
        }
        self.tell_unkept(
            &unkept,
            "too much is uncommitted. Commit it, or list it in .gitignore",
        );
        paths
    }

    /// Gives the paths under which they are watched.
    fn add_protected(
        &mut self,
        files: impl Iterator<Item = (PathBuf, Protection)>,
    ) -> Vec<PathBuf> {
        let project = self.snapshot.project;
        let watched = files
            .filter(|(_, guards)| guards.is_watched())
            .map(|(file, guards)| {
                let is_elsewhere = project.checkout_of(&file).is_none();
                (file, guards.is_secret(), guards.is_secret() && is_elsewhere)
            });
        let own = self
            .own_files
            .iter()
            .filter(|file| file.symlink_metadata().is_ok());
        let (mut paths, mut folders) = (Vec::new(), BTreeMap::<PathBuf, PathBuf>::new());
        for (name, is_secret, is_uncopied) in
            watched.chain(own.map(|file| (file.clone(), true, false)))
        {
            let (Some(folder), Some(last)) = (name.parent(), name.file_name()) else {
                continue;
            };
            let path = folders
                .entry(folder.to_owned())
                .or_insert_with(|| pathname::real(folder))
                .join(last);
            let is_plain = |file: &Watched| file.stamp.is_some_and(|stamp| !stamp.is_link());
            let is_link = !self.watch.files.get(&path).is_some_and(is_plain)
                && path.is_symlink()
                && path.is_file();
            for path in is_link
                .then(|| pathname::real(&path))
                .into_iter()
                .chain([path.clone()])
            {
                let file = self.watch.files.entry(path.clone()).or_default();
                (file.protected_as, file.is_secret, file.is_uncopied) =
                    (Some(name.clone()), is_secret, is_uncopied);
                paths.push(path);
            }
        }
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
        self.watch.look(paths, max_bytes, &mut look);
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

    /// Before a call that may run: keeps what it names, and for a script all that has changed. Gives the changes of
    /// commands in the background.
    pub fn before(
        &mut self,
        mut call: Running,
        effects: &Effects,
        checkouts: &[PathBuf],
    ) -> Result<Vec<Change>> {
        // Another wiring's hook may have been first.
        self.watch
            .running
            .retain(|other| other.id != call.id || other.course != Course::Foreground);
        let now = stamp::now();
        for checkout in checkouts {
            match self.watch.searches.get(checkout).cloned() {
                None => _ = self.add_checkout(checkout),
                Some(search) if call.is_script => {
                    let index = Index::new(self.snapshot.policy, self.snapshot.project, checkout);
                    self.add_protected(search.look(&index).into_iter());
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
                .filter(|touch| unheld::displaces(touch)),
        );
        let unheld = Unheld::of(&touches, self.snapshot, false).unwrap_or_else(|cause| {
            self.tell(format!(
                "hookgate keeps no copy of what this call replaces: {cause:#}"
            ));
            Unheld::default()
        });
        let mut named = Vec::new();
        for file in unheld.files {
            let is_users =
                file.tracking == Tracking::Untracked && self.turns.is_users(&file.found, true);
            self.watch
                .files
                .entry(file.path.clone())
                .or_default()
                .is_users |= is_users;
            named.push(file.path);
        }
        self.tell_unkept(&unheld.too_large, "it is too large");
        self.look(named, u64::MAX, None, false);
        if call.is_script || self.watch.files.values().any(|file| file.content.is_none()) {
            self.look_at_all(None, false);
        }
        let writes = effects
            .touches
            .iter()
            .filter(|touch| touch.access == Access::Write);
        for touch in writes {
            let path = unheld::real(touch);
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

    /// After a call. `goes_on` if it has been moved to the background.
    pub fn after(&mut self, id: &str, goes_on: bool) -> Vec<Change> {
        let is_it = |call: &Running| call.id == id && call.course == Course::Foreground;
        let Some(call) = self.watch.running.iter().find(|call| is_it(call)).cloned() else {
            return Vec::new();
        };
        if call.is_script {
            self.add_new_protected(call.started);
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

    /// Finds the protected files that are not watched yet. Those from after this time were added.
    fn add_new_protected(&mut self, time: i64) {
        for checkout in Vec::from_iter(self.watch.searches.keys().cloned()) {
            let found = self.snapshot.protected(&checkout);
            self.watch
                .searches
                .entry(checkout)
                .or_default()
                .update(&found, Protection::is_watched);
            for path in self.add_protected(found.files.iter().cloned()) {
                let file = self.watch.files.entry(path.clone()).or_default();
                if file.content.is_none()
                    && Stamp::of(&path).is_some_and(|stamp| stamp.may_be_after(time))
                {
                    file.content = Some(Content::Absent);
                }
            }
        }
    }

    /// When a task reports, and nothing else has happened.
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

    /// When Claude finishes. `is_idle` if nothing is left running in the background.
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
            self.add_new_protected(started);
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

    /// What these calls have done to protected files and to the user's work, without git's moves and without restores.
    fn take_changes(&mut self, is_wanted: impl Fn(&Running) -> bool) -> Vec<Change> {
        let mut all = Vec::new();
        for call in self.watch.running.iter_mut().filter(|call| is_wanted(call)) {
            let earlier = std::mem::take(&mut call.earlier);
            let (call, mut changes) = (Rc::new(call.clone()), Vec::new());
            for (path, (earlier, _)) in earlier.into_iter().filter(|(_, (_, is_its))| *is_its) {
                let Some(file) = self.watch.files.get(&path) else {
                    continue;
                };
                let now = file.content.clone().unwrap_or_default();
                let protected_as = file.protected_as.clone().filter(|_| call.is_script);
                if now != earlier && (file.is_users || protected_as.is_some()) {
                    let (is_users, call) = (file.is_users, call.clone());
                    changes.push(Change {
                        path,
                        protected_as,
                        earlier,
                        now,
                        is_users,
                        call,
                        is_reverted: false,
                        is_earlier_in_git: false,
                        is_from_git: false,
                    });
                }
            }
            // Claude's edits of the user's files are many, and git need not be asked about them.
            changes.retain(|change| call.is_script || is_replaced(change, &self.store));
            if !changes.is_empty() {
                let restores = list::read(&self.store.folder)
                    .filter_map(|version| Some((version.path, version.by?)));
                let restores: Vec<_> = restores
                    .filter(|(_, by)| by.restored.is_some() && by.started > call.started)
                    .collect();
                changes.retain(|change| {
                    !restores.iter().any(|(path, by)| {
                        *path == change.path
                            && by.restored.as_ref().is_some_and(|put| {
                                *put == change.now || matches!(put, Content::Committed(_))
                            })
                    })
                });
            }
            for top in BTreeSet::from_iter(
                changes
                    .iter()
                    .filter_map(|change| git::top(&change.path).map(Path::to_owned)),
            ) {
                let head = call.heads.get(&top).map_or("HEAD", String::as_str);
                git_moves::remove(&mut changes, &top, head, &self.store, self.snapshot);
            }
            all.extend(changes);
        }
        all
    }

    /// Whether the user's work has gone with this change. If so, the file is no longer hers.
    pub fn take_loss(&mut self, change: &Change) -> bool {
        let is_lost = change.is_users
            && !change.is_earlier_in_git
            && (change.is_reverted || is_replaced(change, &self.store));
        let is_lost = is_lost
            && !change
                .call
                .moved
                .iter()
                .any(|moved| change.path.starts_with(moved));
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

/// Whether the file is gone, or has less than half of the words that it had.
fn is_replaced(change: &Change, store: &Store) -> bool {
    let text = |content| {
        Some(String::from_utf8_lossy(&std::fs::read(store.file_of(content)?).ok()?).into_owned())
    };
    let (Some(earlier), Some(now)) = (text(&change.earlier), text(&change.now)) else {
        return change.now == Content::Absent
            || matches!(change.now, Content::File { size: 0, .. });
    };
    fn words(text: &str) -> BTreeSet<&str> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect()
    }
    let earlier = words(&earlier);
    2 * earlier.intersection(&words(&now)).count() < earlier.len()
}
