//! Keeps secret values from Claude, and from all that it writes or sends.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::redact::WRITERS;
use super::{Context, Gate};
use crate::decide::Observed;
use crate::model::text::among;
use crate::model::{Access, Action, Answer, Call, Extent, Outcome, Run, Shell, Touch, each_scalar};
use crate::observe::index::{self, Index};
use crate::observe::secrets::{self, Secrets};
use crate::observe::session::Session;
use crate::policy::PathRule;
use crate::sys::{Deadline, pathname, project};

impl Gate<'_> {
    fn secrets(&self) -> Result<&Secrets> {
        let load = || match self.policy.hides() {
            true => Secrets::load(self.policy, self.project, Deadline::for_event()),
            false => Ok(Secrets::of_environment()),
        };
        self.secrets
            .get_or_init(load)
            .as_ref()
            .map_err(|cause| anyhow!("{cause:#}"))
    }

    /// The text as a message, the log or a recording may have it.
    pub fn hide(&self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        match self.secrets() {
            Ok(secrets) => secrets.hide(text, None).into_owned(),
            Err(_) => Secrets::of_environment().hide(text, None).into_owned(),
        }
    }
}

impl Context<'_> {
    pub(super) fn start_hiding(&self, session: &Session) {
        let Some(program) = std::env::current_exe().ok().filter(|_| self.policy.hides()) else {
            return;
        };
        self.find_hidden_files();
        let (program, root) = (
            program.to_string_lossy(),
            self.gate.project.root.to_string_lossy(),
        );
        let command = [
            &program,
            "filter",
            "--root",
            &root,
            "--session",
            &self.event.session,
        ];
        if self
            .gate
            .agent
            .install_filter(&command.map(str::to_owned))
            .is_ok()
        {
            let _ = session.note_filter(Path::new(&*program));
        }
    }

    /// Looks through all folders, so that the filter and later events need look only where secrets are.
    pub(super) fn find_hidden_files(&self) {
        if self.policy.hides() && self.create_state() {
            for checkout in self.checkouts() {
                Index::new(self.policy, self.gate.project, &checkout).refresh(self.deadline);
            }
        }
    }

    /// The index is kept only where this has succeeded.
    pub(super) fn create_state(&self) -> bool {
        let state = self
            .gate
            .project
            .state()
            .ok()
            .filter(|_| !self.gate.is_replay);
        state.is_some_and(|state| project::create_private(&state).is_ok())
    }

    pub(super) fn checkouts(&self) -> Vec<PathBuf> {
        let folders = self.effects.runs.iter().map(|run| run.cwd.as_path());
        index::checkouts(self.gate.project, folders.chain([self.cwd.as_path()]))
    }

    pub(super) fn look_for_secrets(&self, call: &Call) -> Result<Observed> {
        let mut observed = Observed::default();
        if !self.policy.hides() {
            return Ok(observed);
        }
        observed.is_unfiltered = match call.action {
            _ if !self.gate.agent.abilities().filters_output => true,
            Action::Run(Shell::Posix, _) => {
                !self.gate.is_replay && !self.session().is_some_and(|session| session.has_filter())
            }
            Action::Run(Shell::PowerShell, _) => true,
            _ => false,
        };
        let may_find_new = |touch: &Touch| {
            touch.access == Access::Read && (touch.path.is_dir() || self.is_hidden(&touch.path))
        };
        // A watch looks through all folders anyway.
        if !self.effects.is_opaque && self.effects.touches.iter().any(may_find_new) {
            self.find_hidden_files();
        }

        let written: Vec<&Touch> = self
            .effects
            .touches
            .iter()
            .filter(|touch| touch.access == Access::Write)
            .collect();
        let is_sent = matches!(call.action, Action::CallTool);
        if written.is_empty() && !is_sent && !self.effects.is_opaque {
            return Ok(observed);
        }
        self.create_state();
        let file = written
            .first()
            .filter(|touch| matches!(touch.extent, Extent::File));
        let file = file.map(|touch| touch.path.as_path());
        let may_hold_secrets =
            !written.is_empty() && written.iter().all(|touch| self.is_hidden(&touch.path));
        let secrets = self.gate.secrets()?;
        for text in new_texts(call) {
            if observed.marker.is_none() && (!written.is_empty() || self.effects.is_opaque) {
                observed.marker = new_marker(&text, file, secrets);
            }
            let is_checked =
                observed.secret.is_none() && !may_hold_secrets && (is_sent || !written.is_empty());
            if is_checked && let Some(name) = secrets.find(&text, file) {
                // `curl -H TOKEN > file` uses the token, and writes something else.
                let uses_it = |run: &Run| {
                    !among(WRITERS, &run.program)
                        && secrets.find(&run.arguments.join(" "), file).is_some()
                };
                observed.secret = Some(name).filter(|_| !self.effects.runs.iter().any(uses_it));
            }
        }
        Ok(observed)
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
        let has_filter = self.gate.agent.abilities().filters_output;
        let file = match &call.action {
            _ if !self.policy.hides() => return Ok(Answer::default()),
            // The model is told only that these have worked.
            Action::Write(_) | Action::Edit(_) if has_filter => return Ok(Answer::default()),
            Action::Read(path) | Action::Write(path) | Action::Edit(path) => {
                Some(pathname::absolute(path, &self.cwd))
            }
            _ => None,
        };
        let mut result = match outcome {
            Outcome::Success(response) => response.whole()?,
            // The clients with no filter report a failed command as a result, which can be replaced.
            Outcome::Failure { error, .. } if !has_filter => error.as_str().into(),
            Outcome::Failure { .. } => return Ok(Answer::default()),
        };
        self.create_state();
        let is_changed = self.hide_in(&mut result, file.as_deref())?;
        Ok(Answer {
            result: is_changed.then_some(result),
            ..Answer::default()
        })
    }

    /// Says whether there was anything to hide.
    pub(super) fn hide_in(&self, value: &mut Value, file: Option<&Path>) -> Result<bool> {
        if !self.policy.hides() {
            return Ok(false);
        }
        let (secrets, mut is_changed) = (self.gate.secrets()?, false);
        each_scalar(value, &mut |scalar| {
            if let Value::String(text) = scalar {
                let hidden = secrets.hide(text, file);
                if hidden != *text {
                    (*text, is_changed) = (hidden.into_owned(), true);
                }
            }
        });
        Ok(is_changed)
    }
}

