//! Paths guard files. Like `watch`, this looks at the file system.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Breach, Scope, guard};
use crate::effects::{Access, Advice, Deadline, Effects, Extent, GaveUp, Protected, Touch, Walk};
use crate::pathname;
use crate::policy::{Anchors, Otherwise, PathRule, Patterns, Policy, Territory};
use crate::project::Project;

/// With more protected names than this, listing them all would not help.
const MAX_SKIPS: usize = 40;

/// A protected file that a call would reach.
pub struct Trespass<'a> {
    /// `None` for the gate's own files.
    rule: Option<&'a PathRule>,
    /// Which file, and how to avoid it.
    detail: String,
    by_command: bool,
}

impl Trespass<'_> {
    pub(super) fn breach(&self, scope: &mut Scope) -> Breach {
        let (outcome, words) = match self.rule {
            Some(rule) => return Breach::new(&rule.terms, scope, &self.detail),
            None if self.by_command => {
                (Otherwise::Deny, "Commands may not touch the gate's own files. Ask the user to do this.")
            }
            None => (Otherwise::Ask, "This file belongs to the gate, so the user must agree to it."),
        };
        Breach::built_in(guard::NAME, outcome, words, &self.detail)
    }
}

/// A policy's paths, tied to one project. What is costly is worked out once, when first needed.
pub struct Fences<'a> {
    pub(super) policy: &'a Policy,
    pub(super) project: &'a Project,
    anchors: OnceCell<Anchors>,
    unreadable: OnceCell<Patterns>,
    unwritable: OnceCell<Patterns>,
    territory: OnceCell<Territory>,
    /// By fact: how often a rehearsal would have changed the files that it watches.
    pub(super) rehearsed_changes: RefCell<BTreeMap<String, u64>>,
}

/// One rule's patterns, and the first file found behind them.
struct Fence<'p> {
    patterns: &'p Patterns,
    found: &'p OnceCell<String>,
}

/// The names that a recursive call would have to leave out, each with whether it is a folder.
#[derive(Default)]
struct Skips {
    names: BTreeSet<(String, bool)>,
    advice: Advice,
    /// Leaving names out would not be enough.
    is_futile: bool,
}

