//! How much of a formatter's output a file gets, and writing it.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hookgate_core::policy::Untidy;
use hookgate_core::text::{self, without_bom};
use hookgate_host::project;

use super::line_ends::{self, like};
use super::words::{self, Difference};
use super::{Formatted, Job, Workspace, changes, generated, touched};

/// How often a file that keeps changing under the formatter is formatted again.
const MAX_TRIES: usize = 3;

/// A file before Claude changed it.
#[derive(Clone)]
pub enum Earlier {
    Absent,
    Text(String),
    Unknown,
}

/// Why a file is being formatted. `at_start` gives it as the turn found it.
pub enum Trigger<'a> {
    /// A person has named it.
    Request,
    Edit {
        /// What the client found in the file.
        original: Option<String>,
        /// The client has kept the file's line ends, and left them out of `original`.
        keeps_line_ends: bool,
        at_start: &'a dyn Fn() -> Earlier,
    },
    Stop {
        /// No call has named the file, so a program chose to write it.
        is_by_program: bool,
        at_start: &'a dyn Fn() -> Earlier,
    },
}

impl Trigger<'_> {
    fn earlier(&self, text: &str) -> Earlier {
        match self {
            Self::Request => Earlier::Absent,
            Self::Edit {
                original: Some(original),
                keeps_line_ends: true,
                ..
            } if !original.contains('\r') => Earlier::Text(like(text, original)),
            Self::Edit {
                original: Some(original),
                ..
            } => Earlier::Text(original.clone()),
            Self::Edit { at_start, .. } => match at_start() {
                Earlier::Unknown => Earlier::Absent,
                known => known,
            },
            Self::Stop { at_start, .. } => at_start(),
        }
    }
}

impl Workspace {
    pub(super) fn rewrite(&self, job: &Job, trigger: &Trigger) -> Result<Formatted> {
        for _ in 0..MAX_TRIES {
            let text = String::from_utf8(fs::read(&job.file)?)
                .ok()
                .context("it is not UTF-8 text.")?;
            let has = |marker: &str| text.lines().any(|line| line.starts_with(marker));
            if has("<<<<<<< ") && has(">>>>>>> ") {
                return Ok(Formatted::Skipped("it holds a merge conflict".into()));
            }
            if let Some(why) = self.unfit(job, &text, !matches!(trigger, Trigger::Request)) {
                return Ok(Formatted::Skipped(why));
            }
            let formatted = self.run(job, &text)?;
            if formatted == text {
                break;
            }
            let difference = self.vet(job, &text, &formatted)?;
            // The next edit may use the import that this one has added.
            let must_wait =
                difference == Difference::FewerImports && matches!(trigger, Trigger::Edit { .. });
            let after = self.share(job, trigger, &text, &formatted, must_wait);
            let Some(after) = after.filter(|after| *after != text) else {
                break;
            };
            let loses_words =
                difference != Difference::None && !words::of(&text).eq(words::of(&after));
            let copy = self.keep(&job.file, &text);
            let copy = if loses_words {
                Some(copy.context("no copy of it could be kept.")?)
            } else {
                None
            };
            if replace(&job.file, text.as_bytes(), after.as_bytes())? {
                return Ok(Formatted::Changed {
                    formatter: job.name.clone(),
                    lines: changes::lines(&text, &after),
                    copy: copy.filter(|_| difference == Difference::FewerImports),
                });
            }
        }
        Ok(Formatted::Unchanged)
    }

    /// Fails unless the output is the same program. A report or a banner also shows itself by not being formatted.
    pub(super) fn vet(&self, job: &Job, text: &str, formatted: &str) -> Result<Difference> {
        let is_settled = || {
            self.run(job, formatted)
                .is_ok_and(|again| words::difference(formatted, &again) == Difference::None)
        };
        let difference = words::difference(text, formatted);
        ensure!(
            difference == Difference::None
                || (difference != Difference::AnotherProgram && is_settled()),
            "its output is not the same program. Check that its command formats, and gives nothing but the result."
        );
        Ok(difference)
    }

