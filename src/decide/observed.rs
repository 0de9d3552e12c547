//! What the gate has found out about a call, beyond the files that it names.

use super::Violation;
use crate::model::Verdict;

const SECRETS: &str = "hookgate-secrets";
pub const CHANGES: &str = "hookgate-changes";

#[derive(Default)]
pub struct Observed {
    /// Its output would reach Claude as it is.
    pub is_unfiltered: bool,
    /// The name of a secret whose value it would write or send.
    pub secret: Option<String>,
    /// A marker that it would write.
    pub marker: Option<String>,
    /// A protected file that an earlier command has changed, and that it would commit.
    pub commits_change: Option<String>,
}

impl Observed {
    pub(super) fn violations(&self) -> impl Iterator<Item = Violation> {
        let secret = self.secret.iter().map(|name| {
            format!(
                "This holds the secret value {name}, which may not be written or sent. Refer to it by name, as an environment variable for example."
            )
        });
        let marker = self.marker.iter().map(|marker| {
            format!(
                "{marker} stands for a secret that is hidden from you, and writing it would replace the real value. Edit only the text around it, or ask the user."
            )
        });
        let commit = self.commits_change.iter().map(|file| {
            let words = format!(
                "This commit takes in {file}, a protected file that a command has changed, so the user must agree to it. `hookgate restore` undoes the change."
            );
            Violation::built_in(CHANGES, Verdict::Ask, &words, "")
        });
        let denial = |words: String| Violation::built_in(SECRETS, Verdict::Deny, &words, "");
        secret.chain(marker).map(denial).chain(commit)
    }
}
