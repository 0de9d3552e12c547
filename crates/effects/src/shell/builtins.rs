//! Functions, and the commands that change the shell itself.

use hookgate_host::pathname;

use super::budget::Budget;
use super::exposure::untagged;
use super::files::Use;
use super::state::{ExitStatus, FAILED, Flow, State};
use super::stream::{Io, Stream};
use super::{Shell, UNKNOWN, conditions, exposure, files, is_known, programs};

/// A function that calls itself is followed this deep.
const MAX_RECURSION: usize = 3;
/// The builtins that `table.txt` does not treat as programs.
#[rustfmt::skip]
const BUILTINS: &[&str] = &[
    ":", "true", "false", "test", "[", "cd", "pushd", "popd", "command", "builtin", "eval",
    "source", ".", "exit", "return", "break", "continue", "shift", "set", "shopt", "unset",
    "export", "declare", "typeset", "local", "readonly", "read", "mapfile", "readarray", "let",
    "getopts", "trap",
];

pub fn run_command<'a>(
    shell: &mut Shell<'a>,
    words: &[String],
    mut state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let Some((name, arguments)) = words.split_first() else {
        return vec![state.with(ExitStatus::success())];
    };
    let Some(body) = state.env.functions.get(name).cloned() else {
        return run_builtin(shell, words, state, io);
    };
    if shell
        .active_functions
        .iter()
        .filter(|active| *active == name)
        .count()
        >= MAX_RECURSION
    {
        return vec![state.with(ExitStatus::open())];
    }
    let caller = state.clone();
    state.set("@", arguments.to_vec());
    state.set(LOCALS, Vec::new());
    shell.active_functions.push(name.clone());
    let mut states = shell.run(&body, state, io);
    shell.active_functions.pop();
    for state in &mut states {
        for local in state
            .assigned(LOCALS)
            .as_deref()
            .unwrap_or_default()
            .iter()
            .map(String::as_str)
            .chain(["@", LOCALS])
        {
            state.restore(local, caller.assigned(local));
        }
        if state.flow == Flow::Return {
            state.flow = Flow::Onward;
        }
    }
    states
}

fn run_builtin<'a>(
    shell: &mut Shell<'a>,
    words: &[String],
    state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let name = words.first().map_or("", String::as_str);
    if !BUILTINS.contains(&name) {
        return follow_builtin(shell, words, state, io);
    }
    let proved = programs::record_builtin(
        shell,
        if name == "." { "source" } else { name },
        words,
        &state,
    );
    let mut states = follow_builtin(shell, words, state, io);
    for state in &mut states {
        state.status = state.status.clone().proving(&proved);
    }
    states
}

