//! The subcommands that show or store a file's content.

use std::path::Path;

use hookgate_core::{Access, Exposure, Extent};
use hookgate_host::pathname;

use super::{Lister, note_files, prints_names, spell_options};
use crate::is_or_holds_secret;
use crate::shell::files::Use;
use crate::shell::programs::names::{self, Names};
use crate::shell::programs::{Invocation, search};
use crate::shell::stream::Stream;
use crate::shell::{UNKNOWN, files, is_known};

#[rustfmt::skip]
const NAMES_ONLY: &[&str] = &[
    "--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--summary", "--raw",
    "--quiet", "-s", "--no-patch",
];
/// Options that choose what is compared, or which commits, and are cheap and harmless to pass on.
#[rustfmt::skip]
const CHOOSERS: &[&str] = &[
    "--cached", "--staged", "--all", "--branches", "--tags", "--remotes", "--reflog", "--follow",
    "--no-merges", "--since", "--until", "--after", "--before",
];
/// With these options, a count is of the commits that match, which may lie anywhere in the history.
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "-S", "-G", "--grep", "--author", "--committer", "--diff-filter", "--skip", "--merges",
    "--first-parent",
];

/// The operands as revisions and paths.
fn revisions_and_paths(call: &Invocation) -> (Vec<String>, Vec<String>) {
    let operands = &call.args.operands;
    let is_path = |word: &String| {
        word.contains('*') || word.starts_with(':') || call.path(word).symlink_metadata().is_ok()
    };
    let (revisions, paths) = operands.split_at(
        call.args
            .dashes
            .or_else(|| operands.iter().position(is_path))
            .unwrap_or(operands.len()),
    );
    (revisions.to_vec(), paths.to_vec())
}

pub fn add(call: &mut Invocation, git: &Lister) {
    let paths = if call.args.operands.is_empty() {
        vec![":/".into()]
    } else {
        call.args.operands.clone()
    };
    let files = match () {
        () if call.args.has(&["-u", "--update"]) => git.files(&["-m"], &paths),
        () if call.args.has(&["-f", "--force"]) => git.files(&["-m", "-o"], &paths),
        () => git.unstaged(&paths),
    };
    note_files(call, Access::Read, files, &paths);
}

pub fn archive(call: &mut Invocation, git: &Lister) {
    let operands = call.args.operands.clone();
    let (revision, paths) = operands.split_at(operands.len().min(1));
    let files = git.ask(&["ls-tree", "-r", "-z", "--name-only"], revision, paths);
    let (prefix, members) = (
        call.args.value(&["--prefix"]).unwrap_or_default(),
        files.clone().unwrap_or_default(),
    );
    call.output = Stream::of_lines(move || {
        members
            .iter()
            .map(|member| format!("{prefix}{member}"))
            .collect()
    });
    note_files(call, Access::Read, files, paths);
}

/// `REVISION:path` prints that file.
pub fn blobs(call: &mut Invocation, git: &Lister) {
    for path in call
        .args
        .operands
        .clone()
        .iter()
        .filter_map(|word| Some(word.split_once(':')?.1))
    {
        let start = if path.starts_with("./") || path.starts_with("../") {
            call.cwd.clone()
        } else {
            git.top()
        };
        files::touch(
            call.shell,
            Access::Read,
            path,
            &start,
            Extent::File,
            false,
            Some(call.run),
        );
    }
}

