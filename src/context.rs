//! One event in its place: what every step of the hook may read, and none changes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::policy::Policy;
use hookgate_core::{Advice, Call, Effects, Event, Extent};
use hookgate_effects::{self as effects, Unset};
use hookgate_host::project::{self, Project};
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{Deadline, index, pathname};

use crate::clients::Client;
use crate::paths::ProjectFiles;

pub struct Context<'a> {
    pub client: &'a dyn Client,
    pub policy: &'a Policy,
    pub project: &'a Project,
    pub files: &'a ProjectFiles<'a>,
    pub snapshot: &'a Snapshot<'a>,
    pub event: &'a Event<'a>,
    pub cwd: PathBuf,
    pub deadline: Deadline,
    /// What this machine remembers of the session. An event that no client is waiting for has none.
    pub session: Option<&'a Session>,
}

impl<'a> Context<'a> {
    pub fn new(
        files: &'a ProjectFiles,
        snapshot: &'a Snapshot,
        event: &'a Event,
        session: Option<&'a Session>,
    ) -> Self {
        let root = &files.project.root;
        Self {
            client: files.client,
            policy: files.policy,
            project: files.project,
            files,
            snapshot,
            event,
            cwd: root.join(event.cwd.as_ref().unwrap_or(root)),
            deadline: snapshot.deadline,
            session,
        }
    }

    /// What the call would read, write and run, if it started in `cwd`.
    pub fn effects(&self, call: &Call, cwd: &Path, unset: Unset) -> Result<Effects> {
        let (root, protected) = (&self.project.root, self.files);
        let mut effects = effects::of(
            call,
            &effects::Context {
                cwd,
                root,
                protected,
                status: &|top| self.snapshot.status(top).ok(),
                deadline: self.deadline,
                unset,
            },
        )?;
        for touch in &mut effects.touches {
            if let Extent::Tree(walk) = &mut touch.extent
                && walk.advice == Advice::GrepTool
                && !self.client.abilities().excludes_files
            {
                walk.advice = Advice::Narrower;
            }
        }
        for touch in effects.touches.iter_mut().filter(|touch| touch.discards) {
            // Another worktree goes as by `git worktree remove`: its policy and its committed files live on in git.
            let top = pathname::real(&touch.path);
            let is_in_use = || {
                [root.as_path(), cwd]
                    .iter()
                    .any(|folder| pathname::real(folder).starts_with(&top))
            };
            touch.is_git_move |= self.project.checkout_of(&top).is_some()
                && top.join(".git").is_file()
                && !is_in_use();
        }
        Ok(effects)
    }

    /// Creates the project's state folder. Without it, the index of protected files is not kept.
    pub fn create_state(&self) {
        if let (Some(_), Ok(state)) = (self.session, self.project.state()) {
            let _ = project::create_private(&state);
        }
    }

    /// The checkouts that the event is in, or that these runs act in.
    pub fn checkouts(&self, effects: &Effects) -> Vec<PathBuf> {
        let folders = effects.runs.iter().map(|run| run.cwd.as_path());
        index::checkouts(self.project, folders.chain([self.cwd.as_path()]))
    }
}
