//! git's subcommands. Which files one would reach is asked of git itself, with commands that only list.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::names::{self, Names};
use super::{Invocation, Use, edit, search};
use crate::effects::shell::is_known;
use crate::effects::shell::stream::Stream;
use crate::effects::{Access, Advice, Extent, Walk};
use crate::{pathname, project};

const NAMES_ONLY: &str = "--stat --numstat --shortstat --name-only --name-status --summary --raw --quiet -s --no-patch";

/// Asks git in one folder. The words that a command supplies never start with `-`, so they cannot be options.
#[derive(Clone)]
struct Git(PathBuf);

impl Git {
    /// `None` if git cannot tell.
    fn ask(&self, question: &[&str], revisions: &[String], paths: &[String]) -> Option<Vec<String>> {
        if revisions.iter().any(|word| word.starts_with('-')) || !is_known(&[revisions, paths].concat().concat()) {
            return None;
        }
        let mut git = Command::new("git");
        git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "log.showSignature=false"]);
        git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
        git.args(question).args(revisions).args((!paths.is_empty()).then_some("--")).args(paths);
        let answer =
            git.current_dir(&self.0).stdin(Stdio::null()).output().ok().filter(|answer| answer.status.success())?;
        Some(
            String::from_utf8_lossy(&answer.stdout)
                .split(['\n', '\0'])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }

    fn files(&self, options: &[&str], paths: &[String]) -> Option<Vec<String>> {
        self.ask(&[&["ls-files", "-z"], options].concat(), &[], paths)
    }

    /// The files that `diff`, `show` or `log` would be about, as absolute paths.
    fn changed(&self, question: &[&str], revisions: &[String], paths: &[String]) -> Option<Vec<String>> {
        let options = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv"];
        let names = self.ask(&[question, &options].concat(), revisions, paths)?;
        Some(names.iter().map(|name| self.top().join(name).to_string_lossy().into()).collect())
    }

    fn top(&self) -> PathBuf {
        let folder = pathname::real(&self.0);
        project::git_top(&folder).unwrap_or(&folder).to_owned()
    }

    fn is_revision(&self, word: &str) -> bool {
        self.ask(&["rev-parse", "--verify", "--quiet"], &[format!("{word}^{{commit}}")], &[]).is_some()
    }
}

impl Invocation<'_, '_> {
    /// The operands as revisions and paths.
    fn revisions_and_paths(&self) -> (Vec<String>, Vec<String>) {
        let operands = &self.args.operands;
        let is_path =
            |word: &String| word.contains('*') || word.starts_with(':') || self.path(word).symlink_metadata().is_ok();
        let (revisions, paths) =
            operands.split_at(self.args.dashes.or_else(|| operands.iter().position(is_path)).unwrap_or(operands.len()));
        (revisions.to_vec(), paths.to_vec())
    }

    /// Notes the files that git named. If it could not tell, the paths on the command line stand for them.
    fn reaches(&mut self, access: Access, files: Option<Vec<String>>, paths: &[String]) {
        let Some(files) = files else {
            return self.uses_all(if access == Access::Read { Use::ReadTree } else { Use::Remove }, paths.to_vec());
        };
        let (mut names, cwd) = (Names::new(self.shell.world), pathname::real(&self.cwd));
        for file in files {
            if names.wants(&pathname::tidy(&cwd.join(&file)), !file.ends_with('/')) {
                names.push(file);
            }
        }
        // git treats a link as a small file of its own.
        let walk = Walk { advice: Advice::GitPathspec, ..Walk::default() };
        for file in names.finish() {
            let extent =
                if file.ends_with('/') || access == Access::Read { Extent::Tree(walk.clone()) } else { Extent::File };
            if access == Access::Write || !self.path(&file).is_symlink() {
                self.shell.touch(access, &file, &self.cwd, extent, false, Some(self.run));
            }
        }
    }
}

