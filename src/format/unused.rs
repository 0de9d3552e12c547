//! A project may have a formatter's config, and still not use that formatter for some of its files.

use hookgate_core::policy::Untidy;

use super::job::Job;
use super::scope::{self, Scope};
use super::{git, sample};
use crate::workspace::files::extension;

/// Why the project does not run this formatter on the file, if it does not. A formatter in the policy is always used.
pub fn reason(job: &Job) -> Option<String> {
    let detected = job.detected()?;
    match scope::of(detected, &job.file, &job.top) {
        Scope::Outside(source) => Some(format!("{source} runs {} only on other files", job.name)),
        Scope::Unstated
            if job.workspace.policy.format.untidy == Untidy::Changes
                && job.program.is_some()
                && sample::is_unformatted(job, detected) =>
        {
            // Someone may have begun to format this type of file, starting with this one.
            let committed = git::committed(&job.file);
            let was_tidy = committed.is_some_and(|old| job.run(&old).is_ok_and(|new| new == old));
            (!was_tidy).then(|| {
                format!(
                    "the project's .{} files are not formatted with {}",
                    extension(&job.file),
                    job.name
                )
            })
        }
        _ => None,
    }
}
