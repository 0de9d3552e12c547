//! The subcommands that change the working tree.

use std::collections::BTreeSet;

use hookgate_core::{Access, Exposure};

use super::{Lister, note_files, note_moves, spell_options};
use crate::git::words::{self, Restore, Stash};
use crate::shell::files::Use;
use crate::shell::programs::{Invocation, patched_files};

pub fn clean(call: &mut Invocation, git: &Lister) {
    let operands = call.args.operands.clone();
    let flags = spell_options(call, &["-d", "-x", "-X"]);
    let question = words::clean_question(flags, &call.args.values(&["-e", "--exclude"]));
    let lines = git.ask(
        &question.iter().map(String::as_str).collect::<Vec<_>>(),
        &[],
        &operands,
    );
    let removed = |line: &String| words::cleaned_name(line).map(str::to_owned);
    note_files(
        call,
        Access::Write,
        lines.map(|lines| lines.iter().filter_map(removed).collect()),
        &operands,
    );
}

pub fn apply(call: &mut Invocation, git: &Lister) {
    let strip = call
        .args
        .value(&["-p"])
        .and_then(|count| count.parse().ok())
        .unwrap_or(1);
    let files = patched_files(
        &call.content(&call.args.operands).text(git.world),
        Some(strip),
    );
    let top = git.top();
    call.uses_all(
        Use::Write,
        files
            .iter()
            .map(|file| top.join(file).to_string_lossy().into()),
    );
}

pub fn combine(call: &mut Invocation, git: &Lister, subcommand: &str) {
    let operands = &call.args.operands;
    let (question, revisions): (&[&str], _) = match subcommand {
        "merge" | "rebase" => (
            &["diff"],
            operands
                .iter()
                .take(1)
                .map(|other| format!("HEAD...{other}"))
                .collect(),
        ),
        _ => (&["show", "--format="], operands.clone()),
    };
    if revisions.is_empty() {
        return;
    }
    let files = git.changed(question, &revisions, &[]);
    if subcommand == "revert" {
        note_files(call, Access::Write, files, &[]);
    } else {
        note_moves(call, files, &[]);
    }
}

pub fn clone(call: &mut Invocation) {
    let operands = call.args.operands.clone();
    let named = operands.first().and_then(|url| {
        url.trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':'])
            .next()
    });
    call.uses_all(
        Use::Make,
        operands
            .get(1)
            .map(String::as_str)
            .or(named)
            .map(str::to_owned),
    );
    call.shell.overlay.is_stale = true;
}

/// Files change where they differ from what is checked out.
pub fn check_out(call: &mut Invocation, git: &Lister, subcommand: &str) {
    let operands: Vec<String> = call
        .args
        .operands
        .iter()
        .map(|word| {
            if word == "-" {
                "@{-1}".into()
            } else {
                word.clone()
            }
        })
        .collect();
    let named = match subcommand {
        "restore" if !Restore::new(|names| call.args.has(names)).on_disk => {
            return;
        }
        "reset" if !call.args.has(&["--hard", "--merge", "--keep"]) => return,
        "restore" => 0,
        "checkout" => call.args.dashes.unwrap_or_else(|| {
            usize::from(operands.first().is_some_and(|word| git.is_revision(word)))
        }),
        _ => operands.len(),
    };
    let (revisions, paths) = operands.split_at(named.min(operands.len()));
    let mut revisions = [revisions, &call.args.values(&["-s", "--source"])].concat();
    let discards = subcommand == "reset"
        || call
            .args
            .has(&["-f", "--force", "--discard-changes", "-S", "--staged"]);
    if discards && revisions.is_empty() {
        revisions.push("HEAD".into());
    }
    let question: &[&str] = match (paths.is_empty(), discards) {
        (true, false) if revisions.is_empty() => return,
        // A plain switch carries uncommitted changes along.
        (true, false) => &["diff", "HEAD"],
        // Checking out paths removes nothing.
        (false, _) if subcommand == "checkout" => &["diff", "--diff-filter=a"],
        _ => &["diff"],
    };
    // Whatever the revision turns out to be, uncommitted changes are lost.
    let uncommitted =
        || (discards && paths.is_empty()).then(|| git.changed(&["diff", "HEAD"], &[], &[]))?;
    let files = git
        .changed(question, &revisions, paths)
        .or_else(uncommitted);
    // An earlier step may have moved the history that the answer rests on.
    let is_unsure =
        call.shell.overlay.is_stale && paths.iter().any(|path| call.path(path).is_file());
    if !paths.is_empty() || subcommand == "restore" {
        return note_files(call, Access::Write, files.filter(|_| !is_unsure), paths);
    }
    let mut files = files.unwrap_or_default();
    // To discard a change is no move between commits.
    if discards && !files.is_empty() {
        let lost = uncommitted().unwrap_or_else(|| files.clone());
        let lost = BTreeSet::from_iter(lost);
        let lost = files.extract_if(.., |file| lost.contains(file)).collect();
        note_files(call, Access::Write, Some(lost), &[]);
    }
    note_moves(call, Some(files), &[]);
}

pub fn stash(call: &mut Invocation, git: &Lister) {
    let operands = call.args.operands.clone();
    let stash = Stash::new(&operands, call.args.dashes);
    let (action, paths) = (stash.action, stash.paths());
    call.shell.effects.is_opaque |= !["list", "show", "drop", "clear"].contains(&action);
    match action {
        "push" | "save" => {
            note_moves(call, git.changed(&["diff", "HEAD"], &[], paths), paths);
            let everywhere = [":/".to_owned()];
            let options: &[&str] = if call.args.has(&["-a", "--all"]) {
                &["-o"]
            } else {
                &["-o", "--exclude-standard"]
            };
            if call.args.has(&["-a", "--all", "-u", "--include-untracked"]) {
                let files = git.files(options, if paths.is_empty() { &everywhere } else { paths });
                for touch in note_moves(call, files, paths) {
                    touch.exposure = Exposure::Copies;
                }
            }
        }
        "pop" | "apply" => {
            note_moves(call, git.changed(&["stash", "show"], stash.rest, &[]), &[]);
        }
        _ => {}
    }
}
