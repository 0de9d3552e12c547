//! What the hook does about secrets at each event.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use hookgate_core::decide::Risks;
use hookgate_core::policy::PathRule;
use hookgate_core::secret::Misuse;
use hookgate_core::{Action, Answer, Call, Effects, Outcome, Shell};
use hookgate_effects::GitState;
use hookgate_host::pathname;

use super::project::Secrets;
use super::{edited, input};
use crate::context::Context;

pub struct Hiding<'a> {
    secrets: &'a Secrets<'a>,
    context: &'a Context<'a>,
}

impl<'a> Hiding<'a> {
    /// Gives `None` if the policy hides no value.
    pub fn of(secrets: &'a Secrets, context: &'a Context) -> Option<Self> {
        context.policy.hides().then_some(Self { secrets, context })
    }

    /// A turn starts with the session, and with each prompt that the user types.
    pub fn start_turn(&self, prompt: Option<&str>) -> Answer {
        let Self { secrets, context } = self;
        let Some(session) = context.session else {
            return Answer::default();
        };
        context.create_state();
        let _ = match prompt {
            Some(prompt) => secrets.note_prompt(session, prompt),
            None => secrets.install_filter(context.client, session, &context.event.session),
        };
        secrets.start_turn(&context.cwd, context.snapshot)
    }

    /// Finds the secret files that the call could print, and the secrets in its input and its commits.
    pub fn before_call(&self, call: &Call, effects: &Effects, git: &GitState) -> Risks {
        let Self { secrets, context } = self;
        context.create_state();
        let is_searched = secrets.find_files(effects, &context.cwd, context.snapshot);
        let hides_values = |file: &Path| {
            context
                .files
                .rules_of(file)
                .into_iter()
                .any(PathRule::hides_values)
        };
        let in_commit = || match git.committed_files() {
            Ok(files) => {
                let files = files.into_iter().filter(|file| !hides_values(file));
                input::check_commit(secrets, files, context.project)
            }
            Err(_) => Some(Misuse::CommitsUnsearched("git could not list them")),
        };
        Risks {
            is_unfiltered: !context.client.abilities().filters_output
                || matches!(call.action, Action::Run(Shell::PowerShell, _)),
            doubt: (!is_searched)
                .then_some("the project is too large to find all its secret files in time"),
            misuse: input::check(secrets, call, effects, hides_values).or_else(in_commit),
            ..Risks::default()
        }
    }

    /// Whether this is a command that the filter should wrap, in a session where the filter was never set up.
    pub fn lacks_filter(&self, call: &Call) -> bool {
        matches!(call.action, Action::Run(Shell::Posix, _))
            && !self
                .context
                .session
                .is_some_and(|session| self.secrets.has_filter(session))
    }

    /// Remembers the values that a call has typed as Claude's own, once it is clear that the call may run.
    pub fn note_input(&self, call: &Call, effects: &Effects) {
        let text = input::new_texts(call).join("\n");
        self.secrets
            .note_input(&text, effects, self.context.session);
    }

    /// Finds the secret files that a command has made, and keeps the client from showing a change to one.
    pub fn after_call(&self, call: &Call, outcome: &Outcome) -> Result<Answer> {
        let Self { secrets, context } = self;
        context.create_state();
        if call.command().is_some() {
            secrets.after_command(&context.cwd, context.snapshot);
        }
        match context
            .session
            .filter(|_| context.client.abilities().filters_output)
        {
            Some(session) => {
                let file = self.file_of(call).filter(|_| outcome.response().is_some());
                edited::prevent_notes(secrets, call, file.as_deref(), session, context.project)
            }
            None => Ok(Answer::default()),
        }
    }

    /// A command's output has been through the filter already, unless that could not start.
    pub fn hide_result(&self, call: &Call, outcome: &Outcome) -> Result<Answer> {
        let (secrets, file) = (self.secrets, self.file_of(call));
        let has_filter = self.context.client.abilities().filters_output;
        let mut result = match outcome {
            // The model is told only that a Write or an Edit has worked.
            _ if has_filter && matches!(call.action, Action::Write(_) | Action::Edit(_)) => {
                return Ok(Answer::default());
            }
            Outcome::Success(response) => response
                .whole()
                .context("the result cannot be read. Retry.")?,
            // The clients with no filter report a failed command as a result, which can be replaced.
            Outcome::Failure { error, .. } if !has_filter => error.as_str().into(),
            Outcome::Failure { .. } => return Ok(Answer::default()),
        };
        let is_changed = secrets.hide_in(&mut result, file.as_deref());
        // If this fails, a value that a program has generated may pass for Claude's own.
        let _ = self
            .context
            .session
            .map(|session| secrets.note_result(session, &mut result));
        Ok(Answer {
            result: is_changed.then_some(result),
            ..Answer::default()
        })
    }

    pub fn stop(&self) -> Answer {
        self.context
            .session
            .map(|session| edited::stop(session, self.context.project))
            .unwrap_or_default()
    }

    fn file_of(&self, call: &Call) -> Option<PathBuf> {
        let (Action::Read(path) | Action::Write(path) | Action::Edit(path)) = &call.action else {
            return None;
        };
        Some(pathname::tidy(&pathname::absolute(path, &self.context.cwd)))
    }
}
