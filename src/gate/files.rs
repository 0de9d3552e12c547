//! Which of a policy's files a touch would reach, on the real file system.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use hookgate_core::decide::paths::{Found, Guard, Skips};
use hookgate_core::policy::{Anchors, Fact, PathRule, Patterns, Policy, Prefixes};
use hookgate_core::{Access, Advice, Extent, Touch, Walk};
use hookgate_effects::Protected;
use hookgate_host::project::Project;
use hookgate_host::walk::{self, Unfinished};
use hookgate_host::{Deadline, pathname};

use super::own_files;
use super::tracked::Tracked;
use crate::clients::Client;
use crate::secrets::Secrets;

/// A policy's paths, tied to one project. What is costly is worked out once, when first needed.
pub struct ProjectFiles<'a> {
    agent: &'a dyn Client,
    policy: &'a Policy,
    pub project: &'a Project,
    pub secrets: Secrets<'a>,
    anchors: OnceCell<Anchors>,
    unreadable: OnceCell<Patterns>,
    unwritable: OnceCell<Patterns>,
    unremovable: OnceCell<Patterns>,
    needed_by_wiring: OnceCell<Option<Patterns>>,
    prefixes: OnceCell<Prefixes>,
    tracked: Tracked,
    /// By fact: how often a replayed call would have changed the files that it watches.
    simulated_writes: RefCell<BTreeMap<String, u64>>,
}

impl<'a> ProjectFiles<'a> {
    pub fn new(agent: &'a dyn Client, policy: &'a Policy, project: &'a Project) -> Self {
        let (anchors, unreadable, unwritable, prefixes, simulated_writes) = Default::default();
        Self {
            agent,
            policy,
            project,
            secrets: Secrets::new(policy, project),
            anchors,
            unreadable,
            unwritable,
            unremovable: OnceCell::new(),
            needed_by_wiring: OnceCell::new(),
            prefixes,
            tracked: Tracked::default(),
            simulated_writes,
        }
    }

    pub fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| self.project.anchors())
    }

    pub fn simulate_write(&self, fact: &Fact) {
        *self
            .simulated_writes
            .borrow_mut()
            .entry(fact.name.clone())
            .or_default() += 1;
    }

    pub fn simulated_writes(&self, fact: &Fact) -> Option<u64> {
        self.simulated_writes.borrow().get(&fact.name).copied()
    }

    /// What is guarded without being listed.
    pub fn own_files(&self, access: Access) -> &Patterns {
        match access {
            Access::Read => self.unreadable.get_or_init(own_files::unreadable),
            Access::Write => self
                .unwritable
                .get_or_init(|| own_files::unwritable(self.agent, self.policy, self.project)),
        }
    }

    pub fn unremovable(&self) -> &Patterns {
        self.unremovable
            .get_or_init(|| own_files::unremovable(self.agent, self.policy, self.project))
    }

    /// The launcher, if every later call would be blocked without it.
    pub fn needed_by_wiring(&self) -> Option<&Patterns> {
        let needed = || {
            (!self.agent.outlives_launcher(self.project)).then(|| own_files::launcher(self.project))
        };
        self.needed_by_wiring.get_or_init(needed).as_ref()
    }

    /// The rules that cover a file, under any of its names.
    pub fn rules_of(&self, file: &Path) -> Vec<&'a PathRule> {
        self.rules_at(file, "HEAD")
    }

    /// The same, while `HEAD` was this commit.
    pub fn rules_at(&self, file: &Path, head: &str) -> Vec<&'a PathRule> {
        let anchors = self.anchors();
        let paths: Vec<_> = pathname::aliases(file)
            .iter()
            .map(|name| anchors.locate(name, false))
            .collect();
        let covers = |rule: &&PathRule| {
            paths
                .iter()
                .any(|path| rule.patterns.matches(path, anchors))
                && rule.only.is_none_or(|only| {
                    self.tracked
                        .holds(only, &pathname::real(file), head, self.project)
                })
        };
        self.policy.paths.iter().filter(covers).collect()
    }

    fn all_patterns(&self) -> impl Iterator<Item = &Patterns> {
        self.policy
            .paths
            .iter()
            .map(|rule| &rule.patterns)
            .chain([self.own_files(Access::Write)])
    }

    fn prefixes_of<'p>(&self, patterns: impl Iterator<Item = &'p Patterns>) -> Prefixes {
        patterns
            .map(|patterns| patterns.prefixes(self.anchors()))
            .fold(Prefixes::default(), Prefixes::join)
    }

    /// For each guard, the first of its files that the touch would reach.
    pub fn reach(
        &self,
        touch: &Touch,
        guards: &[Guard],
        skips: &mut Skips,
        deadline: Deadline,
    ) -> Vec<Option<Found>> {
        let mut search = Search {
            files: self,
            touch,
            guards,
            skips,
            found: vec![None; guards.len()],
        };
        let names = names_of(touch);
        let tree = match &touch.extent {
            Extent::Tree(walk) if touch.path.is_dir() => Some((&touch.path, walk)),
            Extent::Mirror(source, walk) => Some((source, walk)),
            _ => None,
        };
        // Reading a folder reads the files in it, which may all be exempt.
        if tree.is_none() || touch.access == Access::Write {
            search.check_path(&names);
        }
        if let Some(Err(cause)) =
            tree.map(|(folder, walk)| search.check_tree(&names, folder, walk, deadline))
        {
            let unknown = match cause {
                Unfinished::OutOfTime => Found::Doubt(format!(
                    "{} holds too many files to list in time",
                    self.project.show(&names[0])
                )),
                Unfinished::Blocked(file) => {
                    Found::File(Unfinished::blocked(&self.project.show(&file)))
                }
            };
            search.skips.is_futile = true;
            search
                .found
                .iter_mut()
                .for_each(|found| _ = found.get_or_insert_with(|| unknown.clone()));
        }
        search.found
    }
}

