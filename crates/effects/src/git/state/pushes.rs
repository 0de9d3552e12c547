//! The remote's branches that a push would change.

use std::collections::BTreeSet;

use anyhow::Result;
use hookgate_core::decide::Push;

use super::branches::Head;
use super::repository::Repository;
use super::{Checkout, UNKNOWN, branches};
use crate::git::command::GitCommand;

const HEADS: &str = "refs/heads/";

struct Pusher<'a> {
    command: &'a GitCommand,
    repository: Repository<'a>,
    head: Head,
    /// git's settings in order. The last value of each key counts.
    settings: Vec<(String, String)>,
    remote: String,
}

pub fn of(checkout: &Checkout, command: &GitCommand) -> Result<Vec<Push>> {
    if command.has(&["-n", "--dry-run"]) {
        return Ok(Vec::new());
    }
    let (repository, head) = (
        branches::main_repository(checkout)?,
        branches::head(checkout)?,
    );
    let mut settings = repository.settings()?;
    for (branch, upstream) in &head.made {
        let upstream = upstream.as_ref().map(|name| format!("{HEADS}{name}"));
        settings.extend(upstream.map(|name| (format!("branch.{branch}.merge"), name)));
    }
    for step in checkout
        .earlier()?
        .iter()
        .filter(|it| it.command.is(&["config"]))
    {
        if let [.., key, value] = &step.command.operands[..] {
            settings.push((key.clone(), value.clone()));
        }
    }
    let given = command.settings.iter().filter_map(|it| it.split_once('='));
    settings.extend(given.map(|(key, value)| (key.into(), value.into())));
    let mut pusher = Pusher {
        command,
        repository,
        head,
        settings,
        remote: String::new(),
    };
    pusher.remote = pusher.find_remote();
    pusher.pushes()
}

