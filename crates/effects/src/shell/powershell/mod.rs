//! A simpler check of PowerShell: statements, redirections, plain variables and the common cmdlets.
//! Each cmdlet is judged as the Unix command that does the same.

mod lexer;

use hookgate_core::Run;
use hookgate_core::text::wildcard;

use self::lexer::{Token, tokens};
use super::files::Use;
use super::state::{ExitStatus, State};
use super::{Shell, UNKNOWN, files, pattern};

/// A cmdlet and its aliases, the command that it is like, and how many of its unnamed arguments that takes.
#[rustfmt::skip]
const CMDLETS: &[(&[&str], &[&str], usize)] = &[
    (&["get-content", "gc", "cat", "type", "import-csv", "import-clixml", "format-hex", "readalltext",
       "readalllines", "readallbytes"], &["cat"], 1),
    (&["set-content", "sc", "out-file", "clear-content", "clc", "tee-object", "tee", "export-csv",
       "export-clixml"], &["tee"], 1),
    (&["writealltext", "writealllines", "writeallbytes"], &["tee"], 1),
    (&["add-content", "ac", "appendalltext"], &["tee", "-a"], 1),
    (&["get-filehash"], &["sha256sum"], 1),
    (&["."], &["sh"], 1),
    (&["new-item", "ni", "mkdir", "md", "set-itemproperty", "set-acl"], &["touch"], 1),
    (&["remove-item", "ri", "rm", "del", "erase", "rd", "rmdir", "delete"], &["rm", "-r"], 1),
    (&["copy-item", "cpi", "cp", "copy", "compress-archive"], &["cp", "-r"], 2),
    (&["move-item", "mi", "mv", "move", "rename-item", "rni", "ren"], &["mv"], 2),
    (&["select-string", "sls"], &["grep"], 2),
    (&["get-childitem", "gci", "ls", "dir", "get-item", "gi", "test-path", "resolve-path", "split-path",
       "join-path", "exists"], &["ls"], 0),
    (&["write-output", "write-host", "echo", "write", "where-object", "where", "select-object", "select",
       "foreach-object", "sort-object"], &["ls"], 0),
];
const DOWNLOADS: &[&str] = &[
    "irm",
    "iwr",
    "invoke-restmethod",
    "invoke-webrequest",
    "curl",
    "curl.exe",
    "wget",
    ".downloadstring",
];
const LISTING: &[&str] = &["get-childitem", "gci", "ls", "dir", "get-item", "gi"];
#[rustfmt::skip]
const PASSING: &[&str] = &[
    "foreach-object", "foreach", "%", "where-object", "where", "?", "sort-object", "sort",
];
const PATH_PARAMETERS: &[&str] = &["-path", "-literalpath", "-filepath", "-pspath", "-lp"];
const TARGET_PARAMETERS: &[&str] = &["-destination", "-destinationpath", "-newname"];
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "-recurse", "-r", "-file", "-directory", "-hidden", "-name", "-force", "-raw", "-append",
    "-nonewline", "-wait", "-passthru", "-confirm", "-simplematch", "-casesensitive", "-quiet",
];

