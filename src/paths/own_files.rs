//! The files that are guarded without being listed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hookgate_core::policy::{Patterns, Policy};
use hookgate_core::{Access, Effects, Extent, Touch};
use hookgate_host::project::{self, LAUNCHER, POLICY, POWERSHELL_LAUNCHER, Project};
use hookgate_host::{git, pathname, policy_files};

use crate::clients::{self, Client};

/// The launcher looks in these folders before PATH, so a file planted there would run as the gate.
const PACKAGES: &[&str] = &[
    "node_modules/@hookgate",
    "node_modules/hookgate",
    ".yarn/unplugged/@hookgate-*",
];
const VIRTUAL_ENVIRONMENT: &str = if cfg!(windows) {
    ".venv/Scripts/hookgate.exe"
} else {
    ".venv/bin/hookgate"
};

/// Endings of files that a program reads or writes, and does not run.
const DATA: &[&str] = &[
    "json", "jsonl", "ndjson", "log", "txt", "csv", "md", "out", "db",
];

pub fn unreadable() -> Patterns {
    with_link_targets(&[], project::state_home().into_iter().collect())
}

pub fn unwritable(client: &dyn Client, policy: &Policy, project: &Project) -> Patterns {
    guarded(client, policy, project, PACKAGES, binaries())
}

/// The unwritable files, without what a package manager would put back.
pub fn unremovable(client: &dyn Client, policy: &Policy, project: &Project) -> Patterns {
    let is_package = |binary: &PathBuf| {
        let is_ours = |top: &Path| {
            project
                .checkouts
                .iter()
                .any(|checkout| checkout.starts_with(top))
        };
        binary.iter().any(|name| name == "node_modules")
            && git::top(binary).map_or(project.checkout_of(binary).is_some(), is_ours)
    };
    let mut binaries = binaries();
    binaries.retain(|binary| !is_package(binary));
    guarded(client, policy, project, &[], binaries)
}

/// Whether the touch removes packages wholesale, and is not aimed at hookgate's own.
pub fn clears_packages(touch: &Touch, effects: &Effects) -> bool {
    let is_removal = match touch.extent {
        Extent::Tree(_) => touch.path.is_dir(),
        _ => !touch.may_create && !touch.follows,
    };
    let is_ours = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == "hookgate" || name.starts_with("@hookgate")
    };
    // `rm -rf node_modules/*` names hookgate's package too, but among its neighbours.
    let takes_neighbour = || {
        let mut others = effects.touches.iter().map(|other| other.path.as_path());
        others.any(|other| other.parent() == touch.path.parent() && !is_ours(other))
    };
    let is_inside = |folder: &Path| folder.file_name().is_some_and(|name| name == "@hookgate");
    touch.access == Access::Write
        && is_removal
        && !touch.path.ancestors().skip(1).any(is_inside)
        && (!is_ours(&touch.path) || takes_neighbour())
}

/// This executable under each name that it has, and the one that it starts to reach a shared ledger.
fn binaries() -> Vec<PathBuf> {
    let called = std::env::args_os().next().map(PathBuf::from);
    std::env::current_exe()
        .into_iter()
        .chain(hookgate_ledger::relay::program())
        .chain(called.filter(|called| called.is_absolute()))
        .collect()
}

fn guarded(
    client: &dyn Client,
    policy: &Policy,
    project: &Project,
    packages: &[&str],
    binaries: Vec<PathBuf>,
) -> Patterns {
    let settings = clients::ALL
        .iter()
        .flat_map(|client| client.files_in_project().iter().copied());
    let own: Vec<&str> = [POLICY, LAUNCHER, POWERSHELL_LAUNCHER]
        .into_iter()
        .chain(settings)
        .collect();
    // A policy between the session's folder and the root would take the root's place.
    let (root, start) = (
        project.root.as_path(),
        client.session_folder().unwrap_or_default(),
    );
    let nearer = start
        .ancestors()
        .take_while(|folder| folder.starts_with(root) && *folder != root);
    let mut files: Vec<PathBuf> = project::state_home().into_iter().collect();
    files.extend(
        nearer
            // Inline wiring lets a session run outside the root, where it still loads its own folder's settings.
            .chain(Some(start.as_path()).filter(|start| start.is_absolute()))
            .chain([root])
            .flat_map(|folder| own.iter().map(|file| folder.join(file))),
    );
    files.extend(
        clients::ALL
            .iter()
            .flat_map(|client| client.files_elsewhere()),
    );
    files.extend(binaries);
    files.extend(named_by(policy, project));
    with_link_targets(&[&own, packages, &[VIRTUAL_ENVIRONMENT]].concat(), files)
}

/// The files that the policy is or could be made of, and its scripts.
pub fn named_by(policy: &Policy, project: &Project) -> Vec<PathBuf> {
    let own = project.policy_file();
    let files = policy
        .sources
        .files()
        .map(|file| pathname::absolute(&file.name, &project.root));
    let files = files
        .filter(|file| *file != own)
        .chain(policy_files::other_layers());
    files
        .chain(policy.lists.iter().cloned())
        .chain(scripts(policy, project))
        .collect()
}

/// The scripts of `notify` and `on_decision`, which run with the user's credentials and no gate. They are each program
/// that is named by its path, and each file that is given to a program, unless that file is data.
fn scripts(policy: &Policy, project: &Project) -> Vec<PathBuf> {
    let mut scripts = Vec::new();
    for words in policy
        .approvals
        .notify
        .iter()
        .chain(&policy.approvals.on_decision)
    {
        let commands: Vec<Vec<&str>> = match words.as_slice() {
            [line] if !project.root.join(line).is_file() => line
                .split(['|', ';', '&', '\n'])
                .map(|command| {
                    command
                        .split(['>', '<'])
                        .next()
                        .unwrap_or("")
                        .split_whitespace()
                        .collect()
                })
                .collect(),
            words => vec![words.iter().map(String::as_str).collect()],
        };
        for command in commands {
            let paths = command
                .iter()
                .map(|word| pathname::absolute(word.trim_matches(['"', '\'']), &project.root));
            let is_script = |(at, path): &(usize, PathBuf)| {
                path.is_file() || (*at == 0 && command[0].contains('/'))
            };
            let found: Vec<_> = paths.enumerate().filter(is_script).collect();
            let is_given = |(at, path): &(usize, PathBuf)| {
                *at == 0
                    || path
                        .extension()
                        .is_none_or(|end| !DATA.iter().any(|data| end == *data))
            };
            scripts.extend(
                found
                    .into_iter()
                    .filter(is_given)
                    .map(|(_, path)| pathname::tidy(&path)),
            );
        }
    }
    scripts
}

fn with_link_targets(from_root: &[&str], files: Vec<PathBuf>) -> Patterns {
    let targets = pathname::all_real(&files);
    let names = BTreeSet::from_iter(
        files
            .iter()
            .chain(&targets)
            .map(|file| pathname::portable(file)),
    );
    Patterns::literal(from_root, names.into_iter())
}
