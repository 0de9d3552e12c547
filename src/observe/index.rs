//! Which protected files exist. A folder is listed again only when its stamp has changed.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::model::text::{self, among};
use crate::policy::{Anchors, Only, PathRule, Policy};
use crate::sys::project::Project;
use crate::sys::{Deadline, pathname, store};

/// Tools fill these, and no rule is meant for what is in them unless it names a path there.
const SKIPPED: &str = ".git node_modules __pycache__ site-packages";
/// A folder with one of these is a cache or a virtual environment.
const SKIP_MARKS: &str = "CACHEDIR.TAG pyvenv.cfg";
/// The next walk goes on where this time ran out.
const TIMEOUT: Duration = Duration::from_secs(1);
/// With no more folders than this, looking at all of them costs next to nothing.
const FEW_FOLDERS: usize = 32;

/// What the policy asks for one file.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Guards(u8);

impl Guards {
    const HIDDEN: u8 = 1;
    const SECRET: u8 = 2;
    const WATCHED: u8 = 4;
    const HIDDEN_IF_TRACKED: u8 = 8;
    pub const WATCHED_SECRET: Self = Self(Self::WATCHED | Self::SECRET);

    fn of(rule: &PathRule) -> u8 {
        u8::from(rule.hides()) * Self::HIDDEN
            + u8::from(rule.guards_content()) * Self::SECRET
            + u8::from(rule.is_watched()) * Self::WATCHED
            + u8::from(rule.hides() && rule.only != Some(Only::Untracked)) * Self::HIDDEN_IF_TRACKED
    }

    fn is_hidden(self) -> bool {
        self.0 & Self::HIDDEN != 0
    }

    /// If not, what `HEAD` has in the file is no secret.
    pub fn is_hidden_if_tracked(self) -> bool {
        self.0 & Self::HIDDEN_IF_TRACKED != 0
    }

    pub fn is_secret(self) -> bool {
        self.0 & Self::SECRET != 0
    }

    pub fn is_watched(self) -> bool {
        self.0 & Self::WATCHED != 0
    }
}

#[derive(Default)]
pub struct Found {
    /// Links too, but no folders.
    pub files: Vec<(PathBuf, Guards)>,
    pub ran_out_of_time: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Listing {
    /// `None` if it was too recent to rely on.
    stamp: Option<Stamp>,
    folders: Vec<String>,
    files: Vec<(String, Guards)>,
}

type Listings = BTreeMap<String, Listing>;

/// The protected files of one checkout, and those outside the project.
pub struct Index<'a> {
    policy: &'a Policy,
    project: &'a Project,
    anchors: Anchors,
    checkout: &'a Path,
}

/// The files under `show`. One in a folder that had none is seen only after the next [`Index::refresh`].
pub fn hidden_files(
    policy: &Policy,
    project: &Project,
    deadline: Deadline,
) -> Result<BTreeMap<PathBuf, Guards>> {
    let mut files = BTreeMap::new();
    for checkout in checkouts(project, std::env::current_dir().ok().as_deref()) {
        let found = Index::new(policy, project, &checkout)
            .glance(deadline)
            .files
            .into_iter();
        files.extend(found.filter(|(_, guards)| guards.is_hidden()));
    }
    Ok(files)
}

/// The root, and each other worktree that holds one of these folders.
pub fn checkouts<'p>(
    project: &Project,
    folders: impl IntoIterator<Item = &'p Path>,
) -> Vec<PathBuf> {
    let mut checkouts = vec![project.root.as_path()];
    for folder in folders {
        checkouts.extend(
            project
                .checkout_of(folder)
                .filter(|found| !checkouts.contains(found)),
        );
    }
    let mut checkouts: Vec<PathBuf> = checkouts.into_iter().map(pathname::real).collect();
    checkouts.sort();
    checkouts.dedup();
    checkouts
}

