//! What the reader of shell text needs to know of the commands that a policy names.

use super::command::{is_flag, is_same_word};
use super::{CommandPattern, Expr, Policy};
use crate::Run;

/// How many words after unknown options are tried as a runner's command.
const MAX_GUESSES: usize = 8;

pub fn names_program(policy: &Policy, name: &str) -> bool {
    let choosers = (policy.facts.iter().map(|fact| &fact.chooser))
        .chain(policy.rules.iter().map(|rule| &rule.chooser))
        .chain(policy.limits.iter().map(|limit| &limit.chooser));
    choosers
        .flat_map(|chooser| &chooser.commands)
        .chain(policy.paths.iter().flat_map(|rule| &rule.unless_command))
        .any(|command| command.programs().any(|program| program == name))
}

pub fn reads_input_of(policy: &Policy, run: &Run) -> bool {
    let reads_it = |expr: &Expr| {
        let command = expr.namespace.qualified("command");
        let reads = |field| {
            expr.compiled()
                .is_ok_and(|it| it.reads_field(&command, field))
        };
        expr.mentions("command") && (reads("input") || reads("sql"))
    };
    let rules = policy
        .rules
        .iter()
        .map(|rule| (&rule.chooser, Vec::from_iter(&rule.require)));
    let facts = policy
        .facts
        .iter()
        .map(|fact| (&fact.chooser, fact.expressions().collect()));
    let limits = policy
        .limits
        .iter()
        .map(|limit| (&limit.chooser, limit.expressions().collect()));
    rules.chain(facts).chain(limits).any(|(chooser, exprs)| {
        (chooser.commands.is_empty() || chooser.names(run))
            && exprs.into_iter().chain(&chooser.when).any(reads_it)
    })
}

/// If `[gate] runners` names this run, the arguments at which its command may start.
pub fn commands_in(policy: &Policy, run: &Run) -> Vec<usize> {
    let named = policy.runners.iter().filter(|runner| runner.matches(run));
    let own_words = named
        .filter_map(|runner| own_words(runner, &run.arguments))
        .max();
    own_words.map_or(Vec::new(), |count| starts(&run.arguments, count))
}

/// How many arguments it takes to get past the runner's subcommands.
fn own_words(runner: &CommandPattern, arguments: &[String]) -> Option<usize> {
    runner.subcommands().try_fold(0, |count, wanted| {
        let is_it = |word: &String| !is_flag(word) && is_same_word(wanted, word);
        Some(count + arguments[count..].iter().position(is_it)? + 1)
    })
}

/// Nothing tells which of the runner's options take a value, so in `-e prod npm test` both words may be the program.
fn starts(arguments: &[String], own_words: usize) -> Vec<usize> {
    let (mut starts, mut may_be_value, mut has_started) = (Vec::new(), false, false);
    for (index, word) in arguments.iter().enumerate().skip(own_words) {
        if word == "--" {
            starts.extend(
                arguments
                    .get(index + 1)
                    .filter(|next| !is_flag(next))
                    .map(|_| index + 1),
            );
            break;
        } else if has_started {
            break;
        } else if is_flag(word) {
            may_be_value = !word.contains('=');
        } else {
            starts.push(index);
            has_started = !std::mem::take(&mut may_be_value);
        }
    }
    starts.split_off(starts.len().saturating_sub(MAX_GUESSES))
}
