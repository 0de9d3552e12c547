//! What a hook can say back. There is no way to say `allow`: it would skip the user's own permission prompt.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Moment;

#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Answer {
    Pass,
    Deny(String),
    /// Denies the call and ends the run.
    Halt(String),
    Ask(String),
    /// Shows Claude this in place of a result. It exits 0: with exit 2 Claude would see the whole result.
    Withhold(String),
    /// Refuses something other than a call.
    Block(String),
    /// Let the event go on, with words for Claude, for the user, or both.
    Say {
        claude: Option<String>,
        user: Option<String>,
    },
}

impl Answer {
    pub fn tell_claude(text: String) -> Self {
        Self::Say { claude: Some(text), user: None }
    }

    pub fn tell_user(text: String) -> Self {
        Self::Say { claude: None, user: Some(text) }
    }

    /// Writes the answer and returns the exit code.
    pub fn send(&self, moment: Moment) -> u8 {
        let Some(json) = self.json(moment) else { return 0 };
        let delivered = writeln!(io::stdout(), "{json}").is_ok();
        match self {
            Self::Deny(reason) | Self::Halt(reason) | Self::Block(reason) => {
                // Exit 2 blocks even where the client cannot use the JSON, and then stderr is the reason.
                let _ = writeln!(io::stderr(), "{reason}");
                2
            }
            Self::Ask(_) if !delivered => 2,
            _ => 0,
        }
    }

    /// Absent fields are left out: a `null` makes the client discard the whole answer.
    fn json(&self, moment: Moment) -> Option<Value> {
        let decision = |decision: &str, reason: &str| {
            json!({"hookSpecificOutput": {
                "hookEventName": moment.name(), "permissionDecision": decision, "permissionDecisionReason": reason,
            }})
        };
        match self {
            Self::Pass | Self::Say { claude: None, user: None } => None,
            Self::Deny(reason) => Some(decision("deny", reason)),
            Self::Halt(reason) => {
                let mut json = decision("deny", reason);
                json["continue"] = false.into();
                json["stopReason"] = reason.as_str().into();
                Some(json)
            }
            Self::Withhold(reason) => Some(json!({"hookSpecificOutput": {
                "hookEventName": moment.name(), "updatedToolOutput": [{"type": "text", "text": reason}],
            }})),
            Self::Ask(reason) => Some(decision("ask", reason)),
            Self::Block(reason) => Some(json!({"decision": "block", "reason": reason})),
            Self::Say { claude, user } => {
                let mut json = json!({});
                if let Some(text) = claude {
                    json["hookSpecificOutput"] = json!({"hookEventName": moment.name(), "additionalContext": text});
                }
                if let Some(text) = user {
                    json["systemMessage"] = json!(text);
                }
                Some(json)
            }
        }
    }
}