fn follow_builtin<'a>(
    shell: &mut Shell<'a>,
    words: &[String],
    mut state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let Some((name, arguments)) = words.split_first() else {
        return vec![state.with(ExitStatus::success())];
    };
    let operands = &arguments[arguments
        .iter()
        .take_while(|word| word.starts_with('-') && word.len() > 1)
        .count()..];
    let count = || {
        operands
            .first()
            .and_then(|count| count.parse().ok())
            .unwrap_or(1)
    };
    let mut status = ExitStatus::success();
    match name.as_str() {
        ":" | "true" => {}
        "false" => status = ExitStatus::known(Some(false)),
        "test" => status = ExitStatus::known(conditions::test(shell, arguments, &state)),
        "[" => {
            status = ExitStatus::known(conditions::test(
                shell,
                &arguments[..arguments.len().saturating_sub(1)],
                &state,
            ))
        }
        "cd" | "pushd" | "popd" => return change_folder(shell, name, operands.first(), state),
        "command"
            if arguments
                .first()
                .is_some_and(|option| option.starts_with('-') && option.contains(['v', 'V'])) =>
        {
            io.output.append(Stream::of_lines({
                let names = operands.to_vec();
                || names
            }));
            status = ExitStatus::open();
        }
        "command" | "builtin" => {
            return shell
                .deeper(|shell| run_builtin(shell, operands, state, io))
                .unwrap_or_default();
        }
        "exec" if !operands.is_empty() => {
            status = shell.program(words, &state, io);
            state.flow = Flow::Exit;
        }
        "eval" => return load(shell, &arguments.join(" "), state, io),
        "source" | "." => return source(shell, operands, state, io),
        "exit" | "return" => {
            state.flow = if name == "exit" {
                Flow::Exit
            } else {
                Flow::Return
            };
            let Some(code) = arguments.first() else {
                return vec![state];
            };
            status = ExitStatus::known((is_known(code) || code == FAILED).then(|| code == "0"));
        }
        "break" => state.flow = Flow::Break(count()),
        "continue" => state.flow = Flow::Continue(count()),
        "shift" => state.set(
            "@",
            state
                .get("@")
                .as_deref()
                .and_then(|all| all.get(count()..))
                .unwrap_or_default()
                .to_vec(),
        ),
        "set" => set(arguments, &mut state),
        "shopt" => operands
            .iter()
            .for_each(|option| switch(&mut state, option, arguments[0].contains('s'))),
        "unset" if arguments.first().is_some_and(|option| option == "-f") => {
            operands
                .iter()
                .for_each(|function| state.env.functions.remove(function));
        }
        "unset" => operands.iter().for_each(|variable| {
            state.set(variable, Vec::new());
            state.export(variable, false);
        }),
        "export" | "declare" | "typeset" | "local" | "readonly" => {
            declare(name, arguments, &mut state)
        }
        "read" => {
            status = read(
                arguments,
                &mut state,
                io.input.next_line(shell.world),
                &shell.world.budget,
            )
        }
        "mapfile" | "readarray" => {
            let name = arguments
                .last()
                .filter(|name| name.starts_with(char::is_alphabetic));
            state.set(
                name.map_or("MAPFILE", String::as_str),
                shell
                    .world
                    .budget
                    .collect(std::iter::from_fn(|| io.input.next_line(shell.world))),
            );
        }
        "printf" if arguments.len() > 2 && arguments[0] == "-v" => state.set(
            &arguments[1],
            vec![programs::printf(&arguments[2..], &shell.world.budget)],
        ),
        "let" | "getopts" => {
            let names = arguments.iter().flat_map(|word| {
                word.split(|c: char| !c.is_alphanumeric() && c != '_')
                    .take(1)
            });
            names.for_each(|variable| state.set(variable, vec![UNKNOWN.into()]));
            status = ExitStatus::open();
        }
        "trap" => {
            let action = operands.first().map_or("", String::as_str);
            let endings =
                shell.with_visible_output(|shell, io| shell.text(action, state.clone(), io));
            shell.hides_status |=
                !is_known(action) || endings.iter().any(|ending| ending.flow == Flow::Exit);
        }
        _ => status = shell.program(words, &state, io),
    }
    vec![state.with(status)]
}

fn change_folder(
    shell: &mut Shell,
    name: &str,
    operand: Option<&String>,
    state: State,
) -> Vec<State> {
    let mut moved = state.clone();
    let target =
        match (name, operand) {
            ("popd", _) | ("pushd", None) => moved.env.folder_stack.pop(),
            (_, Some(word)) if word != "-" => Some(shell.overlay.locate(word, &state.env.cwd)),
            _ => Some(state.env.cwd.join(state.first(if operand.is_some() {
                "OLDPWD"
            } else {
                "HOME"
            }))),
        };
    let failed = state.clone().with(ExitStatus::known(Some(false)));
    let Some(target) = target.map(|target| pathname::tidy(&target)) else {
        return vec![failed];
    };
    if name == "pushd" {
        moved.env.folder_stack.push(state.env.cwd.clone());
    }
    moved.set("OLDPWD", vec![state.first("PWD")]);
    // A folder that is not there may have been made by then.
    let may_fail = !shell.overlay.is_folder(&target);
    moved.env.cwd = target;
    [moved.with(ExitStatus::success())]
        .into_iter()
        .chain(may_fail.then_some(failed))
        .collect()
}

/// Runs text in this shell. Settings that it loads from a secret file are used, as those of a sourced file are.
fn load<'a>(shell: &mut Shell<'a>, text: &str, state: State, io: &mut Io<'a>) -> Vec<State> {
    if exposure::is_download(shell.world, text) {
        shell.program(&[text.trim().to_owned()], &state, io);
    }
    shell.text(&untagged(text), state, io)
}

