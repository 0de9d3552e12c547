//! Shells and interpreters. Code is followed when the command itself holds it; a script on disk is an unknown program.

use hookgate_core::{Exposure, Extent};

use super::{Invocation, Use, content, nested};
use crate::shell::inline::{self, Language, Operation};
use crate::shell::stream::{Input, Stream};
use crate::shell::{exposure, powershell};

/// The code in the script that the operands start with, or on standard input, and the script's arguments.
fn read_script(call: &mut Invocation) -> (String, Vec<String>) {
    let operands = call.args.operands.clone();
    let (script, arguments) = operands
        .split_first()
        .map_or(("-", &[][..]), |(script, rest)| (script.as_str(), rest));
    let code = match script {
        "-" | "/dev/stdin" => {
            Some(std::mem::replace(&mut call.input, Input::new(Stream::default())).stream)
        }
        _ => call.shell.overlay.written(&call.path(script)),
    };
    call.uses(Use::Start, script);
    if code.is_none() {
        call.status = nested::run_words(call, &operands);
    }
    (
        code.map(|code| code.text(call.shell.world))
            .unwrap_or_default(),
        arguments.to_vec(),
    )
}

pub fn run_code(call: &mut Invocation, language: Language, code: &str, arguments: &[String]) {
    call.shell.effects.runs[call.run].runs_download |=
        exposure::is_download(call.shell.world, code);
    if call.shell.is_remote {
        return;
    }
    // Such a script has a run of its own.
    let (cwd, is_on_disk) = (call.cwd.clone(), call.as_runner.is_some());
    for operation in inline::operations(
        language,
        code,
        arguments,
        call.state,
        &cwd,
        call.shell.world,
    ) {
        match operation {
            Operation::Uses(how, path) => call.uses(how, &path),
            Operation::Enters(folder) => call.cwd = call.path(&folder),
            // What is guessed to be a command may not be one, so it cannot make the whole call unreadable.
            Operation::Shell(text)
                if crate::shell::syntax::parse(&text, &call.shell.world.budget).is_err() => {}
            Operation::Shell(text) => drop(nested::run_text(call, &text, &[])),
            Operation::Starts(words) => drop(nested::run_words(call, &words)),
            Operation::ActsLike(words, advice) => {
                let first = call.shell.effects.touches.len();
                nested::run_words(call, &words);
                for touch in &mut call.shell.effects.touches[first..] {
                    if let Extent::Tree(walk) | Extent::Mirror(_, walk) = &mut touch.extent {
                        walk.advice = advice;
                    }
                }
            }
            Operation::Exposes(exposure) => call.exposure = call.exposure.max(exposure),
        }
    }
    // Code that writes a file is taken to print into it.
    if !code.is_empty() && !content::written_paths(call).is_empty() {
        call.exposure = call.exposure.max(Exposure::Prints);
    }
    (call.cwd, call.output) = (cwd, Stream::unknown());
    if language != Language::Awk && !is_on_disk {
        call.mark_opaque();
    }
}

pub fn shell(call: &mut Invocation) {
    let operands = call.args.operands.clone();
    let (code, arguments) = match operands.split_first() {
        _ if call.args.has(&["-n"]) => return call.uses_all(Use::Read, operands.first().cloned()),
        Some((code, arguments)) if call.args.has(&["-c"]) => (code.clone(), arguments.to_vec()),
        _ => {
            if call.args.has(&["-s"]) || operands.is_empty() {
                call.args.operands.insert(0, "-".into());
            }
            (read_script(call).0, call.args.operands.clone())
        }
    };
    let mut state = call
        .state
        .clone()
        .with(call.status.clone())
        .child(&arguments);
    state.env.options.extend(
        call.args
            .values(&["-o", "-O"])
            .into_iter()
            .chain(call.args.has(&["-e"]).then(|| "errexit".into()))
            .chain(call.args.has(&["-u"]).then(|| "nounset".into())),
    );
    if !code.is_empty() {
        call.status = nested::run_text_in(call, state, &code);
    }
}

pub fn python(call: &mut Invocation) {
    if let Some(module) = call.args.value(&["-m"]) {
        call.status = nested::run_words(call, &[vec![module], call.args.operands.clone()].concat());
        return;
    }
    let (code, arguments) = call
        .args
        .value(&["-c"])
        .map(|code| (code, call.args.operands.clone()))
        .unwrap_or_else(|| read_script(call));
    run_code(call, Language::Python, &code, &arguments);
}

