//! Formats a sample of the project's committed files, to learn whether it formats their type at all.

use hookgate_host::git::records;
use hookgate_host::store;

use super::detect::Detected;
use super::job::Job;
use super::line_ends::like;
use super::{git, templates};
use crate::workspace::files::extension;

/// Fewer files than this say nothing of a project.
const MIN_FILES: usize = 3;
const MAX_FILES: usize = 6;

/// Whether the files of this job's type are plainly not formatted: at most one in the sample is tidy, and several are
/// not. The answer is kept for each commit.
pub fn is_unformatted(job: &Job, detected: &Detected) -> bool {
    let (folder, kind) = (
        detected.config.parent().unwrap_or(&job.top),
        extension(&job.file),
    );
    let Some(head) = git::head(&job.top) else {
        return false;
    };
    let subject = format!("{} {} {kind} {head}", job.name, folder.display());
    let note = job.workspace.note_file(&subject, "sample").ok();
    if let Some(answer) = note.as_deref().and_then(store::read) {
        return answer;
    }
    let listed =
        git::ask(folder, &["ls-files", "-z", "--", &format!("*.{kind}")], "").unwrap_or_default();
    let files = Vec::from_iter(records(&listed).map(|name| folder.join(&*name)));
    let is_tidy = |file: &std::path::PathBuf| {
        let other = Job::new(job.workspace, file).ok()?;
        let text = git::committed(file).filter(|text| text.lines().count() > 2)?;
        let is_alike = other
            .detected()
            .is_some_and(|its| its.config == detected.config)
            && templates::reason(&other, &text).is_none();
        let formatted = is_alike.then(|| other.run(&text).ok())??;
        Some(like(&text, &formatted) == text)
    };
    // Twice as many files are tried, spread over the project, since some are templates or generated.
    let spread = files.iter().step_by((files.len() / (2 * MAX_FILES)).max(1));
    let (mut tidy, mut untidy) = (0, 0);
    for is_tidy in spread.filter_map(is_tidy).take(MAX_FILES) {
        (tidy, untidy) = (tidy + usize::from(is_tidy), untidy + usize::from(!is_tidy));
        if tidy > 1 {
            break;
        }
    }
    let is_unformatted = tidy <= 1 && untidy >= MIN_FILES + 2 * tidy;
    let _ = note.map(|note| store::write(&note, &is_unformatted));
    is_unformatted
}
