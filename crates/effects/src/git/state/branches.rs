//! The branch that is checked out, and the one that the team shares.

use std::collections::BTreeMap;

use anyhow::Result;
use hookgate_host::pathname;

use super::repository::Repository;
use super::{Checkout, GitStep, UNKNOWN, overwrite};

#[derive(Default)]
pub struct Head {
    /// The name is empty if no branch is checked out.
    pub branch: String,
    /// The branch that was checked out before, once an earlier step has switched.
    previous: Option<String>,
    /// The branches that earlier steps have made, each with the remote's branch that it starts from.
    pub made: BTreeMap<String, Option<String>>,
}

pub fn head(checkout: &Checkout) -> Result<Head> {
    let name = checkout
        .repository
        .lines(&["symbolic-ref", "-q", "HEAD"])?
        .concat();
    let mut head = Head {
        branch: name.strip_prefix("refs/heads/").unwrap_or("").to_owned(),
        ..Head::default()
    };
    if let Some(step) = worktree_add(checkout)? {
        let named = step
            .command
            .value(&["-b", "-B"])
            .or(step.command.operand(2));
        let folder = checkout.location.folder.file_name().unwrap_or_default();
        head.branch = named.map_or(folder.to_string_lossy().into(), str::to_owned);
    }
    for step in checkout.earlier()? {
        let Some(branch) = switch(checkout, &step, &mut head)? else {
            continue;
        };
        // Where it is open whether the step runs, the default branch is the careful answer.
        if step.is_sure || branch == default_branch(checkout)? {
            head.previous = Some(std::mem::replace(&mut head.branch, branch));
        }
    }
    Ok(head)
}

/// The earlier `git worktree add` that makes this checkout.
fn worktree_add<'t>(checkout: &'t Checkout) -> Result<Option<GitStep<'t>>> {
    let makes_it = |step: &GitStep| {
        let folder = step
            .location
            .folder
            .join(step.command.operand(1).unwrap_or(""));
        step.command.is(&["worktree"])
            && step.command.does(&["add"])
            && checkout.location.top.is_none()
            && checkout
                .location
                .folder
                .starts_with(pathname::real(&folder))
    };
    Ok(checkout.all_earlier()?.into_iter().find(makes_it))
}

/// The repository that holds the checkout's branches and settings, even if an earlier step has yet to make the
/// checkout.
pub fn main_repository<'t>(checkout: &'t Checkout) -> Result<Repository<'t>> {
    let location = worktree_add(checkout)?.map_or(&checkout.location, |step| step.location);
    Ok(Repository::new(checkout.state, location.top.clone()))
}

/// The branch that a step leaves checked out, if it moves there.
fn switch(checkout: &Checkout, step: &GitStep, head: &mut Head) -> Result<Option<String>> {
    let command = step.command;
    let (first, second) = (command.operand(0), command.operand(1));
    let (made, target) = match command.subcommand.as_str() {
        "checkout" | "switch" if command.has(&["-d", "--detach"]) => {
            return Ok(Some(String::new()));
        }
        "checkout" | "switch" => {
            let tracked = first.and_then(|start| Some(start.split_once('/')?.1));
            let made = command.value(&[
                "-b",
                "-B",
                "-c",
                "-C",
                "--create",
                "--force-create",
                "--orphan",
            ]);
            let made = made.or(tracked.filter(|_| command.has(&["-t", "--track"])));
            let has_paths = made.is_none()
                && command.is(&["checkout"])
                && !overwrite::revision_and_paths(checkout, step)?.1.is_empty();
            (made, first.filter(|_| !has_paths))
        }
        "branch" if command.has(&["-m", "-M", "--move"]) => {
            let is_current = second.is_none() || first == Some(&head.branch);
            (second.or(first).filter(|_| is_current), None)
        }
        "branch" if command.options.is_empty() => {
            head.made.extend(first.map(|name| (name.to_owned(), None)));
            return Ok(None);
        }
        "rebase" => (None, second),
        _ => return Ok(None),
    };
    if let Some(made) = made {
        let start = main_repository(checkout)?
            .revision(target.unwrap_or("-"))?
            .unwrap_or_default();
        let upstream = start
            .strip_prefix("refs/remotes/")
            .and_then(|it| it.split_once('/'));
        let upstream = upstream.filter(|_| !command.has(&["--no-track"]));
        head.made
            .insert(made.into(), upstream.map(|(_, name)| name.into()));
        return Ok(Some(made.into()));
    }
    target.map_or(Ok(None), |target| branch_named(checkout, target, head))
}

/// The branch that a word names. It is empty for a commit that is no branch, and `None` if the word names nothing.
fn branch_named(checkout: &Checkout, word: &str, head: &Head) -> Result<Option<String>> {
    let word = if word == "-" { "@{-1}" } else { word };
    if word == "@{-1}" && head.previous.is_some() {
        return Ok(head.previous.clone());
    } else if word == "HEAD" || word.contains(UNKNOWN) {
        return Ok(None);
    } else if head.made.contains_key(word) || checkout.location.top.is_none() {
        return Ok(Some(word.into()));
    } else if let Some(name) = checkout.repository.revision(word)? {
        return Ok(Some(name.strip_prefix("refs/heads/").unwrap_or("").into()));
    }
    // git makes a branch for a remote's, which an earlier step may fetch.
    let is_remote = |name: &String| remote_branch(name) == Some(word);
    let fetches = |step: &GitStep| step.command.is(&["fetch", "pull"]);
    let is_there = checkout.repository.refs()?.keys().any(is_remote)
        || checkout.earlier()?.iter().any(fetches);
    Ok(is_there.then(|| word.into()))
}

/// The default branch is the remote's `HEAD`. Failing that, it is the first usual name that exists on a remote or here,
/// or else the only branch.
pub fn default_branch(checkout: &Checkout) -> Result<String> {
    let repository = main_repository(checkout)?;
    let refs = repository.refs()?;
    let heads = ["origin", "upstream"].map(|remote| format!("refs/remotes/{remote}/HEAD"));
    let mut targets = heads
        .iter()
        .filter_map(|head| refs.get(head))
        .chain(refs.values());
    if let Some(name) = targets.find_map(|target| remote_branch(target)) {
        return Ok(name.into());
    }
    let settings = repository.settings()?;
    let chosen = settings
        .iter()
        .rfind(|(key, _)| key == "init.defaultbranch");
    let chosen = chosen.map_or("main", |(_, name)| name);
    let usual = ["main", "master", chosen, "trunk", "develop"];
    let remote: Vec<&str> = refs.keys().filter_map(|name| remote_branch(name)).collect();
    let local = refs
        .keys()
        .filter_map(|name| name.strip_prefix("refs/heads/"));
    let lists = [remote, local.collect()];
    let first_usual = |names: &Vec<&str>| usual.into_iter().find(|name| names.contains(name));
    let only = lists
        .iter()
        .find(|names| names.len() == 1)
        .map(|names| names[0]);
    Ok(lists
        .iter()
        .find_map(first_usual)
        .or(only)
        .unwrap_or(chosen)
        .into())
}

/// Turns `refs/remotes/origin/main` into `main`.
fn remote_branch(name: &str) -> Option<&str> {
    Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1)
}