pub fn history<'a>(call: &mut Invocation<'_, 'a>, git: &Lister<'a>, subcommand: &str) {
    let (revisions, paths) = revisions_and_paths(call);
    let is_outside = |word: &String| !pathname::tidy(&call.path(word)).starts_with(git.top());
    if subcommand == "diff" && (call.args.has(&["--no-index"]) || paths.iter().any(is_outside)) {
        return call.uses_all(Use::ReadTree, call.args.operands.clone());
    } else if revisions.iter().any(|word| word.contains(':'))
        || (subcommand == "show" && paths.iter().any(|word| word.starts_with(':')))
    {
        return blobs(call, git);
    }
    let asks_for_patch = call.args.has(&["-p", "-u", "--patch"]);
    if subcommand == "diff" && call.args.has(&["--name-only"]) {
        return prints_names(
            call,
            git.clone(),
            &["diff", "-z", "--no-ext-diff"],
            &[
                "--name-only",
                "--cached",
                "--staged",
                "--relative",
                "--diff-filter",
            ],
            revisions,
            paths,
        );
    } else if !asks_for_patch
        && (call.args.has(NAMES_ONLY) || matches!(subcommand, "log" | "whatchanged"))
    {
        return;
    }
    let count = call
        .words
        .iter()
        .find(|word| {
            word.strip_prefix('-')
                .is_some_and(|count| count.parse::<u32>().is_ok())
        })
        .cloned();
    let count = count.or_else(|| {
        Some(format!(
            "-{}",
            call.args
                .value(&["-n", "--max-count"])?
                .parse::<u32>()
                .ok()?
        ))
    });
    let mut question = match subcommand {
        "diff" => vec!["diff"],
        "show" => vec!["show", "--format="],
        _ => vec!["log", "--format="],
    };
    let choosers = spell_options(call, CHOOSERS);
    let has_unknown = !is_known(&choosers.concat());
    question.extend(
        count
            .as_deref()
            .filter(|_| subcommand != "diff" && !call.args.has(SEARCHES) && !has_unknown),
    );
    question.extend(
        choosers
            .iter()
            .map(String::as_str)
            .filter(|option| is_known(option)),
    );
    let files = git.changed(&question, &revisions, &paths);
    if let Some(files) = &files {
        // Enough of a patch for `git apply` or `patch` to be judged by.
        let top = git.top();
        let names = files
            .iter()
            .filter_map(|file| Path::new(file).strip_prefix(&top).ok());
        call.output = Stream::of(
            names
                .map(|name| format!("--- a/{0}\n+++ b/{0}\n{UNKNOWN}\n", name.display()))
                .collect(),
        );
    }
    note_files(call, Access::Read, files, &paths);
}

pub fn grep(call: &mut Invocation, git: &Lister) {
    let (patterns, mut paths) = search::patterns_and_paths(call);
    let first_path = call.args.dashes.map(|dashes| {
        paths
            .len()
            .saturating_sub(call.args.operands.len() - dashes)
    });
    let first_path = first_path.or_else(|| {
        paths.iter().position(|word| {
            word.contains('*') || word.starts_with(':') || call.path(word).exists()
        })
    });
    paths.drain(..first_path.unwrap_or(paths.len()));
    let obeys = call.args.has(&["--exclude-standard"])
        || !call.args.has(&["--no-exclude-standard", "--no-index"]);
    let options: &[&str] = match call.args.has(&["--untracked", "--no-index"]) {
        true if obeys => &["-c", "-o", "--exclude-standard"],
        true => &["-c", "-o"],
        false => &[],
    };
    let files = git.files(options, &paths);
    paths.extend((paths.is_empty() && call.args.has(&["--no-index"])).then(|| ".".into()));
    let is_aimed =
        |word: &String| is_or_holds_secret(git.world.context.protected, &call.path(word));
    if !paths.iter().any(is_aimed) {
        call.exposure = Exposure::None;
    }
    note_files(call, Access::Read, files.clone(), &paths);
    let lists_misses = call.args.has(&["-L", "--files-without-match"]);
    if let Some(files) = files.filter(|_| {
        lists_misses
            || call
                .args
                .has(&["-l", "--files-with-matches", "--name-only"])
    }) {
        let (world, cwd, syntax) = (
            call.shell.world,
            pathname::real(&call.cwd),
            search::grep_syntax(call),
        );
        let (ignores_case, inverts) = (
            call.args.has(&["-i", "--ignore-case"]),
            call.args.has(&["-v", "--invert-match"]),
        );
        call.output = Stream::of_lines(move || {
            let (mut names, regex) = (
                Names::new(world),
                names::regex(&patterns, syntax, ignores_case).filter(|_| !inverts),
            );
            for file in files {
                let path: &Path = &cwd.join(&file);
                if names.wants(path, true)
                    && !path.is_symlink()
                    && names::is_listed(path, regex.as_ref(), lists_misses)
                {
                    names.push(file);
                }
            }
            names.finish()
        });
    }
}