impl Pusher<'_> {
    fn all(&self, key: &str) -> Vec<&str> {
        let found = self
            .settings
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value.as_str()).collect()
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    fn find_remote(&self) -> String {
        let of_branch = |key| self.get(&format!("branch.{}.{key}", self.head.branch));
        let named = self.command.operand(0).or(self.command.value(&["--repo"]));
        let set = of_branch("pushRemote").or(self.get("remote.pushDefault"));
        named
            .or(set)
            .or(of_branch("remote"))
            .unwrap_or("origin")
            .into()
    }

    /// The names below a folder of refs.
    fn branches(&self, folder: &str) -> Result<BTreeSet<String>> {
        let refs = self.repository.refs()?;
        let names = refs.keys().filter_map(|name| name.strip_prefix(folder));
        let made = self.head.made.keys().filter(|_| folder == HEADS).cloned();
        Ok(names
            .filter(|name| *name != "HEAD")
            .map(Into::into)
            .chain(made)
            .collect())
    }

    fn on_remote(&self) -> Result<BTreeSet<String>> {
        self.branches(&format!("refs/remotes/{}/", self.remote))
    }

    fn pushes(&self) -> Result<Vec<Push>> {
        let command = self.command;
        let is_mirror = command.has(&["--mirror"])
            || self.get(&format!("remote.{}.mirror", self.remote)) == Some("true");
        let named: Vec<&str> = command
            .operands
            .iter()
            .skip(1)
            .map(String::as_str)
            .collect();
        let set = self.all(&format!("remote.{}.push", self.remote));
        let refspecs = match self.get("push.default") {
            _ if is_mirror => vec!["+refs/heads/*"],
            _ if command.has(&["--all", "--branches"]) => vec!["refs/heads/*"],
            _ if !named.is_empty() || command.has(&["--tags"]) => named,
            _ if !set.is_empty() => set,
            Some("nothing") => Vec::new(),
            Some("matching") => vec![":"],
            _ => vec![self.head.branch.as_str()],
        };
        let (mut pushes, mut refspecs) = (Vec::new(), refspecs.into_iter());
        while let Some(refspec) = refspecs.next() {
            if refspec == "tag" {
                refspecs.next();
                continue;
            }
            let is_forced = refspec.starts_with('+') || command.has(&["-f", "--force"]);
            let refspec = refspec.trim_start_matches('+');
            let deletes =
                command.has(&["-d", "--delete"]) || (refspec.starts_with(':') && refspec != ":");
            let targets = match refspec.split_once(':') {
                _ if refspec == ":" => &self.branches(HEADS)? & &self.on_remote()?,
                None if deletes => self.branch_of(refspec)?.into_iter().collect(),
                Some((source, target)) if source.contains('*') => self.expand(source, target)?,
                None if refspec.contains('*') => self.expand(refspec, refspec)?,
                Some((_, target)) => self.branch_of(target)?.into_iter().collect(),
                None => self.target_of(refspec)?.into_iter().collect(),
            };
            let prunes = (is_mirror || command.has(&["--prune"])) && refspec.contains('*');
            let mut pruned = if prunes {
                &self.on_remote()? - &targets
            } else {
                BTreeSet::new()
            };
            let pattern = refspec.rsplit(':').next().unwrap_or(refspec);
            pruned.retain(|branch| star_in(pattern, &format!("{HEADS}{branch}")).is_some());
            pushes.extend(targets.into_iter().map(|branch| Push {
                force: is_forced || deletes || self.is_leased(&branch),
                branch,
            }));
            pushes.extend(pruned.into_iter().map(|branch| Push {
                branch,
                force: true,
            }));
        }
        Ok(pushes)
    }

    /// `--force-with-lease=NAME` forces that branch alone.
    fn is_leased(&self, branch: &str) -> bool {
        self.command.given(&["--force-with-lease"]).any(|lease| {
            let name = lease.and_then(|lease| lease.split(':').next());
            name.is_none_or(|name| {
                name.contains(UNKNOWN) || name.trim_start_matches(HEADS) == branch
            })
        })
    }

    fn expand(&self, source: &str, target: &str) -> Result<BTreeSet<String>> {
        let made = self.head.made.keys().map(|name| format!("{HEADS}{name}"));
        let names = self.repository.refs()?.into_keys().chain(made);
        let mapped = names.filter_map(|name| Some(target.replace('*', star_in(source, &name)?)));
        Ok(mapped
            .filter_map(|name| Some(name.strip_prefix(HEADS)?.into()))
            .collect())
    }

    /// The branch that a word names, if it is no tag or other ref. An unknown one is most likely the current.
    fn branch_of(&self, word: &str) -> Result<Option<String>> {
        let whole = word.strip_prefix(HEADS).or(word.strip_prefix("heads/"));
        let name = whole.unwrap_or(word);
        if matches!(name, "HEAD" | "@" | UNKNOWN) {
            return Ok(Some(self.head.branch.clone()).filter(|branch| !branch.is_empty()));
        }
        let is_tag = |name: String| name.starts_with("refs/tags/");
        let is_other = whole.is_none()
            && (word.starts_with("refs/") || self.repository.revision(word)?.is_some_and(is_tag));
        Ok((!is_other && !name.is_empty()).then(|| name.into()))
    }

    /// Where a source goes when the refspec does not say.
    fn target_of(&self, source: &str) -> Result<Option<String>> {
        let branch = self.branch_of(source)?;
        let Some(name) = branch.as_ref().filter(|_| !matches!(source, "HEAD" | "@")) else {
            return Ok(branch);
        };
        let whole = format!("{HEADS}{name}");
        let set = self.all(&format!("remote.{}.push", self.remote));
        let mapped = set.iter().find_map(|refspec| {
            let (from, to) = refspec.trim_start_matches('+').split_once(':')?;
            Some(to.replace('*', star_in(from, &whole)?))
        });
        let upstream = self.get(&format!("branch.{name}.merge"));
        let follows = matches!(self.get("push.default"), Some("upstream" | "tracking"));
        match mapped.as_deref().or(upstream.filter(|_| follows)) {
            Some(target) => self.branch_of(target),
            None => Ok(branch),
        }
    }
}

/// What the `*` of a pattern stands for in a name that it matches.
fn star_in<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == name).then_some(""),
    }
}