pub fn git(call: &mut Invocation) {
    let git = Git(call.cwd.clone());
    let operands = call.args.operands.clone();
    let is_dry = call.args.has("--dry-run -n");
    match call.args.subcommand.clone().unwrap_or_default().as_str() {
        "add" | "stage" if !is_dry && !call.args.has("-N --intent-to-add") => {
            let paths = if operands.is_empty() { vec![":/".into()] } else { operands };
            let options: &[&str] = match () {
                () if call.args.has("-u --update") => &["-m"],
                () if call.args.has("-f --force") => &["-m", "-o"],
                () => &["-m", "-o", "--exclude-standard"],
            };
            call.reaches(Access::Read, git.files(options, &paths), &paths);
        }
        subcommand @ ("diff" | "show" | "log" | "whatchanged" | "format-patch") => history(call, &git, subcommand),
        "cat-file" if !call.args.has("-e -t -s") => read_blobs(call, &git),
        "grep" => grep(call, &git),
        "archive" => {
            let paths = operands.get(1..).unwrap_or(&[]);
            let files = git.ask(&["ls-tree", "-r", "-z", "--name-only"], &operands[..operands.len().min(1)], paths);
            let (prefix, members) =
                (call.args.value("--prefix").unwrap_or_default(), files.clone().unwrap_or_default());
            call.output = Stream::of_lines(move || members.iter().map(|member| format!("{prefix}{member}")).collect());
            call.reaches(Access::Read, files, paths);
        }
        "rm" if !is_dry && !call.args.has("--cached") => {
            call.reaches(Access::Write, git.files(&[], &operands), &operands)
        }
        "clean" if !is_dry => {
            let mut question = vec!["clean".to_owned(), "-n".to_owned()];
            question.extend(call.args.named("-d -x -X").map(|given| given.name.clone()));
            question.extend(call.args.values("-e --exclude").iter().map(|pattern| format!("--exclude={pattern}")));
            let lines = git.ask(&question.iter().map(String::as_str).collect::<Vec<_>>(), &[], &operands);
            let files = lines.map(|lines| {
                lines.iter().filter_map(|line| Some(line.strip_prefix("Would remove ")?.to_owned())).collect()
            });
            call.reaches(Access::Write, files, &operands);
        }
        "apply" | "am" if !call.args.has("--check --stat --numstat --summary --cached") => {
            let strip = call.args.value("-p").and_then(|count| count.parse().ok()).unwrap_or(1);
            let files = edit::patched_files(&call.content(&operands).text(), Some(strip));
            call.uses_all(Use::Write, files.iter().map(|file| git.top().join(file).to_string_lossy().into()));
        }
        subcommand @ ("checkout" | "switch" | "restore" | "reset") => check_out(call, &git, subcommand),
        "stash" => stash(call, &git),
        subcommand @ ("merge" | "rebase" | "revert" | "cherry-pick")
            if !call.args.has("--abort --continue --skip --quit") =>
        {
            let (question, revisions): (&[&str], _) = match subcommand {
                "merge" | "rebase" => {
                    (&["diff"], operands.iter().take(1).map(|other| format!("HEAD...{other}")).collect())
                }
                _ => (&["show", "--format="], operands),
            };
            call.reaches(Access::Write, git.changed(question, &revisions, &[]).filter(|_| !revisions.is_empty()), &[]);
        }
        "pull" => call.is_opaque(),
        "clone" => {
            let named = operands
                .first()
                .and_then(|url| url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next());
            call.uses_all(Use::Make, operands.get(1).map(String::as_str).or(named).map(str::to_owned));
            call.shell.overlay.is_stale = true;
        }
        "worktree" => call.shell.overlay.is_stale = true,
        "rev-parse" if call.args.has("--show-toplevel") => call.prints(format!("{}\n", git.top().display())),
        "ls-files" => prints_names(
            call,
            git,
            &["ls-files", "-z"],
            "-c -o -m -d -i --cached --others --modified --deleted --ignored --exclude-standard --directory --full-name",
            Vec::new(),
            operands,
        ),
        "ls-tree" if call.args.has("--name-only") => {
            prints_names(call, git, &["ls-tree", "-z"], "-r --name-only", operands, Vec::new())
        }
        "status" if call.args.has("-s --short --porcelain") => {
            prints_names(call, git, &["status", "--short"], "--ignored", Vec::new(), operands)
        }
        _ => {}
    }
}

