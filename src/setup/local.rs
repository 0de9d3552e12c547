//! The wiring that is not committed. Claude Code skips a project's settings in a subfolder, but loads the local ones at
//! the repository's top, and runs a hook that both have once.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hookgate_core::Event;
use hookgate_host::kept_policy::KeptPolicy;
use hookgate_host::project::Project;
use hookgate_host::session::Session;
use hookgate_host::{Deadline, git};

use super::change::Change;
use super::launcher::Launcher;
use super::plan::Plan;
use super::receipt::Receipt;
use super::settings;
use crate::clients::claude::{self, LOCAL_SETTINGS};
use crate::clients::{self, Client, HookCommand};

const NOTICE: &str = "hookgate has also wired .claude/settings.local.json, which git ignores, so that a session started in a subfolder is gated too.";

/// Plans the local wiring for a project whose own settings run the launcher.
pub fn add(plan: &mut Plan, root: &Path) -> Result<()> {
    // These scripts stand in where the hook does not find the project's launcher: in a subfolder, or on an old commit.
    for (file, text) in claude::own_launchers()
        .into_iter()
        .zip(Launcher::stand_ins().into_iter().cycle())
    {
        plan.personal.push(Change::new(file, |_| Ok(Some(text)))?);
    }
    let (file, git) = (
        root.join(LOCAL_SETTINGS),
        git::at(root, Deadline::for_event()),
    );
    let line = HookCommand {
        program: None,
        if_policy: false,
        is_copy: true,
    };
    let settings = Change::new(file.clone(), |before| {
        let wired = clients::DEFAULT.wire(before.unwrap_or(""), &line);
        wired.map(Some).with_context(|| file.display().to_string())
    })?;
    let is_tracked = || {
        git.lines(&["ls-files", LOCAL_SETTINGS], &[])
            .is_none_or(|names| !names.is_empty())
    };
    if git::top(root) != Some(root) || !settings.is_needed() || is_tracked() {
        return Ok(());
    }
    if git
        .ignored([Path::new(LOCAL_SETTINGS)].into_iter())
        .is_empty()
    {
        plan.personal
            .push(Change::new(exclude_file(root), |before| {
                let before = before.unwrap_or("");
                let gap = if before.is_empty() || before.ends_with('\n') {
                    ""
                } else {
                    "\n"
                };
                Ok(Some(format!("{before}{gap}{}", exclude_lines())))
            })?);
    }
    plan.receipts
        .extend(Receipt::after(&settings, Vec::new(), &[]));
    plan.personal.push(settings);
    plan.notice = Some(NOTICE);
    Ok(())
}

pub fn remove(plan: &mut Plan, root: &Path) -> Result<()> {
    if Receipt::read(&root.join(LOCAL_SETTINGS)).is_none() {
        return Ok(());
    }
    let settings = settings::unwire(clients::DEFAULT, root.join(LOCAL_SETTINGS))?;
    // What the client has saved there since must stay out of git.
    if settings.after.is_none()
        || settings.after != settings.before
            && settings.after == Receipt::read(&settings.file).and_then(|receipt| receipt.before)
    {
        plan.personal
            .push(Change::new(exclude_file(root), |before| {
                Ok(before.map(|text| text.replace(&exclude_lines(), "")))
            })?);
    }
    plan.personal.push(settings);
    Ok(())
}

fn exclude_lines() -> String {
    format!("# hookgate\n/{LOCAL_SETTINGS}\n")
}

fn exclude_file(root: &Path) -> PathBuf {
    git::common_folder(root).join("info/exclude")
}

/// Gives the local settings the project's hooks when a session starts. Returns what the user must be told.
pub fn keep_up(start: &Path) -> Result<Option<String>> {
    let mut plan = Plan::default();
    if claude::has_line(&start.join(clients::DEFAULT.project_file())) {
        add(&mut plan, start)?;
    }
    plan.apply()?;
    Ok(plan.notice.map(str::to_owned))
}

/// Whether the project's own wiring is gone and only the local wiring is left. If so, this removes the local wiring
/// too. A session that began gated stays gated.
pub fn is_left_over(client: &dyn Client, event: &Event) -> Result<bool> {
    let start = client.start_folder(event.cwd.as_deref())?;
    let Some(top) = git::top(&start) else {
        return Ok(false);
    };
    let mut folders = start
        .ancestors()
        .take_while(|folder| folder.starts_with(top));
    let is_wired = |folder: &Path| {
        let settings = fs::read(folder.join(client.project_file())).unwrap_or_default();
        memchr::memmem::find(&settings, b"hookgate").is_some()
            || Session::new(&event.session, folder)
                .is_ok_and(|session| KeptPolicy(&session).in_force(None).is_some())
    };
    // A worktree may get the main checkout's local settings.
    let is_ours = |top: &Path| Receipt::read(&top.join(LOCAL_SETTINGS)).is_some();
    if folders.any(is_wired)
        || !(is_ours(top) || is_ours(Project::at(top).main()))
        || claude::is_wired_by_organisation()
    {
        return Ok(false);
    }
    // If the local wiring cannot be removed, it still blocks nothing.
    let mut plan = Plan::default();
    let _ = remove(&mut plan, top).and_then(|()| plan.apply());
    Ok(true)
}
