//! What a call of a known function does with its arguments.

use hookgate_core::Advice;

use super::lexer::Token;
use super::values::{Values, unknown};
use super::{CodeReader, Language, Operation};
use crate::shell::files::Use;

/// Functions, and what they do with their first argument. A method's owner counts as its first argument.
#[rustfmt::skip]
const FUNCTIONS: &[(&[&str], Use)] = &[
    (&["read_text", "read_bytes", "readFile", "readFileSync", "createReadStream", "read_csv", "read_json",
       "loadtxt", "dotenv_values"], Use::Read),
    (&["load_dotenv", "loadEnvFile"], Use::Load),
    (&["read_file", "slurp", "readlines", "FileInput", "input", "require"], Use::Read),
    (&["write_text", "write_bytes", "writeFile", "writeFileSync", "appendFile", "appendFileSync",
       "createWriteStream", "to_csv"], Use::Write),
    (&["truncate", "truncateSync", "write_file", "set_key"], Use::Write),
    (&["touch", "chmod", "chmodSync", "chown", "chownSync", "utime", "utimesSync", "rmdir"], Use::Change),
    (&["mkdir", "makedirs", "mkdirSync", "make_path"], Use::Make),
    (&["remove", "unlink", "unlinkSync"], Use::Unlink),
    (&["rmtree", "rm", "rmSync", "rmdirSync", "remove_tree", "rm_rf"], Use::Remove),
];
const COPY_TREE: &[&str] = &["cp", "-rT"];
/// Functions that do what this command does with their first two paths.
#[rustfmt::skip]
const LIKE_COMMANDS: &[(&[&str], &[&str])] = &[
    (&["copy", "copy2", "copyfile", "copyFile", "copyFileSync", "cp"], &["cp"]),
    (&["copytree", "cpSync"], COPY_TREE),
    (&["move", "rename", "renames", "renameSync", "replace", "mv"], &["mv"]),
    (&["symlink", "symlinkSync"], &["ln", "-s"]),
];
#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "system", "popen", "run", "call", "check_call", "check_output", "Popen", "getoutput", "exec",
    "execSync",
];
const SPAWNERS: &[&str] = &["spawn", "spawnSync", "execFile", "execFileSync"];

pub(super) fn note_call(reader: &mut CodeReader, at: usize, name: &str, given: &[&[Token]]) {
    let function = FUNCTIONS.iter().find(|(names, _)| names.contains(&name));
    let like = LIKE_COMMANDS
        .iter()
        .find(|(names, _)| names.contains(&name));
    if function.is_none()
        && like.is_none()
        && ![
            SHELLS,
            SPAWNERS,
            &["open", "openSync", "sysopen", "chdir", "config", "read"],
        ]
        .iter()
        .any(|list| list.contains(&name))
    {
        return;
    }
    let owner = if at > 0 && reader.tokens[at - 1] == Token::Mark('.') {
        reader.owner(at - 1)
    } else {
        &[]
    };
    let module = owner.last().and_then(Token::name).unwrap_or("");
    let value = |item: &&[Token]| {
        reader.eval(if item.get(1) == Some(&Token::Mark('=')) {
            &item[2..]
        } else {
            item
        })
    };
    let mut arguments: Vec<Values> = given.iter().map(value).collect();
    let own = Some(reader.eval(owner))
        .filter(|own| *own != unknown() && reader.evaluator.language == Language::Python);
    let is_method = own.is_some();
    arguments.splice(..0, own);
    let first = arguments.first().cloned().unwrap_or_default();
    match name {
        "open" | "openSync" | "sysopen" => note_open(reader, given, &arguments),
        "chdir" => {
            reader.evaluator.state.env.cwd.extend(first.first());
            reader
                .operations
                .extend(first.into_iter().take(1).map(Operation::Enters));
        }
        // dotenv reads `.env` unless it is told another file.
        "load_dotenv" | "dotenv_values" | "loadEnvFile" if given.is_empty() => {
            let how = function.map_or(Use::Read, |(_, how)| *how);
            reader.uses(how, &vec![".env".into()])
        }
        "config" if module == "dotenv" || owner.contains(&Token::Text("dotenv".into())) => {
            let file = after_name(reader, given, "path", 1);
            reader.uses(Use::Load, &file.unwrap_or_else(|| vec![".env".into()]));
        }
        // A config parser's `read`, and Ruby's `File.read`.
        "read" if !is_method => reader.uses(Use::Maybe, &first),
        "config" | "read" => {}
        // These are also methods of lists and strings.
        "remove" | "replace" | "copy" | "input" | "exec" | "call" | "run"
            if ![
                "os",
                "shutil",
                "fileinput",
                "subprocess",
                "sp",
                "child_process",
                "cp",
            ]
            .contains(&module)
                && reader.evaluator.language != Language::Perl
                && !(name == "replace" && is_method && given.len() == 1)
                && !(owner.is_empty() && name != "input") => {}
        "require" => reader.uses(
            Use::Read,
            &first
                .into_iter()
                .filter(|path| path.starts_with(['.', '/']))
                .collect(),
        ),
        _ if SPAWNERS.contains(&name) => reader.operations.push(Operation::Starts(
            arguments.into_iter().take(2).flatten().collect(),
        )),
        _ if SHELLS.contains(&name) => match given {
            [[Token::Mark('['), ..], ..] => reader.operations.push(Operation::Starts(first)),
            [_, _, ..] if reader.evaluator.language == Language::Perl => reader
                .operations
                .push(Operation::Starts(arguments.concat())),
            _ => reader
                .operations
                .extend(first.into_iter().map(Operation::Shell)),
        },
        _ => {
            // Perl's functions take a list of files.
            let paths = if reader.evaluator.language == Language::Perl
                && ["unlink", "chmod", "utime"].contains(&name)
            {
                arguments.concat()
            } else {
                first
            };
            function
                .into_iter()
                .for_each(|(_, how)| reader.uses(*how, &paths));
            for ((_, command), targets) in like.into_iter().zip(arguments.get(1)) {
                note_copies(
                    reader,
                    command,
                    &paths,
                    targets,
                    after_name(reader, given, "ignore_patterns", 0),
                );
            }
        }
    }
}

