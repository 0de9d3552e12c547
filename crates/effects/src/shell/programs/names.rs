//! Lists of file names that flow from one program to the next.

use std::fs;
use std::path::Path;

use hookgate_core::Walk;
use regex::bytes::{Regex, RegexBuilder};

use crate::shell::budget::STRING_BYTES;
use crate::shell::pattern::MAX_PLAIN_NAMES;
use crate::shell::{UNKNOWN, World, is_known};

/// A file larger than this is taken to match any search.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

pub struct Names<'a> {
    world: &'a World<'a>,
    kept: Vec<String>,
    is_partial: bool,
}

impl<'a> Names<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self {
            world,
            kept: Vec::new(),
            is_partial: false,
        }
    }

    /// Whether a name belongs in the list. `is_plain` is false for folders and links.
    pub fn wants(&mut self, path: &Path, is_plain: bool) -> bool {
        let protected = self.world.context.protected;
        let wanted = self.kept.len() < MAX_PLAIN_NAMES
            || protected.covers(path)
            || (!is_plain && protected.may_be_in(path));
        self.is_partial |= !wanted;
        wanted
    }

    pub fn push(&mut self, name: String) {
        if self.world.budget.admits(name.len() + STRING_BYTES) {
            self.kept.push(name);
        }
    }

    pub fn leave_some_out(&mut self) {
        self.is_partial = true;
    }

    /// Adds the files that a walk finds at `word` and that `keep` accepts.
    pub fn add_walk(&mut self, word: &str, path: &Path, walk: &Walk, keep: &dyn Fn(&Path) -> bool) {
        if !path.is_dir() {
            self.kept
                .extend((!is_known(word) || keep(path)).then(|| word.to_owned()));
            return;
        } else if !self.world.context.protected.may_be_in(path) {
            return self.leave_some_out();
        }
        let walked = hookgate_host::walk::run(
            walk,
            path,
            self.world.context.deadline,
            |_| true,
            |entry| {
                if entry.file_type().is_some_and(|kind| kind.is_file())
                    && self.wants(entry.path(), true)
                    && keep(entry.path())
                {
                    self.push(
                        Path::new(word)
                            .join(entry.path().strip_prefix(path).unwrap_or(path))
                            .to_string_lossy()
                            .into(),
                    );
                }
                true
            },
        );
        walked.unwrap_or_else(|cause| self.world.refuse_walk(cause));
    }

    /// An unknown name stands for those left out, so that whatever runs for each name still runs.
    pub fn finish(mut self) -> Vec<String> {
        if self.is_partial && self.kept.is_empty() {
            self.kept.push(UNKNOWN.into());
        }
        self.world.note_found(&self.kept);
        self.kept
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Fixed,
    Basic,
    Extended,
}

/// Returns `None` for a pattern that cannot be followed here, which is then taken to match everything.
pub fn regex(patterns: &[String], syntax: Syntax, ignores_case: bool) -> Option<Regex> {
    let translate = |pattern: &String| match syntax {
        Syntax::Fixed => regex::escape(pattern),
        Syntax::Extended => pattern.clone(),
        // The basic syntax has these escaped the other way round.
        Syntax::Basic => {
            pattern
                .chars()
                .fold((String::new(), false), |(mut text, escaped), c| {
                    if "(){}|+?".contains(c) != escaped && (escaped || c != '\\') {
                        text.push('\\');
                    }
                    let starts_escape = c == '\\' && !escaped;
                    text.extend((!starts_escape).then_some(c));
                    (text, starts_escape)
                })
                .0
        }
    };
    let any = patterns.iter().map(translate).collect::<Vec<_>>().join("|");
    let built = RegexBuilder::new(&any)
        .case_insensitive(ignores_case)
        .multi_line(true)
        .unicode(false)
        .build();
    built
        .ok()
        .filter(|_| !patterns.is_empty() && is_known(&any))
}

/// Whether a search lists this file. Where that cannot be told, it does.
pub fn is_listed(file: &Path, pattern: Option<&Regex>, lists_misses: bool) -> bool {
    let is_small = file
        .metadata()
        .is_ok_and(|found| found.is_file() && found.len() <= MAX_SEARCHED_BYTES);
    let content = pattern
        .filter(|_| is_small)
        .and_then(|pattern| Some((pattern, fs::read(file).ok()?)));
    content.is_none_or(|(pattern, content)| pattern.is_match(&content) != lists_misses)
}
