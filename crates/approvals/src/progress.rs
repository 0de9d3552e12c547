//! What Claude is told of a request.

use hookgate_core::text::{self, name_of};
use hookgate_core::{Expiry, Request, RequestKind, Status, StepKind, ToolId};

/// A longer call is told by what has changed in it.
const MAX_CALL_CHARS: usize = 4000;

/// Where a request stands, and what Claude should do about it.
pub fn words(request: &Request, expiry: Expiry) -> String {
    let (name, tool) = (request.name(), ToolId::parse(&request.detail.tool));
    let mut call = match &request.detail.call.input {
        // `log.keep` has removed the call's input.
        serde_json::Value::Null => tool.name().to_owned(),
        input => text::brief(&tool.with_input(input)),
    };
    if let Some(folder) = &request.detail.folder {
        call += &format!(" in the working folder {}", folder.display());
    }
    if request.state().status(expiry) == Status::Replaced {
        let note = request.steps.last().map_or("", |step| &step.note);
        return format!("Request {name} for {call} is closed, and nobody will decide it. {note}")
            .trim_end()
            .to_owned();
    }
    let Some(decided) = request.decided() else {
        return match request.kind {
            RequestKind::Approval | RequestKind::Payment => {
                format!("Request {name} for {call} is waiting for a person to decide.")
            }
            RequestKind::Case => format!(
                "Case {name}, under the rule {}, is open with a person.",
                request.rule
            ),
        };
    };
    let note = Some(text::one_line(&decided.note, 1000)).filter(|note| !note.is_empty());
    let note = note.map_or(String::new(), |note| format!(" Their note: \"{note}\""));
    let (by, state) = (text::brief(&decided.by), request.state());
    let changes = request
        .change()
        .map(|change| format!(", with {}", change.set.join(" and ")));
    let changes = changes.unwrap_or_default();
    let mut approved = format!("{by} approved request {name} for {call}{changes}.");
    // On a resume, Claude Code drops words that it has shown before. The time makes these new.
    if let Some(settled) = request
        .steps
        .last()
        .filter(|step| step.kind == StepKind::NeverRan)
    {
        let (by, at) = (
            text::brief(&settled.person.name),
            settled.at.format("%Y-%m-%d %H:%M:%SZ"),
        );
        approved += &format!(" At {at}, {by} found that the last try never ran.");
    }
    match state.status(expiry) {
        _ if request.kind == RequestKind::Case => format!("{by} closed case {name}.{note}"),
        Status::Rejected => {
            format!("{by} rejected request {name} for {call}. Do not retry it.{note}")
        }
        Status::Revoked => format!(
            "{by} revoked the approval of request {name} for {call}. Do not retry it.{note}"
        ),
        Status::Expired => {
            format!(
                "The approval of request {name} for {call}{changes} has expired. A retry asks again."
            )
        }
        Status::Used => format!(
            "{approved} That call has been made, and its outcome is: {}. Do not make it again.{note}",
            name_of(state.outcome)
        ),
        _ if changes.is_empty() => {
            format!("{approved} Make that call again now, once, with exactly the same input.{note}")
        }
        _ => {
            let exact = Some(tool.with_input(request.call().whole_input()))
                .filter(|exact| exact.len() <= MAX_CALL_CHARS);
            let exact = exact.unwrap_or_else(|| "the same with only that changed".into());
            format!("{approved} Make exactly this call now, once, in its place: {exact}{note}")
        }
    }
}
