//! Answers a decision's questions about the file system. Each answer is worked out once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use hookgate_core::decide::Files;
use hookgate_core::decide::paths::{Found, Guard, Skips};
use hookgate_core::policy::{Fact, Patterns};
use hookgate_core::{Access, Effects, Extent, Touch};
use hookgate_host::pathname;

use super::watched::{self, Method};
use super::{Gate, added};
use crate::context::Context;
use crate::paths;

pub struct CallFiles<'a> {
    gate: &'a Gate<'a>,
    context: &'a Context<'a>,
    effects: Rc<Effects>,
    cwd: PathBuf,
    /// The call's writes to watched files, by the name of the fact that watches them.
    watched_writes: OnceCell<BTreeMap<String, Vec<usize>>>,
    /// The digests by a fact's name, a tree, and how the files are compared.
    digests: RefCell<BTreeMap<(String, String, Method), String>>,
}

impl<'a> CallFiles<'a> {
    pub fn new(gate: &'a Gate, context: &'a Context, effects: Rc<Effects>, cwd: PathBuf) -> Self {
        let (watched_writes, digests) = Default::default();
        Self {
            gate,
            context,
            effects,
            cwd,
            watched_writes,
            digests,
        }
    }

    fn all_watched_writes(&self) -> &BTreeMap<String, Vec<usize>> {
        let of_fact = |fact: &Fact| {
            let watched = fact.while_unchanged.as_ref()?;
            let is_watched = |touch: &&Touch| {
                let mut no_advice = Skips::default();
                no_advice.cannot_skip = true;
                touch.access == Access::Write
                    && self.reach(touch, &[watched.into()], &mut no_advice)[0].is_some()
            };
            let writes = self
                .effects
                .touches
                .iter()
                .filter(is_watched)
                .map(|touch| touch.after_runs);
            Some((fact.name.clone(), writes.collect()))
        };
        self.watched_writes.get_or_init(|| {
            self.context
                .policy
                .facts
                .iter()
                .filter_map(of_fact)
                .collect()
        })
    }
}

impl Files for CallFiles<'_> {
    fn reach(&self, touch: &Touch, guards: &[Guard], skips: &mut Skips) -> Vec<Option<Found>> {
        let is_at_stake = |file: &Path, touch: &Touch| self.gate.secrets.is_at_stake(file, touch);
        paths::reach(
            &self.gate.files,
            touch,
            guards,
            skips,
            self.context.deadline,
            &is_at_stake,
        )
    }

    fn own_files(&self, touch: &Touch) -> Option<&Patterns> {
        // A search of the home folder is not aimed at the ledger, and finds no text in a database.
        let is_aimed = touch.access == Access::Write
            || matches!(touch.extent, Extent::File)
            || !touch.path.is_dir();
        // git may change the gate's own files, since the session keeps its policy and its hooks.
        if touch.is_git_move {
            return None;
        } else if paths::clears_packages(touch, &self.effects) {
            return Some(self.gate.files.unremovable());
        }
        is_aimed.then(|| self.gate.files.own_files(touch.access))
    }

    fn watched_writes(&self, fact: &Fact) -> &[usize] {
        self.all_watched_writes()
            .get(fact.name.as_str())
            .map_or(&[], Vec::as_slice)
    }

    fn tree(&self, folder: Option<&Path>) -> String {
        let project = self.context.project;
        let checkout = |folder: &Path| {
            project
                .checkout_of(&pathname::real(folder))
                .map(pathname::real)
        };
        let tree = folder.and_then(checkout).or_else(|| checkout(&self.cwd));
        let other = tree.filter(|tree| *tree != project.real_root.clone());
        other.unwrap_or_default().to_string_lossy().into_owned()
    }

    fn snapshot(&self, fact: &Fact, tree: &str, earlier: Option<&str>) -> Result<String> {
        let method = Method::of(earlier);
        let key = (fact.name.clone(), tree.to_owned(), method);
        if let Some(digest) = self.digests.borrow().get(&key) {
            return Ok(digest.clone());
        }
        let (gate, context) = (self.gate, self.context);
        let (checkout, simulated) = (
            context.project.root.join(tree),
            gate.simulated_writes.get(&fact.name),
        );
        let digest = watched::digest(
            &gate.files,
            fact,
            &checkout,
            method,
            simulated,
            context.deadline,
        )?;
        self.digests.borrow_mut().insert(key, digest.clone());
        Ok(digest)
    }

    fn names(&self, path: &Path, follows: bool) -> [String; 2] {
        let inside = |path: &Path| {
            let rest = path
                .strip_prefix(self.context.project.checkout_of(path)?)
                .ok()?;
            Some(match rest.file_name() {
                Some(_) => rest
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/"),
                None => ".".to_owned(),
            })
        };
        let real = match (follows, path.parent(), path.file_name()) {
            (false, Some(folder), Some(name)) => pathname::real(folder).join(name),
            _ => pathname::real(path),
        };
        let resolved = inside(&real).unwrap_or_else(|| pathname::portable(&real));
        [
            inside(&pathname::tidy(path)).unwrap_or_else(|| resolved.clone()),
            resolved,
        ]
    }

    fn folders(&self, folders: &[PathBuf]) -> Vec<String> {
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| pathname::real(folder))
            .collect();
        let root = &self.context.project.root;
        let wholes = [(".", Some(root.clone())), ("~", std::env::home_dir())];
        let wholes = wholes.into_iter().filter_map(|(name, whole)| {
            let whole = pathname::real(&whole?);
            let is_held = folders.iter().any(|folder| whole.starts_with(folder));
            is_held.then(|| name.to_owned())
        });
        let root = pathname::real(root);
        let parts = folders.iter().filter(|folder| **folder != root);
        let parts =
            parts.map(|folder| pathname::portable(folder.strip_prefix(&root).unwrap_or(folder)));
        wholes.chain(parts).collect()
    }

    fn added_text(&self) -> String {
        added::lines(self.context.event, &self.effects)
    }

    fn is_elsewhere(&self, folder: &Path) -> bool {
        let folder = pathname::real(folder);
        folder.is_dir() && self.context.project.checkout_of(&folder).is_none()
    }
}