impl<'a> Index<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project, checkout: &'a Path) -> Self {
        Self {
            policy,
            project,
            anchors: Anchors::of(project),
            checkout,
        }
    }

    /// Looks at every folder.
    pub fn refresh(&self, deadline: Deadline) -> Found {
        let cache = self.cache("all");
        let known: Listings = cache.as_deref().and_then(store::read).unwrap_or_default();
        let (found, mut listings, is_changed) = self.walk(known, true, deadline);
        // Without the cache the answers are the same, only slower. An explanation or a replay has no state folder.
        let is_in_use = self.project.state().is_ok_and(|state| state.is_dir());
        if let (Some(all), Some(some), true) = (cache, self.cache("some"), is_changed && is_in_use)
        {
            all.parent()
                .inspect(|folder| store::prune(folder, 30 * store::DAY));
            let _ = store::write(&all, &listings);
            if listings.len() > FEW_FOLDERS {
                let starts = self.starts();
                listings.retain(|folder, listing| {
                    starts.iter().any(|start| start == Path::new(folder))
                        || listing.files.iter().any(|(_, guards)| guards.is_hidden())
                });
            }
            for listing in listings.values_mut() {
                listing.files.retain(|(_, guards)| guards.is_hidden());
            }
            let _ = store::write(&some, &listings);
        }
        found
    }

    /// Looks only where hidden files were last time, and where the patterns start.
    fn glance(&self, deadline: Deadline) -> Found {
        match self.cache("some").as_deref().and_then(store::read) {
            Some(known) => self.walk(known, false, deadline).0,
            None => self.refresh(deadline),
        }
    }

    fn cache(&self, part: &str) -> Option<PathBuf> {
        let key = text::digest(format!(
            "{:?}{}",
            self.checkout,
            self.policy.sources.digest()
        ));
        Some(
            self.project
                .state()
                .ok()?
                .join(format!("index/{}-{part}", &key[..16])),
        )
    }

    fn rules(&self) -> impl Iterator<Item = &PathRule> {
        self.policy
            .paths
            .iter()
            .filter(|rule| rule.hides() || rule.is_watched())
    }

    fn starts(&self) -> Vec<PathBuf> {
        let mut starts: Vec<PathBuf> = self
            .rules()
            .flat_map(|rule| rule.patterns.starts(self.checkout))
            .collect();
        // Such as `//**`, which is watched only in the project.
        let is_above = |start: &PathBuf| self.checkout.starts_with(start);
        starts.extend(
            starts
                .iter()
                .any(is_above)
                .then(|| self.checkout.to_owned()),
        );
        starts.retain(|start| start == self.checkout || !is_skipped(start));
        starts.sort();
        starts.dedup();
        starts
    }

    /// Also gives the listings, and whether they differ from those known.
    fn walk(
        &self,
        mut known: Listings,
        is_thorough: bool,
        deadline: Deadline,
    ) -> (Found, Listings, bool) {
        let deadline = Deadline::after(deadline.left().min(TIMEOUT));
        let (mut found, mut listings) = (Found::default(), Listings::new());
        let mut is_changed = known.is_empty();
        let (mut ahead, files): (VecDeque<PathBuf>, _) = (self.starts().into_iter())
            .filter(|start| Stamp::of(start).is_some())
            .partition(|start| start.is_dir());
        found.files.extend(
            files
                .into_iter()
                .filter_map(|file| self.guards(&file, false).map(|guards| (file, guards))),
        );
        ahead.extend(known.keys().filter(|_| !is_thorough).map(PathBuf::from));

        while let Some(folder) = ahead.pop_front() {
            let name = folder.to_string_lossy().into_owned();
            if deadline.is_over() {
                found.ran_out_of_time = true;
                listings.append(&mut known);
                break;
            } else if listings.contains_key(&name) {
                continue;
            }
            let (mut listing, stamp) = (
                known.remove(&name).unwrap_or_default(),
                Stamp::of_target(&folder),
            );
            let mut earlier = None;
            if stamp.is_none() || listing.stamp != stamp {
                earlier = Some(std::mem::replace(&mut listing, self.list(&folder, stamp)).folders);
                is_changed = true;
            }
            let is_new = |name: &String| {
                earlier
                    .as_ref()
                    .is_some_and(|old| old.binary_search(name).is_err())
            };
            let below = listing
                .folders
                .iter()
                .filter(|name| is_thorough || is_new(name));
            ahead.extend(below.map(|name| folder.join(name)));
            found.files.extend(
                listing
                    .files
                    .iter()
                    .map(|(name, guards)| (folder.join(name), *guards)),
            );
            listings.insert(name, listing);
        }
        (found, listings, is_changed)
    }

    fn list(&self, folder: &Path, stamp: Option<Stamp>) -> Listing {
        let mut listing = Listing {
            stamp: stamp.filter(|stamp| !stamp.is_recent()),
            ..Listing::default()
        };
        let is_top = folder == self.checkout;
        let is_too_wide = !is_top
            && (self.checkout.starts_with(folder)
                || std::env::home_dir().is_some_and(|home| home == folder));
        let is_link = || fs::read_link(folder).is_ok();
        for entry in store::entries(folder) {
            let (Ok(name), Ok(kind), path) = (
                entry.file_name().into_string(),
                entry.file_type(),
                entry.path(),
            ) else {
                continue;
            };
            if !is_top && among(SKIP_MARKS, &name) {
                return Listing {
                    stamp: listing.stamp,
                    ..Listing::default()
                };
            }
            // Only a link that a pattern names is followed, so no walk goes round in a circle.
            let is_named_link = kind.is_symlink()
                && path.is_dir()
                && self.guards(&path, true).is_some()
                && self.guards(folder, true).is_none()
                && !is_link();
            if !kind.is_dir() && !is_named_link {
                listing
                    .files
                    .extend(self.guards(&path, false).map(|guards| (name, guards)));
            } else if !is_too_wide && !is_skipped(&path) && !self.project.checkouts.contains(&path)
            {
                listing.folders.push(name);
            }
        }
        listing.folders.sort();
        listing
    }

    fn guards(&self, path: &Path, is_folder: bool) -> Option<Guards> {
        let located = self.anchors.locate(path, is_folder);
        let rules = self.policy.paths.iter();
        let matched = rules.filter(|rule| rule.patterns.matches(&located, &self.anchors));
        Some(Guards(
            matched.fold(0, |guards, rule| guards | Guards::of(rule)),
        ))
        .filter(|guards| guards.is_hidden() || guards.is_watched())
    }
}

fn is_skipped(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| among(SKIPPED, &name.to_string_lossy()))
}
