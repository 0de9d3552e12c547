//! Programs that copy, move and link: where each source lands.

use std::path::Path;
use std::sync::Arc;

use hookgate_core::{Access, Advice, Extent, Walk};

use super::{Invocation, Use, edit};
use crate::shell::pattern::Pattern;

pub fn last_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path)
}

/// Each source, with the path that it gets.
fn landings(call: &Invocation) -> Vec<(String, String)> {
    let mut sources = call.args.operands.clone();
    let option = call.args.value(&["-t", "--target-directory"]);
    let is_folder = option.is_some() || sources.len() > 2;
    let Some(target) = option.or_else(|| {
        if sources.len() > 1 {
            sources.pop()
        } else {
            None
        }
    }) else {
        return Vec::new();
    };
    let enters =
        !(call.args.has(&["-n"]) && call.program == "ln" && call.path(&target).is_symlink());
    let is_folder = is_folder
        || target.ends_with('/')
        || (enters && call.shell.overlay.is_folder(&call.path(&target)));
    let landing = |source: &str| match source {
        _ if !is_folder || call.args.has(&["-T", "--no-target-directory"]) => target.clone(),
        _ if call.args.has(&["--parents"]) => format!("{target}/{source}"),
        _ => format!("{target}/{}", last_name(source)),
    };
    let is_skipped = |landing: &str| {
        let path = call.path(landing);
        call.program != "ln"
            && call.args.has(&["-n", "--no-clobber"])
            && path.is_file()
            && call.shell.overlay.is_settled(&path)
    };
    let sources = sources
        .into_iter()
        .filter(|source| !call.shell.overlay.names_nothing(&call.path(source)));
    sources
        .map(|source| (landing(&source), source))
        .filter(|(landing, _)| !is_skipped(landing))
        .map(|(to, from)| (from, to))
        .collect()
}

/// Says of the touches that `work` makes whether they throw content away.
fn discarding(call: &mut Invocation, discards: bool, work: impl FnOnce(&mut Invocation)) {
    let first = call.shell.effects.touches.len();
    work(call);
    for touch in &mut call.shell.effects.touches[first..] {
        touch.discards = discards;
    }
}

/// Writes at `landing` what `source` holds.
fn land(call: &mut Invocation, source: &str, landing: &str, walk: &Walk, follows: bool) {
    let (from, to) = (call.path(source), call.path(landing));
    if from.is_symlink() && !follows && !source.ends_with('/') && !source.ends_with("/.") {
        call.touch(Access::Write, landing, Extent::File, false);
    } else if from.is_dir() {
        call.touch(
            Access::Write,
            landing,
            Extent::Mirror(from, walk.clone()),
            true,
        );
        call.shell.overlay.make_folder(&to);
    } else {
        call.uses(Use::Write, landing);
        let content = call.shell.overlay.content(&from);
        call.shell.overlay.store(&to, content, false);
    }
}

pub fn copy(call: &mut Invocation) {
    if call.program == "install" && call.args.has(&["-d", "--directory"]) {
        return;
    }
    let recurses = call
        .args
        .has(&["-r", "-R", "-a", "--recursive", "--archive"]);
    let follows_links = call.args.has(&["-L", "--dereference"]);
    let follows = follows_links
        || call.args.has(&["-H"])
        || !(recurses || call.args.has(&["-P", "-d", "--no-dereference"]));
    let walk = Walk {
        follows_links,
        advice: Advice::Copy,
        ..Walk::default()
    };
    for (source, landing) in landings(call) {
        if recurses || !call.path(&source).is_dir() {
            call.reads_tree(&source, &walk, follows);
            land(call, &source, &landing, &walk, follows);
        }
    }
}

pub fn relocate(call: &mut Invocation) {
    if call.program == "git" && call.args.has(&["-n", "--dry-run"]) {
        return;
    }
    for (source, landing) in landings(call) {
        discarding(call, false, |call| call.uses(Use::Remove, &source));
        // Under its new name the content would no longer be protected.
        call.reads_tree(&source, &Walk::default(), false);
        // `jq … file > new && mv new file` is an edit.
        let replaces = call.path(&source).is_file() && !call.args.has(&["-b", "--backup"]);
        discarding(call, replaces, |call| {
            land(call, &source, &landing, &Walk::default(), false)
        });
    }
}

pub fn link(call: &mut Invocation) {
    if call.args.operands.len() == 1 && !call.args.has(&["-t", "--target-directory"]) {
        call.args.operands.push(".".into());
    }
    for (target, name) in landings(call) {
        let link = call.path(&name);
        call.touch(Access::Write, &name, Extent::File, false);
        let is_symbolic = call.args.has(&["-s", "--symbolic"]);
        if !is_symbolic {
            // A hard link cannot be traced back later.
            call.uses(Use::Read, &target);
        }
        let from = link
            .parent()
            .filter(|_| is_symbolic && !call.args.has(&["-r", "--relative"]))
            .unwrap_or(&call.cwd);
        let target = call.shell.overlay.locate(&target, from);
        call.shell.overlay.link(&link, target);
    }
}

/// Perl's rename takes an expression, and util-linux's takes two texts.
pub fn rename(call: &mut Invocation) {
    let operands = call.args.operands.clone();
    let Some((first, rest)) = operands
        .split_first()
        .filter(|_| !call.args.has(&["-n", "--no-act", "--dry-run"]))
    else {
        return;
    };
    let is_expression = first.starts_with(['s', 'y'])
        && first.len() > 3
        && !first[1..].starts_with(char::is_alphanumeric);
    let (replacement, files) = rest.split_at(usize::from(!is_expression).min(rest.len()));
    let renamed = |name: &str| match replacement {
        [to] => Some(name.replacen(first, to, 1)),
        _ => edit::substitute(
            first,
            name,
            super::names::Syntax::Extended,
            call.shell.world,
        ),
    };
    for (file, new) in files
        .iter()
        .map(|file| (file, renamed(file)))
        .filter(|(file, new)| new.as_ref() != Some(file))
    {
        discarding(call, false, |call| call.uses(Use::Remove, file));
        call.uses_all(Use::Write, new);
    }
}

