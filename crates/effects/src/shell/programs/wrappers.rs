//! Programs that start others in ways that the table cannot say.

use hookgate_core::text::quote;

use super::{Invocation, nested};
use crate::shell::exposure;
use crate::shell::state::ExitStatus;
use crate::shell::stream::Stream;
use crate::shell::syntax::unescape;

/// The program may return before the command that it starts does.
pub fn detach(call: &mut Invocation) {
    call.status = ExitStatus::open();
}

/// ditto copies what is in a folder, and not the folder.
pub fn ditto(call: &mut Invocation) {
    let mut words = call.args.operands.clone();
    let last = words.len().saturating_sub(1);
    for source in words[..last]
        .iter_mut()
        .filter(|word| call.path(word).is_dir())
    {
        source.push_str("/.");
    }
    nested::run_words(
        call,
        &[vec!["cp".into(), "-R".into(), "--".into()], words].concat(),
    );
}

pub fn flock(call: &mut Invocation) {
    call.status = match call.args.operands.clone().as_slice() {
        [_, option, text] if option == "-c" => nested::run_text(call, text, &[]),
        [_, command @ ..] if !command.is_empty() => nested::run_words(call, command),
        _ => return,
    };
}

pub fn watch(call: &mut Invocation) {
    nested::run_text(call, &call.args.operands.join(" "), &[]);
}

pub fn xargs(call: &mut Invocation) {
    let mut source = call.content(&call.args.values(&["-a", "--arg-file"]));
    let listed =
        exposure::take_sources(call.shell, call.intake.first_touch, Some(call.run), |_| {
            true
        });
    source.sources.add(&listed);
    if call.args.operands.is_empty() {
        call.intake.printed.add(&source.sources);
        call.output =
            source.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        return;
    }
    let text = source.text(call.shell.world);
    let placeholder = call.args.has(&["-I", "-i", "--replace"]).then(|| {
        call.args
            .value(&["-I", "-i", "--replace"])
            .unwrap_or_else(|| "{}".into())
    });
    let budget = &call.shell.world.budget;
    let items = match call.args.value(&["-d", "--delimiter"]) {
        Some(delimiter) => budget.collect(text.trim_end_matches('\n').split(&unescape(&delimiter))),
        None if placeholder.is_some() || call.args.has(&["-0", "--null"]) => {
            budget.collect(text.lines().map(str::trim_start))
        }
        None => budget.collect(
            text.split_whitespace()
                .map(|item| item.trim_matches(['"', '\''])),
        ),
    };
    let command = call.args.operands.clone();
    // BSD's `-J` puts all the items in the place of one word.
    let list_mark = call.args.value(&["-J"]);
    if let Some(at) = command
        .iter()
        .position(|word| Some(word) == list_mark.as_ref())
    {
        call.output = nested::run_each(
            call,
            [[&command[..at], &items, &command[at + 1..]].concat()],
        );
        return;
    }
    call.output = match placeholder {
        Some(mark) => nested::run_each(
            call,
            items.iter().map(|item| {
                command
                    .iter()
                    .map(|word| budget.replace(word, &mark, item))
                    .collect()
            }),
        ),
        None if items.is_empty() && !call.args.has(&["-r", "--no-run-if-empty"]) => {
            nested::run_each(call, [command])
        }
        None => {
            let batch = call
                .args
                .value(&["-n", "--max-args"])
                .and_then(|count| count.parse().ok())
                .unwrap_or(items.len());
            nested::run_each(
                call,
                items
                    .chunks(batch.max(1))
                    .map(|batch| [&command, batch].concat()),
            )
        }
    };
}

pub fn parallel(call: &mut Invocation) {
    let words = call.args.operands.clone();
    let mut parts = words.splitn(2, |word| word == ":::");
    let command = parts.next().unwrap_or(&[]).join(" ");
    let command = if command.contains("{}") {
        command
    } else {
        command + " {}"
    };
    let world = call.shell.world;
    let items = parts.next().map_or_else(
        || world.budget.collect(call.input.stream.text(world).lines()),
        <[String]>::to_vec,
    );
    for item in items.into_iter().take_while(|_| !world.has_ended()) {
        nested::run_text(
            call,
            &world.budget.replace(
                &command,
                "{}",
                &if command == " {}" { item } else { quote(&item) },
            ),
            &[],
        );
    }
    call.output = Stream::unknown();
}
