//! Judges each file that a skill attaches as if a call had read it.

use anyhow::Result;
use hookgate_core::{Answer, Event, EventKind, Stage, Verdict};

use super::steps::Steps;
use crate::clients::FileCall;
use crate::context::Context;
use crate::gate::Gate;

/// The strictest of the event's own answer, and of those to the calls that its skill would make.
pub fn add_calls(gate: &Gate, context: &Context, own: Answer) -> Result<Answer> {
    let (event, mut strictest) = (context.event, own);
    // A user who has typed a skill's name has agreed to it. Where Claude chose the skill, the client cannot ask.
    if (event.stage, strictest.verdict) == (Stage::SkillCommand, Verdict::Ask) {
        strictest = match context.client.is_started_by_user(event) {
            true => Answer::default(),
            false => Answer::new(
                Verdict::Deny,
                format!(
                    "{} Only the user can start this skill, by typing it.",
                    strictest.reason
                ),
            ),
        };
    }
    for FileCall { file, line, call } in context
        .client
        .attached_calls(event, &context.project.root)?
    {
        if !strictest.verdict.lets_run() {
            break;
        }
        let read = Event::before(call, &event.session, &context.cwd);
        let mut answer = Steps::new(
            gate,
            &Context::new(context.files, context.snapshot, &read, context.session),
        )
        .run();
        // Under `ask` the choice is the user's, and they have made it by typing the command.
        let is_chosen =
            answer.verdict <= Verdict::Ask && matches!(event.kind, EventKind::Expansion);
        if answer.verdict > strictest.verdict && !is_chosen {
            let file = context.project.show(&file);
            let place = format!("The skill attaches a file at {file}:{line}. ");
            answer.reason.insert_str(0, &place);
            strictest = answer;
        }
    }
    Ok(strictest)
}