/// A script on disk is only read. One that this command has written, or pipes in, is followed.
fn source<'a>(
    shell: &mut Shell<'a>,
    operands: &[String],
    state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let file = operands.first().map_or("", String::as_str);
    let is_named = shell.world.context.protected.names_program("source");
    let run = shell.effects.runs.len().checked_sub(1).filter(|_| is_named);
    files::use_path(shell, Use::Start, file, &state.env.cwd, run);
    let written = shell
        .overlay
        .written(&shell.overlay.locate(file, &state.env.cwd));
    match written.or_else(|| (file == "/dev/stdin").then(|| io.input.stream.clone())) {
        Some(script) => {
            let returned = |state: State| {
                if state.flow == Flow::Return {
                    State {
                        flow: Flow::Onward,
                        ..state
                    }
                } else {
                    state
                }
            };
            load(shell, &script.text(shell.world), state, io)
                .into_iter()
                .map(returned)
                .collect()
        }
        None => {
            shell.overlay.is_stale = true;
            vec![state.with(ExitStatus::open())]
        }
    }
}

/// The names that the running function has made local, under a name that no variable can have.
const LOCALS: &str = " locals";

fn declare(builtin: &str, arguments: &[String], state: &mut State) {
    let options = arguments
        .iter()
        .take_while(|word| word.starts_with(['-', '+']));
    let (options, operands) = arguments.split_at(options.count());
    let has = |sign, letter| {
        options
            .iter()
            .any(|word| word.starts_with(sign) && word.contains(letter))
    };
    let exports = match builtin {
        "export" => Some(!has('-', 'n')),
        _ => (has('-', 'x') || has('+', 'x')).then(|| has('-', 'x')),
    };
    for operand in operands {
        let (name, value) = operand.split_once('=').unwrap_or((operand, ""));
        // A plain `name=value` was assigned when its word was expanded.
        if !value.is_empty() {
            state.set(name, vec![untagged(value)]);
        }
        if let Some(is_exported) = exports {
            state.export(name, is_exported);
        }
        if builtin == "local" {
            state.set(
                LOCALS,
                [
                    state.assigned(LOCALS).as_deref().unwrap_or_default(),
                    &[name.to_owned()],
                ]
                .concat(),
            );
        }
    }
}

fn switch(state: &mut State, option: &str, on: bool) {
    if on {
        state.env.options.insert(option.to_owned());
    } else {
        state.env.options.remove(option);
    }
}

fn set(arguments: &[String], state: &mut State) {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if word == "--" || !word.starts_with(['-', '+']) {
            return state.set(
                "@",
                (word != "--")
                    .then_some(word)
                    .into_iter()
                    .chain(words)
                    .cloned()
                    .collect(),
            );
        }
        for letter in word.chars() {
            match letter {
                'a' => switch(state, "allexport", word.starts_with('-')),
                'e' => switch(state, "errexit", word.starts_with('-')),
                'f' => switch(state, "noglob", word.starts_with('-')),
                'u' => switch(state, "nounset", word.starts_with('-')),
                'o' => switch(
                    state,
                    words.next().map_or("", String::as_str),
                    word.starts_with('-'),
                ),
                _ => {}
            }
        }
    }
}

fn read(
    arguments: &[String],
    state: &mut State,
    line: Option<String>,
    budget: &Budget,
) -> ExitStatus {
    let (mut names, mut is_list) = (Vec::new(), false);
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some(letters) if letters.ends_with(['d', 'p', 'n', 'N', 't', 'u', 'i']) => {
                words.next();
            }
            Some(letters) => is_list |= letters.contains('a'),
            None => names.push(word.as_str()),
        }
    }
    let separators = state.first("IFS");
    let splits = |c: char| c != '\0' && separators.contains(c);
    let mut rest = line.as_deref().unwrap_or("");
    if is_list {
        state.set(
            names.first().unwrap_or(&""),
            budget.collect(rest.split(splits).filter(|field| !field.is_empty())),
        );
    } else {
        let last = names.pop().unwrap_or("REPLY");
        let blank = |c: char| c.is_whitespace() && splits(c);
        for name in names {
            let trimmed = rest.trim_start_matches(blank);
            let field;
            (field, rest) = trimmed
                .split_once(splits)
                .unwrap_or((trimmed, if is_known(trimmed) { "" } else { UNKNOWN }));
            state.set(name, vec![field.to_owned()]);
        }
        state.set(last, vec![rest.trim_matches(blank).to_owned()]);
    }
    ExitStatus::known(
        line.as_deref()
            .map_or(Some(false), |line| is_known(line).then_some(true)),
    )
}
