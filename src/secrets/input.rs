//! What a call would do with secrets: write, send or commit them, replace them, or only move them between secret files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_core::secret::Misuse;
use hookgate_core::{Access, Action, Call, Effects, Exposure, Extent, Run, Touch};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use serde_json::Value;

use super::contents::text_of;
use super::hider::{self, Hider};
use super::project::Secrets;

/// A commit of a whole vendored tree is searched only in part, with a warning, rather than stopped.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(1);

/// `is_hidden` says whether a file's secrets are hidden.
pub fn check(
    secrets: &Secrets,
    call: &Call,
    effects: &Effects,
    is_hidden: impl Fn(&Path) -> bool,
) -> Option<Misuse> {
    let touches = effects.touches.iter();
    let written: Vec<&Touch> = touches
        .filter(|touch| touch.access == Access::Write)
        .collect();
    let is_sent = matches!(call.action, Action::CallTool);
    if written.is_empty() && !is_sent && !effects.is_opaque {
        return None;
    }
    let file = written
        .first()
        .filter(|touch| matches!(touch.extent, Extent::File));
    let file = file.map(|touch| touch.path.as_path());
    let texts = new_texts(call);
    if let Some(marker) = texts
        .iter()
        .find_map(|text| new_marker(text, file, secrets))
        && (!written.is_empty() || effects.is_opaque)
    {
        return Some(Misuse::WritesMarker(marker));
    } else if !written.is_empty() && written.iter().all(|touch| is_hidden(&touch.path)) {
        return dropped(call, file?, &secrets.hider()).map(Misuse::Drops);
    } else if written.is_empty() && !is_sent {
        return None;
    }
    let hider = texts.iter().find_map(|text| secrets.hider_for(text))?;
    let found = texts.iter().flat_map(|text| hider.find(text, file));
    let (secret, _) = found.min_by_key(|(secret, _)| !secret.is_certain)?;
    // `curl -H TOKEN > file` uses the token, and writes something else.
    let uses_it = |run: &Run| {
        !hookgate_core::writes_arguments(&run.program)
            && !hider.find(&run.arguments.join(" "), file).is_empty()
    };
    let misuse = match secret.is_certain {
        true => Misuse::WritesSecret(secret.name),
        false => Misuse::MayWriteSecret(secret.name),
    };
    (!effects.runs.iter().any(uses_it)).then_some(misuse)
}

/// The first of a commit's files that holds a secret which `HEAD` does not have there. A program can put a value into a
/// file without its text passing through any call.
pub fn check_commit(
    secrets: &Secrets,
    mut files: impl Iterator<Item = PathBuf>,
    project: &Project,
) -> Option<Misuse> {
    let deadline = Deadline::after(COMMIT_TIMEOUT);
    files.find_map(|file| {
        if deadline.is_over() {
            return Some(Misuse::CommitsUnsearched("there are too many"));
        }
        let text = text_of(&file).filter(|_| !file.is_symlink())?;
        let found = secrets.hider_for(&text)?.find(&text, Some(&file));
        let (secret, _) = found.into_iter().find(|(secret, _)| secret.is_certain)?;
        Some(Misuse::Commits {
            name: secret.name,
            file: project.show(&file),
        })
    })
}

/// The name of a secret that the file would no longer hold after a Write or an Edit.
fn dropped(call: &Call, file: &Path, hider: &Hider) -> Option<String> {
    let old = text_of(file)?;
    let new = match call.action {
        Action::Write(_) => call.input.text("content")?,
        Action::Edit(_) => old.replace(
            &call.input.text("old_string")?,
            &call.input.text("new_string")?,
        ),
        _ => return None,
    };
    let mut secrets = hider.find(&old, Some(file)).into_iter();
    secrets
        .find(|(_, text)| !new.contains(text))
        .map(|(secret, _)| secret.name)
}

/// The texts of a call's input, without the old texts that an edit replaces.
pub fn new_texts(call: &Call) -> Vec<String> {
    fn collect(name: &str, value: Value, texts: &mut Vec<String>) {
        match value {
            _ if name.starts_with("old") => {}
            Value::String(text) => texts.push(text),
            Value::Array(items) => items
                .into_iter()
                .for_each(|item| collect(name, item, texts)),
            Value::Object(fields) => fields
                .into_iter()
                .for_each(|(name, field)| collect(&name, field, texts)),
            _ => {}
        }
    }
    let mut texts: Vec<String> = call.command().map(str::to_owned).into_iter().collect();
    if texts.is_empty() {
        for name in call.input.names() {
            collect(name, call.input.get(name).unwrap_or_default(), &mut texts);
        }
    }
    texts
}

/// `[hidden: true]` is code, and a marker that the file holds already replaces nothing.
fn new_marker(text: &str, file: Option<&Path>, secrets: &Secrets) -> Option<String> {
    let is_like_one = |marker: &&str| {
        let name = marker.rsplit(' ').next().unwrap_or("");
        secrets.hider().is_marker(marker)
            || (name != "NAME]"
                && !name.contains(char::is_lowercase)
                && name.contains(char::is_uppercase))
    };
    let mut markers = hider::markers(text).filter(is_like_one).peekable();
    markers.peek()?;
    let old = file.and_then(text_of).unwrap_or_default();
    markers
        .find(|marker| !old.contains(marker))
        .map(str::to_owned)
}

/// Nothing is exposed by a copy from one secret file to another, nor by reading a file that the command has just made
/// from what is no secret.
pub fn pass_harmless_copies(effects: &mut Effects, is_hidden: impl Fn(&Path) -> bool) {
    let is_written =
        |touch: &Touch| touch.access == Access::Write && matches!(touch.extent, Extent::File);
    let mut harmless = Vec::new();
    for (index, pair) in effects.touches.windows(2).enumerate() {
        let is_copy = pair[0]
            .run
            .is_some_and(|run| ["cp", "install", "rsync"].contains(&&*effects.runs[run].program));
        if is_copy
            && pair[0].exposure == Exposure::Copies
            && pair[0].run == pair[1].run
            && is_written(&pair[1])
            && is_hidden(&pair[1].path)
            && is_hidden(&pair[0].path)
        {
            harmless.push(index);
        }
    }
    if harmless.is_empty() && !effects.is_opaque {
        let mut made = BTreeSet::new();
        for (index, touch) in effects.touches.iter().enumerate() {
            if touch.exposure > Exposure::None && made.contains(&touch.path) && !touch.path.exists()
            {
                harmless.push(index);
            }
            made.extend(is_written(touch).then_some(&touch.path));
        }
    }
    for index in harmless {
        effects.touches[index].exposure = Exposure::None;
    }
}
