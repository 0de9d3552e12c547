//! Formats a file with the formatter that its project already uses.

mod choose;
mod process;
mod table;

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::project::{self, Project};
use crate::protocol::{Answer, Event, Kind, Outcome};
use crate::{pathname, text};

pub fn on_event(event: &Event) -> Result<Answer> {
    let Kind::After(call, Outcome::Success(_)) = &event.kind else { return Ok(Answer::Pass) };
    let file = call.input.text("file_path").filter(|_| matches!(call.tool.full_name(), "Edit" | "Write"));
    let start = project::start(event.cwd.as_deref())?;
    let Some(file) = file.map(|file| pathname::real(&pathname::absolute(&file, &start))) else {
        return Ok(Answer::Pass);
    };
    let project = Project::at(project::git_top(&start).unwrap_or(&start));
    match project.checkouts.iter().rfind(|checkout| file.starts_with(checkout)) {
        Some(top) => format(&file, top, &project.show(&file)),
        None => Ok(Answer::Pass),
    }
}

fn format(file: &Path, top: &Path, shown: &str) -> Result<Answer> {
    let Some(choice) = choose::formatter(file, top) else { return Ok(Answer::Pass) };
    let name = choice.formatter.name;
    let Some(command) = choice.command(file, top) else {
        return Ok(Answer::tell_user(format!(
            "This project uses {name}, which is not installed. Install it to have edits formatted."
        )));
    };
    let before = fs::read(file)?;
    Ok(match process::filter(command, &before) {
        Err(cause) => {
            Answer::tell_claude(format!("{name} could not format {shown}: {}", text::one_line(&cause.to_string(), 600)))
        }
        Ok(after) if after.is_empty() || after == before || fs::read(file)? != before => Answer::Pass,
        Ok(after) => {
            fs::write(file, after)?;
            Answer::tell_claude(format!("{name} reformatted {shown}. Read it again before the next edit."))
        }
    })
}
