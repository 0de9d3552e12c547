//! Programs that change files in place, or name files inside a script of their own.

use super::names::{self, Syntax};
use super::{Invocation, Use, interpreters, nested};
use crate::shell::inline::Language;
use crate::shell::syntax::until;
use crate::shell::{UNKNOWN, World, is_known};

/// `chmod -w file` has its mode where an option would be.
pub fn chmod(call: &mut Invocation) {
    if call.args.has(&["-w", "-x", "-r", "--reference"]) {
        let how = if call.args.has(&["-R", "--recursive"]) {
            Use::ChangeTree
        } else {
            Use::Change
        };
        call.uses_all(how, call.args.operands.first().cloned());
    }
}

/// `hookgate init` and `uninstall` rewrite the gate's wiring.
pub fn reconfigure(call: &mut Invocation) {
    if !call.args.has(&["--dry-run", "--help", "-h"]) {
        call.uses(
            Use::Write,
            &call
                .shell
                .world
                .context
                .protected
                .settings_file()
                .to_string_lossy(),
        );
    }
}

pub fn sed(call: &mut Invocation) {
    let given = usize::from(!call.args.has(&["-e", "--expression", "-f", "--file"]));
    // BSD's sed takes its suffix as a word of its own, usually empty.
    let is_suffix = |word: &String| {
        word.is_empty()
            || (word.starts_with('.') && !word.contains('/') && !call.path(word).exists())
    };
    let mut operands = call.args.operands.clone();
    let bare = call
        .args
        .named(&["-i", "-I"])
        .find(|given| given.value.is_none());
    if let Some(at) = bare
        .map(|given| given.position)
        .filter(|at| operands.get(*at).is_some_and(is_suffix) && operands.len() > given + 1)
    {
        operands.remove(at);
    }
    let (script, files) = operands.split_at(given.min(operands.len()));
    let script = [script, &call.args.values(&["-e", "--expression"])]
        .concat()
        .join("\n");
    let how = if call.args.has(&["-i", "-I", "--in-place"]) {
        Use::Edit
    } else {
        Use::Read
    };
    call.uses_all(how, files.to_vec());
    let commands = sed_commands(&script);
    for (letter, argument) in &commands {
        match letter {
            'r' | 'R' => call.uses(Use::Read, argument),
            'w' | 'W' => call.uses(Use::Write, argument),
            'e' => drop(nested::run_text(call, argument, &[])),
            _ => {}
        }
    }
    let syntax = if call.args.has(&["-E", "-r", "--regexp-extended"]) {
        Syntax::Extended
    } else {
        Syntax::Basic
    };
    let world = call.shell.world;
    call.output = call.content(files).map_lines(move |line| {
        let mut substitutions = commands.iter().filter(|(letter, _)| *letter == 's');
        let changed = substitutions.try_fold(line.to_owned(), |line, (_, command)| {
            substitute(command, &line, syntax, world)
        });
        Some(changed.unwrap_or_else(|| UNKNOWN.into()))
    });
}

fn first_char(text: &str) -> (&str, &str) {
    text.split_at(text.ceil_char_boundary(1))
}

/// The commands that name files or programs, with their arguments, and each whole substitution.
fn sed_commands(script: &str) -> Vec<(char, String)> {
    let (mut commands, mut rest) = (Vec::new(), script);
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        let (delimiter, delimited) = first_char(after);
        rest = match letter {
            '/' => until(after, "/").1,
            '\\' => until(delimited, delimiter).1,
            's' | 'y' => {
                let flags = until(until(delimited, delimiter).1, delimiter).1;
                let later =
                    flags.trim_start_matches(|c: char| c.is_ascii_alphanumeric() && c != 'w');
                commands.push((letter, rest[..rest.len() - later.len()].to_owned()));
                later
            }
            'r' | 'R' | 'w' | 'W' | 'e' | 'a' | 'i' | 'c' | '#' => {
                let (argument, later) = until(after, "\n");
                commands.push((letter, argument.trim().to_owned()));
                later
            }
            ':' | 'b' | 't' | 'T' => after.trim_start_matches(|c| !";\n}".contains(c)),
            _ => after,
        };
    }
    commands
}

