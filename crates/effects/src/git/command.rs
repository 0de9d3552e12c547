//! The command line of a run of git.

use hookgate_core::Run;

use super::words::Stash;
use crate::shell::programs::arguments::is_or_shortens;

pub struct GitCommand {
    pub subcommand: String,
    /// The values of `-c` before the subcommand.
    pub settings: Vec<String>,
    /// The options after the subcommand.
    pub options: Vec<(String, Option<String>)>,
    pub operands: Vec<String>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
}

impl GitCommand {
    /// Takes the words as the shell has sorted them. Returns `None` unless the run is a subcommand of git on this
    /// machine.
    pub fn of(run: &Run) -> Option<Self> {
        if run.program != "git" || run.is_remote {
            return None;
        }
        let (global, own) = run.options.split_at_checked(run.global_options)?;
        let settings = global.iter().filter(|(name, _)| name == "-c");
        let mut operands = run.operands.iter().map(|(word, _)| word.clone());
        Some(Self {
            subcommand: operands.next()?,
            settings: settings.filter_map(|(_, value)| value.clone()).collect(),
            options: own.to_vec(),
            operands: operands.collect(),
            dashes: run.dashes,
        })
    }

    pub fn is(&self, subcommands: &[&str]) -> bool {
        subcommands.contains(&self.subcommand.as_str())
    }

    /// Whether the first operand is one of these, as in `worktree add`.
    pub fn does(&self, actions: &[&str]) -> bool {
        self.dashes != Some(0) && actions.contains(&self.operand(0).unwrap_or("-"))
    }

    pub fn as_stash(&self) -> Stash<'_> {
        Stash::new(&self.operands, self.dashes)
    }

    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    /// The value, if any, of each of these options.
    pub fn given<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = Option<&'a str>> {
        let options = self
            .options
            .iter()
            .filter(move |(name, _)| is_or_shortens(name, names));
        options.map(|(_, value)| value.as_deref())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.given(names).next().is_some()
    }

    pub fn value<'a>(&'a self, names: &'a [&str]) -> Option<&'a str> {
        self.given(names).flatten().last()
    }
}
