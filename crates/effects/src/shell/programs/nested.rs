//! The programs and shells that a program starts.

use std::sync::Arc;

use super::{Invocation, start};
use crate::shell::budget::weight;
use crate::shell::exposure::untagged;
use crate::shell::state::{ExitStatus, State};
use crate::shell::stream::{Input, Io, Stream};
use crate::shell::{Shell, UNKNOWN};

/// Does something in this program's folder and with its input, and prints what that prints.
pub fn run<'a>(
    call: &mut Invocation<'_, 'a>,
    mut state: State,
    work: impl FnOnce(&mut Shell<'a>, State, &mut Io<'a>) -> ExitStatus,
) -> ExitStatus {
    state.env.cwd.clone_from(&call.cwd);
    let mut io = Io::reading(call.input.clone());
    let status = call.shell.deeper(|shell| work(shell, state, &mut io));
    call.intake.printed.add(&io.output.sources);
    call.output = io.output;
    status.unwrap_or_else(ExitStatus::open)
}

/// Starts another program. `NAME=value` words before it set its variables.
pub fn run_words(call: &mut Invocation, words: &[String]) -> ExitStatus {
    let mut state = call.state.clone();
    if call.program == "env" {
        if call.args.has(&["-i", "--ignore-environment"]) {
            state.export_nothing();
        }
        for name in call.args.values(&["-u", "--unset"]) {
            state.export(&name, false);
        }
    }
    let mut count = 0;
    for word in words {
        let plain = untagged(word);
        match plain.split_once('=') {
            Some((name, value)) if !name.contains(['/', ' ']) => {
                state.set(name, vec![value.to_owned()]);
                state.export(name, true);
            }
            // A line of a secret file is one of env's settings, even where its name is lost.
            None if call.program == "env"
                && plain == UNKNOWN
                && plain != *word
                && count + 1 < words.len() => {}
            _ => break,
        }
        count += 1;
    }
    let runner = call.as_runner.get_or_insert_with(|| {
        call.shell.world.budget.spend(2 * weight(call.words));
        Arc::new(call.shell.effects.runs[call.run].clone())
    });
    let runner = Some(runner.clone());
    run(call, state, |shell, state, io| {
        start(shell, runner, &words[count..], &state, io)
    })
}

/// Starts one of the commands that a runner's words may mean.
pub fn may_run(call: &mut Invocation, words: &[String]) {
    let proved = run_words(call, words).if_success.unwrap_or_default();
    call.status = call.status.clone().proving(&proved);
}

/// Starts a shell on this text, with `$0` and its arguments.
pub fn run_text(call: &mut Invocation, text: &str, arguments: &[String]) -> ExitStatus {
    run_text_in(
        call,
        call.state.clone().with(ExitStatus::open()).child(arguments),
        text,
    )
}

pub fn run_text_in(call: &mut Invocation, state: State, text: &str) -> ExitStatus {
    run(call, state, |shell, state, io| {
        ExitStatus::of_all(shell.text(text, state, io))
    })
}

/// Starts each of these commands, whose success proves nothing.
pub fn run_each<'a>(
    call: &mut Invocation<'_, 'a>,
    commands: impl IntoIterator<Item = Vec<String>>,
) -> Stream<'a> {
    let mut printed = Stream::default();
    call.input = Input::absent();
    let world = call.shell.world;
    for command in commands.into_iter().take_while(|_| !world.has_ended()) {
        run_words(call, &command);
        printed.append(std::mem::take(&mut call.output));
    }
    printed
}
