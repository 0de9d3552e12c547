//! How much of a formatter's output a file gets. A file that was untidy before is formatted only where it was edited.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::policy::Untidy;
use hookgate_core::text::{self, without_bom};

use super::job::Job;
use super::line_ends::like;
use super::trigger::{Earlier, Trigger};
use super::{generated, touched};
use crate::workspace::files;

/// The text that the file is to have, or `None` to leave it alone. With `must_wait`, the whole of `formatted` may not
/// be used yet.
pub fn new_text(
    job: &Job,
    trigger: &Trigger,
    text: &str,
    formatted: &str,
    must_wait: bool,
) -> Option<String> {
    let is_by_tool = matches!(trigger, Trigger::Stop { is_by_program, .. }
            if *is_by_program || generated::is_shared_with_tools(&job.file, &job.top));
    let whole = |text: String| Some(text).filter(|_| !must_wait);
    let mut earlier = match (job.workspace.policy.format.untidy, trigger) {
        (Untidy::Whole, _) if !is_by_tool => return whole(formatted.into()),
        _ => match trigger.earlier(text) {
            Earlier::Text(earlier) if !earlier.trim().is_empty() => earlier,
            Earlier::Unknown => return None,
            _ => return whole(formatted.into()).filter(|_| !is_by_tool),
        },
    };
    let with_its_line_ends = like(text, formatted);
    if !is_by_tool && job.workspace.policy.format.untidy != Untidy::Skip {
        // Each run of the formatter is most of a hook's time, so it is asked only what is not known.
        if was_left_untidy(job, &earlier) {
            return touched_part(job, &earlier, text, &with_its_line_ends, must_wait);
        } else if with_its_line_ends == formatted
            && with_touched_changes(&earlier, text, formatted) == formatted
        {
            return whole(formatted.into());
        }
    }
    let mut tidied = job.run(&earlier);
    // This edit may mend the syntax error of an earlier one.
    if let (
        Err(_),
        Trigger::Edit {
            original: Some(_),
            at_start,
            ..
        },
    ) = (&tidied, trigger)
    {
        match at_start() {
            Earlier::Absent => return whole(formatted.into()),
            Earlier::Text(text) => (tidied, earlier) = (job.run(&text), text),
            Earlier::Unknown => {}
        }
    }
    match tidied {
        Ok(tidied) if tidied == earlier => whole(formatted.into()),
        Ok(tidied) if like(&earlier, &tidied) == earlier => whole(with_its_line_ends),
        Ok(_) if job.workspace.policy.format.untidy == Untidy::Skip => None,
        _ if is_by_tool => None,
        _ => touched_part(job, &earlier, text, &with_its_line_ends, must_wait),
    }
}

/// The text with only the changes that touch the edit. It is used only if formatting it gives `formatted` too, which
/// shows that it is still the same program.
fn touched_part(
    job: &Job,
    earlier: &str,
    text: &str,
    formatted: &str,
    must_wait: bool,
) -> Option<String> {
    let part = with_touched_changes(earlier, text, formatted);
    let part = if part == text || part == formatted {
        Some(part).filter(|_| !must_wait)
    } else {
        let again = job.run(&part).ok()?;
        (like(text, &again) == formatted).then_some(part)
    };
    let left = part.as_deref().unwrap_or(text);
    if left != formatted
        && let Ok(note) = untidy_note(job)
    {
        let _ = fs::write(note, text::digest(left));
    }
    part
}

/// This note holds the digest of the untidy text that the file was last left with.
fn untidy_note(job: &Job) -> Result<PathBuf> {
    job.workspace
        .note_file(&job.file.to_string_lossy(), "untidy")
}

fn was_left_untidy(job: &Job, earlier: &str) -> bool {
    untidy_note(job).is_ok_and(|note| files::read(&note) == text::digest(earlier))
}

fn with_touched_changes(earlier: &str, text: &str, formatted: &str) -> String {
    let part = touched::only(
        without_bom(earlier),
        without_bom(text),
        without_bom(formatted),
    );
    format!("{}{part}", text::bom(text))
}