/// Applies `s/from/to/flags` to a line. `None` if that cannot be followed.
pub fn substitute(command: &str, line: &str, syntax: Syntax, world: &World) -> Option<String> {
    let (delimiter, rest) = first_char(command.strip_prefix('s').filter(|_| !world.has_ended())?);
    let (from, rest) = until(rest, delimiter);
    let (to, flags) = until(rest, delimiter);
    let regex = names::regex(&[from.to_owned()], syntax, flags.contains(['i', 'I']))
        .filter(|_| is_known(line))?;
    let to = (1..10).fold(to.replace('&', "${0}"), |to, group| {
        to.replace(&format!("\\{group}"), &format!("${{{group}}}"))
    });
    // Each match gives the replacement, in which each group may be as long as the match.
    let length = regex
        .find_iter(line.as_bytes())
        .count()
        .saturating_mul(to.len());
    let length = length.saturating_add(line.len().saturating_mul(to.matches('$').count()));
    if !world.budget.admits(length) {
        return None;
    }
    let changed = regex.replacen(
        line.as_bytes(),
        usize::from(!flags.contains('g')),
        to.replace('\\', "").as_bytes(),
    );
    Some(String::from_utf8_lossy(&changed).into())
}

pub fn awk(call: &mut Invocation) {
    let given = usize::from(!call.args.has(&["-f", "--file", "-e", "--source"]))
        .min(call.args.operands.len());
    let (program, operands) = call.args.operands.split_at(given);
    let program = [program, &call.args.values(&["-e", "--source"])]
        .concat()
        .join("\n");
    let (settings, files): (Vec<String>, Vec<String>) =
        operands.iter().cloned().partition(|word| {
            word.split_once('=')
                .is_some_and(|(name, _)| !name.contains(['/', '.']))
        });
    let in_place = call
        .args
        .values(&["-i", "--include"])
        .iter()
        .any(|library| library.starts_with("inplace"));
    call.uses_all(if in_place { Use::Edit } else { Use::Read }, files.clone());
    let setting = |word: &String| {
        word.split_once('=')
            .map(|(name, value)| format!("{name} = {value:?};"))
    };
    let prelude: String = settings
        .iter()
        .chain(&call.args.values(&["-v", "--assign"]))
        .filter_map(setting)
        .collect();
    // Its output may go to a file whose name it works out.
    let printing = program.split_once("print").map_or("", |(_, rest)| rest);
    call.shell.effects.is_opaque |= printing.contains(['>', '|'])
        || program.contains("system")
        || call.args.has(&["-f", "--file"]);
    interpreters::run_code(call, Language::Awk, &(prelude + &program), &files);

    // Printing one field is how lists of names are usually cut.
    let field = program
        .trim()
        .strip_prefix('{')
        .and_then(|body| body.strip_suffix('}')?.trim().strip_prefix("print $"));
    if let Some(field) = field
        .map(str::to_owned)
        .filter(|field| field == "NF" || field.parse::<usize>().is_ok())
    {
        let separator = call.args.value(&["-F", "--field-separator"]);
        call.output = call.content(&files).map_lines(move |line| {
            let fields: Vec<&str> = separator.as_ref().map_or_else(
                || line.split_whitespace().collect(),
                |at| line.split(at).collect(),
            );
            match field.parse().unwrap_or(fields.len()) {
                position if position == 0 || !is_known(line) => Some(line.to_owned()),
                position => fields.get(position - 1).map(|field| (*field).to_owned()),
            }
        });
    }
}

pub fn patch(call: &mut Invocation) {
    if call.args.operands.is_empty() && !call.args.has(&["--dry-run", "-o", "--output"]) {
        let strip = call
            .args
            .value(&["-p", "--strip"])
            .and_then(|count| count.parse().ok());
        let text = call
            .content(&call.args.values(&["-i", "--input"]))
            .text(call.shell.world);
        call.uses_all(Use::Write, patched_files(&text, strip));
    }
}

/// The files that a diff changes, without their first `strip` folders. With no count only the last name is kept.
pub fn patched_files(diff: &str, strip: Option<usize>) -> Vec<String> {
    let lines: Vec<&str> = diff.lines().collect();
    let headers = lines
        .windows(2)
        .filter_map(|pair| Some([pair[0].strip_prefix("--- ")?, pair[1].strip_prefix("+++ ")?]));
    let names = headers
        .flatten()
        .filter_map(|header| header.split('\t').next())
        .filter(|name| *name != "/dev/null");
    let names = names.filter_map(|name| {
        strip.map_or(name.rsplit('/').next(), |count| {
            name.splitn(count + 1, '/').nth(count)
        })
    });
    let renamed = lines.iter().filter_map(|line| {
        line.strip_prefix("rename from ")
            .or_else(|| line.strip_prefix("rename to "))
    });
    names.chain(renamed).map(str::to_owned).collect()
}
