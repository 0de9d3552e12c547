//! Notices the protected files that a command has changed, although its text did not show it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::transaction::Transaction;
use super::{Context, own_files};
use crate::decide::OWN_FILES;
use crate::decide::paths::Reached;
use crate::ledger::{Entry, Kind};
use crate::model::{Access, Answer, Call, Outcome, Response, Verdict};
use crate::observe::kept::{Kept, KeptChange};
use crate::observe::session::Session;
use crate::observe::watch::{Change, Watch, Watcher};
use crate::policy::{IfChanged, PathRule};
use crate::sys::project::{LAUNCHER, POLICY};
use crate::sys::{git, pathname, process};

/// How many files a message names.
const MAX_NAMED: usize = 10;

/// The changes under one rule that had the same fate.
struct Report {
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
    pub(super) fn start_watch(&self, call: &Call, reached: &[Reached]) -> Answer {
        let Some(session) = self.effects.is_opaque.then(|| self.session()).flatten() else {
            return Answer::default();
        };
        self.create_state();
        let (folder, exempt) = (session.watch_of(call), self.exempt(reached));
        let started = session.lock().and_then(|_lock| match Watch::open(&folder) {
            // Another wiring's hook was first.
            Some(_) => Ok(()),
            None => self
                .watcher(&session)
                .start(&folder, self.checkouts(), exempt),
        });
        started
            .err()
            .map(|cause| unnoticed(&cause.into()))
            .unwrap_or_default()
    }

    /// The rules under which this call has been let write.
    fn exempt(&self, reached: &[Reached]) -> Vec<String> {
        let is_exempt = |rule: &&PathRule| self.effects.runs.iter().any(|run| rule.exempts(run));
        let by_command = self
            .policy
            .paths
            .iter()
            .filter(is_exempt)
            .map(|rule| rule.terms.name.as_str());
        let (files, mut touches) = (&self.gate.files, self.effects.touches.iter());
        let moves_own = touches.any(|touch| {
            let path = files.anchors().locate(&pathname::tidy(&touch.path), false);
            touch.is_git_move
                && files
                    .own_files(Access::Write)
                    .matches(&path, files.anchors())
        });
        let names = by_command
            .chain(reached.iter().map(Reached::name))
            .chain(moves_own.then_some(OWN_FILES));
        names.map(str::to_owned).collect()
    }

    fn watcher<'w>(&'w self, session: &'w Session) -> Watcher<'w> {
        let (policy, project, agent) = (self.policy, self.gate.project, self.gate.agent);
        let root = pathname::real(&project.root);
        let own = [POLICY, LAUNCHER]
            .iter()
            .chain(agent.files_in_project())
            .map(|file| root.join(file));
        let own_files = own
            .chain(agent.user_file())
            .chain(own_files::scripts(policy, project))
            .collect();
        Watcher {
            policy,
            project,
            session,
            own_files,
            leaves_running: self.effects.leaves_running,
            deadline: self.deadline,
        }
    }

    pub(super) fn notice_after(&mut self, call: &Call, outcome: &Outcome) -> Answer {
        let Some(session) = self.session() else {
            return Answer::default();
        };
        let own = call
            .command()
            .map(|_| session.watch_of(call))
            .filter(|folder| folder.exists());
        if own.is_none() && !session.background().exists() {
            return Answer::default();
        } else if own.is_none() {
            self.effects = self.effects_of(call).unwrap_or_default();
        }
        let goes_on = outcome.response().is_some_and(Response::is_in_background);
        self.notice(&session, own.as_deref(), goes_on)
            .unwrap_or_else(|cause| unnoticed(&cause))
    }

    fn notice_in_background(&self, session: &Session) -> Answer {
        let noticed = session
            .background()
            .exists()
            .then(|| self.notice(session, None, false));
        noticed
            .map(|noticed| noticed.unwrap_or_else(|cause| unnoticed(&cause)))
            .unwrap_or_default()
    }

    pub(super) fn notice_at_prompt(&self) -> Answer {
        let Some(session) = self.session() else {
            return Answer::default();
        };
        self.find_hidden_files();
        let noticed = self.notice_in_background(&session);
        // Without it, only a policy that is deleted later is not kept.
        let _ = session.keep_policy(&self.policy.source);
        noticed
    }

    /// Blocks once, so that Claude reports what still stands.
    pub(super) fn notice_at_stop(&self) -> Answer {
        let Some(session) = self.session() else {
            return Answer::default();
        };
        let Answer { notice, .. } = self.notice_in_background(&session);
        if self.gate.agent.is_idle(self.event) {
            session.drop_watches();
        }
        let unreported = session.take_unreported();
        let pending =
            (!unreported.is_empty()).then(|| Kept::open(self.gate.project).ok()?.pending().ok());
        let mut pending = pending.flatten().unwrap_or_default();
        pending.retain(|change| unreported.contains(&change.file));
        let Some(first) = pending.first() else {
            return Answer::tell_user(notice);
        };
        let reason = format!(
            "Before you finish, tell the user what a command did to protected files: {}. Say that `hookgate restore` undoes it. Rule: {}",
            list(
                &pending
                    .iter()
                    .map(|change| self.describe(change))
                    .collect::<Vec<_>>()
            ),
            first.rule
        );
        Answer {
            notice,
            rule: first.rule.clone(),
            ..Answer::new(Verdict::Deny, reason)
        }
    }

