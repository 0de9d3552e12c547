//! Formatting as a hook: what each event sets off, and who is told.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Formatted, Workspace};
use crate::agents::Agent;
use crate::model::{Action, Answer, Event, EventKind, Outcome};
use crate::sys::pathname;

/// At Stop, no further file is started after this long, to stay inside the hook's timeout.
const STOP_BUDGET: Duration = Duration::from_secs(35);
const MAX_LINES: usize = 10;

pub fn on_event(agent: &dyn Agent, event: &Event) -> Result<Answer> {
    let edited = match &event.kind {
        EventKind::After(call, Outcome::Success(response)) => match &call.action {
            Action::Write(file) | Action::Edit(file) => Some((file, response)),
            _ => return Ok(Answer::default()),
        },
        EventKind::Start | EventKind::Prompt { .. } | EventKind::Stop => None,
        _ => return Ok(Answer::default()),
    };
    let start = agent.start_folder(event.cwd.as_deref())?;
    let workspace = match Workspace::at(&start) {
        // Once an edit has said so, there is no need to on every prompt.
        Err(_) if edited.is_none() => return Ok(Answer::default()),
        found => found?,
    };
    let cwd = pathname::real(event.cwd.as_deref().unwrap_or(&start));
    let top = workspace
        .top_of(&cwd)
        .or_else(|| workspace.top_of(&pathname::real(&start)))
        .unwrap_or(&start);
    match (&event.kind, edited) {
        (_, Some((file, response))) => {
            let file = pathname::absolute(file, &cwd);
            let formatted = workspace.format(&file, &|is_untidy| {
                response
                    .original_text()
                    .is_some_and(|text| is_untidy(text.as_bytes()))
            });
            Ok(
                match (
                    workspace.worth_telling(&event.session, &file, &formatted),
                    formatted,
                ) {
                    (Some(text), Formatted::Missing { .. }) => Answer::tell_user(text),
                    (Some(text), Formatted::Changed { .. }) => Answer::tell_model(format!(
                        "{text} Your next Edit must match the new text."
                    )),
                    (text, _) => text.map_or(Answer::default(), Answer::tell_model),
                },
            )
        }
        (EventKind::Stop, _) => at_stop(&workspace, &event.session, top),
        // A notice from a background task may arrive in the middle of a turn.
        (
            EventKind::Prompt {
                is_typed: false, ..
            },
            _,
        ) if workspace
            .turn(&event.session)
            .is_some_and(|turn| !turn.has_stopped) =>
        {
            Ok(Answer::default())
        }
        _ => workspace
            .start_turn(&event.session, top, false)
            .map(|()| Answer::default()),
    }
}

fn at_stop(workspace: &Workspace, session: &str, top: &Path) -> Result<Answer> {
    let Some(turn) = workspace.turn(session) else {
        return Ok(Answer::default());
    };
    let (started, files) = (Instant::now(), workspace.written_in(&turn, top));
    let mut lines = Vec::new();
    for (done, file) in files.iter().enumerate() {
        if started.elapsed() > STOP_BUDGET {
            lines.push(format!(
                "There was no time for {} more. Run `hookgate format FILE...` on them.",
                files.len() - done
            ));
            break;
        }
        lines.extend(workspace.worth_telling(
            session,
            file,
            &workspace.format(file, &|is_untidy| turn.was_untidy(file, is_untidy)),
        ));
    }
    // Another hook may keep Claude going.
    workspace.start_turn(session, top, true)?;
    if lines.len() > MAX_LINES {
        let more = lines.len() - MAX_LINES;
        lines.splice(
            ..more + 1,
            [format!(
                "{} more files were formatted or could not be.",
                more + 1
            )],
        );
    }
    Ok(if lines.is_empty() {
        Answer::default()
    } else {
        Answer::tell_user(lines.join("\n"))
    })
}

impl Workspace {
    fn worth_telling(&self, session: &str, file: &Path, formatted: &Formatted) -> Option<String> {
        let is_news = match formatted {
            Formatted::Skipped(_)
            | Formatted::Unchanged
            | Formatted::Missing {
                is_doubtful: true, ..
            } => false,
            Formatted::Missing { formatter, .. } => {
                let note = self.note_file(session, &crate::model::text::digest(formatter)[..8]);
                note.map_or(true, |note| File::create_new(note).is_ok())
            }
            Formatted::Changed { .. } | Formatted::Failed { .. } => true,
        };
        is_news.then(|| self.describe(file, formatted))
    }
}