    /// The text that the file is to have. `None` leaves it.
    fn share(
        &self,
        job: &Job,
        trigger: &Trigger,
        text: &str,
        formatted: &str,
        must_wait: bool,
    ) -> Option<String> {
        let is_a_tools = matches!(trigger, Trigger::Stop { is_by_program, .. }
            if *is_by_program || generated::is_shared_with_tools(&job.file, &job.top));
        let whole = |text: String| Some(text).filter(|_| !must_wait);
        let mut earlier = match (self.policy.format.untidy, trigger) {
            (Untidy::Whole, _) if !is_a_tools => return whole(formatted.into()),
            _ => match trigger.earlier(text) {
                Earlier::Text(earlier) if !earlier.trim().is_empty() => earlier,
                Earlier::Unknown => return None,
                _ => return whole(formatted.into()).filter(|_| !is_a_tools),
            },
        };
        let with_its_line_ends = like(text, formatted);
        if !is_a_tools && self.policy.format.untidy != Untidy::Skip {
            // Each run of the formatter is most of a hook's time, so it is asked only what is not known.
            if self.was_left_untidy(job, &earlier) {
                return self.part(job, &earlier, text, &with_its_line_ends, must_wait);
            } else if with_its_line_ends == formatted
                && touched(&earlier, text, formatted) == formatted
            {
                return whole(formatted.into());
            }
        }
        let mut tidied = self.run(job, &earlier);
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
                Earlier::Text(text) => (tidied, earlier) = (self.run(job, &text), text),
                Earlier::Unknown => {}
            }
        }
        match tidied {
            Ok(tidied) if tidied == earlier => whole(formatted.into()),
            Ok(tidied) if like(&earlier, &tidied) == earlier => whole(with_its_line_ends),
            Ok(_) if self.policy.format.untidy == Untidy::Skip => None,
            _ if is_a_tools => None,
            _ => self.part(job, &earlier, text, &with_its_line_ends, must_wait),
        }
    }

    /// Only the changes that touch the edit, if the formatter makes of them what it makes of the text.
    fn part(
        &self,
        job: &Job,
        earlier: &str,
        text: &str,
        formatted: &str,
        must_wait: bool,
    ) -> Option<String> {
        let part = touched(earlier, text, formatted);
        let part = if part == text || part == formatted {
            Some(part).filter(|_| !must_wait)
        } else {
            let again = self.run(job, &part).ok()?;
            (like(text, &again) == formatted).then_some(part)
        };
        let left = part.as_deref().unwrap_or(text);
        if left != formatted
            && let Ok(note) = self.untidy_note(job)
        {
            let _ = fs::write(note, text::digest(left));
        }
        part
    }

    /// Holds the digest of the untidy text that the file was last left with.
    fn untidy_note(&self, job: &Job) -> Result<PathBuf> {
        self.note_file(&job.file.to_string_lossy(), "untidy")
    }

    fn was_left_untidy(&self, job: &Job, earlier: &str) -> bool {
        let noted = self
            .untidy_note(job)
            .and_then(|note| Ok(fs::read_to_string(note)?));
        noted.is_ok_and(|noted| noted == text::digest(earlier))
    }

    /// Copies the text that is about to be replaced into the state folder.
    fn keep(&self, file: &Path, text: &str) -> Result<PathBuf> {
        let folder = self.notes()?.join("replaced");
        project::create_private(&folder)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
        let copy = folder.join(format!("{}-{name}", &text::digest(text)[..12]));
        fs::write(&copy, text)?;
        Ok(copy)
    }
}

fn touched(earlier: &str, text: &str, formatted: &str) -> String {
    let part = touched::only(
        without_bom(earlier),
        without_bom(text),
        without_bom(formatted),
    );
    format!("{}{part}", line_ends::bom(text))
}

/// Writes in place, which keeps the mode and any links. Does nothing, and says so, if the file has changed meanwhile.
fn replace(path: &Path, before: &[u8], after: &[u8]) -> Result<bool> {
    let mut file = File::options().read(true).write(true).open(path)?;
    file.lock()?;
    let mut now = Vec::new();
    file.read_to_end(&mut now)?;
    if now != before {
        return Ok(false);
    }
    let mut write = |content: &[u8]| {
        file.rewind()
            .and_then(|()| file.write_all(content))
            .and_then(|()| file.set_len(content.len() as u64))
    };
    // The old text fits in the space that it had, even on a full disk.
    write(after).or_else(|error| write(before).and(Err(error)))?;
    Ok(true)
}