    pub(super) fn notice_at_end(&self) -> Answer {
        if let Some(session) = self.session() {
            // Nobody is left to tell, but the change is logged and kept.
            let _ = self.notice_in_background(&session);
            session.end();
        }
        Answer::default()
    }

    /// Looks at the watch of the command that has ended, and at that over the background.
    fn notice(&self, session: &Session, ended: Option<&Path>, goes_on: bool) -> Result<Answer> {
        let _lock = session.lock()?;
        let (watcher, mut reports) = (self.watcher(session), Vec::new());
        let (ended, background) = (
            ended.and_then(Watch::open),
            Watch::open(&session.background()),
        );
        let exempt = ended.as_ref().map_or_else(
            || self.exempt(&self.reached()),
            |watch| watch.exempt.clone(),
        );
        let mut is_stale = false;
        for watch in [&ended, &background].into_iter().flatten() {
            let (changes, is_any) = watcher.changes(watch);
            self.settle(
                changes,
                &[&exempt[..], &watch.exempt].concat(),
                session,
                &mut reports,
            )?;
            is_stale |= is_any;
        }
        // An edit that the user has agreed to is their own save.
        let is_agreed = self
            .event
            .call()
            .is_some_and(|call| call.command().is_none())
            && exempt.iter().any(|name| name == OWN_FILES);
        let keeps_policy = !is_agreed && session.keep_policy(&self.policy.source)?;

        let goes_on = ended
            .as_ref()
            .filter(|watch| goes_on || watch.leaves_running);
        let running: Vec<&Watch> = goes_on.into_iter().chain(&background).collect();
        if goes_on.is_some() || (is_stale && background.is_some()) {
            let checkouts: BTreeSet<_> = running
                .iter()
                .flat_map(|watch| watch.checkouts.clone())
                .collect();
            let exempt = running
                .iter()
                .flat_map(|watch| watch.exempt.clone())
                .collect();
            watcher.start(
                &session.background(),
                checkouts.into_iter().collect(),
                exempt,
            )?;
            if is_agreed {
                session.forget_policy_in(&session.background());
            }
        }
        ended.map(Watch::end).transpose()?;

        let answers = reports.iter().map(|report| self.tell(report));
        let told = answers.fold(Answer::default(), Answer::and);
        Ok(told.and(if keeps_policy {
            self.tell_of_policy()
        } else {
            Answer::default()
        }))
    }

    /// Keeps or undoes each change that a rule forbids.
    fn settle(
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
            .filter_map(|change| Some((change, self.rule_for(&change.file, exempt, session)?)))
            .collect();
        if forbidden.is_empty() {
            return Ok(());
        }
        let (kept, mut unreported) = (Kept::open(self.gate.project)?, Vec::new());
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
        file: &Path,
        exempt: &[String],
        session: &Session,
    ) -> Option<(&str, IfChanged)> {
        let (own_files, agent) = (self.watcher(session).own_files, self.gate.agent);
        let is_named = |named: &PathBuf| named == file || pathname::real(named) == file;
        let mut rules = self.gate.files.rules_of(file);
        rules.retain(|rule| rule.is_watched() && !exempt.contains(&rule.terms.name));
        if let Some(rule) = rules
            .into_iter()
            .rev()
            .max_by_key(|rule| (rule.forbids_writing(), rule.if_changed))
        {
            return Some((
                &rule.terms.name,
                if rule.forbids_writing() {
                    rule.if_changed
                } else {
                    IfChanged::Tell
                },
            ));
        }
        // The client itself writes the user's choices to these, also while a command waits for permission.
        let root = pathname::real(&self.gate.project.root);
        let personal = agent
            .files_in_project()
            .iter()
            .filter(|name| **name != agent.project_file());
        let is_harmless = personal
            .map(|name| root.join(name))
            .chain(agent.user_file())
            .any(|named| is_named(&named))
            && agent
                .refuse_change(file, &root, self.gate.wiring == "user")
                .is_none();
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

    fn describe(&self, change: &KeptChange) -> String {
        format!(
            "{} was {}",
            self.gate.project.show(&change.file),
            change.how()
        )
    }

    fn tell(&self, Report { rule, fate, files }: &Report) -> Answer {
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

    fn tell_of_policy(&self) -> Answer {
        let how = if self.gate.project.policy_file().exists() {
            "has changed"
        } else {
            "is gone"
        };
        Answer::tell_user(format!(
            "hookgate: {POLICY} {how}, and this session keeps the policy that it had. A committed policy is taken up at your next prompt, and any other when you save it again or start a new session."
        ))
    }
}

fn list(items: &[String]) -> String {
    let named = items[..items.len().min(MAX_NAMED)].join(", ");
    match items.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named}, and {more} more"),
    }
}

/// Such a fault stops nothing: the paths have been judged as ever.
fn unnoticed(cause: &anyhow::Error) -> Answer {
    Answer::tell_user(format!(
        "hookgate cannot tell whether this command changes protected files: {cause:#}. Run `hookgate doctor`."
    ))
}