impl<'a> Fences<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project) -> Self {
        let (anchors, unreadable, unwritable, territory, rehearsed_changes) = Default::default();
        Self { policy, project, anchors, unreadable, unwritable, territory, rehearsed_changes }
    }

    /// The first trespass on each rule, in file order. The gate's own files come last.
    pub fn trespasses(&self, effects: &Effects, deadline: Deadline) -> Vec<Trespass<'a>> {
        let rules = &self.policy.paths;
        let found = vec![OnceCell::new(); rules.len() + 1];
        let mut skips = Skips::default();
        for touch in &effects.touches {
            let run = touch.run.and_then(|run| effects.runs.get(run));
            let is_exempt =
                |rule: &PathRule| run.is_some_and(|run| rule.unless_command.iter().any(|command| command.matches(run)));
            let listed =
                rules.iter().zip(&found).filter(|(rule, _)| rule.deny.contains(&touch.access) && !is_exempt(rule));
            let mut fences: Vec<Fence> =
                listed.map(|(rule, found)| Fence { patterns: &rule.patterns, found }).collect();
            // A search of the home folder is not aimed at the ledger, and a database is no text to it.
            if touch.access == Access::Write || matches!(touch.extent, Extent::File) || !touch.path.is_dir() {
                fences.push(Fence { patterns: self.own_files(touch.access), found: &found[rules.len()] });
            }
            self.inspect(touch, &fences, &mut skips, deadline);
        }
        let advice = skips
            .advice
            .to_skip(&skips.names)
            .filter(|_| !skips.is_futile)
            .map_or(String::new(), |text| format!(" {text}"));
        let trespass = |(index, found): (usize, OnceCell<String>)| {
            Some(Trespass {
                rule: rules.get(index),
                detail: format!("({}{advice})", found.get()?),
                by_command: effects.is_command,
            })
        };
        found.into_iter().enumerate().filter_map(trespass).collect()
    }

    /// Whether a touch reaches any file that these patterns match.
    pub(super) fn reaches(&self, touch: &Touch, patterns: &Patterns, deadline: Deadline) -> bool {
        let found = OnceCell::new();
        self.inspect(touch, &[Fence { patterns, found: &found }], &mut Skips::default(), deadline);
        found.get().is_some()
    }

    fn own_files(&self, access: Access) -> &Patterns {
        let cell = if access == Access::Read { &self.unreadable } else { &self.unwritable };
        cell.get_or_init(|| guard::patterns(self.project, access))
    }

    pub(super) fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| Anchors::of(self.project))
    }

    fn all_patterns(&self) -> impl Iterator<Item = &Patterns> {
        self.policy.paths.iter().map(|rule| &rule.patterns).chain([self.own_files(Access::Write)])
    }

    fn inspect(&self, touch: &Touch, fences: &[Fence], skips: &mut Skips, deadline: Deadline) {
        let names = match (touch.follows, touch.path.parent(), touch.path.file_name()) {
            (false, Some(folder), Some(name)) => {
                pathname::aliases(folder).iter().map(|folder| folder.join(name)).collect()
            }
            _ => pathname::aliases(&touch.path),
        };
        let tree = match &touch.extent {
            Extent::Tree(walk) if touch.path.is_dir() => Some((&touch.path, walk)),
            Extent::Mirror(source, walk) => Some((source, walk)),
            _ => None,
        };
        // Reading a folder reads the files in it, which may all be exempt.
        if tree.is_none() || touch.access == Access::Write {
            let is_folder = match touch.extent {
                Extent::File => touch.access == Access::Write && touch.follows && touch.path.is_dir(),
                Extent::Tree(_) => !touch.path.is_file(),
                Extent::Folder | Extent::Mirror(..) => true,
            };
            if self.note(&names, is_folder, fences, touch.access) {
                match (&touch.extent, touch.path.file_name()) {
                    (Extent::Tree(walk), Some(name))
                        if walk.advice == Advice::GitPathspec && touch.access == Access::Read =>
                    {
                        skips.add(walk.advice, &name.to_string_lossy(), false);
                    }
                    _ => skips.is_futile = true,
                }
            }
        }
        let walked = tree.map(|(folder, walk)| self.walk(touch, &names, (folder, walk), fences, skips, deadline));
        if matches!(walked, Some(Err(GaveUp))) {
            skips.is_futile = true;
            let folder = self.project.show(&names[0]);
            for fence in fences {
                fence.found.get_or_init(|| format!("{folder} holds too many files to check. Name a smaller folder."));
            }
        }
    }

    fn walk(
        &self,
        touch: &Touch,
        names: &[PathBuf],
        (folder, walk): (&PathBuf, &Walk),
        fences: &[Fence],
        skips: &mut Skips,
        deadline: Deadline,
    ) -> Result<(), GaveUp> {
        let territory = fences
            .iter()
            .map(|fence| fence.patterns.territory(self.anchors()))
            .fold(Territory::default(), Territory::join);
        let folder = pathname::real(folder);
        // A link anywhere in the project may lead to a protected file.
        let roams = walk.follows_links
            && !fences.is_empty()
            && self.project.checkouts.iter().any(|root| folder.starts_with(root));
        if !roams && !names.iter().any(|name| territory.overlaps(name)) {
            return Ok(());
        }
        let names_of = {
            let (folder, names) = (folder.clone(), names.to_vec());
            move |path: &Path| -> Vec<PathBuf> {
                names.iter().map(|name| name.join(path.strip_prefix(&folder).unwrap_or(path))).collect()
            }
        };
        let enter = {
            let names_of = names_of.clone();
            move |path: &Path| roams || names_of(path).iter().any(|name| territory.overlaps(name))
        };
        let is_source = !matches!(touch.extent, Extent::Mirror(..));
        let mut links: Vec<PathBuf> = Vec::new();
        walk.run(&folder, deadline, enter, |entry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()));
            if entry.path_is_symlink() && walk.follows_links && is_source {
                links.push(path.to_owned());
            }
            if touch.access == Access::Read && (is_folder || (entry.path_is_symlink() && !walk.follows_links)) {
                return true;
            }
            let names_of = |path: &Path| {
                if links.iter().any(|link| path.starts_with(link)) { pathname::aliases(path) } else { names_of(path) }
            };
            if self.note(&names_of(path), is_folder, fences, touch.access) {
                // The highest protected folder stands for all that is in it.
                let is_protected = |above: &&Path| self.is_behind(&names_of(above), true, fences);
                let highest = path.ancestors().skip(1).take(entry.depth()).filter(is_protected).last();
                skips.is_futile |= highest == Some(&folder) || walk.advice == Advice::None;
                skips.add(
                    walk.advice,
                    &highest.unwrap_or(path).file_name().unwrap_or_default().to_string_lossy(),
                    highest.is_some() || is_folder,
                );
            }
            !skips.is_futile || fences.iter().any(|fence| fence.found.get().is_none())
        })
    }

    fn is_behind(&self, names: &[PathBuf], is_folder: bool, fences: &[Fence]) -> bool {
        let anchors = self.anchors();
        names
            .iter()
            .any(|name| fences.iter().any(|fence| fence.patterns.matches(&anchors.place(name, is_folder), anchors)))
    }

    /// Notes the file on each fence that it is behind, and says whether there was one.
    fn note(&self, names: &[PathBuf], is_folder: bool, fences: &[Fence], access: Access) -> bool {
        let (anchors, mut is_behind) = (self.anchors(), false);
        for name in names {
            let place = anchors.place(name, is_folder);
            for fence in fences.iter().filter(|fence| fence.patterns.matches(&place, anchors)) {
                let verb = if access == Access::Read { "read" } else { "change" };
                fence.found.get_or_init(|| format!("This would {verb} {}.", self.project.show(name)));
                is_behind = true;
            }
        }
        is_behind
    }
}

impl Skips {
    fn add(&mut self, advice: Advice, name: &str, is_folder: bool) {
        self.is_futile |= self.names.len() >= MAX_SKIPS || (self.advice != advice && !self.names.is_empty());
        self.is_futile |= name.contains(char::is_control);
        if !self.is_futile {
            self.advice = advice;
            self.names.insert((name.to_owned(), is_folder));
        }
    }
}

impl Protected for Fences<'_> {
    fn covers(&self, file: &Path) -> bool {
        let place = self.anchors().place(file, false);
        self.all_patterns().any(|patterns| patterns.matches(&place, self.anchors()))
    }

    fn may_be_in(&self, folder: &Path) -> bool {
        let all = || {
            self.all_patterns()
                .map(|patterns| patterns.territory(self.anchors()))
                .fold(Territory::default(), Territory::join)
        };
        self.territory.get_or_init(all).overlaps(&pathname::tidy(folder))
    }
}
