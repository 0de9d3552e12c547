//! What the hook keeps and notices at each event. A fault here stops no call.

use std::cell::RefCell;

use anyhow::Result;
use hookgate_core::decide::OWN_FILES;
use hookgate_core::decide::paths::Reached;
use hookgate_core::policy::PathRule;
use hookgate_core::{Access, Answer, Call, Effects, Outcome, Response, Verdict, text};
use hookgate_effects::GitState;
use hookgate_host::pathname;
use hookgate_host::session::Session;

use super::change::Change;
use super::keeper::Keeper;
use super::report::{describe, restore_command};
use super::settle::{own_paths, settle};
use super::stores;
use super::undo::Versions;
use super::watch::Running;
use crate::context::Context;
use crate::secrets::Secrets;

/// How much of a call's text the list of versions keeps.
const MAX_CALL_CHARS: usize = 120;

pub struct Restore<'a> {
    context: &'a Context<'a>,
    session: &'a Session,
    is_wired_for_user: bool,
    /// The rule and the words of each change that has been told, and that the log does not have yet.
    unlogged: RefCell<Vec<(String, String)>>,
}

impl<'a> Restore<'a> {
    /// `None` if there is no session to keep files for.
    pub fn of(context: &'a Context, is_wired_for_user: bool) -> Option<Self> {
        Some(Self {
            context,
            session: context.session?,
            is_wired_for_user,
            unlogged: RefCell::default(),
        })
    }

    /// Whether the session has kept anything yet.
    pub fn has_started(&self) -> bool {
        Keeper::has_started(self.context.snapshot, self.session)
    }

    /// Keeps all uncommitted work, at the session's start and at each prompt that the user has typed.
    pub fn start_turn(&self) -> Answer {
        let context = self.context;
        // A support agent has many sessions that change no file, so nothing is kept for them yet. If one does change a
        // file, the work is kept before that call.
        let is_for_code = !context.policy.paths.is_empty()
            || context
                .policy
                .choosers()
                .any(|chooser| !chooser.commands.is_empty());
        stores::prune_all();
        if !is_for_code && !self.has_started() {
            return Answer::default();
        }
        context.create_state();
        self.with_keeper(|keeper| keeper.start_turn(&context.checkouts(&Effects::default())))
    }

    /// Tells what background commands have changed, at a prompt that a task or another session has sent.
    pub fn look_at_background(&self) -> Answer {
        match self.has_started() {
            true => self.with_keeper(|keeper| Ok(keeper.look_at_background())),
            false => Answer::default(),
        }
    }

    /// A protected file that an earlier command has changed, and that this one would commit.
    pub fn committed_change(&self, git: &GitState) -> Option<String> {
        git.commits().next()?;
        let versions = Versions::read(self.context.project).ok()?;
        let not_undone = Some(versions.not_undone()).filter(|not_undone| !not_undone.is_empty())?;
        let taken = git.committed_files().ok()?;
        let (version, _) = not_undone
            .iter()
            .find(|(version, _)| taken.contains(&version.path))?;
        Some(self.context.project.show(&version.path))
    }

    /// Keeps what a call that may run could change.
    pub fn before_call(
        &self,
        call: &Call,
        effects: &Effects,
        reached: &[Reached],
        secrets: &Secrets,
    ) -> Answer {
        if !effects.is_opaque
            && effects
                .touches
                .iter()
                .all(|touch| touch.access != Access::Write)
        {
            return Answer::default();
        }
        self.context.create_state();
        let summary = secrets.hide(call.command().unwrap_or(&call.summary()));
        let running = Running::new(
            call.key(),
            text::one_line(&summary, MAX_CALL_CHARS),
            effects,
            self.exempt_rules(effects, reached),
        );
        self.with_keeper(|keeper| keeper.before(running, effects, &self.context.checkouts(effects)))
    }

    /// Tells what the call has changed. Also gives whether the call goes on in the background.
    pub fn after_call(&self, call: &Call, outcome: &Outcome) -> (Answer, bool) {
        let mut goes_on = outcome.response().is_some_and(Response::is_in_background);
        if !call.may_write() || !self.has_started() {
            return (Answer::default(), goes_on);
        }
        let noticed = self.with_keeper(|keeper| {
            let changes = keeper.after(&call.key(), goes_on);
            goes_on = keeper.is_in_background(&call.key());
            Ok(changes)
        });
        (noticed, goes_on)
    }

