//! What `HEAD` holds. git is asked only after a hit, and where it gives no answer, nothing is committed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use memchr::memmem;

use crate::sys::{Deadline, git, process};

/// For all questions together, so that output full of tokens does not crawl.
const BUDGET: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Committed {
    spent: Duration,
    files: BTreeMap<PathBuf, Vec<u8>>,
    tokens: BTreeMap<Vec<u8>, bool>,
}

impl Committed {
    pub fn file_has(&mut self, file: &Path, text: &[u8]) -> bool {
        if !self.files.contains_key(file) {
            let content = git::top(file).and_then(|top| {
                let name = file
                    .strip_prefix(top)
                    .ok()?
                    .to_str()?
                    .replace(std::path::MAIN_SEPARATOR, "/");
                self.ask(top, &["cat-file", "blob", &format!("HEAD:{name}")], b"")
            });
            self.files
                .insert(file.to_owned(), content.unwrap_or_default());
        }
        self.files
            .get(file)
            .is_some_and(|content| memmem::find(content, text).is_some())
    }

    /// Searches every file, once for all the tokens. They go to git's input, since anyone can read its arguments.
    pub fn search(&mut self, root: &Path, tokens: &[&[u8]]) {
        let mut new = tokens.to_vec();
        new.retain(|token| !self.tokens.contains_key(*token));
        let Some(top) = git::top(root).filter(|_| !new.is_empty() && self.spent < BUDGET) else {
            return;
        };
        let arguments = ["grep", "--no-color", "-IohF", "-f", "-", "HEAD"];
        let found = self
            .ask(top, &arguments, &new.join(&b'\n'))
            .unwrap_or_default();
        for token in new {
            self.tokens
                .insert(token.to_vec(), memmem::find(&found, token).is_some());
        }
    }

    pub fn was_found(&self, token: &[u8]) -> bool {
        self.tokens.get(token) == Some(&true)
    }

    fn ask(&mut self, top: &Path, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let (start, deadline) = (
            Instant::now(),
            Deadline::after(BUDGET.checked_sub(self.spent)?),
        );
        let answer = process::stdout(git::command(top).args(arguments), input, deadline);
        self.spent += start.elapsed();
        answer
    }
}
