//! Formatting and checks as a hook: what each event sets off, and who is told.

use std::cell::LazyCell;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use hookgate_core::policy::{CheckOn, Policy};
use hookgate_core::{Action, Answer, Event, EventKind, Outcome, Response, text};
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::status::MAX_FILES;
use hookgate_host::{Deadline, pathname};

use super::outcome::Formatted;
use super::rewrite::format_file;
use super::trigger::{Earlier, Trigger};
use super::turn::{Turn, Work};
use super::uncommitted::Uncommitted;
use super::{choose, git};
use crate::checks::Checks;
use crate::clients::Client;
use crate::restore::TurnTimes;
use crate::workspace::Workspace;

/// At a stop, no further file is started after this long, to stay inside the hook's timeout.
const STOP_BUDGET: Duration = Duration::from_secs(35);
/// Checks must end this long after the hook began, to stay inside its timeout.
const CHECKS_BUDGET: Duration = Duration::from_secs(56);
const MAX_LINES: usize = 10;

/// Whether [`on_event`] has anything to do for this event. If not, the caller need not load the policy for it.
pub fn acts_on(event: &Event) -> bool {
    edited_file(event).is_some()
        || matches!(
            event.kind,
            EventKind::Start | EventKind::Prompt { .. } | EventKind::Stop
        )
}

pub fn on_event(
    client: &dyn Client,
    event: &Event,
    project: &Project,
    policy: &Policy,
    snapshot: &Snapshot,
) -> Result<Answer> {
    if !acts_on(event) {
        return Ok(Answer::default());
    }
    let start = client.start_folder(event.cwd.as_deref())?;
    let cwd = pathname::real(event.cwd.as_deref().unwrap_or(&start));
    let workspace = Workspace::new(project, policy, &start);
    let checks = Checks::new(&workspace, &event.session, Deadline::after(CHECKS_BUDGET));
    if let Some((file, response)) = edited_file(event) {
        let file = pathname::absolute(file, &cwd);
        return Ok(after_edit(&workspace, &checks, event, &file, response));
    }
    let top = workspace
        .top_of(&cwd)
        .or_else(|| workspace.top_of(&pathname::real(&start)))
        .unwrap_or(&start);
    match event.kind {
        EventKind::Stop => at_stop(&workspace, &checks, client, event, top),
        _ => start_turn(&workspace, &checks, event, top, snapshot).map(|()| Answer::default()),
    }
}

/// The file that a call has just written, with the client's response to that call.
fn edited_file<'e>(event: &'e Event) -> Option<(&'e str, &'e dyn Response)> {
    match &event.kind {
        EventKind::After(call, Outcome::Success(response)) => match &call.action {
            Action::Write(file) | Action::Edit(file) => Some((file, response.as_ref())),
            _ => None,
        },
        _ => None,
    }
}

fn start_turn(
    workspace: &Workspace,
    checks: &Checks,
    event: &Event,
    top: &Path,
    snapshot: &Snapshot,
) -> Result<()> {
    let session = workspace.session(&event.session)?;
    match event.kind {
        // A notice from a background task may arrive in the middle of a turn.
        EventKind::Prompt {
            is_typed: false, ..
        } if Turn::of(&session).is_some_and(|turn| !turn.has_stopped) => return Ok(()),
        // A project with no policy has no gate to clear its old sessions away.
        EventKind::Start => session.prune_others(),
        _ => {}
    }
    let status = snapshot.status(top).ok();
    let files = status
        .map(|status| Uncommitted::from_status(workspace, top, &status, &Uncommitted::default()));
    Turn::start(workspace, &session, top, files, false)?;
    checks.at_prompt()
}

fn after_edit(
    workspace: &Workspace,
    checks: &Checks,
    event: &Event,
    file: &Path,
    response: &dyn Response,
) -> Answer {
    let real = pathname::real(file);
    if !choose::is_candidate(workspace, &real) {
        return Answer::default();
    }
    let at_start = || match current_turn(workspace, event) {
        Some(turn) => turn.earlier(&real),
        None => git::committed(&real).map_or(Earlier::Unknown, Earlier::Text),
    };
    let trigger = Trigger::Edit {
        original: response.original_text(),
        keeps_line_ends: event
            .call()
            .is_some_and(|call| matches!(call.action, Action::Edit(_))),
        at_start: &at_start,
    };
    let formatted = format_file(workspace, file, &trigger);
    let checked = match workspace.top_of(&real) {
        Some(top) if checks.any_run_on(CheckOn::Edit) => {
            let earlier = match at_start() {
                Earlier::Text(text) => Some(text),
                Earlier::Absent => None,
                Earlier::Unknown => response.original_text(),
            };
            let name = pathname::portable(real.strip_prefix(top).unwrap_or(&real));
            checks.after_edit(top, &[(name, earlier)].into())
        }
        _ => Answer::default(),
    };
    let told = match (message(workspace, event, file, &formatted), formatted) {
        (None, _) => Answer::default(),
        (Some(text), Formatted::Missing { .. } | Formatted::Unusable(_)) => Answer::tell_user(text),
        (Some(text), Formatted::Changed { .. }) => {
            Answer::tell_model(format!("{text} Your next Edit must match the new text."))
        }
        (Some(text), _) => Answer::tell_model(text),
    };
    told.and(checked)
}

