//! Paths guard files. This is the one part of a decision that looks at the file system.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{Breach, Scope, guard};
use crate::effects::{Access, Effects, Extent, GaveUp, Touch, Walk};
use crate::pathname;
use crate::policy::{Anchors, Otherwise, PathRule, Patterns, Policy, Territory};
use crate::project::Project;

/// A protected file that a call would reach.
pub struct Trespass<'a> {
    /// `None` for the gate's own files.
    rule: Option<&'a PathRule>,
    /// Which file, and how to avoid it.
    detail: String,
}

impl Trespass<'_> {
    pub(super) fn breach(&self, scope: &mut Scope) -> Breach {
        match self.rule {
            Some(rule) => Breach::new(&rule.terms, scope, &self.detail),
            None => {
                let words = "This file belongs to the gate, so the user must agree to it.";
                Breach::worded(guard::NAME, Otherwise::Ask, words, &self.detail)
            }
        }
    }
}

/// A policy's paths, tied to one project. What is costly is worked out once, when first needed.
pub struct Fences<'a> {
    policy: &'a Policy,
    project: &'a Project,
    anchors: OnceCell<Anchors>,
    unreadable: OnceCell<Patterns>,
    unwritable: OnceCell<Patterns>,
}

/// One rule's patterns for one touch, and the first file found to match them.
struct Fence<'a, 'p> {
    /// The rule's place in the policy. The gate's own files come last.
    index: usize,
    patterns: &'p Patterns,
    found: &'a OnceCell<String>,
}

impl<'a> Fences<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project) -> Self {
        Self { policy, project, anchors: OnceCell::new(), unreadable: OnceCell::new(), unwritable: OnceCell::new() }
    }

    /// The first trespass on each rule, in file order.
    pub fn trespasses(&self, effects: &Effects) -> Vec<Trespass<'a>> {
        let rules = &self.policy.paths;
        let found = vec![OnceCell::new(); rules.len() + 1];
        let started = Instant::now();
        for touch in &effects.touches {
            let applies = |(_, rule): &(usize, &PathRule)| rule.deny.contains(&touch.access);
            let listed = rules.iter().enumerate().filter(applies).map(|(index, rule)| (index, &rule.patterns));
            let fences = listed.chain([(rules.len(), self.own_files(touch.access))]);
            let fences = fences.map(|(index, patterns)| Fence { index, patterns, found: &found[index] });
            self.inspect(touch, fences.filter(|fence| fence.found.get().is_none()).collect(), started);
        }
        let trespass = |(index, found): (usize, OnceCell<String>)| {
            Some(Trespass { rule: rules.get(index), detail: found.into_inner()? })
        };
        found.into_iter().enumerate().filter_map(trespass).collect()
    }

    fn own_files(&self, access: Access) -> &Patterns {
        let cell = if access == Access::Read { &self.unreadable } else { &self.unwritable };
        cell.get_or_init(|| guard::patterns(self.project, access))
    }

    fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| Anchors::of(self.project))
    }

    fn inspect(&self, touch: &Touch, mut fences: Vec<Fence>, started: Instant) {
        let names = pathname::aliases(&touch.path);
        let tree = match &touch.extent {
            Extent::Tree(walk) if touch.path.is_dir() => Some((&touch.path, walk)),
            Extent::Mirror(source, walk) => Some((source, walk)),
            _ => None,
        };
        // Reading a folder reads the files in it, which may all be exempt.
        if tree.is_none() || touch.access == Access::Write {
            let is_folder = match touch.extent {
                Extent::File => touch.access == Access::Write && touch.path.is_dir(),
                Extent::Tree(_) => !touch.path.is_file(),
                Extent::Folder | Extent::Mirror(..) => true,
            };
            self.note(&names, is_folder, &mut fences, touch.access, "");
        }
        let Some((folder, walk)) = tree else { return };
        // A search of the home folder is not aimed at the ledger, and a database is no text to it.
        fences.retain(|fence| fence.index < self.policy.paths.len() || touch.access == Access::Write);
        if let Err(GaveUp) = self.walk(touch, &names, folder, walk, &mut fences, started) {
            let folder = self.project.show(&names[0]);
            for fence in fences {
                fence.found.get_or_init(|| format!("({folder} holds too many files to check. Name a smaller folder.)"));
            }
        }
    }

    fn walk(
        &self,
        touch: &Touch,
        names: &[PathBuf],
        folder: &Path,
        walk: &Walk,
        fences: &mut Vec<Fence>,
        started: Instant,
    ) -> Result<(), GaveUp> {
        let territory = |fence: &Fence| fence.patterns.territory(self.anchors());
        fences.retain(|fence| names.iter().any(|name| territory(fence).overlaps(name)));
        if fences.is_empty() {
            return Ok(());
        }
        let territory = fences.iter().map(territory).fold(Territory::default(), Territory::join);
        let folder = pathname::real(folder);
        let names_of = {
            let (folder, names) = (folder.clone(), names.to_vec());
            move |path: &Path| -> Vec<PathBuf> {
                names.iter().map(|name| name.join(path.strip_prefix(&folder).unwrap_or(path))).collect()
            }
        };
        let enter = {
            let names_of = names_of.clone();
            move |path: &Path| names_of(path).iter().any(|name| territory.overlaps(name))
        };
        let advice = if touch.access == Access::Read { " Search a narrower path, or exclude that file." } else { "" };
        walk.run(&folder, started, enter, |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if touch.access == Access::Write || !(is_folder || entry.path_is_symlink()) {
                self.note(&names_of(entry.path()), is_folder, fences, touch.access, advice);
            }
            !fences.is_empty()
        })
    }

    /// Notes the file on each fence that it is behind, and drops those from the list.
    fn note(&self, names: &[PathBuf], is_folder: bool, fences: &mut Vec<Fence>, access: Access, advice: &str) {
        let anchors = self.anchors();
        for name in names {
            let place = anchors.place(name, is_folder);
            fences.retain(|fence| {
                let behind = fence.patterns.matches(&place, anchors);
                if behind {
                    let verb = if access == Access::Read { "read" } else { "change" };
                    fence.found.get_or_init(|| format!("(This would {verb} {}.{advice})", self.project.show(name)));
                }
                !behind
            });
        }
    }
}
