//! What formatters and checks share: the repository that they work in, and how they find and run its programs.

pub mod files;
pub mod programs;
pub mod runner;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::policy::{Patterns, Policy};
use hookgate_core::text;
use hookgate_host::project::{self, Project};
use hookgate_host::session::Session;
use hookgate_host::{git, policy_files, store};

/// The project at or above `start`, with the policy in force. A project with no policy is still formatted, and its
/// root is then the repository's top.
pub fn load(start: &Path) -> Result<(Project, Policy)> {
    let project =
        Project::find(start).unwrap_or_else(|| Project::at(git::top(start).unwrap_or(start)));
    let policy = policy_files::in_force(&project, &[])?;
    Ok((project, policy))
}

/// A project and its policy, inside the repository where a session or a command started.
pub struct Workspace<'a> {
    pub project: &'a Project,
    pub policy: &'a Policy,
    start: &'a Path,
    // This reads the disk, so it is found only when a file needs it.
    repository: OnceCell<Project>,
}

impl<'a> Workspace<'a> {
    pub fn new(project: &'a Project, policy: &'a Policy, start: &'a Path) -> Self {
        Self {
            project,
            policy,
            start,
            repository: OnceCell::new(),
        }
    }

    /// The top of the repository and of each of its worktrees. The project may be a folder inside them.
    pub fn repository(&self) -> &Project {
        self.repository.get_or_init(|| {
            git::top(self.start)
                .filter(|top| *top != self.project.root)
                .map_or_else(|| self.project.clone(), Project::at)
        })
    }

    /// The top of the checkout that holds this real path.
    pub fn top_of(&self, path: &Path) -> Option<&Path> {
        self.repository().checkout_of(path)
    }

    /// Gives a test of whether a policy's patterns match this file.
    pub fn matcher(&self, file: &Path) -> impl Fn(&Patterns) -> bool {
        let anchors = self.project.anchors();
        let located = anchors.locate(file, false);
        move |patterns| patterns.matches(&located, anchors)
    }

    /// Whether the policy keeps all or part of this file from Claude. No copy is made of such a file.
    pub fn is_secret(&self, file: &Path) -> bool {
        let matches = self.matcher(file);
        let mut rules = self.policy.paths.iter();
        rules.any(|rule| (rule.guards_content() || rule.hides_values()) && matches(&rule.patterns))
    }

    pub fn session(&self, id: &str) -> Result<Session> {
        Session::new(id, &self.project.root)
    }

    /// Records that the user is told of a topic, and says whether that is the first time in this session. If no record
    /// can be kept, the user is told every time.
    pub fn is_first_notice(&self, session: &str, topic: &str) -> bool {
        const TOLD: &str = "notices/told";
        let record = || -> Result<bool> {
            let session = self.session(session)?;
            let _lock = session.lock_for("notices")?;
            let mut told: BTreeSet<String> = session.read(TOLD).unwrap_or_default();
            let is_first = told.insert(text::digest(topic));
            if is_first {
                session.write(TOLD, &told)?;
            }
            Ok(is_first)
        };
        record().unwrap_or(true)
    }

    /// The folder for notes that belong to no session. Nothing stays in it for more than a week.
    pub fn notes(&self) -> Result<PathBuf> {
        let folder = self.project.state()?.join("format");
        project::create_private(&folder)?;
        Ok(folder)
    }

    /// The place of one kind of note about a subject, such as a file or a checkout.
    pub fn note_file(&self, subject: &str, kind: &str) -> Result<PathBuf> {
        let name = format!("{}.{kind}", &text::digest(subject)[..20]);
        Ok(self.notes()?.join(name))
    }

    /// The folder that holds each text that a formatter has replaced.
    pub fn replaced_texts(&self) -> Result<PathBuf> {
        Ok(self.notes()?.join("replaced"))
    }

    pub fn prune_notes(&self) -> Result<()> {
        for folder in [self.replaced_texts()?, self.notes()?] {
            store::prune(&folder, 7 * store::DAY);
        }
        Ok(())
    }
}