fn at_stop(
    workspace: &Workspace,
    checks: &Checks,
    client: &dyn Client,
    stop: &Event,
    top: &Path,
) -> Result<Answer> {
    let Some(turn) = current_turn(workspace, stop) else {
        return Ok(Answer::default());
    };
    let session = workspace.session(&stop.session)?;
    // A background task may be in the middle of writing a file.
    if !client.is_idle(stop) {
        turn.pause(workspace, &session)?;
        return Ok(Answer::default());
    }
    let deadline = Deadline::after(STOP_BUDGET);
    let mut works = turn.work(workspace, top).context(
        "`git status` failed or took more than 8 s. Run `hookgate format FILE...` on what the turn has changed.",
    )?;
    let changes = works
        .last()
        .filter(|_| checks.any_run_on(CheckOn::Stop))
        .map(|work| (work.top.clone(), turn.changes(work)));
    let (mut lines, late) = format_written(workspace, client, stop, &turn, &mut works, deadline);
    if !lines.is_empty() {
        // What has just been formatted is Claude's work, and not the user's.
        TurnTimes::prolong(&session)?;
    }
    let crowded = crowded_notice(&works);
    // Another hook may keep Claude going, so a new turn starts here.
    let now = works
        .into_iter()
        .find(|work| work.top == top)
        .map(|work| work.now);
    let now = now.or_else(|| Uncommitted::read(workspace, top, &Uncommitted::default()));
    Turn::start(workspace, &session, top, now, true)?;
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
    lines.extend(crowded.filter(|notice| workspace.is_first_notice(&stop.session, notice)));
    let checked = match changes {
        Some((top, changes)) => checks.at_stop(&top, changes, client.abilities().holds_stops)?,
        None => Answer::default(),
    };
    Ok(Answer::tell_user(lines.join("\n")).and(checked))
}

/// Formats the files that the turn has written. Returns the messages, and the files for which there was no time.
fn format_written(
    workspace: &Workspace,
    client: &dyn Client,
    stop: &Event,
    turn: &Turn,
    works: &mut [Work],
    deadline: Deadline,
) -> (Vec<String>, Vec<String>) {
    let named = LazyCell::new(|| client.commands_and_edits(stop, turn.started));
    let (mut lines, mut late) = (Vec::new(), Vec::new());
    for work in works {
        for name in std::mem::take(&mut work.written) {
            if deadline.is_over() {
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
            let formatted = format_file(workspace, &file, &trigger);
            lines.extend(message(workspace, stop, &file, &formatted));
            work.now.refresh(&work.top, &name);
        }
    }
    (lines, late)
}

/// Names the folders whose files were too many to follow, if there are any.
fn crowded_notice(works: &[Work]) -> Option<String> {
    let folders = works.iter().flat_map(|work| &work.now.crowded);
    let names = Vec::from_iter(folders.map(|folder| match folder.is_empty() {
        true => "the whole project".into(),
        false => folder.clone(),
    }));
    (!names.is_empty()).then(|| {
        format!(
            "More than {MAX_FILES} files are uncommitted, so what commands changed in {} was not formatted. \
             Commit them, or list them in .gitignore.",
            some_of(&names)
        )
    })
}

fn current_turn(workspace: &Workspace, event: &Event) -> Option<Turn> {
    Turn::of(&workspace.session(&event.session).ok()?)
}

/// What to say about a file, if anything. A missing or unusable formatter is mentioned once a session.
fn message(
    workspace: &Workspace,
    event: &Event,
    file: &Path,
    formatted: &Formatted,
) -> Option<String> {
    let is_worth_telling = match formatted {
        Formatted::Skipped(_)
        | Formatted::Unchanged
        | Formatted::Missing {
            is_doubtful: true, ..
        } => false,
        Formatted::Missing {
            formatter: topic, ..
        }
        | Formatted::Unusable(topic) => workspace.is_first_notice(&event.session, topic),
        Formatted::Changed { .. } | Formatted::Failed { .. } => true,
    };
    is_worth_telling.then(|| formatted.describe(workspace.project, file))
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
