//! From a policy's texts to the policy, for the gate or for `check`.

use anyhow::{Result, anyhow, ensure};

use super::layers::Parts;
use super::parse::{self, Parsed};
use super::{Policy, Problem, Severity, Source, document, lint, unmatchable};
use crate::text;

/// The policy's `ledger`, as far as it can be read, so that a broken policy still leads to its ledger.
pub fn ledger_name(own: &Source, parts: Option<Parts>) -> Option<String> {
    let (fields, _) = document::parse(&own.text);
    let gate = document::field(&fields, "gate").and_then(|gate| gate.item.value.as_table());
    let own = gate.and_then(|gate| document::field(gate, "ledger")?.item.value.as_text());
    own.filter(|name| parse::is_ledger_name(name))
        .map(str::to_owned)
        .or_else(|| parse::parse(parts?, false).policy.ledger)
}

/// Expressions are compiled later, when a call concerns them.
pub fn load(parts: Parts) -> Result<Policy> {
    let Parsed {
        policy,
        mut problems,
        ..
    } = parse::parse(parts, false);
    problems.retain(|problem| problem.severity == Severity::Error);
    let Some(first) = problems.first() else {
        return Ok(policy);
    };
    ensure!(
        first.help != parse::UPGRADE,
        "{}. {}",
        first.message,
        first.help
    );
    let repair = match problems.len() - 1 {
        0 => "Fix that line, then run `hookgate check`.".to_owned(),
        more => format!(
            "Run `hookgate check` to see it and {}.",
            text::counted(more, "more problem")
        ),
    };
    Err(anyhow!(
        "the policy is broken. {} {repair}",
        policy.sources.one_line(first)
    ))
}

/// Finds everything that is wrong with the policy, in file order. `folders` are the project's root and the home
/// folder, which no pattern should spell out.
pub fn check(parts: Parts, folders: &[String]) -> (Policy, Vec<Problem>) {
    let Parsed {
        policy,
        mut problems,
        ..
    } = parse::parse(parts, false);
    if problems
        .first()
        .is_none_or(|first| first.help != parse::UPGRADE)
    {
        problems.extend(lint::policy(&policy));
        problems.extend(unmatchable::policy(&policy, folders));
    }
    problems.sort_by_key(|problem| problem.span.start);
    (policy, problems)
}

/// Each entry and setting in force as it is written, with its source.
pub fn listing(parts: Parts) -> String {
    parse::parse(parts, true).listing
}
