//! What git says of a checkout: its files, refs and settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use hookgate_host::git;
use hookgate_host::status::Status;

use super::GitState;
use crate::git::ask::Answer;

/// A checkout as it is on the disk. Without one, every answer is empty.
pub struct Repository<'a> {
    state: &'a GitState<'a>,
    top: Option<PathBuf>,
}

impl<'a> Repository<'a> {
    pub fn new(state: &'a GitState<'a>, top: Option<PathBuf>) -> Self {
        Self { state, top }
    }

    pub fn top(&self) -> &Path {
        self.top.as_deref().unwrap_or(Path::new(""))
    }

    pub fn ask_in(&self, folder: &Path, question: &[&str], input: &[u8]) -> Result<Answer> {
        if self.top.is_none() {
            return Ok(None);
        }
        let answer = self.state.git.ask(folder, question, input);
        answer.map_err(|cause| git::failure(question[0], &cause))
    }

    pub fn ask(&self, question: &[&str]) -> Result<Answer> {
        self.ask_in(self.top(), question, b"")
    }

    pub fn lines(&self, question: &[&str]) -> Result<Vec<String>> {
        let answer = self.ask(question)?.unwrap_or_default();
        let answer = String::from_utf8_lossy(&answer);
        Ok(answer.lines().map(str::to_owned).collect())
    }

    /// The files that a question under `-z` names.
    pub fn files(&self, question: &[&str], input: &[u8]) -> Result<Vec<PathBuf>> {
        let answer = self.ask_in(self.top(), question, input)?;
        let names = git::records(answer.as_deref().unwrap_or_default());
        Ok(names.map(|name| self.top().join(&*name)).collect())
    }

    pub fn uncommitted(&self) -> Result<Rc<Status>> {
        let status = self.top.as_ref().map(|top| self.state.snapshot.status(top));
        status.unwrap_or_else(|| Ok(Rc::default()))
    }

    /// The full name of the ref that a word names, or an empty name for any other commit or tree.
    pub fn revision(&self, word: &str) -> Result<Option<String>> {
        if word.starts_with(['-', ':']) {
            return Ok(None);
        }
        let answer = self.ask(&["rev-parse", "-q", "--verify", "--symbolic-full-name", word])?;
        Ok(answer.map(|name| String::from_utf8_lossy(&name).trim().to_owned()))
    }

    /// The full names of local and remote branches, each with its target if it is symbolic.
    pub fn refs(&self) -> Result<BTreeMap<String, String>> {
        let format = "--format=%(refname) %(symref)";
        let lines = self.lines(&["for-each-ref", format, "refs/heads", "refs/remotes"])?;
        let pairs = lines.iter().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(name, to)| (name.into(), to.into())).collect())
    }

    /// The settings that bear on branches, in order. Only these are read, since others may hold credentials.
    pub fn settings(&self) -> Result<Vec<(String, String)>> {
        let keys = r"^(push\.default|init\.defaultbranch|remote\.(pushdefault|.*\.(push|mirror))|branch\..*\.(merge|remote|pushremote))$";
        let lines = self.lines(&["config", "--get-regexp", keys])?;
        let pairs = lines
            .iter()
            .map(|line| line.split_once(' ').unwrap_or((line, "true")));
        Ok(pairs.map(|(key, to)| (key.into(), to.into())).collect())
    }

    /// Whether a merge, or the like, has stopped half way.
    pub fn is_merging(&self) -> bool {
        self.top.as_deref().is_some_and(git::is_merging)
    }
}
