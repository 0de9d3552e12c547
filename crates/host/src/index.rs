//! Which protected files exist. A folder is listed again only when its stamp has changed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_core::policy::{Anchors, Only, PathRule, Policy, Prefixes};
use hookgate_core::text;
use ignore::{IncrementalIgnore, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::stamp::{self, Stamp};
use crate::name_parts::NameParts;
use crate::project::Project;
use crate::{Deadline, pathname, store};

/// Tools fill these folders. No rule is meant for what is in one, unless the rule names a path there.
const SKIPPED: [&str; 4] = [".git", "node_modules", "__pycache__", "site-packages"];
/// A folder with one of these is a cache or a virtual environment.
const MARKER_FILES: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// How many names are read in a tree that git ignores, or that lies outside the project.
pub const MAX_NAMES: usize = 5000;

/// With no more folders than this, looking at all of them costs next to nothing.
const FEW_FOLDERS: usize = 32;

/// What the policy asks for one file.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Protection(u8);

impl Protection {
    const HIDDEN: u8 = 1;
    const SECRET: u8 = 2;
    const WATCHED: u8 = 4;
    const HIDDEN_IF_TRACKED: u8 = 8;
    const HIDES_VALUES: u8 = 16;

    fn of(rule: &PathRule) -> u8 {
        let holds_if_tracked = rule.hides_values() && rule.only != Some(Only::Untracked);
        u8::from(rule.hides()) * Self::HIDDEN
            + u8::from(rule.guards_content()) * Self::SECRET
            + u8::from(rule.is_watched()) * Self::WATCHED
            + u8::from(holds_if_tracked) * Self::HIDDEN_IF_TRACKED
            + u8::from(rule.hides_values()) * Self::HIDES_VALUES
    }

    /// Whether a rule lists the file under `show`.
    pub fn is_hidden(self) -> bool {
        self.0 & Self::HIDDEN != 0
    }

    /// Whether a rule lists the file under `show` or `values`.
    pub fn hides_values(self) -> bool {
        self.0 & Self::HIDES_VALUES != 0
    }

    /// Whether the file's values are hidden even if git tracks it. If not, what `HEAD` has in the file is no secret.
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
    /// The protected files and links. Folders are left out.
    pub files: Vec<(PathBuf, Protection)>,
    /// Every folder that was listed.
    folders: Vec<PathBuf>,
    /// The ignored folders that hold more than [`MAX_NAMES`] names.
    pub too_large: Vec<PathBuf>,
    pub ran_out_of_time: bool,
    started: i64,
    /// The stamps of the listed folders. One that was too recent to rely on is `None`.
    stamps: Vec<Option<Stamp>>,
}

/// What is remembered of a walk, so that new files can be found without another.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Search {
    started: i64,
    /// The folders in which a new file is most likely.
    folders: BTreeSet<PathBuf>,
    /// Whether any walk has reached the end.
    pub has_ended: bool,
}

impl Search {
    pub fn update(&mut self, found: &Found, is_wanted: fn(Protection) -> bool) {
        let wanted = found
            .files
            .iter()
            .filter(|(_, protection)| is_wanted(*protection));
        self.folders = match found.folders.len() {
            ..=FEW_FOLDERS => found.folders.iter().cloned().collect(),
            _ => wanted
                .filter_map(|(file, _)| file.parent().map(Path::to_owned))
                .collect(),
        };
        // While no folder has changed, the earlier time serves as well. Keeping it saves storing the search again.
        let is_newer =
            |stamp: &Option<Stamp>| stamp.is_none_or(|stamp| stamp.may_be_after(self.started));
        if found.stamps.iter().any(is_newer) {
            self.started = found.started;
        }
        self.has_ended |= !found.ran_out_of_time;
    }

    /// The files that patterns name outright, and those in each likely folder that has changed since the walk.
    pub fn look(&self, index: &Index) -> Vec<(PathBuf, Protection)> {
        let (starts, mut files) = index.starts();
        let folders = BTreeSet::from_iter(starts.into_iter().chain(self.folders.iter().cloned()));
        if self.started > 0 {
            files.extend(
                index
                    .changed_since(self.started, Vec::from_iter(folders), usize::MAX)
                    .files,
            );
        }
        files
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Listing {
    /// `None` if the folder had changed too recently for its stamp to be relied on.
    stamp: Option<Stamp>,
    names: usize,
    /// The name of each subfolder, and whether git ignores it.
    folders: Vec<(String, bool)>,
    files: Vec<(String, Protection)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    listings: BTreeMap<String, Listing>,
    /// If a walk ran out of time, the next takes its listings unchecked, and so gets further however slow the disk is.
    ran_out_of_time: bool,
}

/// The protected files of one checkout, and those outside the project.
pub struct Index<'a> {
    policy: &'a Policy,
    project: &'a Project,
    anchors: &'a Anchors,
    pub checkout: &'a Path,
    prefixes: OnceCell<Prefixes>,
    names: OnceCell<Option<NameParts>>,
    ignored: OnceCell<RefCell<Option<IncrementalIgnore>>>,
}

/// The root, and each other worktree that holds one of these folders.
pub fn checkouts<'p>(
    project: &Project,
    folders: impl IntoIterator<Item = &'p Path>,
) -> Vec<PathBuf> {
    let others = folders
        .into_iter()
        .filter_map(|folder| project.checkout_of(folder));
    let others: BTreeSet<&Path> = others.filter(|other| *other != project.root).collect();
    let real = others
        .into_iter()
        .map(pathname::real)
        .chain([project.real_root.clone()]);
    BTreeSet::from_iter(real).into_iter().collect()
}

