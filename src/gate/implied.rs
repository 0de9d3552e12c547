//! Judges what a skill attaches as the calls that they would be.

use anyhow::Result;
use hookgate_core::{Answer, Event, EventKind, Stage, Verdict};

use super::Gate;
use crate::clients::ImpliedCall;
use crate::clients::claude::record;

impl Gate<'_> {
    /// The strictest of the answers to the event and to the calls that it implies.
    pub(super) fn answer_with_implied(&self, event: &Event) -> Result<Answer> {
        let mut strictest = self.answer(event);
        // The user has chosen a skill that she has typed. Where Claude has, the client cannot ask.
        if (event.stage, strictest.verdict) == (Stage::SkillCommand, Verdict::Ask) {
            strictest = match event.fields.text("invoked_by").as_deref() {
                Some("user") => Answer::default(),
                _ => Answer::new(
                    Verdict::Deny,
                    format!(
                        "{} Only the user can start this skill, by typing it.",
                        strictest.reason
                    ),
                ),
            };
        }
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
                let place = format!("The skill attaches a file at {file}:{}. ", call.line);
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
