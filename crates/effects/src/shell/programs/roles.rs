//! Follows the roles that `table.txt` gives to a program's operands and to the values of its options.

use hookgate_core::Exposure;

use super::{Invocation, Use, nested};
use crate::shell::exposure;

pub fn follow_table(call: &mut Invocation) {
    // `gh -q .env` is a query, and what follows `docker exec` runs elsewhere, on other files.
    let is_container = ["docker", "docker-compose", "podman", "kubectl"].contains(&call.program);
    if (is_container && call.words.iter().any(|word| word == "exec"))
        || (call.program == "gh" && call.args.has(&["-q"]))
    {
        return call.uses_all(Use::Load, call.args.values(&["--env-file"]));
    }
    let mut command = Vec::new();
    let uses: Vec<(&str, String)> = call
        .args
        .uses()
        .map(|(role, word)| (role, word.to_owned()))
        .collect();
    for (role, word) in uses {
        if matches!(role, "data" | "message") {
            let sources = exposure::sources_in(call.shell.world, &word);
            exposure::expose(call.shell, &sources, Exposure::Copies);
        }
        match (role, path_use(role)) {
            (_, Some(Use::Maybe)) => {
                // Such as `KEY=file`, `@file` and Docker's `file:/mount`.
                let inner = word
                    .rsplit(['=', '@'])
                    .next()
                    .and_then(|rest| rest.split(':').next());
                call.uses(Use::Maybe, &word);
                if let Some(inner) =
                    inner.filter(|inner| *inner != word && call.path(inner).is_file())
                {
                    call.uses(Use::Read, inner);
                }
            }
            (_, Some(how)) => call.uses(how, &word),
            ("data" | "header", _) => {
                let named = word
                    .split_once(['@', '<'])
                    .filter(|(name, _)| !name.contains([' ', '"', ':', '&']));
                call.uses(
                    if role == "data" { Use::Read } else { Use::Load },
                    named
                        .and_then(|(_, file)| file.split(';').next())
                        .unwrap_or(""),
                );
            }
            ("chdir", _) => call.cwd = call.path(&word),
            ("shell", _) => call.status = nested::run_text(call, &word, &[]),
            ("run", _) => command.push(word),
            _ => {}
        }
    }
    if call.args.line.has_trait("package") {
        name_program(&mut command);
    }
    if !command.is_empty() {
        call.status = nested::run_words(call, &command);
    }
}

pub fn path_use(role: &str) -> Option<Use> {
    Some(match role {
        "read" => Use::Read,
        "load" => Use::Load,
        "write" => Use::Write,
        "append" => Use::Append,
        "edit" => Use::Edit,
        "rewrite" => Use::Rewrite,
        "change" => Use::Change,
        "make" => Use::Make,
        "unlink" => Use::Unlink,
        "remove" => Use::Remove,
        "tree" => Use::ReadTree,
        "change-tree" => Use::ChangeTree,
        "maybe" => Use::Maybe,
        _ => return None,
    })
}

/// Turns a package and its arguments into a command: `prisma@latest -- migrate` is `prisma migrate`.
fn name_program(command: &mut Vec<String>) {
    if command.get(1).is_some_and(|word| word == "--") {
        command.remove(1);
    }
    if let Some(package) = command
        .first_mut()
        .filter(|word| !word.starts_with(['.', '/']))
    {
        // A scope's `@` comes first.
        let mut marks = package
            .match_indices(['@', '[', '=', '<', '>', '~'])
            .map(|(at, _)| at);
        let end = marks.find(|at| *at > 0).unwrap_or(package.len());
        package.truncate(end);
    }
}
