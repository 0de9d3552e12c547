//! Tells whether `HEAD` holds a text. git is asked only after a hit. If it gives no answer, the text counts as secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hookgate_host::{Deadline, git, pathname};
use memchr::memmem;

/// All questions to git share this time, so that output full of tokens does not crawl.
const BUDGET: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Committed {
    spent: Duration,
    files: BTreeMap<PathBuf, Vec<u8>>,
    texts: BTreeMap<Vec<u8>, bool>,
}

/// A repository of dotfiles makes no credential public.
fn top(path: &Path) -> Option<&Path> {
    git::top(path).filter(|top| {
        std::env::home_dir().is_none_or(|home| pathname::real(&home) != pathname::real(top))
    })
}

impl Committed {
    pub fn file_has(&mut self, file: &Path, text: &[u8]) -> bool {
        if !self.files.contains_key(file) {
            let content = top(file).and_then(|top| {
                let name = pathname::portable(file.strip_prefix(top).ok()?);
                self.ask(top, &["cat-file", "blob", &format!("HEAD:{name}")], b"")
            });
            self.files
                .insert(file.to_owned(), content.unwrap_or_default());
        }
        self.files
            .get(file)
            .is_some_and(|content| memmem::find(content, text).is_some())
    }

    /// Searches every file of the repository that holds `path`, once for all the texts. They go to git's input,
    /// since anyone can read its arguments.
    pub fn search<'t>(&mut self, path: &Path, texts: impl Iterator<Item = &'t [u8]>) {
        let is_new = |text: &&[u8]| !self.texts.contains_key(*text) && !text.contains(&b'\n');
        let new = Vec::from_iter(texts.filter(is_new).collect::<BTreeSet<_>>());
        if new.is_empty() || self.spent >= BUDGET {
            return;
        }
        let arguments = [
            "grep",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "-IohwF",
            "-f",
            "-",
            "HEAD",
        ];
        let found = top(path).and_then(|top| self.ask(top, &arguments, &new.join(&b'\n')));
        let found = found.unwrap_or_default();
        let found: BTreeSet<&[u8]> = found.split(|byte| *byte == b'\n').collect();
        for text in new {
            // Of two texts that overlap, git prints only the longer.
            let has = found.iter().any(|line| memmem::find(line, text).is_some());
            self.texts.insert(text.to_vec(), has);
        }
    }

    pub fn was_found(&self, text: &[u8]) -> bool {
        self.texts.get(text) == Some(&true)
    }

    fn ask(&mut self, top: &Path, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let deadline = Deadline::after(BUDGET.checked_sub(self.spent)?);
        let start = Instant::now();
        let answer = git::at(top, deadline).ask(arguments, input);
        self.spent += start.elapsed();
        answer
    }
}
