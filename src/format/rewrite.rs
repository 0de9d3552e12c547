//! Formats one file and writes the result.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hookgate_core::text;
use hookgate_host::project;

use super::compare::{self, Difference};
use super::job::Job;
use super::outcome::Formatted;
use super::rustfmt::WrongToolchain;
use super::trigger::Trigger;
use super::{MAX_FILE_BYTES, changed_lines, extent, launch, templates, unused};
use crate::workspace::Workspace;

/// How often a file that keeps changing under the formatter is formatted again.
const MAX_TRIES: usize = 3;

pub fn format_file(workspace: &Workspace, file: &Path, trigger: &Trigger) -> Formatted {
    let job = match Job::new(workspace, file) {
        Ok(job) => job,
        Err(why) => return Formatted::Skipped(why),
    };
    let can_rewrite = file.metadata().is_ok_and(|found| {
        found.is_file() && !found.permissions().readonly() && found.len() <= MAX_FILE_BYTES
    });
    if !can_rewrite {
        return Formatted::Skipped("it is not a writable file of at most 8 MiB".into());
    }
    let formatter = job.name.clone();
    if job.program.is_none() {
        return Formatted::Missing {
            formatter,
            is_doubtful: job.is_doubtful(),
        };
    }
    rewrite(&job, trigger).unwrap_or_else(|cause| match job.detected() {
        _ if cause.is::<WrongToolchain>() => Formatted::Unusable(cause.to_string()),
        Some(detected) if launch::only_declines(detected, &cause, &job.file) => {
            Formatted::Unchanged
        }
        _ => Formatted::Failed {
            formatter,
            cause: cause.to_string(),
        },
    })
}

fn rewrite(job: &Job, trigger: &Trigger) -> Result<Formatted> {
    for _ in 0..MAX_TRIES {
        let text = String::from_utf8(fs::read(&job.file)?)
            .ok()
            .context("it is not UTF-8 text.")?;
        if let Some(why) = reason_to_skip(job, trigger, &text) {
            return Ok(Formatted::Skipped(why));
        }
        let formatted = job.run(&text)?;
        if formatted == text {
            break;
        }
        let difference = job.verify(&text, &formatted)?;
        // The next edit may use the import that this one has added.
        let must_wait =
            difference == Difference::FewerImports && matches!(trigger, Trigger::Edit { .. });
        let after = extent::new_text(job, trigger, &text, &formatted, must_wait);
        let Some(after) = after.filter(|after| *after != text) else {
            break;
        };
        let loses_words =
            difference != Difference::None && !compare::words(&text).eq(compare::words(&after));
        let copy = keep_copy(job, &text);
        let copy = if loses_words {
            Some(copy.context("no copy of it could be kept.")?)
        } else {
            None
        };
        if replace(&job.file, text.as_bytes(), after.as_bytes())? {
            return Ok(Formatted::Changed {
                formatter: job.name.clone(),
                lines: changed_lines::describe(&text, &after),
                copy: copy.filter(|_| difference == Difference::FewerImports),
            });
        }
    }
    Ok(Formatted::Unchanged)
}

fn reason_to_skip(job: &Job, trigger: &Trigger, text: &str) -> Option<String> {
    let has = |marker: &str| text.lines().any(|line| line.starts_with(marker));
    if has("<<<<<<< ") && has(">>>>>>> ") {
        return Some("it holds a merge conflict".into());
    }
    templates::reason(job, text).or_else(|| match trigger {
        // A person who names a file wants it formatted, whatever the project usually does.
        Trigger::Request => None,
        _ => unused::reason(job),
    })
}

/// Copies the text that is about to be replaced into the state folder.
fn keep_copy(job: &Job, text: &str) -> Result<PathBuf> {
    let folder = job.workspace.replaced_texts()?;
    project::create_private(&folder)?;
    let name = job.file.file_name().unwrap_or_default().to_string_lossy();
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
    let copy = folder.join(format!("{}-{name}", &text::digest(text)[..12]));
    fs::write(&copy, text)?;
    Ok(copy)
}

/// Writes in place, which keeps the mode and any links. If the file has changed meanwhile, this returns false.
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
