//! Which protected files exist.

use std::path::PathBuf;

use anyhow::Result;

use crate::model::Walk;
use crate::policy::{Anchors, Policy};
use crate::sys::project::Project;
use crate::sys::{Deadline, walk};

/// The files under `show`, in the project and outside it.
pub fn hidden_files(
    policy: &Policy,
    project: &Project,
    deadline: Deadline,
) -> Result<Vec<PathBuf>> {
    let (anchors, mut files) = (Anchors::of(project), Vec::new());
    for rule in policy.paths.iter().filter(|rule| rule.hides()) {
        for start in rule.patterns.starts(&project.root) {
            let mut found = vec![start.clone()];
            let _ = walk::run(
                &Walk::default(),
                &start,
                deadline,
                |_| true,
                |entry| {
                    found.push(entry.path().to_owned());
                    true
                },
            );
            files.extend(found.into_iter().filter(|file| {
                file.is_file()
                    && rule
                        .patterns
                        .matches(&anchors.locate(file, false), &anchors)
            }));
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}
