//! Finds the project, the policy and the files that a command is about.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hookgate_core::policy::Policy;
use hookgate_host::kept_policy::KeptPolicy;
use hookgate_host::policy_files;
use hookgate_host::project::Project;
use hookgate_host::session::Session;

use crate::clients;

/// The project and policy file that a command is about: those of the working directory, or the named file.
pub fn project_and_policy(policy: Option<&Path>) -> Result<(Project, PathBuf)> {
    let start = clients::DEFAULT.start_folder(None)?;
    let Some(file) = policy else {
        let project = Project::require(&start)?;
        let file = project.policy_file();
        return Ok((project, file));
    };
    Ok((
        Project::find(&start).unwrap_or_else(|| Project::at(&start)),
        file.to_owned(),
    ))
}

/// The project that holds this folder, or else the working directory.
pub fn named_project(folder: Option<&Path>) -> Result<Project> {
    let folder = folder.unwrap_or(Path::new("."));
    // A mistyped name would otherwise lead to the policy above it.
    ensure!(
        folder.is_dir(),
        "{} is not a folder. Name the one that holds .claude.",
        folder.display()
    );
    Project::require(&dunce::canonicalize(folder)?)
}

pub fn load_policy(file: &Path, project: &Project) -> Result<Policy> {
    policy_files::alone(policy_files::read(file)?, &project.root)
}

/// The project at `root`, and the policy that holds there for this session.
pub fn session_policy(root: &Path, session: &str) -> (Project, Result<Policy>) {
    let kept = Session::new(session, root)
        .ok()
        .and_then(|session| KeptPolicy(&session).in_force(None));
    let project = Project::at(root);
    let policy = policy_files::in_force(&project, &kept.unwrap_or_default());
    (project, policy)
}

/// The files themselves, and those in the folders that have one of these extensions.
pub fn files_in(paths: &[PathBuf], extensions: &[&str]) -> Vec<PathBuf> {
    let within = |path: &PathBuf| -> Vec<PathBuf> {
        if !path.is_dir() {
            return vec![path.clone()];
        }
        let walk = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .sort_by_file_path(Ord::cmp)
            .build();
        let is_wanted = |file: &PathBuf| {
            file.extension()
                .is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
        };
        walk.flatten()
            .map(ignore::DirEntry::into_path)
            .filter(is_wanted)
            .collect()
    };
    paths.iter().flat_map(within).collect()
}