/// The texts of a call's input, without those that it only looks for, to replace them.
fn new_texts(call: &Call) -> Vec<String> {
    fn collect(name: &str, value: Value, texts: &mut Vec<String>) {
        match value {
            _ if name.starts_with("old") => {}
            Value::String(text) => texts.push(text),
            Value::Array(items) => items
                .into_iter()
                .for_each(|item| collect(name, item, texts)),
            Value::Object(fields) => fields
                .into_iter()
                .for_each(|(name, field)| collect(&name, field, texts)),
            _ => {}
        }
    }
    let mut texts: Vec<String> = call.command().map(str::to_owned).into_iter().collect();
    if texts.is_empty() {
        for name in call.input.names() {
            collect(name, call.input.get(name).unwrap_or_default(), &mut texts);
        }
    }
    texts
}

/// `[hidden: true]` is code, and a marker that the file holds already replaces nothing.
fn new_marker(text: &str, file: Option<&Path>, secrets: &Secrets) -> Option<String> {
    let is_like_one = |marker: &&str| {
        let name = marker.rsplit(' ').next().unwrap_or("");
        secrets.is_marker(marker)
            || (name != "NAME]"
                && !name.contains(char::is_lowercase)
                && name.contains(char::is_uppercase))
    };
    let mut markers = secrets::markers(text).filter(is_like_one).peekable();
    markers.peek()?;
    let old = file
        .filter(|file| file.is_file())
        .and_then(|file| std::fs::read_to_string(file).ok());
    markers
        .find(|marker| !old.as_ref().is_some_and(|old| old.contains(marker)))
        .map(str::to_owned)
}
