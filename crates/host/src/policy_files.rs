//! Reading a policy's files: the project's, those that it extends, and the user's and the system's.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::{self, Files, Layer, Parts, Policy, Problem, Source};
use hookgate_core::text;

use crate::project::Project;
use crate::{pathname, variable};

const MAX_POLICY_BYTES: u64 = 1 << 20;

/// The disk, except for these texts, which hold in place of their files.
struct Disk<'a>(&'a [Source]);

const DISK: Disk = Disk(&[]);

impl Disk<'_> {
    fn kept(&self, file: &Path) -> Option<&Source> {
        self.0.iter().find(|kept| Path::new(&kept.name) == file)
    }

    /// The project's own file, if it has one, and those of the other layers that exist.
    fn parts(&self, own: Option<&Path>, layers: &[(Layer, PathBuf)]) -> Result<Parts<'_>> {
        let mut parts = Parts::new(self);
        if let Some(file) = own {
            parts.add(Layer::Project, self.read(file)?);
        }
        for (layer, file) in layers {
            // A dangling link counts, so that it is reported.
            if self.kept(file).is_some() || file.symlink_metadata().is_ok() {
                parts.add(*layer, self.read(file)?);
            }
        }
        Ok(parts)
    }
}

impl Files for Disk<'_> {
    fn read(&self, file: &Path) -> Result<Source> {
        self.kept(file).cloned().map_or_else(|| read(file), Ok)
    }

    fn resolve(&self, name: &str, by: &Path) -> PathBuf {
        let folder = std::path::absolute(by)
            .ok()
            .and_then(|by| Some(pathname::real(by.parent()?)));
        pathname::tidy(&pathname::absolute(name, &folder.unwrap_or_default()))
    }

    fn is_same(&self, a: &Path, b: &Path) -> bool {
        pathname::real(a) == pathname::real(b)
    }
}

pub fn read(file: &Path) -> Result<Source> {
    let (name, bytes) = (file.display().to_string(), bytes_of(file)?);
    // The encoding is not guessed, since a pattern with a wrong letter would silently match nothing.
    let text = text::decode_strictly(&bytes)
        .ok_or_else(|| anyhow!("{name} is not UTF-8 text. Save it as UTF-8."))?;
    Ok(Source::new(name, &text))
}

fn bytes_of(file: &Path) -> Result<Vec<u8>> {
    let name = file.display();
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(file)
        .and_then(|opened| opened.take(MAX_POLICY_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            anyhow!("{name} cannot be read: {error}. Restore it, or check its permissions.")
        })?;
    ensure!(
        bytes.len() as u64 <= MAX_POLICY_BYTES,
        "{name} is larger than 1 MiB. Shorten it."
    );
    Ok(bytes)
}

/// The places of the user's and the system's policies, whether or not those exist.
fn places() -> Vec<(Layer, PathBuf)> {
    let (user, system) = if cfg!(windows) {
        (variable("APPDATA"), variable("ProgramData"))
    } else {
        let chosen = variable("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
        let system = match cfg!(target_os = "macos") {
            true => "/Library/Application Support",
            false => "/etc",
        };
        let usual = || Some(std::env::home_dir()?.join(".config"));
        (chosen.or_else(usual), Some(system.into()))
    };
    let place = |(layer, folder): (Layer, Option<PathBuf>)| {
        Some((layer, folder?.join("hookgate/policy.toml")))
    };
    [(Layer::User, user), (Layer::System, system)]
        .into_iter()
        .filter_map(place)
        .collect()
}

/// The paths of the user's and the system's policies, whether or not those exist.
pub fn other_layers() -> impl Iterator<Item = PathBuf> {
    places().into_iter().map(|(_, file)| file)
}

pub fn has_other_layers() -> bool {
    other_layers().any(|file| file.symlink_metadata().is_ok())
}

/// Loads one file and what it extends, without the user's and the system's policies.
pub fn alone(source: Source, root: &Path) -> Result<Policy> {
    let mut parts = Parts::new(&DISK);
    parts.add(Layer::Project, source);
    with_lists(policy::load(parts)?, root)
}

/// The project's policy, if it has one, with the user's and the system's. `kept` holds in place of those files.
pub fn in_force(project: &Project, kept: &[Source]) -> Result<Policy> {
    let (file, disk) = (project.policy_file(), Disk(kept));
    let has_own = kept
        .first()
        .is_some_and(|first| Path::new(&first.name) == file)
        || Project::has_policy(&project.root);
    let parts = disk.parts(has_own.then_some(&file), &places())?;
    with_lists(policy::load(parts)?, &project.root)
}

/// Reads the files that `match_from` names in this project. A rule that is left with no pattern is dropped.
fn with_lists(mut policy: Policy, root: &Path) -> Result<Policy> {
    for rule in &mut policy.paths {
        // The patterns of each file go before those of the later ones.
        for file in rule
            .match_from
            .iter()
            .rev()
            .map(|name| pathname::absolute(name, root))
        {
            if file.symlink_metadata().is_ok() {
                rule.patterns.add_listed(&text::decode(&bytes_of(&file)?));
                policy.lists.push(file);
            }
        }
    }
    policy.paths.retain(|rule| !rule.patterns.is_empty());
    Ok(policy)
}

/// The ledger that this policy names, even if the policy is broken.
pub fn ledger_name(file: &Path) -> Option<String> {
    policy::ledger_name(&read(file).ok()?, DISK.parts(Some(file), &[]).ok())
}

/// Reads the policy in force, and finds everything that is wrong with it.
pub fn check(file: &Path) -> Result<(Policy, Vec<Problem>)> {
    let root = std::path::absolute(file)?
        .ancestors()
        .nth(2)
        .map(Path::to_owned);
    let folders = root.into_iter().chain(std::env::home_dir());
    let folders = Vec::from_iter(folders.map(|folder| pathname::portable(&folder)));
    Ok(policy::check(parts_to_check(file)?, &folders))
}

pub fn listing(file: &Path) -> Result<String> {
    parts_to_check(file).map(policy::listing)
}

/// The file to check may itself be the user's or the system's policy, and must not be read twice.
fn parts_to_check(file: &Path) -> Result<Parts<'static>> {
    let (mut places, real) = (places(), pathname::real(&std::path::absolute(file)?));
    places.retain(|(_, place)| pathname::real(place) != real);
    DISK.parts(Some(file), &places)
}
