//! From an action to its effects.

use std::path::Path;

use anyhow::{Result, bail};
use hookgate_core::{Access, Action, Advice, Call, Displaces, Effects, Extent, Shell, Walk};

use super::{Context, git, looks_like_file, mcp, search_exposure, shell, spellings};

/// Fails where the call cannot be judged.
pub fn of(call: &Call, context: &Context) -> Result<Effects> {
    let (path, accesses, extent): (_, &[Access], _) = match &call.action {
        Action::Read(path) => (path, &[Access::Read], Extent::File),
        Action::Write(path) => (path, &[Access::Write], Extent::File),
        Action::Edit(path) => (path, &[Access::Write, Access::Read], Extent::File),
        Action::Search {
            path,
            globs,
            file_type,
        } => (path, &[Access::Read], search(globs, file_type.as_ref())),
        Action::Run(language, command) => return of_command(*language, command, context),
        Action::CallTool => return Ok(mcp::effects(call, context)),
        Action::Other => return Ok(Effects::default()),
        Action::Incomplete(field) => bail!("the call has no `{field}`. Send it as text."),
    };
    let mut effects = Effects::default();
    for path in spellings(path, context.cwd) {
        accesses
            .iter()
            .for_each(|access| effects.touch(*access, &path, extent.clone()));
    }
    if matches!(call.action, Action::Edit(_)) {
        effects
            .touches
            .iter_mut()
            .for_each(|touch| touch.displaces = Displaces::Part);
    }
    if matches!(call.action, Action::Search { .. }) {
        for touch in &mut effects.touches {
            touch.exposure = search_exposure(context.protected, &touch.path);
        }
    }
    Ok(effects)
}

pub(crate) fn of_command(language: Shell, command: &str, context: &Context) -> Result<Effects> {
    let mut effects = shell::effects(language, command, context, git::note_touches)?;
    git::mark_discarding(&mut effects.runs);
    Ok(effects)
}

/// A glob overrides the ignore files.
fn search(globs: &[String], file_type: Option<&String>) -> Extent {
    Extent::Tree(Walk {
        obeys_git: true,
        obeys_dot_ignore: true,
        globs: globs.iter().cloned().chain(["!.git".into()]).collect(),
        types: file_type.into_iter().cloned().collect(),
        advice: Advice::GrepTool,
        ..Walk::default()
    })
}

/// The files that a prompt attaches.
pub fn of_attachments(words: &[String], cwd: &Path) -> Effects {
    let mut effects = Effects::default();
    for word in words {
        for path in spellings(word, cwd)
            .iter()
            .filter(|path| looks_like_file(word, path))
        {
            effects.touch(Access::Read, path, Extent::File);
        }
    }
    effects
}
