//! An answer, sorted by what a client must do with it.

use std::io::{self, Write};

use hookgate_core::{Answer, Stage, Verdict};
use serde_json::{Value, json};

use crate::clients::Abilities;

pub enum Reply {
    /// The call may not run.
    Deny {
        reason: String,
        halts: bool,
    },
    Ask(String),
    /// The prompt may not be sent, or the run may not stop.
    Block(String),
    /// The model gets this in place of the result.
    Replace {
        text: String,
        notice: String,
    },
    /// Words for the model and for the user. Either may be empty.
    Tell {
        context: String,
        notice: String,
    },
}

impl Reply {
    pub(super) fn of(answer: &Answer, stage: Stage, abilities: Abilities) -> Self {
        let (reason, notice) = (answer.reason.clone(), answer.notice.clone());
        match (stage, answer.verdict, &answer.result) {
            (Stage::BeforeCall, Verdict::Ask, _) if abilities.asks => Self::Ask(reason),
            (Stage::BeforeCall, verdict, _) if verdict.is_stop() => Self::Deny {
                reason,
                halts: verdict == Verdict::Halt,
            },
            (Stage::BeforeCall, ..) if !abilities.warns_model => Self::Tell {
                context: String::new(),
                notice: paragraphs(&reason, &notice),
            },
            (Stage::Prompt | Stage::Stop, verdict, _) if verdict.is_stop() => Self::Block(reason),
            (_, Verdict::Withheld, _) => Self::Replace {
                text: reason,
                notice,
            },
            (.., Some(result)) => Self::Replace {
                text: paragraphs(&text_of(result), &reason),
                notice,
            },
            _ => Self::Tell {
                context: reason,
                notice,
            },
        }
    }

    /// Adds the words for the user, if there are any. `None` if nothing is left to say.
    pub fn with_notice(&self, mut json: Value) -> Option<Value> {
        if let Self::Replace { notice, .. } | Self::Tell { notice, .. } = self
            && !notice.is_empty()
        {
            json["systemMessage"] = notice.as_str().into();
        }
        Some(json).filter(|json| *json != json!({}))
    }

    /// Prints the reply and returns the exit code.
    pub(super) fn send(&self, json: Option<Value>) -> u8 {
        let is_delivered = json.is_none_or(|json| writeln!(io::stdout(), "{json}").is_ok());
        match self {
            // Exit 2 with a reason denies even where the client cannot use the JSON.
            Self::Deny { reason, .. } => {
                let _ = writeln!(io::stderr(), "{reason}");
                2
            }
            Self::Ask(_) if !is_delivered => 2,
            _ => 0,
        }
    }
}

fn paragraphs(first: &str, second: &str) -> String {
    let gap = if first.is_empty() || second.is_empty() {
        ""
    } else {
        "\n\n"
    };
    format!("{first}{gap}{second}")
}

/// The text of a result that an [`Ending`](super::Ending) has given.
pub fn text_of(result: &Value) -> String {
    match result {
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
        }
        _ => (result.as_str().or(result["stdout"].as_str()))
            .unwrap_or("")
            .to_owned(),
    }
}
