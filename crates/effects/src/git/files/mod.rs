//! The files that a run of git would touch. git itself names them, when asked with commands that only list.

mod changing;
mod lister;
mod reading;
mod sparse;

use hookgate_core::{Access, Advice, Extent, Touch, Walk};
use hookgate_host::pathname;

use self::lister::Lister;
use crate::shell::files::Use;
use crate::shell::programs::Invocation;
use crate::shell::programs::arguments::GivenOption;
use crate::shell::programs::names::Names;
use crate::shell::stream::Stream;

/// Spells each of these options that was given as one word, to pass it on to git.
fn spell_options(call: &Invocation, options: &[&str]) -> Vec<String> {
    let spelt = |given: &GivenOption| {
        given.value.as_ref().map_or(given.name.clone(), |value| {
            format!("{}={value}", given.name)
        })
    };
    call.args.named(options).map(spelt).collect()
}

/// Notes the files that change as git moves from one commit to another, and gives their touches.
fn note_moves<'c>(
    call: &'c mut Invocation,
    files: Option<Vec<String>>,
    paths: &[String],
) -> &'c mut [Touch] {
    let first = call.shell.effects.touches.len();
    note_files(call, Access::Write, files, paths);
    let touches = &mut call.shell.effects.touches[first..];
    touches
        .iter_mut()
        .for_each(|touch| touch.is_git_move = true);
    touches
}

/// Notes the files that git named. If it could not tell, the paths on the command line stand for them.
fn note_files(call: &mut Invocation, access: Access, files: Option<Vec<String>>, paths: &[String]) {
    let Some(files) = files else {
        return call.uses_all(
            if access == Access::Read {
                Use::ReadTree
            } else {
                Use::Remove
            },
            paths.to_vec(),
        );
    };
    let (mut names, cwd) = (Names::new(call.shell.world), pathname::real(&call.cwd));
    for file in files {
        if names.wants(&pathname::tidy(&cwd.join(&file)), !file.ends_with('/')) {
            names.push(file);
        }
    }
    // git treats a link as a small file of its own.
    let walk = Walk {
        advice: Advice::GitPathspec,
        ..Walk::default()
    };
    for file in names.finish() {
        let extent = if file.ends_with('/') || access == Access::Read {
            Extent::Tree(walk.clone())
        } else {
            Extent::File
        };
        if access == Access::Write || !call.path(&file).is_symlink() {
            call.touch(access, &file, extent, false);
        }
    }
}

/// The shell calls this for each run of git whose line in `table.txt` names the handler `git`.
pub fn note_touches(call: &mut Invocation) {
    #[rustfmt::skip]
    const KINDS_OF_FILES: &[&str] = &[
        "-c", "-o", "-m", "-d", "-i", "--cached", "--others", "--modified", "--deleted",
        "--ignored", "--exclude-standard", "--directory", "--full-name",
    ];
    let git = Lister::new(call.cwd.clone(), call.shell.world);
    let operands = call.args.operands.clone();
    call.intake.skips_input = true;
    let is_dry = call.args.has(&["--dry-run", "-n"]);
    match call.args.subcommand.clone().unwrap_or_default().as_str() {
        "add" | "stage" if !is_dry && !call.args.has(&["-N", "--intent-to-add"]) => {
            reading::add(call, &git)
        }
        subcommand @ ("diff" | "show" | "log" | "whatchanged" | "format-patch") => {
            reading::history(call, &git, subcommand)
        }
        "cat-file" if !call.args.has(&["-e", "-t", "-s"]) => reading::blobs(call, &git),
        "grep" => reading::grep(call, &git),
        "archive" => reading::archive(call, &git),
        "rm" if !is_dry && !call.args.has(&["--cached"]) => {
            let first = call.shell.effects.touches.len();
            note_files(call, Access::Write, git.files(&[], &operands), &operands);
            let touches = call.shell.effects.touches[first..].iter_mut();
            touches.for_each(|touch| touch.removes = true);
        }
        "clean" if !is_dry => changing::clean(call, &git),
        "apply" | "am"
            if !call
                .args
                .has(&["--check", "--stat", "--numstat", "--summary", "--cached"]) =>
        {
            changing::apply(call, &git)
        }
        subcommand @ ("checkout" | "switch" | "restore" | "reset") => {
            changing::check_out(call, &git, subcommand)
        }
        "stash" => changing::stash(call, &git),
        subcommand @ ("merge" | "rebase" | "revert" | "cherry-pick")
            if !call
                .args
                .has(&["--abort", "--continue", "--skip", "--quit"]) =>
        {
            changing::combine(call, &git, subcommand)
        }
        "sparse-checkout" => sparse::check_out(call, &git),
        "pull" => call.mark_opaque(),
        "clone" => changing::clone(call),
        "worktree" => call.shell.overlay.is_stale = true,
        "rev-parse" if call.args.has(&["--show-toplevel"]) => {
            call.prints(format!("{}\n", git.top().display()))
        }
        "ls-files" => prints_names(
            call,
            git,
            &["ls-files", "-z"],
            KINDS_OF_FILES,
            Vec::new(),
            operands,
        ),
        "ls-tree" if call.args.has(&["--name-only"]) => prints_names(
            call,
            git,
            &["ls-tree", "-z"],
            &["-r", "--name-only"],
            operands,
            Vec::new(),
        ),
        "status" if call.args.has(&["-s", "--short", "--porcelain"]) => prints_names(
            call,
            git,
            &["status", "--short"],
            &["--ignored"],
            Vec::new(),
            operands,
        ),
        _ => {}
    }
}

/// Works out the output of a subcommand that only lists. Only `options` are passed on, as they are known to be
/// harmless.
fn prints_names<'a>(
    call: &mut Invocation<'_, 'a>,
    git: Lister<'a>,
    question: &'static [&str],
    options: &[&str],
    revisions: Vec<String>,
    paths: Vec<String>,
) {
    let (world, options) = (call.shell.world, spell_options(call, options));
    call.output = Stream::of_lines(move || {
        let question: Vec<&str> = question
            .iter()
            .copied()
            .chain(options.iter().map(String::as_str))
            .collect();
        let (mut names, listed) = (Names::new(world), git.ask(&question, &revisions, &paths));
        if listed.is_none() {
            names.leave_some_out();
        }
        for name in listed.into_iter().flatten() {
            let path = pathname::tidy(&git.folder.join(&name));
            if question[0] == "status" || names.wants(&path, !path.is_symlink()) {
                names.push(name);
            }
        }
        names.finish()
    });
}
