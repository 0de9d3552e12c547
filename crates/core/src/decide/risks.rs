//! What the gate has found out about a call, beyond the files that it names.

use super::Violation;
use crate::policy::Policy;
use crate::secret::{self, Misuse};
use crate::{Verdict, text};

pub const CHANGES: &str = "hookgate-changes";

#[derive(Default)]
pub struct Risks {
    /// The call's output would reach Claude as it is.
    pub is_unfiltered: bool,
    /// Why the output may show a secret that is not known yet.
    pub doubt: Option<&'static str>,
    pub misuse: Option<Misuse>,
    /// A protected file that an earlier command has changed, and that it would commit.
    pub commits_change: Option<String>,
}

impl Risks {
    pub(super) fn violations(&self, policy: &Policy) -> impl Iterator<Item = Violation> {
        let commit = self.commits_change.iter().map(|file| {
            let words = format!(
                "This commit takes in {file}, a protected file that a command has changed, so the user must agree to it. `hookgate restore {}` undoes the change.",
 text::quote(file)
            );
            Violation::built_in(CHANGES, Verdict::Ask, &words, "")
        });
        let misuse = self.misuse.as_ref().map(|misuse| violation(misuse, policy));
        misuse.into_iter().chain(commit)
    }
}

fn violation(misuse: &Misuse, policy: &Policy) -> Violation {
    let (verdict, words) = match misuse {
        Misuse::WritesSecret(name) => (
            Verdict::Deny,
            format!(
                "This holds the secret value {name}, which may not be written or sent. Refer to it by name, as an environment variable for example."
            ),
        ),
        Misuse::MayWriteSecret(name) => (
            Verdict::Ask,
            format!(
                "This holds what may be a secret ({name}), so the user must agree to it. If it is a real one, refer to it by name, as an environment variable for example."
            ),
        ),
        Misuse::WritesMarker(marker) => (
            Verdict::Deny,
            format!(
                "{marker} stands for a secret that is hidden from you, and writing it would replace the real value. Edit only the text around it, or ask the user."
            ),
        ),
        Misuse::Commits { name, file } => (
            Verdict::Ask,
            format!(
                "This commit takes in {file}, which holds the secret value {name}, so the user must agree to it. Have the file refer to the secret by name, or leave it out of the commit."
            ),
        ),
        Misuse::CommitsUnsearched(cause) => (
            Verdict::Warn,
            format!(
                "Not all of this commit's files were searched for secrets, because {cause}. Look through the commit before it is pushed."
            ),
        ),
        Misuse::Drops(name) => (
            Verdict::Ask,
            format!(
                "This would drop the secret value {name} from the file, so the user must agree to it. To keep it, edit only the text around it."
            ),
        ),
    };
    let violation = Violation::built_in(secret::RULE, verdict, &words, "");
    let mut hiding = policy.paths.iter().filter(|rule| rule.hides_values());
    // A marker in place of a value is a loss that hiding itself has caused.
    match hiding.all(|rule| rule.terms.would_be.is_some())
        && !matches!(
            misuse,
            Misuse::WritesMarker(_) | Misuse::CommitsUnsearched(_)
        ) {
        true => Violation {
            verdict: Verdict::Warn,
            would_be: Some(verdict),
            ..violation
        },
        false => violation,
    }
}
