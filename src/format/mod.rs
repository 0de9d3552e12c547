//! Formats a file with the formatter that its project already uses. [`on_event`] is the hook.

mod changed_lines;
mod choose;
mod compare;
mod custom;
mod detect;
mod extent;
mod generated;
mod git;
mod hook;
mod ignored;
mod job;
mod launch;
mod line_ends;
mod outcome;
mod rewrite;
mod rustfmt;
mod sample;
mod scope;
mod table;
mod templates;
mod touched;
mod trigger;
mod turn;
mod uncommitted;
mod unused;
#[cfg(unix)]
mod worker;
mod written;

use std::path::Path;

pub use hook::{acts_on, on_event};
pub use outcome::Formatted;
pub use rewrite::format_file;
pub use trigger::Trigger;

use self::choose::Choice;
use self::job::Job;
use crate::workspace::{Workspace, files};

const MAX_FILE_BYTES: u64 = 8 << 20;

/// Says which formatter a file gets, and why.
pub fn explain(workspace: &Workspace, file: &Path) -> String {
    let job = match Job::new(workspace, file) {
        Ok(job) => job,
        Err(why) => return format!("none, because {why}"),
    };
    let text = files::read(&job.file);
    if let Some(why) = templates::reason(&job, &text).or_else(|| unused::reason(&job)) {
        return format!("none, because {why}");
    }
    let project = workspace.project;
    let why = match &job.choice {
        Choice::Detected(detected) => project.show(&detected.config),
        Choice::Custom(custom) => format!("[formatters.{}]", custom.name),
    };
    let program = job
        .program
        .as_ref()
        .map_or("not installed".into(), |program| project.show(program));
    format!("{} ({program}), because of {why}", job.name)
}

/// The formatter that the project clearly wants for a file, and whether it is installed.
pub fn wanted_formatter(workspace: &Workspace, file: &Path) -> Option<(String, bool)> {
    let job = Job::new(workspace, file).ok()?;
    (!job.is_doubtful()).then(|| (job.name, job.program.is_some()))
}

/// The text as this file's formatter would leave it, if that formatter is installed and succeeds.
pub fn format_text(workspace: &Workspace, file: &Path, text: &str) -> Option<String> {
    let job = Job::new(workspace, file).ok()?;
    let formatted = job.run(text).ok()?;
    job.verify(text, &formatted).ok().map(|_| formatted)
}
