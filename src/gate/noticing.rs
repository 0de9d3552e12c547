//! Where each event meets the store of earlier contents, and the policy that a session keeps.

use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::decide::OWN_FILES;
use hookgate_core::decide::paths::Reached;
use hookgate_core::policy::PathRule;
use hookgate_core::{Access, Answer, Call, Outcome, Response, Verdict, text};
use hookgate_host::pathname;
use hookgate_host::project::{LAUNCHER, POLICY};
use hookgate_host::session::Session;

use super::{Context, own_files};
use crate::clients;
use crate::restore::{self, Change, Keeper, Running, Versions};

/// How much of a call's text the list of versions keeps.
const MAX_CALL_CHARS: usize = 120;

impl Context<'_> {
    /// Does the work, and tells of the changes that it has found. A fault here stops nothing.
    fn keeping(
        &self,
        session: &Session,
        work: impl FnOnce(&mut Keeper) -> Result<Vec<Change>>,
    ) -> Answer {
        let unkept = |cause: anyhow::Error| {
            Answer::tell_user(format!(
                "hookgate could not keep your uncommitted work, or tell what has changed: {cause:#}. Run `hookgate doctor`."
            ))
        };
        let mut keeper = match Keeper::open(&self.snapshot, session, self.own_paths()) {
            Ok(keeper) => keeper,
            Err(cause) => return unkept(cause),
        };
        let reports = work(&mut keeper).map(|changes| self.settle(changes, &mut keeper));
        // The log is written only once the store is free again.
        let notices = keeper
            .close()
            .map(|notices| Answer::tell_user(notices.join("\n")));
        let told = reports.map(|reports| {
            reports
                .iter()
                .map(|report| self.tell(report))
                .fold(Answer::default(), Answer::and)
        });
        told.unwrap_or_else(unkept)
            .and(notices.unwrap_or_else(unkept))
    }

    pub(super) fn started_session(&self) -> Option<Session> {
        self.session()
            .filter(|session| Keeper::has_started(&self.snapshot, session))
    }

    pub(super) fn own_paths(&self) -> Vec<PathBuf> {
        let root = pathname::real(&self.gate.project.root);
        let settings = clients::ALL
            .iter()
            .flat_map(|agent| agent.files_in_project());
        let in_project = [POLICY, LAUNCHER]
            .iter()
            .chain(settings)
            .map(|file| root.join(file));
        let named = own_files::named_by(self.policy, self.gate.project);
        in_project
            .chain(self.gate.agent.user_file())
            .chain(named)
            .collect()
    }

    /// At the session's start, and at each prompt that the user has typed.
    pub(super) fn keep_at_prompt(&self) -> Answer {
        // A support agent's sessions are many, and change no file. If one does, its first such call makes up for this.
        let is_for_code = !self.policy.paths.is_empty()
            || self
                .policy
                .choosers()
                .any(|chooser| !chooser.commands.is_empty());
        restore::prune();
        let Some(session) = (if is_for_code {
            self.session()
        } else {
            self.started_session()
        }) else {
            return Answer::default();
        };
        self.create_state();
        self.keeping(&session, |keeper| {
            keeper.start_turn(&self.checkouts(), self.event)
        })
    }

    pub(super) fn notice_at_prompt(&self, is_typed: bool) -> Answer {
        let Some(session) = self.session() else {
            return Answer::default();
        };
        let noticed = match self.started_session() {
            _ if is_typed => self.keep_at_prompt(),
            Some(session) => self.keeping(&session, |keeper| Ok(keeper.look_at_background())),
            None => Answer::default(),
        };
        let kept = session
            .background()
            .exists()
            .then(|| self.keep_policy(&session, None, false));
        // Without it, only a policy that is deleted later is not kept.
        let _ = session.keep_policy(&self.policy.sources);
        noticed.and(kept.unwrap_or_default())
    }

    pub(super) fn keep_before(&self, call: &Call, reached: &[Reached]) -> Answer {
        let writes = self
            .effects
            .touches
            .iter()
            .any(|touch| touch.access == Access::Write);
        let Some(session) = (self.effects.is_opaque || writes)
            .then(|| self.session())
            .flatten()
        else {
            return Answer::default();
        };
        self.create_state();
        if self.effects.is_opaque {
            // Without it, a policy that this command changes takes effect.
            let _ = session.keep_policy_for(call, &self.policy.sources);
        }
        let summary = self.gate.hide(call.command().unwrap_or(&call.summary()));
        let running = Running::new(
            call.key(),
            text::one_line(&summary, MAX_CALL_CHARS),
            &self.effects,
            self.exempt(reached),
        );
        self.keeping(&session, |keeper| {
            keeper.before(running, &self.effects, &self.checkouts())
        })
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
            let path = || files.anchors().locate(&pathname::tidy(&touch.path), false);
            touch.is_git_move
                && files
                    .own_files(Access::Write)
                    .matches(&path(), files.anchors())
        });
        let names = by_command
            .chain(reached.iter().map(Reached::name))
            .chain(moves_own.then_some(OWN_FILES));
        names.map(str::to_owned).collect()
    }

    pub(super) fn notice_after(&mut self, call: &Call, outcome: &Outcome) -> Answer {
        let Some(session) = self.started_session().filter(|_| call.may_write()) else {
            return Answer::default();
        };
        let mut goes_on = outcome.response().is_some_and(Response::is_in_background);
        let noticed = self.keeping(&session, |keeper| {
            let changes = keeper.after(&call.key(), goes_on);
            goes_on = keeper.is_in_background(&call.key());
            Ok(changes)
        });
        let own = call
            .command()
            .map(|_| session.watch_of(call))
            .filter(|folder| folder.exists());
        if own.is_none() && !session.background().exists() {
            return noticed;
        } else if own.is_none() {
            self.effects = self.effects_of(call).unwrap_or_default();
        }
        noticed.and(self.keep_policy(&session, own, goes_on))
    }

    /// Has the session keep the policy that it had, if a command has changed that. `ended` is the command's own note.
    fn keep_policy(&self, session: &Session, ended: Option<PathBuf>, goes_on: bool) -> Answer {
        // An edit that the user has agreed to is their own save.
        let is_agreed = self
            .event
            .call()
            .is_some_and(|call| call.command().is_none())
            && self
                .reached()
                .iter()
                .any(|reached| reached.name() == OWN_FILES);
        let how = if self.gate.project.policy_file().exists() {
            "has changed"
        } else {
            "is gone"
        };
        match session.end_watch(ended, goes_on, is_agreed, &self.policy.sources) {
            Ok(false) => Answer::default(),
            Ok(true) => Answer::tell_user(format!(
                "hookgate: {POLICY} {how}, and this session keeps the policy that it had. A committed policy is taken up at your next prompt, and any other when you save it again or start a new session."
            )),
            Err(cause) => Answer::tell_user(format!(
                "hookgate cannot tell whether this command has changed the policy: {cause}. Run `hookgate doctor`."
            )),
        }
    }

    /// Blocks once, so that Claude reports what still stands.
    pub(super) fn notice_at_stop(&self) -> Answer {
        let Some(session) = self.started_session() else {
            return Answer::default();
        };
        let (is_idle, mut unreported) = (self.gate.agent.is_idle(self.event), Default::default());
        let Answer { notice, .. } = self.keeping(&session, |keeper| {
            unreported = keeper.take_unreported();
            keeper.stop(is_idle)
        });
        let kept = session
            .background()
            .exists()
            .then(|| self.keep_policy(&session, None, false));
        if is_idle {
            session.drop_watches();
        }
        let versions = (!unreported.is_empty())
            .then(|| Versions::read(self.gate.project).ok())
            .flatten();
        let mut standing = versions
            .as_ref()
            .map(Versions::standing)
            .unwrap_or_default();
        standing.retain(|(version, _)| unreported.contains(&version.path));
        let told = Answer::tell_user(notice).and(kept.unwrap_or_default());
        let Some((_, rule)) = standing.first() else {
            return told;
        };
        let described = standing.iter().flat_map(|(version, _)| {
            let left = version.report.as_ref().map(|report| &report.left)?;
            Some(self.describe(&version.path, &version.content, left))
        });
        let reason = format!(
            "Before you finish, tell the user what a command did to protected files: {}. Say that {} undoes it. Rule: {rule}",
            text::list(&Vec::from_iter(described)),
            self.restore_command(standing.iter().map(|(version, _)| version.path.as_path())),
        );
        Answer {
            rule: (*rule).to_owned(),
            ..Answer::new(Verdict::Deny, reason)
        }
        .and(told)
    }

    pub(super) fn notice_at_end(&self) -> Answer {
        if let Some(session) = self.started_session() {
            // Nobody is left to tell, but the change is logged and kept.
            let _ = self.keeping(&session, |keeper| keeper.stop(true));
            let _ = Keeper::open(&self.snapshot, &session, Vec::new()).and_then(Keeper::remove);
        }
        self.session().inspect(Session::end);
        Answer::default()
    }

    /// A protected file that an earlier command has changed, and that this one would commit.
    pub(super) fn committed_change(&self) -> Option<String> {
        self.commits().next().filter(|_| !self.gate.is_replay)?;
        let versions = Versions::read(self.gate.project).ok()?;
        let standing = Some(versions.standing()).filter(|standing| !standing.is_empty())?;
        let taken = self.committed_files().ok()?;
        let (version, _) = standing
            .iter()
            .find(|(version, _)| taken.contains(&version.path))?;
        Some(self.gate.project.show(&version.path))
    }
}
