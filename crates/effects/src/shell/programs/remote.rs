//! Commands that run in a container or on another machine. They touch no file here, so only their runs are noted.

use super::arguments::Arguments;
use super::table::Line;
use super::{Invocation, interpreters};
use crate::shell::UNKNOWN;
use crate::shell::exposure::untagged;
use crate::shell::stream::{Input, Io};

/// The first word for which the table has a line, such as `docker:exec`, starts the command's own options.
pub fn container(call: &mut Invocation) {
    interpreters::unlisted(call, "");
    let started = call.words.iter().enumerate().find_map(|(index, word)| {
        let (line, _) = Line::of_subcommand(call.program, word);
        line.is_listed
            .then(|| Arguments::parse_by(line, call.program, &call.words[index + 1..]))
    });
    let Some(args) = started else { return };
    let words = |wanted: &str| -> Vec<String> {
        let uses = args.uses().filter(|(role, _)| *role == wanted);
        uses.map(|(_, word)| word.to_owned()).collect()
    };
    let text = [words("shell"), words("rest")].concat().join(" ");
    let command = match text.is_empty() {
        true => words("run"),
        false => vec!["sh".into(), "-c".into(), text],
    };
    let settings = args.values(&["-e", "--env"]).into_iter();
    let settings = settings.filter(|setting| setting.contains('='));
    run_remotely(call, settings.chain(command));
}

/// Without a command, the remote shell reads standard input.
pub fn ssh(call: &mut Invocation) {
    let text = call.args.operands.get(1..).unwrap_or_default().join(" ");
    let command = ["sh".to_owned(), "-c".to_owned(), text.clone()];
    run_remotely(
        call,
        command
            .into_iter()
            .take(if text.is_empty() { 1 } else { 3 }),
    );
}

fn run_remotely(call: &mut Invocation, command: impl Iterator<Item = String>) {
    let protected = call.shell.world.context.protected;
    // The policy may say that it runs the command here.
    if !(protected.commands_in(&call.shell.effects.runs[call.run])).is_empty() {
        return;
    }
    let words =
        Vec::from_iter(std::iter::once("env".into()).chain(command.map(|word| untagged(&word))));
    let mut state = call.state.clone();
    state.export_nothing();
    state.env.cwd = call.cwd.join(UNKNOWN);
    let stream = call.input.stream.clone();
    let mut input = Input::new(stream.clone().holding(stream.sources.without_reads()));
    input.is_given = call.input.is_given;
    let was_remote = std::mem::replace(&mut call.shell.is_remote, true);
    call.shell
        .deeper(|shell| shell.program(&words, &state, &mut Io::reading(input)));
    call.shell.is_remote = was_remote;
}
