//! What is guarded without being listed: the gate's own files, and the right to decide a request or undo a change.

use super::Violation;
use super::risks::CHANGES;
use crate::{Effects, Run, Verdict};

pub const NAME: &str = "hookgate-files";

/// A command that would decide a request, or get the means to. The program may go by any name.
pub fn self_approval(effects: &Effects) -> Option<Violation> {
    let decides = |run: &Run| {
        let words: Vec<&str> = run
            .arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
            .collect();
        let is_decision = words
            .windows(2)
            .any(|pair| pair[0] == "approvals" && !matches!(pair[1], "list" | "show" | "help"));
        let names_action = words
            .iter()
            .any(|word| ["approve", "reject", "revoke", "claim", "settle"].contains(word));
        let is_help = matches!(
            run.arguments.last().map(String::as_str),
            Some("--help" | "--version")
        ) && words.len() < 3;
        !is_help
            && (run.program == "hookgate-inbox"
                || (is_decision && (run.program == "hookgate" || (run.is_opaque && names_action))))
    };
    let words = "Only a person may decide a request. Tell the user its id, and go on with what does not depend on it.";
    effects
        .runs
        .iter()
        .any(decides)
        .then(|| Violation::built_in("hookgate-approvals", Verdict::Deny, words, ""))
        .or_else(|| ledger_upkeep(effects))
}

/// Whether the run is hookgate with this subcommand, perhaps through a runner, and does more than list.
fn does(run: &Run, job: &[&str]) -> bool {
    let words: Vec<&String> = [&run.program].into_iter().chain(&run.arguments).collect();
    let is_named = words
        .windows(job.len() + 1)
        .any(|words| words[0].rsplit('/').next() == Some("hookgate") && words[1..] == *job);
    is_named
        && (run.program == "hookgate" || run.is_opaque)
        && !words
            .iter()
            .any(|word| ["--list", "--help", "-h"].contains(&word.as_str()))
}

/// A command that would restart the totals, write off what the ledger has lost, or copy the ledger to where Claude can read it.
fn ledger_upkeep(effects: &Effects) -> Option<Violation> {
    let words = "Only a person may start a ledger, back it up or accept a loss. Ask the user to run this in their own terminal.";
    let is_upkeep = |run| {
        ["create", "accept", "backup"]
            .iter()
            .any(|job| does(run, &["ledger", job]))
    };
    let is_found = effects.runs.iter().any(is_upkeep);
    is_found.then(|| Violation::built_in(NAME, Verdict::Deny, words, ""))
}

/// The change may have been the user's own save.
pub fn self_restore(effects: &Effects) -> Option<Violation> {
    let words = "The change may be the user's own, so they must agree before it is undone or its copy is dropped.";
    let is_restore = effects.runs.iter().any(|run| does(run, &["restore"]));
    is_restore.then(|| Violation::built_in(CHANGES, Verdict::Ask, words, ""))
}
