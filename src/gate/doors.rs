//! The ways around PreToolUse: a file mentioned in a prompt, and a change of settings.

use std::path::Path;

use super::{Gate, Occasion, Ruling};
use crate::decide::{self, Stateless};
use crate::install;
use crate::ledger::Kind;
use crate::protocol::Answer;

impl Gate<'_> {
    /// The client reads a file that a prompt names with `@`, and fires no PreToolUse for it.
    pub(super) fn refuse_mention(&self, occasion: &Occasion) -> Option<Ruling> {
        let trespasses = self.fences.trespasses(&occasion.effects, occasion.deadline);
        let mut decision =
            decide::without_state(&mut self.scope(occasion, &Stateless, chrono::Utc::now()), &trespasses);
        // Under `ask` the choice is the user's, and they have just made it.
        if decision.may_run() {
            return None;
        }
        decision
            .breaches
            .iter_mut()
            .for_each(|breach| breach.words += " To name the file without attaching it, leave out the @.");
        let decided = |now| self.decided(occasion, Kind::Prompt, &decision, now);
        // The refusal holds even when it cannot be logged.
        let _ = self.in_session(occasion, |ledger, now| ledger.record(&decided(now).0));
        let (entry, reason) = decided(chrono::Utc::now());
        Some(Ruling::of(&entry, reason, decision.decisive()))
    }
}

/// Keeps the gate on through an edit of the settings. It needs no policy, so a broken one does not open this door.
pub fn settings_change(file: &Path, project: &Path, wired_for_user: bool) -> Answer {
    match install::switches_off(file, project, wired_for_user) {
        Some(how) => Answer::Block(format!(
            "hookgate kept this session's hooks, because the change to {} {how}. \
             To switch hookgate off on purpose, run `hookgate uninstall` in your own terminal and restart Claude Code.",
            file.display()
        )),
        None => Answer::Pass,
    }
}
