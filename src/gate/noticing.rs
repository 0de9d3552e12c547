//! When protected files are looked at: around each command that the gate cannot see into, and while one runs in
//! the background.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::{Context, own_files};
use crate::agents;
use crate::decide::OWN_FILES;
use crate::decide::paths::Reached;
use crate::model::text::list;
use crate::model::{Access, Answer, Call, Outcome, Response, Verdict};
use crate::observe::kept::Kept;
use crate::observe::session::Session;
use crate::observe::watch::{Watch, Watcher};
use crate::policy::PathRule;
use crate::sys::pathname;
use crate::sys::project::{LAUNCHER, POLICY};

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

    /// The rules under which this call has been let write, and the paths that it names.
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
        // The secrets pack lets some writes through, such as an append.
        let written = (self.effects.touches.iter()).filter(|touch| touch.access == Access::Write);
        let written =
            written.map(|touch| pathname::real(&touch.path).to_string_lossy().into_owned());
        names.map(str::to_owned).chain(written).collect()
    }

    pub(super) fn watcher<'w>(&'w self, session: &'w Session) -> Watcher<'w> {
        let (policy, project, agent) = (self.policy, self.gate.project, self.gate.agent);
        let root = pathname::real(&project.root);
        let own = [POLICY, LAUNCHER]
            .iter()
            .chain(
                agents::ALL
                    .iter()
                    .flat_map(|agent| agent.files_in_project()),
            )
            .map(|file| root.join(file));
        let own_files = own
            .chain(agent.user_file())
            .chain(own_files::named_by(policy, project))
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
        let noticed = self.notice_in_background(&session);
        // Without it, only a policy that is deleted later is not kept.
        let _ = session.keep_policy(&self.policy.sources);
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
        let keeps_policy = !is_agreed && session.keep_policy(&self.policy.sources)?;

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

/// Such a fault stops nothing: the paths have been judged as ever.
fn unnoticed(cause: &anyhow::Error) -> Answer {
    Answer::tell_user(format!(
        "hookgate cannot tell whether this command changes protected files: {cause:#}. Run `hookgate doctor`."
    ))
}
