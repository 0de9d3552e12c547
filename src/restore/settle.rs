//! Which of the changes that a call has made break a rule, and what is done about them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hookgate_core::decide::OWN_FILES;
use hookgate_core::policy::IfChanged;
use hookgate_host::git;
use hookgate_host::project::{LAUNCHER, POLICY};

use super::change::Change;
use super::content::Content;
use super::keeper::Keeper;
use super::report::{Fate, Report, WORK, describe};
use super::watch::Course;
use crate::context::Context;
use crate::{clients, paths};

/// Reports or undoes each change that a rule forbids, and reports the user's work that has gone.
pub fn settle(
    context: &Context,
    is_wired_for_user: bool,
    changes: Vec<Change>,
    keeper: &mut Keeper,
) -> Vec<Report> {
    let (byproducts, mut reports) = (byproducts(context, &changes), Vec::<Report>::new());
    for change in changes
        .iter()
        .filter(|change| !byproducts.contains(&change.path))
    {
        let broken = rule_for(context, is_wired_for_user, change);
        if broken.is_none() && !keeper.take_loss(change) {
            continue;
        }
        let name = change.protected_as.as_ref().unwrap_or(&change.path);
        let is_emptied = matches!(change.now, Content::Absent | Content::File { size: 0, .. });
        let may_undo = change.call.course == Course::Foreground && !change.is_from_git;
        let fate = match broken {
            _ if change.call.course == Course::Background && !is_emptied => {
                Fate::Unclear(change.call.text.clone())
            }
            _ if !keeper.store.can_restore(&change.earlier) => Fate::Lost,
            // A change that cannot be undone is reported like any other.
            Some((_, IfChanged::Restore)) if may_undo && keeper.undo(change).is_ok() => {
                Fate::Restored
            }
            _ => Fate::Kept,
        };
        match fate {
            Fate::Unclear(_) if !keeper.is_first_mention(&name.to_string_lossy()) => continue,
            Fate::Kept | Fate::Lost => keeper.report(change, broken.map(|(rule, _)| rule)),
            _ => {}
        }
        let rule = broken.map_or(WORK, |(rule, _)| rule).to_owned();
        let file = (
            name.clone(),
            describe(context.project, name, &change.earlier, &change.now),
        );
        match reports
            .iter_mut()
            .find(|report| report.rule == rule && report.fate == fate)
        {
            Some(report) => report.files.push(file),
            None => reports.push(Report {
                rule,
                fate,
                files: vec![file],
            }),
        }
    }
    reports
}

/// The strictest rule that the change breaks.
fn rule_for<'a>(
    context: &Context<'a>,
    is_wired_for_user: bool,
    change: &Change,
) -> Option<(&'a str, IfChanged)> {
    let (file, call) = (change.protected_as.as_deref()?, &change.call);
    let head = git::top(file).and_then(|top| call.heads.get(top));
    let mut rules = context
        .files
        .rules_at(file, head.map_or("HEAD", String::as_str));
    rules.retain(|rule| {
        rule.is_watched()
                && rule.denies_writing(change.earlier != Content::Absent)
                && !call.exempt.contains(&rule.terms.name)
                // The secrets pack lets some writes through, such as an append.
                && !(rule.guards_only_secrets() && call.names(&change.path))
    });
    if let Some(rule) = rules
        .into_iter()
        .rev()
        .max_by_key(|rule| (rule.stops(), rule.if_changed))
    {
        return Some((
            &rule.terms.name,
            if rule.stops() {
                rule.if_changed
            } else {
                IfChanged::Tell
            },
        ));
    }
    // The client itself writes the user's choices to its personal settings, also while a command waits for permission.
    let root = context.project.real_root.clone();
    let is_harmless = clients::ALL.iter().any(|client| {
        let personal = client
            .files_in_project()
            .iter()
            .filter(|name| **name != client.project_file());
        let mut personal = personal
            .map(|name| root.join(name))
            .chain(client.user_file());
        personal.any(|named| named == file)
            && !client.weakens_gate(context.event, file, &root, is_wired_for_user)
    });
    let is_own = own_paths(context).iter().any(|own| own == file)
        && !call.exempt.iter().any(|name| name == OWN_FILES);
    (is_own && !is_harmless).then_some((OWN_FILES, IfChanged::Tell))
}

/// New files that git ignores, in a protected folder that git does not ignore: caches, logs and editors' backups.
fn byproducts(context: &Context, changes: &[Change]) -> BTreeSet<PathBuf> {
    let (files, root) = (context.files, context.project.real_root.clone());
    let added = changes
        .iter()
        .filter(|change| change.earlier == Content::Absent && change.path.starts_with(&root));
    let with_folder = added.filter_map(|Change { path, .. }| {
        let rules = files.rules_of(path);
        let is_covered = |folder: &&Path| {
            let located = files.anchors().locate(folder, true);
            (rules.iter()).all(|rule| {
                !rule.guards_content() && rule.patterns.matches(&located, files.anchors())
            })
        };
        let above = path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&root));
        Some([
            path.as_path(),
            above
                .filter(is_covered)
                .last()
                .filter(|_| !rules.is_empty())?,
        ])
    });
    let pairs: Vec<[&Path; 2]> = with_folder.collect();
    let ignored = git::at(&root, context.deadline).ignored(pairs.iter().flatten().copied());
    let byproducts = pairs
        .iter()
        .filter(|[file, folder]| ignored.contains(*file) && !ignored.contains(*folder));
    byproducts.map(|[file, _]| file.into()).collect()
}

/// The gate's own files, which are watched like protected ones.
pub fn own_paths(context: &Context) -> Vec<PathBuf> {
    let root = context.project.real_root.clone();
    let settings = clients::ALL
        .iter()
        .flat_map(|client| client.files_in_project());
    let in_project = [POLICY, LAUNCHER]
        .iter()
        .chain(settings)
        .map(|file| root.join(file));
    let named = paths::named_by(context.policy, context.project);
    in_project
        .chain(context.client.user_file())
        .chain(named)
        .collect()
}
