//! What is done about the changes that a watch has found, and how they are told.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Context;
use super::transaction::Transaction;
use crate::agents;
use crate::decide::OWN_FILES;
use crate::ledger::{Entry, Kind};
use crate::model::text::list;
use crate::model::{Answer, Verdict};
use crate::observe::kept::{Kept, KeptChange};
use crate::observe::session::Session;
use crate::observe::watch::Change;
use crate::policy::IfChanged;
use crate::sys::{git, pathname, process};

/// The changes under one rule that had the same fate.
pub struct Report {
    rule: String,
    fate: Fate,
    files: Vec<String>,
}

#[derive(PartialEq)]
enum Fate {
    Kept,
    /// It was too large to keep.
    Lost,
    Restored(PathBuf),
}

impl Context<'_> {
    /// Keeps or undoes each change that a rule forbids.
    pub(super) fn settle(
        &self,
        changes: Vec<Change>,
        exempt: &[String],
        session: &Session,
        reports: &mut Vec<Report>,
    ) -> Result<()> {
        let by_products = self.by_products(&changes);
        let changes = changes
            .iter()
            .filter(|change| !by_products.contains(&change.file));
        let forbidden: Vec<_> = changes
            .filter_map(|change| Some((change, self.rule_for(change, exempt, session)?)))
            .collect();
        if forbidden.is_empty() {
            return Ok(());
        }
        let kept = Kept::open(self.gate.project)?;
        let mut unreported = Vec::new();
        for (change, (rule, if_changed)) in forbidden {
            let Some(change) = kept.add(change, rule)? else {
                continue;
            };
            let (described, file) = (self.describe(&change), change.file.clone());
            let fate = match change.can_restore() {
                false => Fate::Lost,
                // One that cannot be undone is told like any other.
                true if if_changed == IfChanged::Restore && kept.restore(change).is_ok() => {
                    Fate::Restored(kept.displaced().to_owned())
                }
                true => Fate::Kept,
            };
            unreported.extend((!matches!(fate, Fate::Restored(_))).then_some(file));
            match reports
                .iter_mut()
                .find(|report| report.rule == rule && report.fate == fate)
            {
                Some(report) => report.files.push(described),
                None => reports.push(Report {
                    rule: rule.to_owned(),
                    fate,
                    files: vec![described],
                }),
            }
        }
        Ok(session.add_unreported(unreported)?)
    }

    /// The strictest rule that the change breaks.
    fn rule_for(
        &self,
        change: &Change,
        exempt: &[String],
        session: &Session,
    ) -> Option<(&str, IfChanged)> {
        let file = change.file.as_path();
        let own_files = self.watcher(session).own_files;
        let is_named = |named: &PathBuf| named == file || pathname::real(named) == file;
        let mut rules = self.gate.files.rules_at(file, &change.head);
        rules.retain(|rule| {
            rule.is_watched()
                && rule.denies_writing(!change.is_addition())
                && !exempt.contains(&rule.terms.name)
                && !(rule.guards_only_secrets() && exempt.iter().any(|path| file.starts_with(path)))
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
        let is_harmless = agents::ALL.iter().any(|agent| {
            let personal = agent
                .files_in_project()
                .iter()
                .filter(|name| **name != agent.project_file());
            let mut personal = personal
                .map(|name| root.join(name))
                .chain(agent.user_file());
            personal.any(|named| is_named(&named))
                && !agent.weakens_gate(
                    self.event,
                    file,
                    &root,
                    self.gate.wiring == super::Wiring::User,
                )
        });
        let is_own = own_files.iter().any(is_named) && !exempt.iter().any(|name| name == OWN_FILES);
        (is_own && !is_harmless).then_some((OWN_FILES, IfChanged::Tell))
    }

    /// New files that git ignores, in a protected folder that it does not: caches, logs and editors' backups.
    fn by_products(&self, changes: &[Change]) -> BTreeSet<PathBuf> {
        let (files, root) = (&self.gate.files, pathname::real(&self.gate.project.root));
        let added = changes
            .iter()
            .filter(|change| change.is_addition() && change.file.starts_with(&root));
        let with_folder = added.filter_map(|Change { file, .. }| {
            let rules = files.rules_of(file);
            let is_covered = |folder: &&Path| {
                let path = files.anchors().locate(folder, true);
                rules.iter().all(|rule| {
                    !rule.guards_content() && rule.patterns.matches(&path, files.anchors())
                })
            };
            let highest = file
                .ancestors()
                .skip(1)
                .take_while(|folder| folder.starts_with(&root))
                .filter(is_covered)
                .last();
            Some([
                file.to_str()?,
                highest.filter(|_| !rules.is_empty())?.to_str()?,
            ])
        });
        let pairs: Vec<[&str; 2]> = with_folder.collect();
        if pairs.is_empty() {
            return BTreeSet::new();
        }
        let mut question = git::command(&root);
        question.args(["check-ignore", "-z", "--stdin"]);
        let answer = process::stdout(
            &mut question,
            pairs.concat().join("\0").as_bytes(),
            self.deadline,
        )
        .unwrap_or_default();
        let ignored: BTreeSet<_> = git::records(&answer).collect();
        let is_by_product =
            |[file, folder]: &[&str; 2]| ignored.contains(*file) && !ignored.contains(*folder);
        pairs
            .into_iter()
            .filter(is_by_product)
            .map(|[file, _]| file.into())
            .collect()
    }

    pub(super) fn describe(&self, change: &KeptChange) -> String {
        format!(
            "{} was {}",
            self.gate.project.show(&change.file),
            change.how()
        )
    }

    pub(super) fn tell(&self, Report { rule, fate, files }: &Report) -> Answer {
        let what = format!(
            "While a command ran, protected files changed: {}.",
            list(files)
        );
        let (for_claude, for_user) = match fate {
            Fate::Kept => (
                "Do not undo this, since it may be the user's own save. Tell the user, who can run `hookgate restore`.",
                "If you did not mean this, run `hookgate restore`.".to_owned(),
            ),
            Fate::Lost => (
                "No copy could be kept. Tell the user, who may find the earlier content in git or a backup.",
                "No copy could be kept, so look for the earlier content in git or a backup."
                    .to_owned(),
            ),
            Fate::Restored(displaced) => (
                "That has been undone. Do not repeat it: find another way, or ask the user.",
                match displaced.exists() {
                    true => format!(
                        "That has been undone, and what was there is in {}.",
                        displaced.display()
                    ),
                    false => "That has been undone.".to_owned(),
                },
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
