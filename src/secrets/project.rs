//! One project's secrets: the files that hold them, and the values to hide.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hookgate_core::policy::Policy;
use hookgate_core::{Access, Answer, Effects, Extent, Touch, each_scalar, text};
use hookgate_host::index::{self, Index, MAX_NAMES};
use hookgate_host::project::Project;
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{Deadline, git, pathname};
use serde_json::Value;

use super::committed::Committed;
use super::contents::{self, Contents, MAX_FILE_BYTES};
use super::entries::{Entry, Form};
use super::hider::Hider;
use super::known::{Known, SecretFile};
use super::own;
use super::shell::{self, Programs};
use super::values::Secrecy;
use crate::clients::Client;

/// The names under which a session keeps its filter, and what prompts and results have shown to Claude.
const FILTER: &str = "filter";
const SEEN: &str = "seen";
/// If a search takes longer, the next one goes on where it stopped.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(1);
/// When a call names a folder outside the project, secret files are looked for this many levels below it.
const LEVELS_ELSEWHERE: usize = 2;
/// A file with more lines that could be the user's is taken for a secret file without asking git.
const MAX_LINES_TO_SEARCH: usize = 100;

pub struct Secrets<'a> {
    policy: &'a Policy,
    project: &'a Project,
    /// What was stored when the event began, and what is known now.
    known: OnceCell<(RefCell<Known>, RefCell<Known>)>,
    hider: RefCell<Option<Rc<Hider>>>,
    /// A hider that has only the files' probes. There is none if those are not current.
    unread: RefCell<Option<Option<Hider>>>,
    /// Whether the secret files have been looked for since the hider was dropped.
    has_looked: Cell<bool>,
}

