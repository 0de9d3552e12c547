//! grep, ripgrep and diff, which may read whole trees.

use std::sync::Arc;

use hookgate_core::{Advice, Exposure, Walk};

use super::names::{self, Names, Syntax};
use super::{Invocation, Use, content};
use crate::search_exposure;
use crate::shell::is_known;
use crate::shell::pattern::Pattern;
use crate::shell::stream::Stream;

/// Whether a search of this operand is meant to show it, and does not only come across what is secret.
fn is_aimed_at(call: &Invocation, word: &str) -> bool {
    let world = call.shell.world;
    !world.found.borrow().contains(word)
        && search_exposure(world.context.protected, &call.path(word)) == Exposure::Prints
}

/// The patterns, and the paths after them.
pub fn patterns_and_paths(call: &Invocation) -> (Vec<String>, Vec<String>) {
    let given =
        usize::from(
            !call
                .args
                .has(&["-e", "--regexp", "-f", "--file", "--files", "--type-list"]),
        )
        .min(call.args.operands.len());
    let (pattern, paths) = call.args.operands.split_at(given);
    let patterns = if call.args.has(&["-f", "--file"]) {
        Vec::new()
    } else {
        [pattern, &call.args.values(&["-e", "--regexp"])].concat()
    };
    (patterns, paths.to_vec())
}

pub fn grep_syntax(call: &Invocation) -> Syntax {
    match call.program {
        _ if call.program == "fgrep" || call.args.has(&["-F", "--fixed-strings"]) => Syntax::Fixed,
        "egrep" | "zegrep" | "rg" | "ag" | "ack" => Syntax::Extended,
        _ if call
            .args
            .has(&["-E", "-P", "--extended-regexp", "--perl-regexp"]) =>
        {
            Syntax::Extended
        }
        _ => Syntax::Basic,
    }
}

pub fn grep(call: &mut Invocation) {
    let (patterns, mut paths) = patterns_and_paths(call);
    let follows_links = call.args.has(&["-R", "--dereference-recursive"]);
    let recurses = follows_links
        || call.program == "rgrep"
        || call.args.has(&["-r", "--recursive"])
        || call
            .args
            .value(&["-d", "--directories"])
            .is_some_and(|action| action == "recurse");
    let filter = |given: &super::arguments::GivenOption| {
        Some((
            given.name == "--include",
            Pattern::new(given.value.as_ref()?),
        ))
    };
    let mut files: Vec<(bool, Pattern)> = call
        .args
        .named(&["--include", "--exclude"])
        .filter_map(filter)
        .collect();
    files.extend(
        call.lines_of(&call.args.values(&["--exclude-from"]))
            .iter()
            .map(|line| (false, Pattern::new(line))),
    );
    let folders: Vec<Pattern> = call
        .args
        .values(&["--exclude-dir"])
        .iter()
        .map(|text| Pattern::new(text.trim_end_matches('/')))
        .collect();
    // Of several that match, the last decides. With none, a first `--include` leaves the file out.
    let skips = move |name: &str, is_folder: bool| match is_folder {
        true => folders.iter().any(|pattern| pattern.matches_ending(name)),
        false => match files
            .iter()
            .rfind(|(_, pattern)| pattern.matches_ending(name))
        {
            Some((includes, _)) => !includes,
            None => files.first().is_some_and(|(includes, _)| *includes),
        },
    };
    let reads_input = paths.is_empty() && !recurses;
    if paths.is_empty() && recurses {
        paths.push(".".into());
    } else {
        paths.retain(|path| !is_known(path) || !skips(path, call.path(path).is_dir()));
    }
    paths.retain(|path| recurses || !call.path(path).is_dir());
    let skip = Arc::new(move |path: &str, is_folder| {
        skips(path.rsplit('/').next().unwrap_or(path), is_folder)
    });
    let walk = Walk {
        follows_links,
        skip: Some(skip),
        advice: Advice::Grep,
        ..Walk::default()
    };
    search(call, patterns, paths, walk, reads_input);
}

