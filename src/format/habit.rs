//! Whether the project's committed files of one type are plainly not formatted.

use hookgate_host::{Deadline, git, store};

use super::choose::{Choice, Known, extension};
use super::line_ends::like;
use super::{GIT_TIMEOUT, Job, Workspace, ask_git, templates, turn};

/// Fewer files than this say nothing of a project.
const MIN_FILES: usize = 3;
const MAX_FILES: usize = 6;

impl Workspace {
    /// True if at most one of a sample is tidy, and several are not. It is found out once for each commit.
    pub(super) fn leaves_type_untidy(&self, job: &Job, known: &Known) -> bool {
        let (folder, kind) = (
            known.config.parent().unwrap_or(&job.top),
            extension(&job.file),
        );
        let Some(head) = git::at(&job.top, Deadline::after(GIT_TIMEOUT)).head() else {
            return false;
        };
        let subject = format!("{} {} {kind} {head}", job.name, folder.display());
        let note = self.note_file(&subject, "habit").ok();
        if let Some(known) = note.as_deref().and_then(store::read) {
            return known;
        }
        let listed = ask_git(folder, &["ls-files", "-z", "--", &format!("*.{kind}")], "")
            .unwrap_or_default();
        let files = Vec::from_iter(git::records(&listed).map(|name| folder.join(&*name)));
        let is_tidy = |file: &std::path::PathBuf| {
            let other = self.job(file).ok()?;
            let text = turn::committed(file).filter(|text| text.lines().count() > 2)?;
            let is_alike = matches!(&other.choice, Choice::Known(its) if its.config == known.config && templates::reason(&other, its, &text).is_none());
            let formatted = is_alike.then(|| self.run(&other, &text).ok())??;
            Some(like(&text, &formatted) == text)
        };
        // Twice as many are tried, spread over the project, since some are templates or generated.
        let spread = files.iter().step_by((files.len() / (2 * MAX_FILES)).max(1));
        let (mut tidy, mut untidy) = (0, 0);
        for is_tidy in spread.filter_map(is_tidy).take(MAX_FILES) {
            (tidy, untidy) = (tidy + usize::from(is_tidy), untidy + usize::from(!is_tidy));
            if tidy > 1 {
                break;
            }
        }
        let is_plain = tidy <= 1 && untidy >= MIN_FILES + 2 * tidy;
        let _ = note.map(|note| store::write(&note, &is_plain));
        is_plain
    }
}
