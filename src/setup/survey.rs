//! What a project holds, and what its policy will stop there.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::Verdict;
use hookgate_core::policy::{Denied, Only, PathRule, Piece, Policy, Terms};
use hookgate_core::text::{self, name_of};
use hookgate_host::project::Project;
use hookgate_host::{Deadline, git};

use crate::format;
use crate::paths::ProjectFiles;
use crate::secrets::Secrets;
use crate::workspace::{self, Workspace};

const MAX_FILES_FOR_FORMATTERS: usize = 5000;
const MAX_NAMED: usize = 3;

/// The formatters that the project clearly wants, each with whether it is installed.
pub fn formatters(root: &Path) -> BTreeSet<(String, bool)> {
    let Ok((project, policy)) = workspace::load(root) else {
        return BTreeSet::new();
    };
    let workspace = Workspace::new(&project, &policy, root);
    let mut kinds = HashSet::new();
    let is_new_kind = |file: &PathBuf| {
        kinds.insert((
            file.parent().map(Path::to_owned),
            file.extension().map(ToOwned::to_owned),
        ))
    };
    let walk = ignore::WalkBuilder::new(root).require_git(false).build();
    walk.flatten()
        .take(MAX_FILES_FOR_FORMATTERS)
        .map(ignore::DirEntry::into_path)
        .filter(is_new_kind)
        .filter_map(|file| format::wanted_formatter(&workspace, &file))
        .collect()
}

pub fn formatter_names(root: &Path) -> Vec<String> {
    let mut names: Vec<String> = formatters(root).into_iter().map(|(name, _)| name).collect();
    names.dedup();
    names
}

/// Lines for a person who has just set the project up.
pub fn summary(policy: &Policy, project: &Project) -> Result<Vec<String>> {
    let deadline = Deadline::for_event();
    let mut found = covered_files(policy, project, deadline)?;
    if deadline.is_over() {
        found.push("(The project is large, so there may be more.)".into());
    }
    let formatters = formatter_names(&project.root).join(", ");
    found.extend((!formatters.is_empty()).then(|| format!("formatters: {formatters}")));
    let checks = Vec::from_iter(policy.checks.iter().map(|check| check.name.as_str())).join(", ");
    found.extend((!checks.is_empty()).then(|| format!("checks: {checks}")));
    found.extend(default_branch(&project.root).map(|name| format!("default branch: {name}")));

    let paths = policy
        .paths
        .iter()
        .map(|path| (&path.terms, what_is_denied(path)));
    let others = policy
        .terms()
        .skip(policy.paths.len())
        .map(|terms| (terms, first_sentence(terms)));
    let entry = |(terms, what): (&Terms, String)| {
        let verdict = if terms.otherwise == Verdict::Approve {
            "hold".into()
        } else {
            name_of(terms.otherwise)
        };
        format!("{verdict:<5} {}: {what}", text::brief(&terms.name))
    };
    let stopped: Vec<String> = paths.chain(others).map(entry).collect();
    let mut lines = Vec::new();
    for (heading, entries) in [("Found:", found), ("From now on:", stopped)] {
        lines.extend((!entries.is_empty()).then(|| heading.to_owned()));
        lines.extend(entries.iter().map(|entry| format!("  {entry}")));
    }
    let unignored = unignored_secrets(policy, project);
    lines.extend(unignored.map(|message| format!("{message} {IGNORE_THEM}")));
    Ok(lines)
}

/// The fix for what [`unignored_secrets`] reports.
pub const IGNORE_THEM: &str = "Add them to .gitignore.";

pub fn unignored_secrets(policy: &Policy, project: &Project) -> Option<String> {
    let files = policy
        .hides()
        .then(|| Secrets::new(policy, project).unignored_files())?;
    (!files.is_empty()).then(|| {
        format!(
            "git does not ignore these secret files, so they could be committed: {}.",
            text::list(&files)
        )
    })
}

/// A line for each path rule that covers files in the project.
fn covered_files(policy: &Policy, project: &Project, deadline: Deadline) -> Result<Vec<String>> {
    let (files, anchors) = (
        ProjectFiles::new(crate::clients::DEFAULT, policy, project),
        project.anchors(),
    );
    // Ignored files are searched too, since secrets are among them. Packages, build output and other checkouts are not.
    let is_foreign = |entry: &ignore::DirEntry| {
        let marks = [".git", "CACHEDIR.TAG", "pyvenv.cfg"];
        matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
            || (entry.file_type().is_some_and(|kind| kind.is_dir())
                && marks.iter().any(|mark| entry.path().join(mark).exists()))
    };
    let walk = ignore::WalkBuilder::new(&project.root)
        .standard_filters(false)
        .filter_entry(move |entry| !is_foreign(entry))
        .build();
    let mut covered = BTreeMap::<&str, Vec<String>>::new();
    for entry in walk.flatten().take_while(|_| !deadline.is_over()) {
        let (file, located) = (entry.path(), anchors.locate(entry.path(), false));
        if policy
            .paths
            .iter()
            .any(|rule| rule.patterns.matches(&located, anchors))
            && file.is_file()
        {
            for rule in files.rules_of(file) {
                covered
                    .entry(&rule.terms.name)
                    .or_default()
                    .push(project.show(file));
            }
        }
    }
    let line = |rule: &PathRule| {
        let mut files = covered.remove(rule.terms.name.as_str())?;
        files.sort();
        let rest = files.split_off(files.len().min(MAX_NAMED)).len();
        let more = if rest == 0 {
            String::new()
        } else {
            format!(" and {rest} more")
        };
        Some(format!(
            "{}: {}{more}",
            text::brief(&rule.terms.name),
            files.join(", ")
        ))
    };
    Ok(policy.paths.iter().filter_map(line).collect())
}

fn default_branch(root: &Path) -> Option<String> {
    let ask = |arguments: &[&str]| {
        let lines = git::at(root, Deadline::for_event()).lines(arguments, &[])?;
        lines.first().map(|line| text::brief(line))
    };
    ask(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
        .and_then(|name| name.strip_prefix("origin/").map(str::to_owned))
        .or_else(|| {
            ask(&[
                "branch",
                "--format=%(refname:short)",
                "--list",
                "main",
                "master",
            ])
        })
}

fn what_is_denied(rule: &PathRule) -> String {
    let verb = |denied: &Denied| match denied {
        Denied::Read => "reading",
        Denied::Show => "showing",
        Denied::Values => "seeing the secrets in",
        Denied::Write => "writing",
        Denied::Create => "creating",
        Denied::Change => "changing",
    };
    let files = match rule.only {
        Some(Only::Committed) => "committed files such as",
        Some(Only::Untracked) => "untracked files such as",
        None => "files such as",
    };
    // The shortest patterns are the best known, such as `.env`.
    let mut examples = Vec::from_iter(rule.patterns.examples());
    examples.sort_by_key(String::len);
    examples.truncate(MAX_NAMED);
    let verbs = Vec::from_iter(rule.deny.iter().map(verb));
    format!(
        "{} {files} {}",
        verbs.join(" or "),
        text::brief(&examples.join(", "))
    )
}

fn first_sentence(terms: &Terms) -> String {
    let pieces = terms.reason.0.iter().map(|piece| match piece {
        Piece::Words(words) => words.as_str(),
        Piece::Value(_) => "…",
    });
    let reason: String = pieces.collect();
    text::one_line(
        reason
            .replace(": …", "")
            .split_inclusive(". ")
            .next()
            .unwrap_or("")
            .trim_end(),
        100,
    )
}
