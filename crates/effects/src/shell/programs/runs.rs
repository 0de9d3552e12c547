//! The record of each run, by which a policy chooses it.

use std::collections::BTreeSet;

use hookgate_core::Run;

use super::arguments::Arguments;
use super::roles::path_use;
use super::{Invocation, RUN_BYTES, Use};
use crate::shell::budget::{STRING_BYTES, weight};
use crate::shell::exposure::untagged;
use crate::shell::state::State;
use crate::shell::{RunIds, Shell};

/// A builtin counts as a run only for a policy that names it. Returns what its success proves.
pub fn record_builtin(shell: &mut Shell, name: &str, words: &[String], state: &State) -> RunIds {
    let world = shell.world;
    if !world.context.protected.names_program(name)
        || !world
            .budget
            .spend(RUN_BYTES + 3 * weight(words) + state.weight())
        || !world
            .budget
            .spend(words.iter().map(|word| option_weight(word)).sum())
    {
        return RunIds::default();
    }
    // A declaration was assigned when its word was expanded, which left `NAME=`.
    let whole = |word: &String| match word.strip_suffix('=') {
        Some(variable) => format!("{word}{}", state.first(variable)),
        None => word.clone(),
    };
    let arguments: Vec<String> = words[1..].iter().map(whole).collect();
    if !world.budget.spend(3 * weight(&arguments)) {
        return RunIds::default();
    }
    let run = describe(name, &arguments, &Arguments::parse(name, &arguments));
    RunIds::of(shell.record(run, words, state))
}

/// Reading a pipe or a file takes time, so it is done only for a program that the policy names.
pub fn note_input(call: &mut Invocation) {
    let world = call.shell.world;
    let values = call
        .args
        .options
        .iter()
        .filter_map(|given| given.value.as_ref());
    let scripts = call.words.iter().chain(values);
    let scripts = scripts.filter(|word| word.ends_with(".sql") && !call.shell.is_remote);
    let mut files = Vec::from_iter(scripts.cloned().collect::<BTreeSet<_>>());
    files.extend(call.input.is_given.then(|| "-".to_owned()));
    if !files.is_empty()
        && world
            .context
            .protected
            .reads_input_of(&call.shell.effects.runs[call.run])
    {
        let text = |file: String| call.content(&[file]).text(world) + "\n;\n";
        let text: String = files.into_iter().map(text).collect();
        call.shell.effects.runs[call.run].input = untagged(&text);
    }
}

/// Each letter of `-abc` may be an option.
pub fn option_weight(word: &str) -> usize {
    let is_letters = word.starts_with('-') && !word.starts_with("--");
    if is_letters {
        2 * STRING_BYTES * word.len()
    } else {
        0
    }
}

pub fn describe(path: &str, arguments: &[String], args: &Arguments) -> Run {
    let (program, is_listed) = (Run::program_at(path), args.line.is_listed);
    let guessed = args
        .line
        .is_raw()
        .then(|| Arguments::parse_by(args.line.unlisted(), program, arguments));
    let args = guessed
        .as_ref()
        .filter(|_| args.operands.len() == arguments.len())
        .unwrap_or(args);
    let subcommand = args.subcommand.iter().map(|word| (untagged(word), false));
    let operands = args.operands.iter().enumerate().map(|(index, word)| {
        // Files come in any order.
        let is_file = path_use(args.role(index)).is_some_and(|how| how != Use::Maybe);
        (untagged(word), args.doubtful[index] || is_file)
    });
    let options = args.options.iter();
    Run {
        program: untagged(program),
        path: untagged(path),
        arguments: arguments.iter().map(|word| untagged(word)).collect(),
        options: options
            .map(|given| (untagged(&given.name), given.value.as_deref().map(untagged)))
            .collect(),
        global_options: args.global_options,
        operands: subcommand.chain(operands).collect(),
        dashes: args.dashes,
        is_listed,
        ..Run::default()
    }
}