impl<'a> Index<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project, checkout: &'a Path) -> Self {
        Self {
            policy,
            project,
            anchors: project.anchors(),
            checkout,
            prefixes: OnceCell::new(),
            names: OnceCell::new(),
            ignored: OnceCell::new(),
        }
    }

    /// Looks at every folder, starting with those that git does not ignore.
    pub fn refresh(&self, deadline: Deadline) -> Found {
        let file = self.cache_file();
        let mut old: Cache = file.as_deref().and_then(store::read).unwrap_or_default();
        let (mut new, mut is_changed) = (Cache::default(), old.ran_out_of_time);
        let (starts, files) = self.starts();
        let mut found = Found {
            files,
            started: stamp::now(),
            ..Found::default()
        };
        let mut trees = VecDeque::from([(starts, usize::MAX)]);
        while let Some((tops, mut names_left)) = trees.pop_front() {
            let (is_ignored, mut ahead) = (names_left != usize::MAX, VecDeque::from(tops.clone()));
            while let Some(folder) = ahead.pop_front() {
                let name = folder.to_string_lossy().into_owned();
                found.ran_out_of_time |= deadline.is_over();
                if new.listings.contains_key(&name) {
                    continue;
                }
                let is_current = |listing: &Listing| {
                    old.ran_out_of_time
                        || found.ran_out_of_time
                        || (listing.stamp.is_some() && listing.stamp == Stamp::of_target(&folder))
                };
                let listing = match old.listings.remove(&name).filter(is_current) {
                    Some(listing) => listing,
                    None if found.ran_out_of_time => continue,
                    None => {
                        is_changed = true;
                        self.list(&folder, names_left, !is_ignored)
                    }
                };
                let below = listing.folders.iter();
                for (name, is_ignored) in below.filter(|_| !self.is_too_wide(&folder)) {
                    match is_ignored {
                        true => trees.push_back((vec![folder.join(name)], MAX_NAMES)),
                        false => ahead.push_back(folder.join(name)),
                    }
                }
                names_left = names_left.saturating_sub(listing.names);
                found.add(folder, &listing);
                new.listings.insert(name, listing);
                if names_left == 0 {
                    found.too_large.extend(tops);
                    break;
                }
            }
        }
        new.ran_out_of_time = found.ran_out_of_time;
        // Without the cache the answers are the same, only slower. An explanation or a replay has no state folder.
        let is_in_use = self.project.state().is_ok_and(|state| state.is_dir());
        if let Some(file) = file.filter(|_| is_changed && is_in_use) {
            file.parent()
                .inspect(|folder| store::prune(folder, 30 * store::DAY));
            let _ = store::overwrite(&file, &new);
        }
        found
    }

    /// Lists those of the folders that have changed since this time, and likewise this many levels below them.
    pub fn changed_since(&self, time: i64, folders: Vec<PathBuf>, levels: usize) -> Found {
        let (mut found, mut names_left) = (Found::default(), MAX_NAMES);
        let mut ahead: VecDeque<_> = folders.into_iter().map(|folder| (folder, 0)).collect();
        while let Some((folder, level)) = ahead.pop_front() {
            if (level == 0 || names_left > 0)
                && Stamp::of_target(&folder).is_some_and(|stamp| stamp.may_be_after(time))
            {
                let listing = self.list(&folder, 4 * MAX_NAMES, false);
                names_left = names_left.saturating_sub(listing.names);
                let is_entered = level < levels && (time == 0 || !self.is_too_wide(&folder));
                let below = listing.folders.iter().filter(|_| is_entered);
                ahead.extend(below.map(|(name, _)| (folder.join(name), level + 1)));
                found.add(folder, &listing);
            }
        }
        found
    }

    fn cache_file(&self) -> Option<PathBuf> {
        let policy = self.policy.sources.digest();
        let key = text::digest(format!("{:?}{policy}", self.checkout));
        Some(self.project.state().ok()?.join("index").join(&key[..16]))
    }

    fn rules(&self) -> impl Iterator<Item = &PathRule> {
        let rules = self.policy.paths.iter();
        rules.filter(|rule| rule.hides_values() || rule.is_watched())
    }

    /// The folders in which patterns start, and the files that they name outright.
    fn starts(&self) -> (Vec<PathBuf>, Vec<(PathBuf, Protection)>) {
        let mut starts = pathname::starts(self.rules().map(|rule| &rule.patterns), self.checkout);
        // A pattern that starts above the checkout, such as `//**`, is watched only in the project.
        if starts.iter().any(|start| self.checkout.starts_with(start)) {
            starts.insert(self.checkout.to_owned());
        }
        let (folders, files): (_, Vec<_>) = (starts.into_iter())
            .filter(|start| start == self.checkout || !is_skipped(start))
            .partition(|start| start.is_dir());
        let guarded = |file: PathBuf| {
            self.protection(&file, false)
                .map(|protection| (file, protection))
        };
        (folders, files.into_iter().filter_map(guarded).collect())
    }

    fn is_too_wide(&self, folder: &Path) -> bool {
        folder != self.checkout
            && (self.checkout.starts_with(folder)
                || std::env::home_dir().is_some_and(|home| home == folder))
    }

    fn list(&self, folder: &Path, max_names: usize, marks_ignored: bool) -> Listing {
        let mut listing = Listing {
            stamp: Stamp::of_target(folder).filter(|stamp| !stamp.is_recent()),
            ..Listing::default()
        };
        let may_all_match = self.may_match(&folder.to_string_lossy());
        let is_covered = may_all_match && self.protection(folder, true).is_some();
        for entry in store::entries(folder).take(max_names) {
            listing.names += 1;
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            if folder != self.checkout && MARKER_FILES.contains(&name.as_str()) {
                (listing.names, listing.folders, listing.files) = Default::default();
                break;
            } else if !kind.is_dir() && !may_all_match && !self.may_match(&name) {
                continue;
            }
            let path = entry.path();
            // Only a link that a pattern names is followed, so no walk goes round in a circle.
            let is_named_link = kind.is_symlink()
                && !is_covered
                && path.is_dir()
                && self.protection(&path, true).is_some()
                && fs::read_link(folder).is_err();
            if !kind.is_dir() && !is_named_link {
                let protection = self.protection(&path, false);
                listing
                    .files
                    .extend(protection.map(|protection| (name, protection)));
            } else if self.is_entered(&path) {
                let is_ignored = marks_ignored && self.is_ignored(&path);
                listing.folders.push((name, is_ignored));
            }
        }
        listing.folders.sort();
        listing
    }

    /// If this is false of a file's folder and of its name, no rule is about the file.
    fn may_match(&self, name: &str) -> bool {
        let parts = self.names.get_or_init(|| {
            NameParts::new(self.rules().flat_map(|rule| rule.patterns.parts_of_names()))
        });
        !name.is_ascii() || parts.as_ref().is_none_or(|parts| parts.may_match(name))
    }

    fn is_entered(&self, folder: &Path) -> bool {
        let prefixes = self.prefixes.get_or_init(|| {
            let each = self
                .rules()
                .map(|rule| rule.patterns.prefixes(self.anchors));
            each.fold(Prefixes::default(), Prefixes::join)
        });
        !is_skipped(folder)
            && !self.project.checkouts.iter().any(|other| other == folder)
            && (prefixes.overlaps(folder) || !folder.starts_with(self.checkout))
    }

    /// A folder that a rule covers is searched whole, ignored or not.
    fn is_ignored(&self, folder: &Path) -> bool {
        let matcher = self.ignored.get_or_init(|| {
            let mut builder = WalkBuilder::new(self.checkout);
            builder.hidden(false).ignore(false);
            builder.build_matchers().pop().into()
        });
        let inside = folder.strip_prefix(self.checkout).ok();
        (matcher.borrow_mut().as_mut().zip(inside))
            .is_some_and(|(matcher, inside)| matcher.matched(inside, true).is_ignore())
            && self.protection(folder, true).is_none()
    }

    pub fn protection(&self, path: &Path, is_folder: bool) -> Option<Protection> {
        let located = self.anchors.locate(path, is_folder);
        let rules = self.policy.paths.iter();
        let matched = rules.filter(|rule| rule.patterns.matches(&located, self.anchors));
        let protection =
            Protection(matched.fold(0, |protection, rule| protection | Protection::of(rule)));
        (protection.hides_values() || protection.is_watched()).then_some(protection)
    }
}

impl Found {
    fn add(&mut self, folder: PathBuf, listing: &Listing) {
        self.stamps.push(listing.stamp);
        let files = listing.files.iter();
        self.files
            .extend(files.map(|(name, protection)| (folder.join(name), *protection)));
        self.folders.push(folder);
    }
}

fn is_skipped(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    SKIPPED.iter().any(|skipped| name == *skipped)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy_files;

    /// One pattern without plain text would have every file of every project matched against all the others.
    #[test]
    fn the_default_policy_passes_over_ordinary_names() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("policy.toml");
        fs::write(&file, "version = 1\nextends = ['hookgate:default']").unwrap();
        let policy = policy_files::alone(policy_files::read(&file).unwrap(), root.path()).unwrap();
        let project = Project::at(root.path());
        let index = Index::new(&policy, &project, root.path());
        for ordinary in ["/home/dev/shop/src", "views.py", "index.ts", "README.md"] {
            assert!(!index.may_match(ordinary), "{ordinary}");
        }
        for protected in ["/home/dev/shop/db/migrate", "0001_a.sql", ".env"] {
            assert!(index.may_match(protected), "{protected}");
        }
    }
}
