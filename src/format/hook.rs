//! Formatting as a hook: what each event sets off, and who is told.

use std::cell::LazyCell;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hookgate_core::policy::CheckOn;
use hookgate_core::{Action, Answer, Event, EventKind, Outcome, text};
use hookgate_host::session::Session;
use hookgate_host::status::{MAX_FILES, Status};
use hookgate_host::{Deadline, pathname};

use super::rewrite::Earlier;
use super::snapshot::Snapshot;
use super::{Formatted, GIT_TIMEOUT, Trigger, Workspace, turn};
use crate::clients::Client;
use crate::restore::Turns;

/// At Stop, no further file is started after this long, to stay inside the hook's timeout.
const STOP_BUDGET: Duration = Duration::from_secs(35);
/// Checks end by then, for the same reason.
const CHECKS_BUDGET: Duration = Duration::from_secs(56);
const MAX_LINES: usize = 10;

pub fn on_event(agent: &dyn Client, event: &Event) -> Result<Answer> {
    let edited = match &event.kind {
        EventKind::After(call, Outcome::Success(response)) => match &call.action {
            Action::Write(file) | Action::Edit(file) => Some((file, response)),
            _ => return Ok(Answer::default()),
        },
        EventKind::Start | EventKind::Prompt { .. } | EventKind::Stop => None,
        _ => return Ok(Answer::default()),
    };
    let deadline = Deadline::after(CHECKS_BUDGET);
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
            let real = pathname::real(&file);
            let at_start = || match workspace.turn(&event.session) {
                Some(turn) => turn.earlier(&real),
                None => turn::committed(&real).map_or(Earlier::Unknown, Earlier::Text),
            };
            let trigger = Trigger::Edit {
                original: response.original_text(),
                keeps_line_ends: event
                    .call()
                    .is_some_and(|call| matches!(call.action, Action::Edit(_))),
                at_start: &at_start,
            };
            let formatted = workspace.format(&file, &trigger);
            let checked = workspace
                .top_of(&real)
                .filter(|_| workspace.has_checks(CheckOn::Edit))
                .map(|top| {
                    let earlier = match (at_start(), response.original_text()) {
                        (Earlier::Text(text), _) => Some(text),
                        (Earlier::Absent, _) => None,
                        (Earlier::Unknown, original) => original,
                    };
                    let name = pathname::portable(real.strip_prefix(top).unwrap_or(&real));
                    workspace.check_edit(&event.session, top, &[(name, earlier)].into(), deadline)
                });
            Ok(match (
                workspace.worth_telling(&event.session, &file, &formatted),
                formatted,
            ) {
                (Some(text), Formatted::Missing { .. } | Formatted::Unusable(_)) => {
                    Answer::tell_user(text)
                }
                (Some(text), Formatted::Changed { .. }) => {
                    Answer::tell_model(format!("{text} Your next Edit must match the new text."))
                }
                (text, _) => text.map_or(Answer::default(), Answer::tell_model),
            }
            .and(checked.unwrap_or_default()))
        }
        (EventKind::Stop, _) => at_stop(&workspace, agent, event, top, deadline),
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
        _ => {
            let status = Status::of(top, Deadline::after(GIT_TIMEOUT));
            let files = status
                .ok()
                .map(|status| workspace.snapshot_of(top, &status, &Snapshot::default()));
            workspace.start_turn(&event.session, top, files, false)?;
            workspace.forget_checks(&event.session);
            Ok(Answer::default())
        }
    }
}

