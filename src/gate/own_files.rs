//! The files that are guarded without being listed.

use std::path::PathBuf;

use crate::agents::{self, Agent};
use crate::model::text::among;
use crate::policy::{self, Patterns, Policy};
use crate::sys::pathname;
use crate::sys::project::{self, LAUNCHER, POLICY, Project};

/// Where the launcher looks before PATH: a file planted there would run as the gate.
const LOCAL_BINARIES: &[&str] = &["node_modules/@hookgate", ".venv/bin/hookgate"];

/// Endings of files that a program reads or writes, and does not run.
const DATA: &str = "json jsonl ndjson log txt csv md out db";

pub fn unreadable() -> Patterns {
    with_link_targets(&[], project::state_home().into_iter().collect())
}

pub fn unwritable(agent: &dyn Agent, policy: &Policy, project: &Project) -> Patterns {
    let settings = agents::ALL
        .iter()
        .flat_map(|agent| agent.files_in_project().iter().copied());
    let own: Vec<&str> = [POLICY, LAUNCHER].into_iter().chain(settings).collect();
    // A policy between the session's folder and the root would take the root's place.
    let (root, start) = (
        project.root.as_path(),
        agent.session_folder().unwrap_or_default(),
    );
    let nearer = start
        .ancestors()
        .take_while(|folder| folder.starts_with(root) && *folder != root);
    let mut files: Vec<PathBuf> = project::state_home().into_iter().collect();
    files.extend(
        nearer
            .chain([root])
            .flat_map(|folder| own.iter().map(|file| folder.join(file))),
    );
    files.extend(agents::ALL.iter().flat_map(|agent| agent.files_elsewhere()));
    files.extend(
        std::env::current_exe()
            .into_iter()
            .chain(crate::ledger::relay_program()),
    );
    files.extend(
        std::env::args_os()
            .next()
            .map(PathBuf::from)
            .filter(|called| called.is_absolute()),
    );
    files.extend(named_by(policy, project));
    with_link_targets(&[&own, LOCAL_BINARIES].concat(), files)
}

pub fn launcher(project: &Project) -> Patterns {
    with_link_targets(&[], vec![project.root.join(LAUNCHER)])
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
        .chain(policy::other_layers());
    files.chain(scripts(policy, project)).collect()
}

/// What `notify` and `on_decision` run, with the user's credentials and no gate: each program that is named by its
/// path, and each file that is given to one, unless that is data.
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
                        .is_none_or(|end| !among(DATA, &end.to_string_lossy()))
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
    let mut names = pathname::all_real(&files);
    names.extend(files);
    names.sort();
    names.dedup();
    Patterns::literal(from_root, names.iter().map(|file| pathname::portable(file)))
}
