//! What is done about the changes that a call has made, and how they are told.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hookgate_core::decide::OWN_FILES;
use hookgate_core::policy::IfChanged;
use hookgate_core::{Answer, Verdict, text};
use hookgate_host::{git, pathname};
use hookgate_ledger::{Entry, Kind};

use super::Context;
use super::transaction::Transaction;
use crate::clients;
use crate::restore::{Change, Content, Course, Keeper};

/// What the log gives as the rule where the user's work has gone.
const WORK: &str = "hookgate-work";
/// For more files than this, the suggested command names the folder that holds them all.
const MAX_PATHS: usize = 10;

/// The changes under one rule that had the same fate.
pub struct Report {
    rule: String,
    fate: Fate,
    /// Each with what became of it.
    files: Vec<(PathBuf, String)>,
}

#[derive(PartialEq)]
enum Fate {
    Kept,
    /// It changed while this command ran in the background, and is as likely the user's own save.
    Unclear(String),
    /// There is no copy.
    Lost,
    Restored,
}

impl Context<'_> {
    /// Reports or undoes each change that a rule forbids, and reports the user's work that has gone.
    pub(super) fn settle(&self, changes: Vec<Change>, keeper: &mut Keeper) -> Vec<Report> {
        let (by_products, mut reports) = (self.by_products(&changes), Vec::<Report>::new());
        for change in changes
            .iter()
            .filter(|change| !by_products.contains(&change.path))
        {
            let broken = self.rule_for(change);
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
                // One that cannot be undone is told like any other.
                Some((_, IfChanged::Restore)) if may_undo && keeper.undo(change).is_ok() => {
                    Fate::Restored
                }
                _ => Fate::Kept,
            };
            match fate {
                Fate::Unclear(_) if !keeper.is_news(&name.to_string_lossy()) => continue,
                Fate::Kept | Fate::Lost => keeper.report(change, broken.map(|(rule, _)| rule)),
                _ => {}
            }
            let rule = broken.map_or(WORK, |(rule, _)| rule).to_owned();
            let file = (
                name.clone(),
                self.describe(name, &change.earlier, &change.now),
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
    fn rule_for(&self, change: &Change) -> Option<(&str, IfChanged)> {
        let (file, call) = (change.protected_as.as_deref()?, &change.call);
        let head = git::top(file).and_then(|top| call.heads.get(top));
        let mut rules = self
            .gate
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
        // The client itself writes the user's choices to these, also while a command waits for permission.
        let root = pathname::real(&self.gate.project.root);
        let is_harmless = clients::ALL.iter().any(|agent| {
            let personal = agent
                .files_in_project()
                .iter()
                .filter(|name| **name != agent.project_file());
            let mut personal = personal
                .map(|name| root.join(name))
                .chain(agent.user_file());
            personal.any(|named| named == file)
                && !agent.weakens_gate(
                    self.event,
                    file,
                    &root,
                    self.gate.wiring == super::Wiring::User,
                )
        });
        let is_own = self.own_paths().iter().any(|own| own == file)
            && !call.exempt.iter().any(|name| name == OWN_FILES);
        (is_own && !is_harmless).then_some((OWN_FILES, IfChanged::Tell))
    }

    /// New files that git ignores, in a protected folder that it does not: caches, logs and editors' backups.
    fn by_products(&self, changes: &[Change]) -> BTreeSet<PathBuf> {
        let (files, root) = (&self.gate.files, pathname::real(&self.gate.project.root));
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
        let ignored = git::at(&root, self.deadline).ignored(pairs.iter().flatten().copied());
        let by_products = pairs
            .iter()
            .filter(|[file, folder]| ignored.contains(*file) && !ignored.contains(*folder));
        by_products.map(|[file, _]| file.into()).collect()
    }

    pub(super) fn describe(&self, file: &Path, earlier: &Content, now: &Content) -> String {
        format!(
            "{} was {}",
            self.gate.project.show(file),
            earlier.how_changed(now)
        )
    }

    /// In backticks, and with paths from the root.
    pub(super) fn restore_command<'p>(&self, files: impl Iterator<Item = &'p Path>) -> String {
        let (root, mut files) = (
            pathname::real(&self.gate.project.root),
            Vec::from_iter(files),
        );
        if files.len() > MAX_PATHS {
            files = Vec::from_iter(
                files[0]
                    .ancestors()
                    .find(|folder| files.iter().all(|file| file.starts_with(folder))),
            );
        }
        let word = |file: &Path| match file.strip_prefix(&root).unwrap_or(file).to_string_lossy() {
            name if name.is_empty() || name.starts_with('-') => text::quote(&format!("./{name}")),
            name => text::quote(&text::one_line(&name, usize::MAX)),
        };
        format!(
            "`hookgate restore {}`",
            Vec::from_iter(files.into_iter().map(word)).join(" ")
        )
    }

    pub(super) fn tell(&self, Report { rule, fate, files }: &Report) -> Answer {
        let listed = text::list(&Vec::from_iter(
            files.iter().map(|(_, described)| described.clone()),
        ));
        let command = self.restore_command(files.iter().map(|(file, _)| file.as_path()));
        let what = match fate {
            Fate::Unclear(call) => format!("While `{call}` ran in the background, {listed}."),
            _ if rule == WORK => format!("Uncommitted work has gone: {listed}."),
            _ => format!("While a command ran, protected files changed: {listed}."),
        };
        let (for_claude, for_user) = match fate {
            Fate::Unclear(_) => return Answer::tell_user(format!("hookgate: {what} If that was not you, run {command}.")),
            Fate::Kept if rule == WORK => (
                format!("It was the user's. If they did not ask for that, tell them that {command} brings it back."),
                format!("To bring it back, run {command}."),
            ),
            Fate::Kept => (
                format!("Do not undo this, since it may be the user's own save. Tell the user, who can run {command}."),
                format!("If you did not mean this, run {command}."),
            ),
            Fate::Lost => (
                "No copy could be kept. Tell the user, who may find the earlier content in git or a backup.".into(),
                "No copy could be kept, so look for the earlier content in git or a backup.".into(),
            ),
            Fate::Restored => (
                "That has been undone. Do not repeat it: find another way, or ask the user.".into(),
                format!("That has been undone. To have the change after all, run {command}."),
            ),
        };
        // They are told even if it cannot be logged.
        let _ = self.in_transaction(|Transaction { ledger, now, .. }| {
            // It is no step of the call, so it has no part in that call's history.
            let entry = Entry {
                call_id: String::new(),
                ..self.entry(Kind::Change, Verdict::Warn, *now)
            };
            ledger.record(&Entry {
                rule: rule.clone(),
                reason: self.redactor.text(&format!("{what} {for_user}")),
                ..entry
            })
        });
        Answer {
            notice: format!("hookgate: {what} {for_user}"),
            rule: rule.clone(),
            ..Answer::new(Verdict::Warn, format!("{what} {for_claude} Rule: {rule}"))
        }
    }
}
