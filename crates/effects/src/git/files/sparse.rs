//! A sparse checkout removes the tracked files that it leaves out.

use std::path::{Path, PathBuf};

use hookgate_core::Access;
use hookgate_host::pathname;
use ignore::gitignore::GitignoreBuilder;

use super::{Lister, note_files};
use crate::shell::programs::Invocation;

pub fn check_out(call: &mut Invocation, git: &Lister) {
    let operands = call.args.operands.clone();
    let Some((action, given)) = operands
        .split_first()
        .filter(|(action, _)| ["set", "add", "init", "reapply"].contains(&action.as_str()))
    else {
        return;
    };
    let earlier = match git.ask(&["sparse-checkout", "list"], &[], &[]) {
        // These fail in a checkout that is not sparse.
        None if ["add", "reapply"].contains(&action.as_str()) => return,
        earlier => earlier.unwrap_or_default(),
    };
    let is_off = |value: Vec<String>| value == ["false"];
    let is_cone = call.args.has(&["--cone"])
        || !(call.args.has(&["--no-cone"])
            || git
                .ask(&["config", "--bool", "core.sparseCheckoutCone"], &[], &[])
                .is_some_and(|value| is_off(value) && !earlier.is_empty()));
    let mut given = given.to_vec();
    if call.args.has(&["--stdin"]) {
        given.extend(call.lines_of(&["-".into()]));
    }
    let earlier = if action == "set" { &[] } else { &earlier[..] };
    let (top, cwd) = (git.top(), pathname::real(&call.cwd));
    let folders: Vec<PathBuf> = earlier
        .iter()
        .map(|folder| top.join(folder))
        .chain(given.iter().map(|word| pathname::tidy(&cwd.join(word))))
        .collect();
    let mut patterns = GitignoreBuilder::new(&top);
    for line in earlier.iter().chain(&given).filter(|_| !is_cone) {
        // A pattern that cannot be read keeps nothing.
        let _ = patterns.add_line(None, line);
    }
    let patterns = patterns.build().ok().filter(|built| !built.is_empty());
    let is_kept = |file: &Path| match &patterns {
        Some(patterns) => patterns
            .matched_path_or_any_parents(file, false)
            .is_ignore(),
        // A cone holds its folders, and the files directly in each folder above them.
        None => file.parent().is_some_and(|parent| {
            let is_in_cone =
                |folder: &PathBuf| parent.starts_with(folder) || folder.starts_with(parent);
            parent == top || folders.iter().any(is_in_cone)
        }),
    };
    let removed = git.files(&["--full-name"], &[":/".into()]).map(|files| {
        let files = files.iter().map(|file| top.join(file));
        files
            .filter(|file| !is_kept(file) && file.symlink_metadata().is_ok())
            .map(|file| file.to_string_lossy().into())
            .collect()
    });
    note_files(call, Access::Write, removed, &[]);
}