/// The value that follows this name among the arguments, past `skipped` tokens.
fn after_name(
    reader: &CodeReader,
    given: &[&[Token]],
    name: &str,
    skipped: usize,
) -> Option<Values> {
    let tokens = given.concat();
    let rest = tokens.split(|token| token.name() == Some(name)).nth(1)?;
    Some(reader.eval(rest.get(skipped..).unwrap_or(&[])))
}

fn note_copies(
    reader: &mut CodeReader,
    command: &[&str],
    sources: &Values,
    targets: &Values,
    excludes: Option<Values>,
) {
    let advice = match reader.evaluator.language {
        Language::Python if command == COPY_TREE => Advice::CopyTree,
        _ => Advice::None,
    };
    for (index, source) in sources.iter().enumerate() {
        let mut words: Vec<String> = match &excludes {
            Some(_) => vec!["rsync".into(), "-rL".into(), format!("{source}/")],
            None => command
                .iter()
                .copied()
                .chain(["--", source])
                .map(str::to_owned)
                .collect(),
        };
        words.extend(
            excludes
                .iter()
                .flatten()
                .map(|pattern| format!("--exclude={pattern}")),
        );
        words.extend(targets.get(index).or(targets.first()).cloned());
        let words = reader.evaluator.world.budget.collect(words);
        reader.operations.push(Operation::ActsLike(words, advice));
    }
}

fn note_open(reader: &mut CodeReader, given: &[&[Token]], arguments: &[Values]) {
    let text = |index: usize| {
        arguments
            .get(index)
            .map(|values| values.concat())
            .unwrap_or_default()
    };
    if reader.evaluator.language == Language::Perl
        && !matches!(
            given.first(),
            Some([Token::Text(_) | Token::Template(_), ..])
        )
    {
        let mode = text(1);
        let how = if mode.starts_with('+') {
            Use::Edit
        } else if mode.starts_with('>') {
            Use::Write
        } else {
            Use::Read
        };
        let paths = arguments.get(2).or(arguments.get(1)).into_iter().flatten();
        let paths: Values = paths
            .map(|path| {
                path.trim_start_matches(['<', '>', '+', ' ', '|'])
                    .trim_end_matches('|')
                    .to_owned()
            })
            .collect();
        return if mode.contains('|') {
            reader
                .operations
                .extend(paths.into_iter().map(Operation::Shell))
        } else {
            reader.uses(how, &paths)
        };
    }
    let is_mode = |mode: &String| {
        mode.len() <= 4
            && mode
                .split(':')
                .next()
                .is_some_and(|mode| mode.chars().all(|c| "rwaxbt+".contains(c)))
    };
    let mode = (1..arguments.len())
        .map(text)
        .find(is_mode)
        .unwrap_or_default();
    let has_write_flag = given
        .concat()
        .iter()
        .any(|token| matches!(token.name(), Some("O_WRONLY" | "O_RDWR" | "O_CREAT")));
    let how = match () {
        () if mode.contains('+') => Use::Edit,
        () if mode.contains(['w', 'a', 'x']) || has_write_flag => Use::Write,
        () => Use::Read,
    };
    reader.uses(how, &arguments.first().cloned().unwrap_or_default());
}