    /// Blocks once, so that Claude reports the changes that have not been undone.
    pub fn stop(&self, is_idle: bool) -> Answer {
        if !self.has_started() {
            return Answer::default();
        }
        let (project, mut unreported) = (self.context.project, Default::default());
        let Answer { notice, .. } = self.with_keeper(|keeper| {
            unreported = keeper.take_unreported();
            keeper.stop(is_idle)
        });
        let versions = (!unreported.is_empty())
            .then(|| Versions::read(project).ok())
            .flatten();
        let mut not_undone = versions
            .as_ref()
            .map(Versions::not_undone)
            .unwrap_or_default();
        not_undone.retain(|(version, _)| unreported.contains(&version.path));
        let told = Answer::tell_user(notice);
        let Some((_, rule)) = not_undone.first() else {
            return told;
        };
        let described = not_undone.iter().flat_map(|(version, _)| {
            let left = version.report.as_ref().map(|report| &report.left)?;
            Some(describe(project, &version.path, &version.content, left))
        });
        let reason = format!(
            "Before you finish, tell the user what a command did to protected files: {}. Say that {} undoes it. Rule: {rule}",
            text::list(&Vec::from_iter(described)),
            restore_command(
                project,
                not_undone.iter().map(|(version, _)| version.path.as_path())
            ),
        );
        Answer {
            rule: (*rule).to_owned(),
            ..Answer::new(Verdict::Deny, reason)
        }
        .and(told)
    }

    pub fn end(&self) {
        if self.has_started() {
            // Nobody is left to tell, but the change is logged and kept.
            let _ = self.with_keeper(|keeper| keeper.stop(true));
            let _ = Keeper::open(self.context.snapshot, self.session, Vec::new())
                .and_then(Keeper::remove);
        }
    }

    /// The rule and the words of each change that has been told.
    pub fn into_log(self) -> Vec<(String, String)> {
        self.unlogged.into_inner()
    }

    /// Does the work, and tells of the changes that it has found.
    fn with_keeper(&self, work: impl FnOnce(&mut Keeper) -> Result<Vec<Change>>) -> Answer {
        let unkept = |cause: anyhow::Error| {
            Answer::tell_user(format!(
                "hookgate could not keep your uncommitted work, or tell what has changed: {cause:#}. Run `hookgate doctor`."
            ))
        };
        let context = self.context;
        let mut keeper = match Keeper::open(context.snapshot, self.session, own_paths(context)) {
            Ok(keeper) => keeper,
            Err(cause) => return unkept(cause),
        };
        let reports = work(&mut keeper)
            .map(|changes| settle(context, self.is_wired_for_user, changes, &mut keeper));
        let notices = keeper
            .close()
            .map(|notices| Answer::tell_user(notices.join("\n")));
        let told = reports.map(|reports| {
            let answers = reports.iter().map(|report| report.answer(context.project));
            answers
                .inspect(|answer| self.note_for_log(answer))
                .fold(Answer::default(), Answer::and)
        });
        told.unwrap_or_else(unkept)
            .and(notices.unwrap_or_else(unkept))
    }

    /// A change that may be the user's own save names no rule, and is not logged.
    fn note_for_log(&self, told: &Answer) {
        if !told.rule.is_empty() {
            let words = told.notice.trim_start_matches("hookgate: ");
            self.unlogged
                .borrow_mut()
                .push((told.rule.clone(), words.to_owned()));
        }
    }

    /// The names of the rules that have let this call write.
    fn exempt_rules(&self, effects: &Effects, reached: &[Reached]) -> Vec<String> {
        let is_exempt = |rule: &&PathRule| effects.runs.iter().any(|run| rule.exempts(run));
        let by_command = self
            .context
            .policy
            .paths
            .iter()
            .filter(is_exempt)
            .map(|rule| rule.terms.name.as_str());
        let (files, mut touches) = (self.context.files, effects.touches.iter());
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
}
