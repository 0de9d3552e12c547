//! A policy's paths on the real file system, with the files that are guarded without being listed.

mod own_files;
mod reach;
mod tracked;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use hookgate_core::Access;
use hookgate_core::policy::{Anchors, PathRule, Patterns, Policy, Prefixes, runners};
use hookgate_effects::Protected;
use hookgate_host::pathname;
use hookgate_host::project::Project;

pub use self::own_files::{clears_packages, named_by};
pub use self::reach::reach;

use self::tracked::Tracked;
use crate::clients::Client;

/// A policy's paths, tied to one project. What is costly is worked out once, when first needed.
pub struct ProjectFiles<'a> {
    pub client: &'a dyn Client,
    pub policy: &'a Policy,
    pub project: &'a Project,
    unreadable: OnceCell<Patterns>,
    unwritable: OnceCell<Patterns>,
    unremovable: OnceCell<Patterns>,
    prefixes: OnceCell<Prefixes>,
    tracked: Tracked,
}

impl<'a> ProjectFiles<'a> {
    pub fn new(client: &'a dyn Client, policy: &'a Policy, project: &'a Project) -> Self {
        let (unreadable, unwritable, unremovable, prefixes, tracked) = Default::default();
        Self {
            client,
            policy,
            project,
            unreadable,
            unwritable,
            unremovable,
            prefixes,
            tracked,
        }
    }

    pub fn anchors(&self) -> &Anchors {
        self.project.anchors()
    }

    /// The files that are guarded although the policy does not list them.
    pub fn own_files(&self, access: Access) -> &Patterns {
        match access {
            Access::Read => self.unreadable.get_or_init(own_files::unreadable),
            Access::Write => self
                .unwritable
                .get_or_init(|| own_files::unwritable(self.client, self.policy, self.project)),
        }
    }

    /// The gate's own files, without those that a package manager would put back.
    pub fn unremovable(&self) -> &Patterns {
        self.unremovable
            .get_or_init(|| own_files::unremovable(self.client, self.policy, self.project))
    }

    /// The rules that cover a file, under any of its names.
    pub fn rules_of(&self, file: &Path) -> Vec<&'a PathRule> {
        self.rules_at(file, "HEAD")
    }

    /// The rules that covered a file while `HEAD` was this commit.
    pub fn rules_at(&self, file: &Path, head: &str) -> Vec<&'a PathRule> {
        let anchors = self.anchors();
        let paths: Vec<_> = pathname::aliases(file)
            .iter()
            .map(|name| anchors.locate(name, false))
            .collect();
        let covers = |rule: &&PathRule| {
            paths
                .iter()
                .any(|path| rule.patterns.matches(path, anchors))
                && rule.only.is_none_or(|only| {
                    self.tracked
                        .holds(only, &pathname::real(file), head, self.project)
                })
        };
        self.policy.paths.iter().filter(covers).collect()
    }

    fn all_patterns(&self) -> impl Iterator<Item = &Patterns> {
        self.policy
            .paths
            .iter()
            .map(|rule| &rule.patterns)
            .chain([self.own_files(Access::Write)])
    }

    fn prefixes_of<'p>(&self, patterns: impl Iterator<Item = &'p Patterns>) -> Prefixes {
        patterns
            .map(|patterns| patterns.prefixes(self.anchors()))
            .fold(Prefixes::default(), Prefixes::join)
    }
}

impl Protected for ProjectFiles<'_> {
    fn covers(&self, file: &Path) -> bool {
        let path = self.anchors().locate(file, false);
        self.all_patterns()
            .any(|patterns| patterns.matches(&path, self.anchors()))
    }

    fn is_secret(&self, file: &Path) -> bool {
        self.rules_of(file)
            .into_iter()
            .any(|rule| rule.guards_content() || rule.hides_values())
    }

    fn may_be_in(&self, folder: &Path) -> bool {
        self.prefixes
            .get_or_init(|| self.prefixes_of(self.all_patterns()))
            .overlaps(&pathname::tidy(folder))
    }

    fn settings_file(&self) -> PathBuf {
        self.project.root.join(self.client.project_file())
    }

    fn names_program(&self, name: &str) -> bool {
        runners::names_program(self.policy, name)
    }

    fn reads_input_of(&self, run: &hookgate_core::Run) -> bool {
        runners::reads_input_of(self.policy, run)
    }

    fn commands_in(&self, run: &hookgate_core::Run) -> Vec<usize> {
        runners::commands_in(self.policy, run)
    }
}