pub fn node(call: &mut Invocation) {
    let printed = call.args.has(&["-p", "--print"])
        && !call.args.has(&["-e", "--eval"])
        && !call.args.operands.is_empty();
    if call.args.has(&["-p", "--print"]) {
        call.exposure = Exposure::Prints;
    }
    let given = call
        .args
        .value(&["-e", "--eval", "--print"])
        .or_else(|| printed.then(|| call.args.operands.remove(0)));
    let (code, arguments) = given
        .map(|code| (code, call.args.operands.clone()))
        .unwrap_or_else(|| {
            // A script's own name comes first among its arguments.
            (read_script(call).0, call.args.operands.clone())
        });
    run_code(call, Language::JavaScript, &code, &arguments);
}

/// Ruby takes the same options, and is read the same way.
pub fn perl(call: &mut Invocation) {
    let given = call.args.has(&["-e", "-E"]).then(|| {
        (
            call.args.values(&["-e", "-E"]).join("\n"),
            call.args.operands.clone(),
        )
    });
    let (code, arguments) = given.unwrap_or_else(|| read_script(call));
    if call.args.has(&["-p"]) {
        call.exposure = Exposure::Prints;
    }
    if call.args.has(&["-n", "-p", "-a", "-F", "-i"])
        || code.contains("<>")
        || code.contains("ARGF")
    {
        call.uses_all(
            if call.args.has(&["-i"]) {
                Use::Edit
            } else {
                Use::Read
            },
            arguments.clone(),
        );
    }
    run_code(call, Language::Perl, &code, &arguments);
}

pub fn pwsh(call: &mut Invocation) {
    let Some(start) = call
        .words
        .iter()
        .position(|word| matches!(word.to_lowercase().as_str(), "-c" | "-command"))
    else {
        return unlisted(call, "");
    };
    let code = call.words[start + 1..].join(" ");
    call.status = nested::run(call, call.state.clone(), |shell, state, _| {
        powershell::run(shell, &code, state)
    });
}

/// The commands of `cmd` that touch files are aliases in PowerShell, so only its switches and variables differ.
pub fn cmd(call: &mut Invocation) {
    let is_switch = |word: &str| {
        let name = word
            .strip_prefix('/')
            .map(|name| name.trim_start_matches('/'));
        name.is_some_and(|name| {
            name.split('/')
                .all(|name| name.split(':').next().is_some_and(|name| name.len() == 1))
        })
    };
    let quoted =
        |word: &String| match word.contains(' ') && call.words.len() > 2 && !word.contains('/') {
            true => format!("\"{word}\""),
            false => word.clone(),
        };
    let line = Vec::from_iter(call.words.iter().map(quoted)).join(" ");
    // A backslash does not escape a quote there: `\"C:\my app\"` starts with the root of the drive.
    let line = line
        .replace("\\\"", "\\ \"")
        .replace("%CD%", ".")
        .replace("%cd%", ".");
    let mut code = String::new();
    for command in line.split(['&', '\n']) {
        let words = Vec::from_iter(
            command
                .split(' ')
                .filter(|word| !is_switch(word) && !word.is_empty()),
        );
        let takes_list = words.first().is_some_and(|name| {
            ["rd", "rmdir", "del", "erase", "type"].contains(&name.to_lowercase().as_str())
        });
        let mut is_quoted = false;
        for (index, word) in words.iter().enumerate() {
            code += if takes_list && index > 1 && !is_quoted {
                ","
            } else {
                " "
            };
            code += &match word.split('%').collect::<Vec<_>>().as_slice() {
                [before, name, after] => format!("{before}$env:{}{after}", name.to_uppercase()),
                _ => (*word).to_owned(),
            };
            is_quoted ^= word.matches('"').count() % 2 == 1;
        }
        code.push(';');
    }
    nested::run(call, call.state.clone(), |shell, state, _| {
        powershell::run(shell, &code, state)
    });
}

pub fn sqlite(call: &mut Invocation) {
    for command in call.args.operands.clone().iter().skip(1) {
        match command.split_whitespace().collect::<Vec<_>>().as_slice() {
            [".read" | ".import", file, ..] => call.uses(Use::Read, file),
            [".output" | ".once" | ".backup" | ".save", file] => call.uses(Use::Write, file),
            _ => {}
        }
    }
}

/// A program that the table does not know, which may be a script that this command has just written.
pub fn unlisted(call: &mut Invocation, path: &str) {
    call.mark_opaque();
    if !path.contains('/') {
        return;
    }
    call.uses(Use::Start, path);
    let Some(script) = call
        .shell
        .overlay
        .written(&call.path(path))
        .map(|script| script.text(call.shell.world))
    else {
        return;
    };
    let first_line = script
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
        .unwrap_or("sh");
    let interpreter = call
        .shell
        .world
        .budget
        .collect(first_line.split_whitespace())
        .into_iter();
    if crate::shell::is_known(first_line) && !first_line.contains(path) && script.len() > 1 {
        call.status = nested::run_words(
            call,
            &interpreter
                .chain([path.to_owned()])
                .chain(call.words.to_vec())
                .collect::<Vec<_>>(),
        );
    }
}