fn names_of(touch: &Touch) -> Vec<PathBuf> {
    match (touch.follows, touch.path.parent(), touch.path.file_name()) {
        (false, Some(folder), Some(name)) => pathname::aliases(folder)
            .iter()
            .map(|folder| folder.join(name))
            .collect(),
        _ => pathname::aliases(&touch.path),
    }
}

/// One touch against several guards.
struct Search<'s> {
    files: &'s ProjectFiles<'s>,
    touch: &'s Touch,
    guards: &'s [Guard<'s>],
    skips: &'s mut Skips,
    found: Vec<Option<Found>>,
}

impl Search<'_> {
    /// Checks the touched path itself, under each of its names.
    fn check_path(&mut self, names: &[PathBuf]) {
        let touch = self.touch;
        let is_folder = match touch.extent {
            Extent::File => touch.access == Access::Write && touch.follows && touch.path.is_dir(),
            Extent::Tree(_) => !touch.path.is_file(),
            Extent::Folder | Extent::Mirror(..) => true,
        };
        if self.note(names, is_folder, true) {
            match (&touch.extent, touch.path.file_name()) {
                (Extent::Tree(walk), Some(name))
                    if walk.advice == Advice::GitPathspec && touch.access == Access::Read =>
                {
                    self.skips.add(walk.advice, &name.to_string_lossy(), false);
                }
                _ => self.skips.is_futile = true,
            }
        }
    }

    /// Checks what a walk finds in `folder`, as if it lay under each of the touched path's names.
    fn check_tree(
        &mut self,
        names: &[PathBuf],
        folder: &Path,
        walk: &Walk,
        deadline: Deadline,
    ) -> Result<(), Unfinished> {
        let (prefixes, folder) = (
            self.files
                .prefixes_of(self.guards.iter().map(|guard| guard.patterns)),
            pathname::real(folder),
        );
        // A link anywhere in the project may lead to a protected file.
        let may_lead_anywhere = walk.follows_links
            && !self.guards.is_empty()
            && self.files.project.checkout_of(&folder).is_some();
        if !may_lead_anywhere && !names.iter().any(|name| prefixes.overlaps(name)) {
            return Ok(());
        }
        let moved = {
            let (folder, names) = (folder.clone(), names.to_vec());
            move |path: &Path| -> Vec<PathBuf> {
                names
                    .iter()
                    .map(|name| name.join(path.strip_prefix(&folder).unwrap_or(path)))
                    .collect()
            }
        };
        let enter = {
            let moved = moved.clone();
            move |path: &Path| {
                may_lead_anywhere || moved(path).iter().any(|name| prefixes.overlaps(name))
            }
        };
        let follows_links = walk.follows_links && !matches!(self.touch.extent, Extent::Mirror(..));
        let mut links: Vec<PathBuf> = Vec::new();
        walk::run(walk, &folder, deadline, enter, |entry| {
            let (path, is_folder) = (
                entry.path(),
                entry.file_type().is_some_and(|kind| kind.is_dir()),
            );
            links.extend((entry.path_is_symlink() && follows_links).then(|| path.to_owned()));
            if self.touch.access == Access::Read
                && (is_folder || (entry.path_is_symlink() && !walk.follows_links))
            {
                return true;
            }
            let names_of = |path: &Path| {
                if links.iter().any(|link| path.starts_with(link)) {
                    pathname::aliases(path)
                } else {
                    moved(path)
                }
            };
            if self.note(&names_of(path), is_folder, false) {
                // The highest protected folder stands for all that is in it.
                let is_protected = |above: &&Path| self.matches_folder(&names_of(above));
                let highest = path
                    .ancestors()
                    .skip(1)
                    .take(entry.depth())
                    .filter(is_protected)
                    .last();
                let name = highest
                    .unwrap_or(path)
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy();
                self.skips.is_futile |= highest == Some(&folder) || walk.advice == Advice::None;
                self.skips
                    .add(walk.advice, &name, highest.is_some() || is_folder);
            }
            !self.skips.is_futile
                || !self
                    .found
                    .iter()
                    .all(|found| matches!(found, Some(Found::File(_))))
        })
    }

    fn matches_folder(&self, names: &[PathBuf]) -> bool {
        let anchors = self.files.anchors();
        let mut paths = names.iter().map(|name| anchors.locate(name, true));
        paths.any(|path| {
            self.guards
                .iter()
                .any(|guard| guard.patterns.matches(&path, anchors))
        })
    }

    /// Notes the file for each guard that matches it, and says whether there was one.
    fn note(&mut self, names: &[PathBuf], is_folder: bool, is_named: bool) -> bool {
        let (anchors, mut is_matched) = (self.files.anchors(), false);
        let verb = if self.touch.access == Access::Read {
            "read"
        } else {
            "change"
        };
        for name in names {
            let path = anchors.locate(name, is_folder);
            for (index, guard) in self.guards.iter().enumerate() {
                if !guard.patterns.matches(&path, anchors) || !self.meets_conditions(guard, name) {
                    continue;
                }
                let verb = if guard.exists == Some(false) {
                    "create"
                } else {
                    verb
                };
                let found = &mut self.found[index];
                let is_unknown = guard
                    .only
                    .is_some_and(|only| !is_named && self.files.tracked.has_failed(only, name));
                *found = match found.take() {
                    Some(Found::File(first)) => Some(Found::File(first)),
                    _ if is_unknown => Some(Found::Doubt(
                        "git was too slow to tell which files it tracks".into(),
                    )),
                    _ => Some(Found::File(format!(
                        "This would {verb} {}.",
                        self.files.project.show(name)
                    ))),
                };
                is_matched = true;
            }
        }
        is_matched
    }

    fn meets_conditions(&self, guard: &Guard, name: &Path) -> bool {
        if guard.only.is_none() && guard.exists.is_none() && !guard.only_secrets {
            return true;
        }
        let file = match (
            self.touch.follows && !self.removes(),
            name.parent(),
            name.file_name(),
        ) {
            (false, Some(folder), Some(last)) => pathname::real(folder).join(last),
            _ => pathname::real(name),
        };
        let found = file.symlink_metadata().ok();
        // git knows only files, and what lands in a folder changes nothing that is there.
        let is_passed_over =
            guard.only.is_some() || !matches!(self.touch.extent, Extent::Tree(_) | Extent::File);
        let is_folder = found.as_ref().is_some_and(Metadata::is_dir);
        let files = self.files;
        !(is_folder && is_passed_over)
            && guard.exists.is_none_or(|exists| exists == found.is_some())
            && guard
                .only
                .is_none_or(|only| files.tracked.holds(only, &file, "HEAD", files.project))
            && (!guard.only_secrets || files.secrets.is_at_stake(name, self.touch))
    }

    /// A link in a tree that is removed is itself the object.
    fn removes(&self) -> bool {
        self.touch.access == Access::Write && matches!(self.touch.extent, Extent::Tree(_))
    }
}

impl Protected for ProjectFiles<'_> {
    fn covers(&self, file: &Path) -> bool {
        let path = self.anchors().locate(file, false);
        self.all_patterns()
            .any(|patterns| patterns.matches(&path, self.anchors()))
    }

    fn is_secret(&self, file: &Path) -> bool {
        self.rules_of(file)
            .into_iter()
            .any(|rule| rule.guards_content() || rule.hides_values())
    }

    fn may_be_in(&self, folder: &Path) -> bool {
        self.prefixes
            .get_or_init(|| self.prefixes_of(self.all_patterns()))
            .overlaps(&pathname::tidy(folder))
    }

    fn settings_file(&self) -> PathBuf {
        self.project.root.join(self.agent.project_file())
    }

    fn names_program(&self, name: &str) -> bool {
        self.policy.names_program(name)
    }

    fn reads_input_of(&self, run: &hookgate_core::Run) -> bool {
        self.policy.reads_input_of(run)
    }

    fn commands_in(&self, run: &hookgate_core::Run) -> Vec<usize> {
        self.policy.commands_in(run)
    }
}
