//! The ways around PreToolUse: a file mentioned in a prompt, and a change of settings.

use std::path::Path;

use anyhow::Result;

use super::{Gate, Ruling};
use crate::decide::{self, Scope, Stateless};
use crate::effects::{self, Patience};
use crate::install;
use crate::ledger::Verdict;
use crate::policy::Otherwise;
use crate::protocol::{Answer, Event};

impl Gate<'_> {
    /// The client reads a file that a prompt names with `@`, and fires no PreToolUse for it.
    pub(super) fn mentions(&self, event: &Event, prompt: &str) -> Result<Ruling> {
        let (cwd, patience) = (self.cwd(event), Patience::start());
        let effects = effects::mentions(prompt, &cwd);
        let trespasses = self.fences.trespasses(&effects, patience);
        let subject = self.subject(None, &effects, &cwd, patience);
        let decision = decide::paths_alone(&mut Scope::new(self.policy, &Stateless, subject, self.now()), &trespasses);
        // Under `ask` the choice is the user's, and they have just made it.
        let Some(breach) = decision.decisive().filter(|breach| breach.outcome > Otherwise::Ask) else {
            return Ok(Ruling::pass());
        };
        let reason =
            format!("{} To name the file without attaching it, leave out the @. Rule: {}", breach.words, breach.name);
        Ok(Ruling {
            answer: Answer::Block(reason.clone()),
            verdict: Verdict::Deny,
            rule: breach.name.clone(),
            reason,
            span: breach.span.clone(),
        })
    }
}

/// Keeps the gate on through an edit of the settings. It needs no policy, so a broken one does not open this door.
pub fn settings_change(file: &Path, project: &Path, wired_for_user: bool) -> Answer {
    match install::switches_off(file, project, wired_for_user) {
        Some(how) => Answer::Block(format!(
            "hookgate kept this session's hooks, because the change to {} {how}. \
             To switch hookgate off on purpose, make the change yourself and restart Claude Code.",
            file.display()
        )),
        None => Answer::Pass,
    }
}