pub fn ripgrep(call: &mut Invocation) {
    let (patterns, mut paths) = patterns_and_paths(call);
    let unrestricted = call.args.named(&["-u", "--unrestricted"]).count();
    let obeys = unrestricted == 0 && !call.args.has(&["--no-ignore"]);
    let negated = |values: Vec<String>| values.into_iter().map(|value| format!("!{value}"));
    let ignored = call
        .lines_of(&call.args.values(&["--ignore-file"]))
        .into_iter()
        .chain(call.args.values(&["--ignore", "--ignore-dir"]));
    let walk = Walk {
        obeys_git: obeys && !call.args.has(&["--no-ignore-vcs"]),
        obeys_dot_ignore: obeys && !call.args.has(&["--no-ignore-dot"]),
        skips_hidden: unrestricted < 2 && !call.args.has(&["--hidden", "-."]),
        follows_links: call.args.has(&["-L", "--follow"]),
        max_depth: call
            .args
            .value(&["-d", "--max-depth"])
            .and_then(|depth| depth.parse().ok()),
        globs: negated(ignored.collect())
            .chain(call.args.values(&["-g", "--glob", "--iglob"]))
            .collect(),
        globs_from: Some(hookgate_host::pathname::real(&call.cwd)),
        types: call
            .args
            .values(&["-t", "--type"])
            .into_iter()
            .chain(negated(call.args.values(&["-T", "--type-not"])))
            .collect(),
        advice: if call.program == "rg" {
            Advice::Ripgrep
        } else {
            Advice::None
        },
        ..Walk::default()
    };
    let reads_input = paths.is_empty() && call.input.is_given && !call.args.has(&["--files"]);
    if paths.is_empty()
        && !reads_input
        && !call.args.has(&["--type-list", "--version", "--help", "-V"])
    {
        paths.push(".".into());
    }
    search(call, patterns, paths, walk, reads_input);
}

fn search(
    call: &mut Invocation,
    patterns: Vec<String>,
    paths: Vec<String>,
    walk: Walk,
    reads_input: bool,
) {
    let only_lists = call.args.has(&["--files"]);
    for path in paths.iter().filter(|_| !only_lists) {
        if is_aimed_at(call, path) {
            call.reads_tree(path, &walk, true);
        } else {
            content::only_uses(call, |call| call.reads_tree(path, &walk, true));
        }
    }
    let (syntax, inverts) = (grep_syntax(call), call.args.has(&["-v", "--invert-match"]));
    let ignores_case = call
        .args
        .has(&["-i", "--ignore-case", "-S", "--smart-case"]);
    let is_whole_line = call.args.has(&["-x", "--line-regexp"]);
    let regex = move || names::regex(&patterns, syntax, ignores_case);
    let lists_misses = call.args.has(&["--files-without-match"])
        || (call.args.has(&["-L"]) && call.program != "rg");
    if only_lists || lists_misses || call.args.has(&["-l", "--files-with-matches"]) {
        let (world, cwd) = (call.shell.world, call.cwd.clone());
        let is_bare = call.args.operands.len() < 2
            && paths == ["."]
            && !call.args.operands.contains(&".".into());
        call.output = Stream::of_lines(move || {
            let (mut names, regex) = (Names::new(world), regex().filter(|_| !inverts));
            for path in paths {
                let listed = |file: &_| names::is_listed(file, regex.as_ref(), lists_misses);
                names.add_walk(
                    if is_bare { "" } else { &path },
                    &hookgate_host::pathname::real(&cwd.join(&path)),
                    &walk,
                    &listed,
                );
            }
            names.finish()
        });
    } else if (reads_input || paths.len() == 1)
        && !call.args.has(&[
            "-o",
            "-c",
            "-n",
            "--only-matching",
            "--count",
            "--line-number",
        ])
    {
        call.output = call.content(&paths).map(move |text| {
            let regex = regex();
            let matches = |regex: &regex::bytes::Regex, line: &str| {
                regex
                    .find(line.as_bytes())
                    .is_some_and(|found| !is_whole_line || found.len() == line.len())
            };
            let is_kept = |line: &&str| {
                !is_known(line)
                    || regex
                        .as_ref()
                        .is_none_or(|regex| matches(regex, line) != inverts)
            };
            text.lines()
                .filter(is_kept)
                .map(|line| format!("{line}\n"))
                .collect()
        });
    }
}

/// Of two folders, diff opens only the files that both hold, unless it treats absent files as empty.
pub fn diff(call: &mut Invocation) {
    let excluded = [
        call.args.values(&["-x", "--exclude"]),
        call.lines_of(&call.args.values(&["-X", "--exclude-from"])),
    ]
    .concat();
    let operands = call.args.operands.clone();
    for (index, operand) in operands.iter().enumerate() {
        let other = call.path(&operands[operands.len() - 1 - index]);
        if !call.path(operand).is_dir() {
            call.uses(Use::Read, operand);
        } else if other.is_file() {
            call.uses(
                Use::Read,
                &format!(
                    "{operand}/{}",
                    other.file_name().unwrap_or_default().display()
                ),
            );
        } else {
            let excluded: Vec<Pattern> = excluded.iter().map(|text| Pattern::new(text)).collect();
            let reads_all = call.args.has(&["-N", "--new-file"]) || !other.is_dir();
            let skip = move |path: &str, _| {
                excluded.iter().any(|pattern| pattern.matches_ending(path))
                    || !(reads_all || other.join(path).exists())
            };
            let max_depth = (!call.args.has(&["-r", "--recursive"])).then_some(1);
            let walk = Walk {
                follows_links: true,
                max_depth,
                skip: Some(Arc::new(skip)),
                advice: Advice::Exclude,
                ..Walk::default()
            };
            call.reads_tree(operand, &walk, true);
        }
    }
}