impl<'a> Secrets<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project) -> Self {
        let (known, hider, unread, has_looked) = Default::default();
        Self {
            policy,
            project,
            known,
            hider,
            unread,
            has_looked,
        }
    }

    fn index(&self) -> Index<'_> {
        Index::new(self.policy, self.project, &self.project.real_root)
    }

    fn known(&self) -> RefMut<'_, Known> {
        let open = || {
            let (stored, index) = (Known::open(self.project), self.index());
            let mut known = stored.clone();
            known.follow(self.policy, &index);
            (stored.into(), known.into())
        };
        self.known.get_or_init(open).1.borrow_mut()
    }

    /// Stores what has been learnt, for later events and for the filter.
    pub fn save(&self) -> Result<()> {
        if let Some((stored, known)) = self.known.get() {
            known.borrow_mut().save(&stored.borrow(), self.project)?;
            stored.borrow_mut().clone_from(&known.borrow());
        }
        Ok(())
    }

    /// A hider that has read all the secret files.
    pub(super) fn hider(&self) -> Rc<Hider> {
        let load = || {
            let mut hider = Hider::new(Some(&self.project.root), &self.policy.public_names);
            if self.policy.hides() {
                hider.update(&self.current_files(), Some(self.policy));
            }
            Rc::new(hider)
        };
        self.hider.borrow_mut().get_or_insert_with(load).clone()
    }

    /// The same hider, unless the text surely holds nothing for it. Most texts do not, and then no file is read.
    pub(super) fn hider_for(&self, text: &str) -> Option<Rc<Hider>> {
        let load = || {
            let mut hider = Hider::new(None, &self.policy.public_names);
            hider.add_unread(&self.current_files()).then_some(hider)
        };
        let is_harmless = self.policy.hides()
            && self.hider.borrow().is_none()
            && (self.unread.borrow_mut().get_or_insert_with(load).as_ref())
                .is_some_and(|unread| !unread.may_hold_secret(text));
        (!is_harmless).then(|| self.hider())
    }

    fn current_files(&self) -> RefMut<'_, Known> {
        let (mut known, index) = (self.known(), self.index());
        if !self.has_looked.replace(true) && !known.look(&index) {
            known.add_found(
                index.checkout,
                &index.refresh(Deadline::after(SEARCH_TIMEOUT)),
            );
        }
        known
    }

    fn forget_values(&self) {
        self.hider.take();
        self.unread.take();
    }

    /// Hides the secrets in a text for a message, the log or a recording.
    pub fn hide(&self, text: &str) -> String {
        let hider = (!text.is_empty()).then(|| self.hider_for(text)).flatten();
        hider
            .map_or(text.into(), |hider| hider.hide(text, None))
            .into_owned()
    }

    /// Hides the secrets in a JSON value from `file`, and says whether there were any.
    pub fn hide_in(&self, value: &mut Value, file: Option<&Path>) -> bool {
        let mut is_changed = false;
        each_scalar(value, &mut |scalar| {
            if let (Value::String(text), true) = (scalar, self.policy.hides())
                && let Some(hider) = self.hider_for(text)
                && let hidden = hider.hide(text, file)
                && hidden != *text
            {
                (*text, is_changed) = (hidden.into_owned(), true);
            }
        });
        is_changed
    }

    /// If this fails, the session has no filter, and the gate then denies the commands that would print a secret file.
    pub fn install_filter(&self, client: &dyn Client, session: &Session, id: &str) -> Result<()> {
        let programs = Programs::current()?;
        client.run_before_commands(&shell::text(&programs, self.project, id)?)?;
        programs.provide();
        Ok(session.write(FILTER, &programs)?)
    }

    /// Whether the client passes each command's output through the filter.
    pub fn has_filter(&self, session: &Session) -> bool {
        session
            .read(FILTER)
            .is_some_and(|programs: Programs| programs.provide())
    }

    /// Finds the secret files at a session's start and at each prompt, and tells the user once what cannot be searched.
    pub fn start_turn(&self, cwd: &Path, snapshot: &Snapshot) -> Answer {
        let (mut known, mut unsearched) = (self.known(), Vec::new());
        for checkout in index::checkouts(self.project, [cwd]) {
            let found = snapshot.protected(&checkout);
            known.add_found(&checkout, &found);
            unsearched.extend(found.too_large.iter().cloned());
        }
        known.read_files(self.policy, false);
        known.start_turn();
        let is_large = |file: &&PathBuf| {
            file.metadata()
                .is_ok_and(|found| found.len() > MAX_FILE_BYTES)
        };
        unsearched.extend(known.files.keys().filter(is_large).cloned());
        unsearched.retain(|path| known.unsearched.insert(path.clone()));
        let notice = |path: &PathBuf| match (self.project.show(path), path.is_dir()) {
            (name, true) => format!(
                "hookgate: git ignores {name}, and it holds over {MAX_NAMES} files, so it is searched for secret files only where a call names a folder in it."
            ),
            (name, false) => format!(
                "hookgate: {name} is larger than 16 MiB, so its values are hidden only where they have a token's shape. Split it."
            ),
        };
        Answer::tell_user(Vec::from_iter(unsearched.iter().map(notice)).join("\n"))
    }

    /// A value that Claude was told is not its own.
    pub fn note_prompt(&self, session: &Session, prompt: &str) -> Result<()> {
        Ok(session.append(SEEN, own::pieces(prompt).collect())?)
    }

    pub fn note_result(&self, session: &Session, result: &mut Value) -> Result<()> {
        let mut words = BTreeSet::new();
        each_scalar(result, &mut |scalar| {
            words.extend(scalar.as_str().into_iter().flat_map(own::of_result))
        });
        Ok(session.append(SEEN, words)?)
    }

    /// Finds the secret files that a call could print. Returns false if time ran out, and the next call then goes on
    /// where this one stopped.
    pub fn find_files(&self, effects: &Effects, cwd: &Path, snapshot: &Snapshot) -> bool {
        self.forget_values();
        let (mut known, mut is_whole) = (self.known(), true);
        let folders: BTreeSet<&Path> = (effects.runs.iter().map(|run| run.cwd.as_path()))
            .chain([cwd])
            .collect();
        let is_tree = |touch: &Touch| touch.access == Access::Read && touch.path.is_dir();
        for checkout in index::checkouts(self.project, folders.iter().copied()) {
            let index = Index::new(self.policy, self.project, &checkout);
            if !known.look(&index) || effects.touches.iter().any(is_tree) {
                known.add_found(&checkout, &snapshot.protected(&checkout));
                is_whole &=
                    known.look(&index) || (!effects.is_command && effects.touches.is_empty());
            }
        }
        let index = self.index();
        let paths = effects
            .touches
            .iter()
            .map(|touch| pathname::tidy(&touch.path));
        let paths: BTreeSet<PathBuf> = paths
            .chain(folders.into_iter().map(pathname::tidy))
            .collect();
        let (mut trees, mut parents) = (Vec::new(), BTreeSet::new());
        for path in paths.into_iter().take(MAX_NAMES) {
            let is_unsearched = self.project.checkout_of(&path).is_none()
                || path
                    .ancestors()
                    .any(|folder| known.unsearched.contains(folder));
            if is_unsearched && path.is_dir() {
                trees.push(path);
            } else if !path.is_dir() {
                parents.extend(path.parent().filter(|_| is_unsearched).map(Path::to_owned));
                known.add_files(index.protection(&path, false).map(|guards| (path, guards)));
            }
        }
        known.add_files(index.changed_since(0, trees, LEVELS_ELSEWHERE).files);
        known.add_files(index.changed_since(0, Vec::from_iter(parents), 0).files);
        known.read_files(self.policy, false);
        self.has_looked.set(is_whole);
        is_whole
    }

    /// Remembers the text of a call that may run as Claude's own, and the folders that the call makes.
    pub fn note_input(&self, text: &str, effects: &Effects, session: Option<&Session>) {
        let (text, typed) = self
            .hider_for(text)
            .map_or((text.into(), Vec::new()), |hider| hider.split_typed(text));
        let mut known = self.known();
        known.add_typed(typed);
        for touch in effects
            .touches
            .iter()
            .filter(|touch| touch.access == Access::Write)
        {
            let path = pathname::tidy(&touch.path);
            let is_folder = matches!(touch.extent, Extent::Folder) || !effects.is_command;
            let missing = path
                .ancestors()
                .skip(usize::from(!effects.is_command))
                .take_while(|folder| !folder.exists());
            let made = missing
                .last()
                .filter(|folder| is_folder && self.project.checkout_of(folder).is_some());
            known.made_folders.extend(made.map(Path::to_owned));
            if let Some(file) = known.files.get_mut(&path).filter(|_| !touch.removes) {
                let old = Contents::read(&path, file.guards, &[], file.typed.as_ref())
                    .unwrap_or_default();
                let seen = session
                    .map(|session| session.appended(SEEN))
                    .unwrap_or_default();
                let foreign = old.foreign.iter().map(|entry| entry.value.as_str());
                file.typed
                    .get_or_insert_default()
                    .add(&text, &seen, foreign);
            }
        }
    }

    /// Finds the secret files that a command has made or changed.
    pub fn after_command(&self, cwd: &Path, snapshot: &Snapshot) {
        self.forget_values();
        let mut known = self.known();
        for checkout in index::checkouts(self.project, [cwd]) {
            known.add_found(&checkout, &snapshot.protected(&checkout));
        }
        known.read_files(self.policy, true);
        self.has_looked.set(true);
    }

    /// Whether this is a file under `values` with a secret in it.
    pub fn has_secret(&self, file: &Path) -> bool {
        let guards = self
            .index()
            .protection(file, false)
            .filter(|guards| guards.hides_values() && !guards.is_hidden());
        guards.is_some_and(|guards| {
            let known = self.known();
            let typed = known
                .files
                .get(file)
                .and_then(|stored| stored.typed.as_ref());
            Contents::read(file, guards, &self.policy.public_names, typed)
                .is_some_and(|contents| contents.has_secret())
        })
    }

    /// Whether the touch would show or destroy a secret in this file. One that cannot be read is taken to hold some.
    pub fn is_at_stake(&self, file: &Path, touch: &Touch) -> bool {
        let known = self.known();
        let stored = known.files.get(file);
        if touch.access == Access::Write {
            // What a command puts into a dotenv file is more often a real key than one for a test.
            let is_test_key = stored.is_some_and(|stored| stored.is_generated)
                && self.project.checkout_of(file).is_some()
                && !file
                    .file_name()
                    .is_some_and(|name| name.to_string_lossy().contains("env"));
            let is_scratch = touch.removes
                && file
                    .ancestors()
                    .any(|folder| known.made_folders.contains(folder));
            let is_copy = || {
                let (removed, content) = (pathname::real(&touch.path), contents::text_of(file));
                let mut others = known
                    .files
                    .keys()
                    .filter(|other| !pathname::real(other).starts_with(&removed));
                content.is_some()
                    && others.any(|other| {
                        other.file_name() == file.file_name() && contents::text_of(other) == content
                    })
            };
            if is_test_key || is_scratch || (touch.is_git_move && touch.discards && is_copy()) {
                return false;
            }
        }
        let guards = self.index().protection(file, false).unwrap_or_default();
        let typed = stored.and_then(|stored| stored.typed.as_ref());
        let Some(contents) = Contents::read(file, guards, &self.policy.public_names, typed) else {
            return guards.is_hidden() || file.exists();
        };
        if !guards.is_hidden() {
            return contents.has_secret();
        }
        let is_certain = contents
            .values
            .iter()
            .any(|value| value.secrecy == Secrecy::Certain);
        let line = |entry: &Entry| match entry.form {
            Form::Named => Some(format!("{}={}", entry.name, entry.value)),
            Form::Comment => Some(entry.value.clone()),
            Form::Line => None,
        };
        let lines: Option<Vec<String>> = contents.foreign.iter().map(line).collect();
        let Some(lines) = lines.filter(|lines| !is_certain && lines.len() <= MAX_LINES_TO_SEARCH)
        else {
            return true;
        };
        let mut committed = Committed::default();
        committed.search(file, lines.iter().map(String::as_bytes));
        !lines
            .iter()
            .all(|line| committed.was_found(line.as_bytes()))
    }

    /// The files with a secret that git would take in with `git add .`, as the user would name them.
    pub fn unignored_files(&self) -> Vec<String> {
        let (mut known, index) = (self.known(), self.index());
        known.add_found(index.checkout, &index.refresh(Deadline::for_event()));
        let has_secret = |(path, file): &(&PathBuf, &SecretFile)| {
            let contents = || {
                Contents::read(
                    path,
                    file.guards,
                    &self.policy.public_names,
                    file.typed.as_ref(),
                )
            };
            path.starts_with(index.checkout)
                && path.is_file()
                && contents().is_none_or(|contents| contents.has_secret())
        };
        let files = known
            .files
            .iter()
            .filter(has_secret)
            .map(|(path, _)| path.as_path());
        let untracked =
            git::at(index.checkout, Deadline::for_event()).untracked(&Vec::from_iter(files));
        untracked.iter().map(|name| text::brief(name)).collect()
    }
}