fn at_stop(
    workspace: &Workspace,
    agent: &dyn Client,
    stop: &Event,
    top: &Path,
    deadline: Deadline,
) -> Result<Answer> {
    let session = &stop.session;
    let Some(turn) = workspace.turn(session) else {
        return Ok(Answer::default());
    };
    // A task may be in the middle of writing a file.
    if !agent.is_idle(stop) {
        return workspace
            .pause_turn(session, turn)
            .map(|()| Answer::default());
    }
    let started = Instant::now();
    let mut works = workspace.work_of(&turn, top).context(
        "`git status` failed or took more than 8 s. Run `hookgate format FILE...` on what the turn has changed.",
    )?;
    let changes = works
        .iter()
        .rfind(|_| workspace.has_checks(CheckOn::Stop))
        .map(|work| (work.top.clone(), turn.changes(work)));
    let named = LazyCell::new(|| agent.commands_and_edits(stop, turn.started));
    let (mut lines, mut late, mut crowded) = (Vec::new(), Vec::new(), Vec::new());
    for work in &mut works {
        for name in std::mem::take(&mut work.written) {
            if started.elapsed() > STOP_BUDGET {
                late.push(name);
                continue;
            }
            let file = work.top.join(&name);
            let own_name = name.rsplit('/').next().unwrap_or(&name);
            let trigger = Trigger::Stop {
                is_by_program: named
                    .as_ref()
                    .is_some_and(|calls| !calls.contains(own_name)),
                at_start: &|| turn.earlier_or_origin(work, &file),
            };
            let formatted = workspace.format(&file, &trigger);
            lines.extend(workspace.worth_telling(session, &file, &formatted));
            work.now.refresh(&work.top, &name);
        }
        let shown = |folder: &String| {
            if folder.is_empty() {
                "the whole project".into()
            } else {
                folder.clone()
            }
        };
        crowded.extend(work.now.crowded.iter().map(shown));
    }
    if !lines.is_empty() {
        // What has just been formatted is Claude's work, and not the user's.
        Turns::prolong(&Session::new(session, &workspace.project.root)?)?;
    }
    // Another hook may keep Claude going.
    let now = works
        .into_iter()
        .find(|work| work.top == top)
        .map(|work| work.now);
    let now = now.or_else(|| workspace.snapshot(top, &Snapshot::default()));
    workspace.start_turn(session, top, now, true)?;
    if lines.len() > MAX_LINES {
        let more = lines.len() - MAX_LINES + 1;
        lines.splice(
            ..more,
            [format!("{more} more files were formatted or could not be.")],
        );
    }
    if !late.is_empty() {
        lines.push(format!(
            "There was no time for {}. Run `hookgate format FILE...` on them.",
            some_of(&late)
        ));
    }
    if !crowded.is_empty() {
        let notice = format!(
            "More than {MAX_FILES} files are uncommitted, so what commands changed in {} was not formatted. \
             Commit them, or list them in .gitignore.",
            some_of(&crowded)
        );
        lines.extend(workspace.is_first(session, &notice).then_some(notice));
    }
    let can_return = agent.abilities().holds_stops;
    let checked = changes
        .map(|(top, changes)| workspace.check_stop(session, &top, changes, can_return, deadline));
    Ok(Answer::tell_user(lines.join("\n")).and(checked.transpose()?.unwrap_or_default()))
}

fn some_of(names: &[String]) -> String {
    let shown: Vec<String> = names
        .iter()
        .take(MAX_LINES)
        .map(|name| text::brief(name))
        .collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl Workspace {
    /// True once a session.
    pub(super) fn is_first(&self, session: &str, topic: &str) -> bool {
        let note = self.note_file(session, &text::digest(topic)[..8]);
        note.map_or(true, |note| File::create_new(note).is_ok())
    }

    fn worth_telling(&self, session: &str, file: &Path, formatted: &Formatted) -> Option<String> {
        let is_news = match formatted {
            Formatted::Skipped(_)
            | Formatted::Unchanged
            | Formatted::Missing {
                is_doubtful: true, ..
            } => false,
            Formatted::Missing {
                formatter: topic, ..
            }
            | Formatted::Unusable(topic) => self.is_first(session, topic),
            Formatted::Changed { .. } | Formatted::Failed { .. } => true,
        };
        is_news.then(|| self.describe(file, formatted))
    }
}