pub fn run(shell: &mut Shell, text: &str, mut state: State) -> ExitStatus {
    let _tokens = shell
        .world
        .budget
        .lease(text.len() * 2 * size_of::<Token>());
    if shell.world.has_ended() {
        return ExitStatus::open();
    }
    let tokens = tokens(text.trim().trim_end_matches(';'));
    let has_word = |names: &[&str]| {
        tokens.iter().any(|token| {
            matches!(token, Token::Word(word) if names.iter().any(|name| word.eq_ignore_ascii_case(name)))
        })
    };
    if has_word(&["iex", "invoke-expression"]) && has_word(DOWNLOADS) {
        let run = Run {
            program: "iex".into(),
            runs_download: true,
            ..Run::default()
        };
        shell.record(run, &["iex".into()], &state);
    }
    let (mut is_chain, mut piped) = (true, Vec::new());
    for statement in tokens.split_inclusive(|token| matches!(token, Token::End { .. })) {
        let mut arguments: Vec<Vec<String>> = Vec::new();
        for (index, token) in statement.iter().enumerate() {
            let Token::Word(word) = token else { continue };
            if !shell.world.budget.spend(state.weight() + word.len()) || shell.world.has_ended() {
                return ExitStatus::open();
            }
            let is_assigned =
                matches!(statement.get(index + 1), Some(Token::Word(next)) if next == "=");
            // A pattern is for the cmdlet to match.
            let is_pattern = matches!(index.checked_sub(1).map(|before| &statement[before]), Some(Token::Word(option)) if ["-like", "-filter", "-include"].contains(&option.to_lowercase().as_str()));
            let words = if is_assigned || is_pattern {
                vec![word.clone()]
            } else {
                expand_word(shell, word, &state)
            };
            match (
                index.checked_sub(1).map(|before| &statement[before]),
                arguments.last_mut(),
            ) {
                (Some(Token::Redirect), _) => words.iter().for_each(|file| {
                    files::use_path(shell, Use::Write, file, &state.env.cwd, None)
                }),
                (Some(Token::Comma), Some(list)) => list.extend(words),
                _ => arguments.push(words),
            }
        }
        if arguments.get(1).is_some_and(|word| word == &["="]) {
            let name = arguments.drain(..2).next().unwrap_or_default().concat();
            let name = match name.split_once(':') {
                Some((scope, name)) if scope.eq_ignore_ascii_case("$env") => {
                    state.export(name, true);
                    name.to_owned()
                }
                _ => name.to_lowercase(),
            };
            let is_plain = arguments.len() == 1;
            state.set(
                name.trim_start_matches('$'),
                if is_plain {
                    arguments.remove(0)
                } else {
                    vec![UNKNOWN.into()]
                },
            );
        }
        let status = run_command(
            shell,
            &arguments,
            &mut piped,
            statement.contains(&Token::Pipe),
            &mut state,
        );
        // A block such as that of `ForEach-Object` belongs to the pipeline.
        let name = arguments
            .first()
            .map(|name| name.concat().to_lowercase())
            .unwrap_or_default();
        if !statement.contains(&Token::Pipe)
            && !PASSING.contains(&name.as_str())
            && !name.starts_with(UNKNOWN)
            && !name.is_empty()
        {
            piped.clear();
        }
        state = state.with(status);
        match statement.last() {
            Some(Token::End { on_success: true }) if is_chain => {
                state = state.given(true).unwrap_or(state)
            }
            Some(Token::End { .. }) if !arguments.is_empty() => {
                (is_chain, state.proved) = (false, Default::default())
            }
            _ => {}
        }
    }
    if is_chain {
        ExitStatus::of_all(vec![state])
    } else {
        ExitStatus::open()
    }
}

fn expand_word(shell: &mut Shell, word: &str, state: &State) -> Vec<String> {
    let mut parts = word.split('$');
    let start = parts.next().unwrap_or("").to_owned();
    let text = parts.fold(start, |text, part| {
        let (name, rest) = part.split_at(
            part.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c))
                .unwrap_or(part.len()),
        );
        let value = match name.to_lowercase().as_str() {
            "null" => "/dev/null".into(),
            "pwd" | "home" => state.first(&name.to_uppercase()),
            lower => state.first(name.strip_prefix("env:").unwrap_or(lower)),
        };
        text + &value + rest
    });
    let text = text.replace('\\', "/");
    let text = text.strip_prefix("~/").map_or(text.clone(), |rest| {
        format!("{}/{rest}", state.first("HOME"))
    });
    let mut with_hidden = state.clone();
    with_hidden.env.options.insert("dotglob".into());
    let found = if text.contains(['*', '?']) {
        pattern::expand(&text, &with_hidden, shell.world)
    } else {
        Vec::new()
    };
    if matches!(text.rsplit('/').next(), Some("*" | "*.*")) {
        shell.overlay.note_star(&found);
    }
    if found.is_empty() { vec![text] } else { found }
}

/// The files that `Get-ChildItem` or `Get-Item` puts into a pipeline.
fn listing(
    shell: &mut Shell,
    name: &str,
    mut paths: Vec<String>,
    arguments: &[Vec<String>],
    state: &State,
) -> Vec<String> {
    let after = |option: &str| {
        let at = arguments
            .iter()
            .position(|word| word.concat().eq_ignore_ascii_case(option))?;
        arguments.get(at + 1)
    };
    let filters = ["-filter", "-include"]
        .into_iter()
        .filter_map(after)
        .flatten();
    let filters = Vec::from_iter(filters.cloned());
    let is_deep = arguments
        .iter()
        .any(|word| ["-recurse", "-r"].contains(&word.concat().to_lowercase().as_str()));
    paths.extend(paths.is_empty().then(|| ".".to_owned()));
    let mut found = Vec::new();
    for path in paths {
        if ["get-item", "gi"].contains(&name)
            || !shell.overlay.locate(&path, &state.env.cwd).is_dir()
        {
            found.push(path);
            continue;
        }
        let mut deep = state.clone();
        deep.env.options.extend(is_deep.then(|| "globstar".into()));
        for filter in filters
            .iter()
            .map(String::as_str)
            .chain(filters.is_empty().then_some("*"))
        {
            let pattern = format!("{path}/{}{filter}", if is_deep { "**/" } else { "" });
            let names = expand_word(shell, &pattern, &deep);
            found.extend(
                names
                    .into_iter()
                    .filter(|name| *name != pattern || !name.contains('*')),
            );
        }
    }
    found
}