pub fn rsync(call: &mut Invocation) {
    let is_local = |word: &str| {
        !word
            .split('/')
            .next()
            .is_some_and(|start| start.contains(':'))
            || Path::new(word).is_absolute()
    };
    let operands = call.args.operands.clone();
    let Some((target, sources)) = operands
        .split_last()
        .filter(|_| !call.args.has(&["-n", "--dry-run", "--list-only"]))
    else {
        return;
    };
    let recurses = call.args.has(&["-r", "-a", "--recursive", "--archive"]);
    let follows_links = call.program == "scp" || call.args.has(&["-L", "--copy-links"]);
    let (filters, obeys_git) = rsync_filters(call);
    let listed = call.lines_of(&call.args.values(&["--files-from"]));
    for source in sources {
        if call.args.has(&["--files-from"]) {
            call.uses_all(
                Use::Read,
                listed.iter().map(|name| format!("{source}/{name}")),
            );
            call.uses_all(
                Use::Write,
                listed
                    .iter()
                    .filter(|_| is_local(target))
                    .map(|name| format!("{target}/{name}")),
            );
            continue;
        }
        let (from, is_folder) = (call.path(source), call.path(source).is_dir());
        let name = if source.ends_with('/') || last_name(source) == "." {
            ""
        } else {
            last_name(source)
        };
        let (filters, prefix) = (filters.clone(), name.to_owned());
        let excludes = move |path: &str, is_folder| {
            is_excluded(
                &filters,
                format!("{prefix}/{path}").trim_matches('/'),
                is_folder,
            )
        };
        if (is_folder && !recurses) || (!name.is_empty() && excludes("", is_folder)) {
            continue;
        }
        let walk = Walk {
            obeys_git,
            follows_links,
            skip: Some(Arc::new(excludes.clone())),
            advice: Advice::Exclude,
            ..Walk::default()
        };
        if is_local(source) {
            call.reads_tree(source, &walk, follows_links);
            if call.args.has(&["--remove-source-files"]) {
                call.touch(Access::Write, source, Extent::Tree(walk.clone()), true);
            }
        }
        if !is_local(target) {
            continue;
        }
        let enters = is_folder
            || sources.len() > 1
            || target.ends_with('/')
            || call.shell.overlay.is_folder(&call.path(target));
        let landing = if enters {
            format!("{target}/{name}")
        } else {
            target.clone()
        };
        land(call, source, &landing, &walk, follows_links);
        if call
            .args
            .options
            .iter()
            .any(|given| given.name.starts_with("--del"))
            && call.path(&landing).is_dir()
        {
            let kept = move |path: &str, is_folder: bool| {
                excludes(path, is_folder) || (!is_folder && from.join(path).exists())
            };
            let extra = Walk {
                skip: Some(Arc::new(kept)),
                ..Walk::default()
            };
            discarding(call, true, |call| {
                call.touch(Access::Write, &landing, Extent::Tree(extra), true);
            });
        }
    }
}

#[derive(Clone)]
struct Filter {
    includes: bool,
    text: String,
    pattern: Pattern,
}

/// The rules in order, and whether one of them reads `.gitignore`.
fn rsync_filters(call: &Invocation) -> (Vec<Filter>, bool) {
    let (mut filters, mut obeys_git) = (Vec::new(), false);
    for given in call.args.named(&[
        "--exclude",
        "--include",
        "-f",
        "--filter",
        "--exclude-from",
        "--include-from",
    ]) {
        let value = given.value.clone().unwrap_or_default();
        let mut includes = given.name.starts_with("--include");
        let texts = match (given.name.as_str(), value.split_once([' ', '_'])) {
            ("--exclude-from" | "--include-from", _) => call.lines_of(&[value]),
            ("-f" | "--filter", Some((rule, text))) => {
                obeys_git |= text.ends_with(".gitignore");
                includes = matches!(rule, "+" | "include");
                matches!(rule, "+" | "include" | "-" | "exclude")
                    .then(|| text.to_owned())
                    .into_iter()
                    .collect()
            }
            _ => vec![value],
        };
        filters.extend(texts.into_iter().map(|text| {
            let mut pattern = Pattern::new(
                text.trim_end_matches("/***")
                    .trim_start_matches("**/")
                    .trim_matches('/'),
            );
            pattern.options.require_literal_separator =
                !text.trim_start_matches("**/").contains("**");
            Filter {
                includes,
                pattern,
                text,
            }
        }));
    }
    (filters, obeys_git)
}

/// The first rule that matches decides.
fn is_excluded(filters: &[Filter], path: &str, is_folder: bool) -> bool {
    let applies = |filter: &&Filter| {
        let matches = |path: &str| {
            if filter.text.starts_with('/') {
                filter.pattern.matches(path)
            } else {
                filter.pattern.matches_ending(path)
            }
        };
        let is_below = filter.text.ends_with("/***")
            && path
                .match_indices('/')
                .any(|(end, _)| matches(&path[..end]));
        is_below || ((is_folder || !filter.text.ends_with('/')) && matches(path))
    };
    filters
        .iter()
        .find(applies)
        .is_some_and(|filter| !filter.includes)
}
