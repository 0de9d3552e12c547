//! Programs that start others in ways that the table cannot say.

use super::Invocation;
use crate::effects::shell::state::Status;
use crate::effects::shell::stream::Stream;
use crate::effects::shell::syntax::unescape;
use crate::model::text::quote;

/// It may return before its command does.
pub fn detach(call: &mut Invocation) {
    call.status = Status::open();
}

pub fn flock(call: &mut Invocation) {
    call.status = match call.args.operands.clone().as_slice() {
        [_, option, text] if option == "-c" => call.run_text(text, &[]),
        [_, command @ ..] if !command.is_empty() => call.run_words(command),
        _ => return,
    };
}

pub fn watch(call: &mut Invocation) {
    call.run_text(&call.args.operands.join(" "), &[]);
}

pub fn xargs(call: &mut Invocation) {
    let source = call.content(&call.args.values("-a --arg-file"));
    if call.args.operands.is_empty() {
        call.output = source.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        return;
    }
    let text = source.text(call.shell.world);
    let placeholder =
        call.args.has("-I -i --replace").then(|| call.args.value("-I -i --replace").unwrap_or_else(|| "{}".into()));
    let items: Vec<String> = match call.args.value("-d --delimiter") {
        Some(delimiter) => text.trim_end_matches('\n').split(&unescape(&delimiter)).map(str::to_owned).collect(),
        None if placeholder.is_some() || call.args.has("-0 --null") => {
            text.lines().map(|line| line.trim_start().to_owned()).collect()
        }
        None => text.split_whitespace().map(|item| item.trim_matches(['"', '\'']).to_owned()).collect(),
    };
    let command = call.args.operands.clone();
    let commands: Vec<Vec<String>> = match placeholder {
        Some(mark) => items.iter().map(|item| command.iter().map(|word| word.replace(&mark, item)).collect()).collect(),
        None if items.is_empty() && !call.args.has("-r --no-run-if-empty") => vec![command],
        None => {
            let batch = call.args.value("-n --max-args").and_then(|count| count.parse().ok()).unwrap_or(items.len());
            items.chunks(batch.max(1)).map(|batch| [&command, batch].concat()).collect()
        }
    };
    call.output = call.run_each(commands);
}

pub fn parallel(call: &mut Invocation) {
    let words = call.args.operands.clone();
    let mut parts = words.splitn(2, |word| word == ":::");
    let command = parts.next().unwrap_or(&[]).join(" ");
    let command = if command.contains("{}") { command } else { command + " {}" };
    let items = parts.next().map_or_else(
        || call.input.stream.text(call.shell.world).lines().map(str::to_owned).collect(),
        <[String]>::to_vec,
    );
    for item in items {
        call.run_text(&command.replace("{}", &if command == " {}" { item } else { quote(&item) }), &[]);
    }
    call.output = Stream::unknown();
}
