//! From a command's words to touches.

use std::path::Path;

use hookgate_core::{Access, Displaces, Extent, Touch};
use hookgate_host::pathname;

use super::exposure::untagged;
use super::{Shell, UNKNOWN, exposure, is_known};
use crate::looks_like_file;

/// How an unknown part of a path is shown and matched.
const SHOWN_UNKNOWN: &str = "…";

/// What a program does with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    /// Reads the file for its own use, whatever it does with other files.
    Load,
    /// Starts the file as a program or a script.
    Start,
    /// Creates the file or replaces its content.
    Write,
    /// Creates the file or adds to its end.
    Append,
    /// Reads and rewrites the file.
    Edit,
    /// Edits the file, or files that it picks in this folder.
    Rewrite,
    /// Changes the mode, owner or times of a file or folder.
    Change,
    /// Makes a folder.
    Make,
    /// Removes the path, unless it is a folder.
    Unlink,
    /// Removes the path and all that is below it.
    Remove,
    ReadTree,
    ChangeTree,
    /// Reads the file, if the word is a path at all.
    Maybe,
}

/// Notes what `run`, or else the shell itself, does with the path that a word names.
pub fn use_path(shell: &mut Shell, how: Use, word: &str, cwd: &Path, run: Option<usize>) {
    if shell.is_remote || !shell.world.budget.spend(cwd.as_os_str().len()) {
        return;
    }
    let path = shell.overlay.locate(word, cwd);
    if let (Use::Remove, Some(run), false) = (how, run, word.is_empty()) {
        note_removal(shell, word, &path, run);
    }
    let makes_it = matches!(how, Use::Write | Use::Append | Use::Make);
    if word.is_empty() || word == "-" || (!makes_it && shell.overlay.names_nothing(&path)) {
        return;
    }
    let names_link = names_link(word, &path);
    let first = shell.effects.touches.len();
    let mut touch = |access, extent, follows| touch(shell, access, word, cwd, extent, follows, run);
    match how {
        Use::Read => touch(Access::Read, Extent::File, true),
        Use::Load | Use::Start => {
            touch(Access::Read, Extent::File, true);
            exposure::take_sources(shell, first, run, |_| false);
        }
        Use::Rewrite if path.is_dir() => touch(Access::Write, Extent::Folder, true),
        Use::Write | Use::Append | Use::Edit if path.is_dir() => {}
        Use::Write | Use::Append | Use::Change => touch(Access::Write, Extent::File, true),
        Use::Edit | Use::Rewrite => [Access::Read, Access::Write]
            .into_iter()
            .for_each(|access| touch(access, Extent::File, true)),
        Use::Make if path.is_dir() => {}
        Use::Make => {
            touch(Access::Write, Extent::Folder, true);
            // Each folder above it is kept too.
            if shell.world.budget.spend(
                path.as_os_str()
                    .len()
                    .saturating_mul(word.split('/').count()),
            ) {
                shell.overlay.make_folder(&path);
            }
        }
        Use::Unlink if path.is_dir() && !names_link => {}
        Use::Unlink | Use::Remove if names_link => touch(Access::Write, Extent::File, false),
        Use::Unlink => touch(Access::Write, Extent::File, true),
        Use::Remove | Use::ChangeTree => {
            touch(Access::Write, Extent::Tree(Default::default()), true)
        }
        Use::ReadTree => touch(Access::Read, Extent::Tree(Default::default()), true),
        // A bare word that happens to name a folder is more likely a subcommand: `kubectl get secrets`.
        Use::Maybe if path.is_dir() && word.contains('/') => {
            touch(Access::Read, Extent::Folder, true)
        }
        Use::Maybe if looks_like_file(word, &path) || !is_known(word) => {
            touch(Access::Read, Extent::File, true)
        }
        Use::Maybe => {}
    }
    let may_create = makes_it || how == Use::Change;
    for touch in &mut shell.effects.touches[first..] {
        touch.may_create = may_create;
        touch.starts = how == Use::Start;
        touch.removes = matches!(how, Use::Unlink | Use::Remove);
        touch.discards = touch.removes;
        touch.displaces = match how {
            Use::Append => Displaces::Nothing,
            Use::Edit | Use::Rewrite | Use::Change | Use::ChangeTree => Displaces::Part,
            _ => Displaces::All,
        };
    }
}

fn note_removal(shell: &mut Shell, word: &str, path: &Path, run: usize) {
    let run = &mut shell.effects.runs[run];
    let last = shell.overlay.last_of_star(word);
    if last.is_some_and(|last| run.arguments.contains(last)) {
        run.removes.extend(path.parent().map(Path::to_owned));
    }
    if path.is_dir() && !names_link(word, path) {
        run.removes.push(path.to_owned());
    }
}

/// Where part of the path is unknown, judges the part that is known.
pub fn touch(
    shell: &mut Shell,
    access: Access,
    word: &str,
    cwd: &Path,
    extent: Extent,
    follows: bool,
    run: Option<usize>,
) {
    let path = shell.overlay.locate(word, cwd);
    if shell.is_remote
        || !shell
            .world
            .budget
            .spend(2 * size_of::<Touch>() + 3 * path.as_os_str().len())
    {
        return;
    }
    if access == Access::Write && !path.starts_with("/dev") {
        shell.overlay.note_change(&path);
    }
    let (word, text) = (untagged(word), path.to_string_lossy());
    shell.effects.is_opaque |= access == Access::Write && !is_known(&text);
    let mut paths = vec![if is_known(&text) {
        path.clone()
    } else {
        text.replace(UNKNOWN, SHOWN_UNKNOWN).into()
    }];
    if let Some(rest) = word
        .strip_prefix(UNKNOWN)
        .and_then(|rest| rest.strip_prefix('/'))
        && pathname::tidy(Path::new(rest)).file_name().is_some()
    {
        // An unknown folder may be the root.
        paths.push(
            shell
                .world
                .context
                .root
                .join(rest.replace(UNKNOWN, SHOWN_UNKNOWN)),
        );
    } else if let Some(start) = text
        .strip_suffix(UNKNOWN)
        .filter(|start| is_known(start) && Path::new(start).is_file())
    {
        // An unknown ending may be empty.
        paths.push(start.into());
    }
    for path in paths.iter().filter(|path| !is_device(path)) {
        let after_runs = shell.effects.runs.len();
        shell.effects.touches.push(Touch {
            access,
            path: path.clone(),
            extent: extent.clone(),
            exposure: access.plain_exposure(),
            is_git_move: false,
            may_create: true,
            removes: false,
            displaces: Displaces::All,
            discards: false,
            follows,
            starts: false,
            run,
            after_runs,
        });
    }
}

/// With a final `/`, a link stands for the folder behind it.
fn names_link(word: &str, path: &Path) -> bool {
    path.is_symlink() && !word.ends_with('/') && !word.ends_with("/.")
}

/// Whether the path is a device with no data of its own, which even a policy that confines writing allows.
pub fn is_device(path: &Path) -> bool {
    let names = [
        "null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom",
    ];
    let Ok(name) = path.strip_prefix("/dev") else {
        return false;
    };
    names.iter().any(|known| name == Path::new(known)) || name.parent() == Some(Path::new("fd"))
}