/// The output of a subcommand that only lists, with those of its options that are known to be harmless.
fn prints_names(
    call: &mut Invocation,
    git: Git,
    question: &'static [&str],
    options: &str,
    revisions: Vec<String>,
    paths: Vec<String>,
) {
    let spelt = |given: &super::table::Given| {
        given.value.as_ref().map_or(given.name.clone(), |value| format!("{}={value}", given.name))
    };
    let (world, options): (_, Vec<String>) = (call.shell.world, call.args.named(options).map(spelt).collect());
    call.output = Stream::of_lines(move || {
        let question: Vec<&str> = question.iter().copied().chain(options.iter().map(String::as_str)).collect();
        let (mut names, listed) = (Names::new(world), git.ask(&question, &revisions, &paths));
        if listed.is_none() {
            names.leave_some_out();
        }
        for name in listed.into_iter().flatten() {
            let path = pathname::tidy(&git.0.join(&name));
            if question[0] == "status" || names.wants(&path, !path.is_symlink()) {
                names.push(name);
            }
        }
        names.finish()
    });
}

/// `REVISION:path` prints that file.
fn read_blobs(call: &mut Invocation, git: &Git) {
    for path in call.args.operands.clone().iter().filter_map(|word| Some(word.split_once(':')?.1)) {
        let start = if path.starts_with("./") || path.starts_with("../") { call.cwd.clone() } else { git.top() };
        call.shell.touch(Access::Read, path, &start, Extent::File, false, Some(call.run));
    }
}

fn history(call: &mut Invocation, git: &Git, subcommand: &str) {
    let (revisions, paths) = call.revisions_and_paths();
    let is_outside = |word: &String| !pathname::tidy(&call.path(word)).starts_with(git.top());
    if subcommand == "diff" && (call.args.has("--no-index") || paths.iter().any(is_outside)) {
        return call.uses_all(Use::ReadTree, call.args.operands.clone());
    } else if revisions.iter().any(|word| word.contains(':'))
        || (subcommand == "show" && paths.iter().any(|word| word.starts_with(':')))
    {
        return read_blobs(call, git);
    }
    let asks_for_patch = call.args.has("-p -u --patch");
    if subcommand == "diff" && call.args.has("--name-only") {
        return prints_names(
            call,
            git.clone(),
            &["diff", "-z", "--no-ext-diff"],
            "--name-only --cached --staged --relative --diff-filter",
            revisions,
            paths,
        );
    } else if !asks_for_patch && (call.args.has(NAMES_ONLY) || matches!(subcommand, "log" | "whatchanged")) {
        return;
    }
    let count = call
        .words
        .iter()
        .find(|word| word.strip_prefix('-').is_some_and(|count| count.parse::<u32>().is_ok()))
        .cloned();
    let count = count.or_else(|| Some(format!("-{}", call.args.value("-n --max-count")?.parse::<u32>().ok()?)));
    let mut question = match subcommand {
        "diff" => vec!["diff"],
        "show" => vec!["show", "--format="],
        // Reading a whole long history would outlast the deadline.
        _ => vec!["log", "--format=", count.as_deref().unwrap_or("-300")],
    };
    question.extend(["--cached", "--staged", "--all"].into_iter().filter(|option| call.args.has(option)));
    let files = git.changed(&question, &revisions, &paths);
    if let Some(files) = &files {
        // Enough of a patch for `git apply` or `patch` to be judged by.
        let top = git.top();
        let names = files.iter().filter_map(|file| Path::new(file).strip_prefix(&top).ok());
        call.output = Stream::of(names.map(|name| format!("--- a/{0}\n+++ b/{0}\n", name.display())).collect());
    }
    call.reaches(Access::Read, files, &paths);
}