/// `piped` is the files that the pipeline holds so far.
fn run_command(
    shell: &mut Shell,
    arguments: &[Vec<String>],
    piped: &mut Vec<String>,
    is_piped: bool,
    state: &mut State,
) -> ExitStatus {
    let Some((name, arguments)) = arguments.split_first() else {
        return state.status.clone();
    };
    let lower = name.concat().to_lowercase();
    let lower = lower.rsplit("::").next().unwrap_or("");
    let (mut paths, mut targets, mut unnamed) = (Vec::new(), Vec::new(), Vec::new());
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        match argument.concat().to_lowercase().as_str() {
            "-whatif" => return ExitStatus::open(),
            "-outfile" => rest
                .next()
                .into_iter()
                .flatten()
                .for_each(|file| files::use_path(shell, Use::Write, file, &state.env.cwd, None)),
            "-pattern" => unnamed.splice(..0, rest.next().cloned()).for_each(drop),
            parameter if PATH_PARAMETERS.contains(&parameter) => paths.extend(rest.next().cloned()),
            parameter if TARGET_PARAMETERS.contains(&parameter) => {
                targets.extend(rest.next().cloned())
            }
            parameter if SWITCHES.contains(&parameter.split(':').next().unwrap_or("")) => {}
            parameter if parameter.starts_with('-') => drop(rest.next()),
            _ => unnamed.push(argument.clone()),
        }
    }
    if LISTING.contains(&lower) {
        let named = [&paths[..], &unnamed[..unnamed.len().min(1)]]
            .concat()
            .concat();
        *piped = if is_piped {
            listing(shell, lower, named, arguments, state)
        } else {
            Vec::new()
        };
    }
    // `Where-Object` may compare names, by itself or in its block. Nothing else is known to leave a file out.
    let words = Vec::from_iter(arguments.iter().map(|word| word.concat()));
    let compared = words
        .windows(2)
        .find(|pair| ["-like", "-eq"].contains(&pair[0].to_lowercase().as_str()));
    if let Some([_, wanted]) = compared.filter(|_| !piped.is_empty()) {
        piped.retain(|path| wildcard(&format!("*{}", wanted.to_lowercase()), &path.to_lowercase()));
        return ExitStatus::open();
    }
    let takes_piped = |command: &[&str]| ["cat", "grep", "rm", "cp", "mv"].contains(&command[0]);
    if let Some((_, command, count)) = CMDLETS
        .iter()
        .find(|(names, command, _)| names.contains(&lower) && takes_piped(command))
    {
        // `$_` is each of them.
        unnamed.retain(|words| piped.is_empty() || !words.concat().starts_with(UNKNOWN));
        if paths.is_empty() && unnamed.len() + targets.len() < *count && !piped.is_empty() {
            let is_taken = |name: &String| {
                command[0] == "rm"
                    || *count == 2
                    || !shell.overlay.locate(name, &state.env.cwd).is_dir()
            };
            paths.push(std::mem::take(piped).into_iter().filter(is_taken).collect());
        }
    }
    let words = match CMDLETS.iter().find(|(names, ..)| names.contains(&lower)) {
        _ if [
            "set-location",
            "sl",
            "cd",
            "chdir",
            "push-location",
            "pushd",
        ]
        .contains(&lower) =>
        {
            let folder = paths
                .into_iter()
                .chain(unnamed)
                .flatten()
                .next()
                .unwrap_or_default();
            state.env.cwd = shell.overlay.locate(&folder, &state.env.cwd);
            return ExitStatus::success();
        }
        _ if ["invoke-expression", "iex"].contains(&lower) => {
            return shell
                .deeper(|shell| run(shell, &unnamed.concat().join(" "), state.clone()))
                .unwrap_or_else(ExitStatus::open);
        }
        Some((_, command, count)) => {
            unnamed.truncate(count.saturating_sub(paths.len() + targets.len()));
            // With no path, it changes whatever the pipeline gives it.
            shell.effects.is_opaque |= ["rm", "mv", "cp", "tee", "touch"].contains(&command[0])
                && unnamed.len() + paths.len() + targets.len() < *count;
            let operands = if command[0] == "grep" {
                [unnamed, paths, targets]
            } else {
                [paths, unnamed, targets]
            };
            command
                .iter()
                .copied()
                .chain(["--"])
                .map(str::to_owned)
                .chain(operands.concat().concat())
                .collect()
        }
        None => [name.clone(), arguments.concat()].concat(),
    };
    shell.address += 1;
    shell.with_visible_output(|shell, io| shell.program(&words, state, io))
}
