//! The launcher's text, with what a team has chosen for teammates who have no binary.

use serde_json::Value;

use crate::model::text::quote;

const SOURCE: &str = include_str!("../../hooks/hookgate");
const DEFAULTS: &str = "optional=false\nhint_json=''\nhint=''\n";

#[derive(Default)]
pub struct Launcher {
    /// It warns once a session, in place of blocking.
    pub is_optional: bool,
    /// How to install hookgate. Empty for the usual words.
    pub hint: String,
}

impl Launcher {
    /// The choices that an earlier run has written.
    pub fn read(text: &str) -> Self {
        let value = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        let hint = |word: &str| {
            let quoted = word
                .strip_prefix('\'')
                .and_then(|rest| rest.strip_suffix('\''));
            let json = quoted.unwrap_or(word).replace(r"'\''", "'");
            serde_json::from_str(&format!("\"{json}\"")).ok()
        };
        Self {
            is_optional: value("optional=") == Some("true"),
            hint: value("hint_json=").and_then(hint).unwrap_or_default(),
        }
    }

    /// Whether some release of hookgate has written this.
    pub fn is_one(text: &str) -> bool {
        text.contains("# Finds the hookgate binary")
    }

    pub fn text(&self) -> String {
        // The shell cannot escape JSON, so it gets the hint in both forms.
        let json = Value::from(self.hint.as_str()).to_string();
        let choices = format!(
            "optional={}\nhint_json={}\nhint={}\n",
            self.is_optional,
            quote(&json[1..json.len() - 1]),
            quote(&self.hint)
        );
        SOURCE.replacen(DEFAULTS, &choices, 1)
    }
}