fn grep(call: &mut Invocation, git: &Git) {
    let (patterns, mut paths) = search::patterns_and_paths(call);
    let first_path = call.args.dashes.map(|dashes| paths.len().saturating_sub(call.args.operands.len() - dashes));
    let first_path = first_path.or_else(|| {
        paths.iter().position(|word| word.contains('*') || word.starts_with(':') || call.path(word).exists())
    });
    paths.drain(..first_path.unwrap_or(paths.len()));
    let obeys = call.args.has("--exclude-standard") || !call.args.has("--no-exclude-standard --no-index");
    let options: &[&str] = match call.args.has("--untracked --no-index") {
        true if obeys => &["-c", "-o", "--exclude-standard"],
        true => &["-c", "-o"],
        false => &[],
    };
    let files = git.files(options, &paths);
    paths.extend((paths.is_empty() && call.args.has("--no-index")).then(|| ".".into()));
    call.reaches(Access::Read, files.clone(), &paths);
    let lists_misses = call.args.has("-L --files-without-match");
    if let Some(files) = files.filter(|_| lists_misses || call.args.has("-l --files-with-matches --name-only")) {
        let (world, cwd, syntax) = (call.shell.world, pathname::real(&call.cwd), search::grep_syntax(call));
        let (ignores_case, inverts) = (call.args.has("-i --ignore-case"), call.args.has("-v --invert-match"));
        call.output = Stream::of_lines(move || {
            let (mut names, regex) =
                (Names::new(world), names::regex(&patterns, syntax, ignores_case).filter(|_| !inverts));
            for file in files {
                let path: &Path = &cwd.join(&file);
                if names.wants(path, true) && !path.is_symlink() && names::is_listed(path, regex.as_ref(), lists_misses)
                {
                    names.push(file);
                }
            }
            names.finish()
        });
    }
}

/// Files change where they differ from what is checked out.
fn check_out(call: &mut Invocation, git: &Git, subcommand: &str) {
    let operands: Vec<String> =
        call.args.operands.iter().map(|word| if word == "-" { "@{-1}".into() } else { word.clone() }).collect();
    let named = match subcommand {
        "restore" if call.args.has("-S --staged") && !call.args.has("-W --worktree") => return,
        "reset" if !call.args.has("--hard --merge --keep") => return,
        "restore" => 0,
        "checkout" => {
            call.args.dashes.unwrap_or_else(|| usize::from(operands.first().is_some_and(|word| git.is_revision(word))))
        }
        _ => operands.len(),
    };
    let (revisions, paths) = operands.split_at(named.min(operands.len()));
    let mut revisions = [revisions, &call.args.values("-s --source")].concat();
    let discards = subcommand == "reset" || call.args.has("-f --force --discard-changes -S --staged");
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
    let files = git.changed(question, &revisions, paths);
    // An earlier step may have moved the history that the answer rests on.
    let is_unsure = call.shell.overlay.is_stale && paths.iter().any(|path| call.path(path).is_file());
    call.reaches(Access::Write, files.filter(|_| !is_unsure), paths);
}

fn stash(call: &mut Invocation, git: &Git) {
    let operands = call.args.operands.clone();
    let (action, rest) = match operands.split_first() {
        Some((action, rest)) if call.args.dashes != Some(0) => (action.as_str(), rest),
        _ => ("push", &operands[..]),
    };
    let paths = if action == "push" { rest } else { &[] };
    match action {
        "push" | "save" => {
            call.reaches(Access::Write, git.changed(&["diff", "HEAD"], &[], paths), paths);
            let everywhere = [":/".to_owned()];
            let options: &[&str] = if call.args.has("-a --all") { &["-o"] } else { &["-o", "--exclude-standard"] };
            if call.args.has("-a --all -u --include-untracked") {
                call.reaches(
                    Access::Write,
                    git.files(options, if paths.is_empty() { &everywhere } else { paths }),
                    paths,
                );
            }
        }
        "pop" | "apply" => call.reaches(Access::Write, git.changed(&["stash", "show"], rest, &[]), &[]),
        _ => {}
    }
}
