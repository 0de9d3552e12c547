//! The programs and shells that a program starts.

use std::sync::Arc;

use super::Invocation;
use crate::shell::budget::weight;
use crate::shell::exposure::untagged;
use crate::shell::state::{State, Status};
use crate::shell::stream::{Input, Io, Stream};
use crate::shell::{Shell, UNKNOWN};

impl<'a> Invocation<'_, 'a> {
    /// Does something in this program's folder and with its input, and prints what that prints.
    pub(super) fn nested(
        &mut self,
        mut state: State,
        work: impl FnOnce(&mut Shell<'a>, State, &mut Io<'a>) -> Status,
    ) -> Status {
        state.env.cwd.clone_from(&self.cwd);
        let mut io = Io::reading(self.input.clone());
        let status = self.shell.deeper(|shell| work(shell, state, &mut io));
        self.intake.printed.add(&io.output.sources);
        self.output = io.output;
        status.unwrap_or_else(Status::open)
    }

    /// Starts another program. `NAME=value` words before it set its variables.
    pub(super) fn run_words(&mut self, words: &[String]) -> Status {
        let mut state = self.state.clone();
        if self.program == "env" {
            if self.args.has(&["-i", "--ignore-environment"]) {
                state.export_nothing();
            }
            for name in self.args.values(&["-u", "--unset"]) {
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
                None if self.program == "env"
                    && plain == UNKNOWN
                    && plain != *word
                    && count + 1 < words.len() => {}
                _ => break,
            }
            count += 1;
        }
        let runner = self.as_runner.get_or_insert_with(|| {
            self.shell.world.budget.spend(2 * weight(self.words));
            Arc::new(self.shell.effects.runs[self.run].clone())
        });
        let runner = Some(runner.clone());
        self.nested(state, |shell, state, io| {
            shell.started_by(runner, &words[count..], &state, io)
        })
    }

    /// Starts one of the commands that a runner's words may mean.
    pub(super) fn may_run(&mut self, words: &[String]) {
        let proved = self.run_words(words).if_success.unwrap_or_default();
        self.status = self.status.clone().proving(&proved);
    }

    /// Starts a shell on this text, with `$0` and its arguments.
    pub(super) fn run_text(&mut self, text: &str, arguments: &[String]) -> Status {
        self.run_text_in(
            self.state.clone().with(Status::open()).child(arguments),
            text,
        )
    }

    pub(super) fn run_text_in(&mut self, state: State, text: &str) -> Status {
        self.nested(state, |shell, state, io| {
            Status::of_all(shell.text(text, state, io))
        })
    }

    /// Starts each of these commands, whose success proves nothing.
    pub(super) fn run_each(
        &mut self,
        commands: impl IntoIterator<Item = Vec<String>>,
    ) -> Stream<'a> {
        let mut printed = Stream::default();
        self.input = Input::absent();
        let world = self.shell.world;
        for command in commands.into_iter().take_while(|_| !world.has_ended()) {
            self.run_words(&command);
            printed.append(std::mem::take(&mut self.output));
        }
        printed
    }
}
