//! Judges what a skill runs and attaches as the calls that they would be.

use anyhow::Result;

use super::Gate;
use crate::agents::ImpliedCall;
use crate::agents::claude::record;
use crate::model::{Answer, Event, EventKind, Verdict};

impl Gate<'_> {
    /// The strictest of the answers to the event and to the calls that it implies.
    pub(super) fn answer_with_implied(&self, event: &Event) -> Result<Answer> {
        let mut strictest = self.answer(event);
        for call in self.agent.implied_calls(event, &self.project.root)? {
            if !strictest.verdict.lets_run() {
                break;
            }
            let mut answer = self.answer_implied(&call)?;
            // Under `ask` the choice is the user's, and they have made it by typing the command.
            let is_chosen =
                answer.verdict <= Verdict::Ask && matches!(event.kind, EventKind::Expansion);
            if answer.verdict > strictest.verdict && !is_chosen {
                let file = self.project.show(&call.file);
                let place = format!(
                    "The skill runs or attaches something at {file}:{}. ",
                    call.line
                );
                answer.reason.insert_str(0, &place);
                strictest = answer;
            }
        }
        Ok(strictest)
    }

    pub fn answer_implied(&self, call: &ImpliedCall) -> Result<Answer> {
        let json = call.record.to_string();
        Ok(self.answer(&record::parse(&json)?))
    }
}
