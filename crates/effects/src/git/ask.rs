//! Puts questions to git, each only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hookgate_host::{Deadline, git};

use crate::shell::is_known;

/// The folder that git runs in, its arguments and its input.
type Question = (PathBuf, Vec<String>, Vec<u8>);

/// What git has printed. It is `None` if git said no, or if the question held an unknown word.
pub type Answer = Option<Rc<[u8]>>;

#[derive(Clone)]
pub struct Git {
    deadline: Deadline,
    answers: RefCell<BTreeMap<Question, Answer>>,
}

impl Git {
    pub fn new(deadline: Deadline) -> Self {
        Self {
            deadline,
            answers: RefCell::default(),
        }
    }

    /// Fails if git cannot be started, or does not end in time.
    pub fn ask(&self, folder: &Path, words: &[&str], input: &[u8]) -> io::Result<Answer> {
        if !words.iter().all(|word| is_known(word)) {
            return Ok(None);
        }
        let owned = words.iter().map(|word| (*word).to_owned()).collect();
        let question = (folder.to_owned(), owned, input.to_vec());
        if let Some(answer) = self.answers.borrow().get(&question) {
            return Ok(answer.clone());
        }
        let output = git::at(folder, self.deadline).run(words, input)?;
        let answer = output.status.success().then(|| output.stdout.into());
        self.answers.borrow_mut().insert(question, answer.clone());
        Ok(answer)
    }
}
