//! An answer as the client takes it.

use std::io::{self, Write};

use hookgate_core::{Answer, Stage, Verdict};
use serde_json::{Value, json};

use super::event;

pub fn send(answer: &Answer, stage: Stage) -> u8 {
    // The client shows a stop as its own, and often only the start of the reason.
    let mut answer = answer.clone();
    if answer.verdict.is_stop()
        && answer.verdict != Verdict::Withheld
        && !answer.reason.starts_with("hookgate")
    {
        answer.reason.insert_str(0, "hookgate: ");
    }
    let Some(json) = to_json(&answer, stage) else {
        return 0;
    };
    let is_delivered = writeln!(io::stdout(), "{json}").is_ok();
    match answer.verdict {
        Verdict::Approve | Verdict::Deny | Verdict::Halt => {
            // Exit 2 blocks even where the client cannot use the JSON, and then stderr is the reason.
            let _ = writeln!(io::stderr(), "{}", answer.reason);
            2
        }
        Verdict::Ask if !is_delivered => 2,
        // A withheld result exits with 0 too, since with exit 2 the model would see the whole result.
        _ => 0,
    }
}

/// Absent fields are left out: a `null` makes the client discard the whole answer.
fn to_json(
    Answer {
        verdict,
        reason,
        notice,
        result,
        input,
        ..
    }: &Answer,
    stage: Stage,
) -> Option<Value> {
    let specific = |fields: &[(&str, Value)]| {
        let fields: Value = [("hookEventName", event::name(stage).into())]
            .iter()
            .chain(fields)
            .cloned()
            .collect();
        json!({"hookSpecificOutput": fields})
    };
    let decision = |word: &str| {
        specific(&[
            ("permissionDecision", json!(word)),
            ("permissionDecisionReason", json!(reason)),
        ])
    };
    let mut json = match verdict {
        Verdict::Withheld if stage != Stage::Prompt => match result {
            // An MCP tool's result is a list of blocks. Any other must keep its shape, which has no room for the reason.
            Some(emptied @ Value::Object(_)) => specific(&[
                ("updatedToolOutput", emptied.clone()),
                ("additionalContext", json!(reason)),
            ]),
            _ => specific(&[(
                "updatedToolOutput",
                json!([{"type": "text", "text": reason}]),
            )]),
        },
        _ if verdict.is_stop() && stage != Stage::BeforeCall => {
            json!({"decision": "block", "reason": reason})
        }
        // The event for a skill's command takes no context.
        _ if stage == Stage::SkillCommand => return None,
        Verdict::Ask => decision("ask"),
        _ if verdict.is_stop() => decision("deny"),
        _ if !reason.is_empty() => specific(&[("additionalContext", json!(reason))]),
        _ if result.is_some() || input.is_some() => specific(&[]),
        _ if !notice.is_empty() => json!({}),
        _ => return None,
    };
    if *verdict == Verdict::Halt && stage == Stage::BeforeCall {
        (json["continue"], json["stopReason"]) = (json!(false), json!(reason));
    }
    if let Some(result) = result.as_ref().filter(|_| *verdict != Verdict::Withheld) {
        json["hookSpecificOutput"]["updatedToolOutput"] = result.clone();
    }
    if let Some(input) = input {
        json["hookSpecificOutput"]["updatedInput"] = input.clone();
    }
    if !notice.is_empty() {
        json["systemMessage"] = json!(notice);
    }
    Some(json)
}
