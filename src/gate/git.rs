//! Answers a decision's questions about git. Each answer is worked out once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use hookgate_core::decide::{Git, Question};
use hookgate_core::{Effects, TooSlow, Touch, text};
use hookgate_effects::{GitState, Unset};
use serde_json::{Value, json};

use crate::context::Context;
use crate::restore;

type Answers = BTreeMap<(Question, Option<usize>), Result<Value>>;

pub struct CallGit<'a> {
    pub state: GitState<'a>,
    context: &'a Context<'a>,
    effects: Rc<Effects>,
    answers: RefCell<Answers>,
}

impl<'a> CallGit<'a> {
    pub fn new(context: &'a Context, effects: Rc<Effects>, cwd: PathBuf) -> Self {
        let state = GitState::new(
            effects.clone(),
            cwd,
            context.snapshot,
            context.files,
            restore::too_large,
        );
        Self {
            state,
            context,
            effects,
            answers: RefCell::default(),
        }
    }

    fn ask(&self, question: Question, run: Option<usize>) -> Result<Value> {
        let (git, command) = (&self.state, run.unwrap_or(0));
        Ok(match question {
            Question::Branch => git.branch(run)?.into(),
            Question::DefaultBranch => git.default_branch(run)?.into(),
            Question::Staged => git.staged(run)?.into(),
            Question::Changed => git.changed(run)?.into(),
            Question::LosesWork => (!self.lost_work(command)?.is_empty()).into(),
            Question::LostWork => text::list(&self.lost_work(command)?).into(),
            Question::LosesCommits => (!git.lost_commits(command)?.is_empty()).into(),
            Question::LostCommits => text::list(&git.lost_commits(command)?).into(),
            Question::Pushes => json!(git.pushes(command)?),
        })
    }

    fn lost_work(&self, run: usize) -> Result<Vec<String>> {
        let lost = self
            .state
            .lost_work(run)
            .unwrap_or_else(|| self.removed_work(run))?;
        Ok(lost
            .iter()
            .map(|path| self.context.project.show(path))
            .collect())
    }

    /// What a program other than git would throw away.
    fn removed_work(&self, run: usize) -> Result<Vec<PathBuf>> {
        let context = self.context;
        let discarded = |effects: &Effects| -> Vec<Touch> {
            let is_by_it = |other: usize| effects.runs[other].id == self.effects.runs[run].id;
            let touches = effects.touches.iter();
            touches
                .filter(|touch| touch.discards && touch.run.is_some_and(is_by_it))
                .cloned()
                .collect()
        };
        let mut touches = discarded(&self.effects);
        // A variable that was set in an earlier call is empty in this one.
        let is_unknown = |touch: &Touch| touch.path.to_string_lossy().contains('…');
        if let Some(call) = context
            .event
            .call()
            .filter(|_| touches.iter().any(is_unknown))
        {
            touches.extend(discarded(&context.effects(
                call,
                &context.cwd,
                Unset::Empty,
            )?));
        }
        let uncommitted = |top: &Path| self.state.uncommitted(top, run);
        restore::lost_work(
            &Vec::from_iter(&touches),
            context.snapshot,
            context.session,
            &uncommitted,
        )
    }
}

impl Git for CallGit<'_> {
    fn answer(&self, question: Question, run: Option<usize>) -> Result<Value> {
        let mut answers = self.answers.borrow_mut();
        match answers
            .entry((question, run))
            .or_insert_with(|| self.ask(question, run))
        {
            Ok(answer) => Ok(answer.clone()),
            Err(cause) if self.context.deadline.is_over() => {
                Err(TooSlow(format!("{cause:#}")).into())
            }
            Err(cause) => Err(anyhow!("{cause:#}")),
        }
    }
}
