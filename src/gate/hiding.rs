//! Where each event meets the secrets.

use std::path::Path;

use anyhow::{Context as _, Result};
use hookgate_core::decide::Observed;
use hookgate_core::policy::PathRule;
use hookgate_core::text::among;
use hookgate_core::{Action, Answer, Call, Outcome, Run, Shell};
use hookgate_host::pathname;

use super::Context;
use super::redact::WRITERS;
use crate::secrets;

impl Context<'_> {
    /// `prompt` is the text that the user has typed, if any.
    pub(super) fn start_hiding(&self, prompt: Option<&str>) -> Answer {
        let (secrets, Some(session), true) =
            (self.gate.secrets(), self.session(), self.policy.hides())
        else {
            return Answer::default();
        };
        self.create_state();
        let _ = match prompt {
            Some(prompt) => secrets.note_prompt(&session, prompt),
            None => secrets.install_filter(self.gate.agent, &session, &self.event.session),
        };
        secrets.start_turn(&self.cwd, &self.snapshot)
    }

    pub(super) fn look_for_secrets(&self, call: &Call) -> Result<Observed> {
        if !self.policy.hides() {
            return Ok(Observed::default());
        }
        let secrets = self.gate.secrets();
        self.create_state();
        let is_searched = secrets.find_files(&self.effects, &self.cwd, &self.snapshot);
        let is_unfiltered = match call.action {
            _ if !self.gate.agent.abilities().filters_output => true,
            Action::Run(Shell::Posix, _) => {
                !self.gate.is_replay
                    && !self
                        .session()
                        .is_some_and(|session| secrets.has_filter(&session))
            }
            Action::Run(Shell::PowerShell, _) => true,
            _ => false,
        };
        let hides_values = |file: &Path| {
            self.gate
                .files
                .rules_of(file)
                .into_iter()
                .any(PathRule::hides_values)
        };
        let is_writer = |run: &Run| among(WRITERS, &run.program);
        Ok(Observed {
            is_unfiltered,
            doubt: (!is_searched)
                .then_some("the project is too large to find all its secret files in time"),
            misuse: secrets::check_input(secrets, call, &self.effects, hides_values, is_writer),
            ..Observed::default()
        })
    }

    pub(super) fn stop_hiding(&self) -> Answer {
        let session = self.session().filter(|_| self.policy.hides());
        session
            .map(|session| self.gate.secrets().stop(&session))
            .unwrap_or_default()
    }

    pub(super) fn is_hidden(&self, file: &Path) -> bool {
        self.gate
            .files
            .rules_of(file)
            .into_iter()
            .any(PathRule::hides)
    }

    /// A command's output has been through the filter already, unless that could not start.
    pub(super) fn hide_result(&self, call: &Call, outcome: &Outcome) -> Result<Answer> {
        if !self.policy.hides() {
            return Ok(Answer::default());
        }
        let (secrets, has_filter) = (
            self.gate.secrets(),
            self.gate.agent.abilities().filters_output,
        );
        self.create_state();
        if call.command().is_some() {
            secrets.after_command(&self.cwd, &self.snapshot);
        }
        let file = match &call.action {
            Action::Read(path) | Action::Write(path) | Action::Edit(path) => {
                Some(pathname::tidy(&pathname::absolute(path, &self.cwd)))
            }
            _ => None,
        };
        let handled = file.as_deref().filter(|_| outcome.response().is_some());
        let notes = self
            .session()
            .filter(|_| has_filter)
            .map(|session| secrets.prevent_notes(call, handled, &session));
        let notes = self.or_fault(notes.transpose().map(Option::unwrap_or_default));
        let mut result = match outcome {
            // The model is told only that these have worked.
            _ if has_filter && matches!(call.action, Action::Write(_) | Action::Edit(_)) => {
                return Ok(notes);
            }
            Outcome::Success(response) => response
                .whole()
                .context("the result cannot be read. Retry.")?,
            // The clients with no filter report a failed command as a result, which can be replaced.
            Outcome::Failure { error, .. } if !has_filter => error.as_str().into(),
            Outcome::Failure { .. } => return Ok(notes),
        };
        let is_changed = secrets.hide_in(&mut result, file.as_deref());
        // Without it, a value that a program has generated may pass for Claude's own.
        let _ = self
            .session()
            .map(|session| secrets.note_result(&session, &mut result));
        Ok(Answer {
            result: is_changed.then_some(result),
            ..notes
        })
    }
}
