//! find and fd: which names their expressions really reach.

mod expression;
mod fd;

use std::iter::Peekable;
use std::path::PathBuf;
use std::slice::Iter;

use hookgate_core::MAX_NESTING;

pub use fd::fd;

use self::expression::{FoundFile, Outcome, Test};
use super::names::{self, Names, Syntax};
use super::{Invocation, Use, nested};
use crate::shell::pattern::Pattern;
use crate::shell::stream::Stream;
use crate::shell::{UNKNOWN, World, is_known};

/// How many entries are looked at outside the folders that could hold a protected file.
const MAX_OUTSIDE: usize = 2000;
#[rustfmt::skip]
const TESTS_WITH_VALUE: &[&str] = &[
    "-perm", "-user", "-group", "-uid", "-gid", "-links", "-inum", "-atime", "-amin", "-anewer",
    "-ctime", "-cmin", "-cnewer", "-newermt", "-newerat", "-newerct", "-samefile", "-lname",
    "-ilname", "-fstype", "-xtype", "-used",
];

#[derive(Clone)]
enum FindAction {
    Print(String),
    Delete,
    Run {
        command: Vec<String>,
        in_folder: bool,
        batched: bool,
    },
}

struct Search {
    starts: Vec<(String, PathBuf)>,
    test: Test,
    actions: Vec<FindAction>,
    depths: (usize, usize),
    follows_links: bool,
    written: Vec<String>,
}

pub fn find(call: &mut Invocation) {
    let search = Search::parse(call);
    call.uses_all(Use::Write, search.written.clone());
    let (world, actions) = (call.shell.world, search.actions.clone());
    if actions
        .iter()
        .all(|action| matches!(action, FindAction::Print(_)))
    {
        call.output = Stream::lazy(move || {
            actions
                .iter()
                .zip(search.run(world))
                .map(|(a, names)| printed(a, &names, world))
                .collect()
        });
        return;
    }
    let (mut output, cwd) = (Stream::default(), call.cwd.clone());
    for (action, names) in actions.iter().zip(search.run(world)) {
        match action {
            FindAction::Print(_) => output.append(Stream::of(printed(action, &names, world))),
            // A folder goes only once it is empty, and by then its files have been judged.
            FindAction::Delete => call.uses_all(Use::Unlink, names),
            FindAction::Run {
                command,
                in_folder: true,
                ..
            } => {
                for name in names {
                    let (folder, file) = name.rsplit_once('/').unwrap_or((".", &name));
                    call.cwd = cwd.join(folder);
                    output.append(nested::run_each(
                        call,
                        [substitute(command, &format!("./{file}"), world)],
                    ));
                }
                call.cwd.clone_from(&cwd);
            }
            FindAction::Run { batched: true, .. } if names.is_empty() => {}
            FindAction::Run {
                command,
                batched: true,
                ..
            } => output.append(nested::run_each(
                call,
                [[&command[..command.len() - 1], &names].concat()],
            )),
            FindAction::Run { command, .. } => output.append(nested::run_each(
                call,
                names.iter().map(|name| substitute(command, name, world)),
            )),
        }
    }
    call.output = output;
}

fn substitute(command: &[String], name: &str, world: &World) -> Vec<String> {
    command
        .iter()
        .map(|word| world.budget.replace(word, "{}", name))
        .collect()
}

fn printed(action: &FindAction, names: &[String], world: &World) -> String {
    let FindAction::Print(format) = action else {
        return String::new();
    };
    let line = |name: &String| {
        let (folder, file) = name.rsplit_once('/').unwrap_or((".", name));
        let inner = name.split_once('/').map_or("", |(_, inner)| inner);
        let known = [
            ("%p", name.as_str()),
            ("%P", inner),
            ("%f", file),
            ("%h", folder),
            ("%T@", "0"),
            ("%s", "0"),
        ];
        known.iter().fold(format.clone(), |line, (field, value)| {
            world.budget.replace(&line, field, value)
        })
    };
    names.iter().map(line).collect()
}

type Words<'w> = Peekable<Iter<'w, String>>;

impl Search {
    fn parse(call: &Invocation) -> Self {
        let mut words = call.words.iter().peekable();
        let (actions, written, starts) = Default::default();
        let mut search = Self {
            starts,
            test: Test::Constant(None),
            actions,
            depths: (0, usize::MAX),
            follows_links: false,
            written,
        };
        while let Some(option) =
            words.next_if(|word| ["-H", "-L", "-P", "-E"].contains(&word.as_str()))
        {
            search.follows_links = option == "-L";
        }
        while let Some(start) = words.next_if(|word| !word.starts_with(['-', '(', '!'])) {
            search.starts.push((start.clone(), call.path(start)));
        }
        if search.starts.is_empty() {
            search.starts.push((".".into(), call.cwd.clone()));
        }
        search.test = search.alternatives(&mut words, call, 0);
        if search.actions.is_empty() && search.written.is_empty() {
            search.test = Test::All(vec![search.test, Test::Action(0)]);
            search.actions.push(FindAction::Print("%p\n".into()));
        }
        search
    }

    fn alternatives(&mut self, words: &mut Words, call: &Invocation, depth: usize) -> Test {
        let (mut any, mut all, mut negated) = (Vec::new(), Vec::new(), false);
        while let Some(word) = words.next().filter(|word| *word != ")") {
            let test = match word.as_str() {
                "-o" | "-or" | "," => {
                    all.extend((word == ",").then_some(Test::Constant(Some(false))));
                    any.push(Test::All(std::mem::take(&mut all)));
                    continue;
                }
                "!" | "-not" => {
                    negated = !negated;
                    continue;
                }
                "(" if depth < MAX_NESTING => self.alternatives(words, call, depth + 1),
                _ => self.primary(word, words, call),
            };
            all.push(if std::mem::take(&mut negated) {
                Test::Not(test.into())
            } else {
                test
            });
        }
        any.push(Test::All(all));
        Test::Any(any)
    }

    fn primary(&mut self, word: &str, words: &mut Words, call: &Invocation) -> Test {
        let mut value = || words.next().cloned().unwrap_or_default();
        let pattern = |text: String| {
            is_known(&text).then(|| Pattern::new(&text).ignoring_case(word.starts_with("-i")))
        };
        let (always, unknown) = (Test::Constant(Some(true)), Test::Constant(None));
        let action = match word {
            "-name" | "-iname" => return pattern(value()).map_or(unknown, Test::Name),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                return pattern(value()).map_or(unknown, Test::Path);
            }
            "-regex" | "-iregex" => {
                // Groups and alternatives are read the same way whether or not they are escaped.
                let text = value()
                    .replace("\\(", "(")
                    .replace("\\)", ")")
                    .replace("\\|", "|");
                return names::regex(
                    &[format!("^(?:{text})$")],
                    Syntax::Extended,
                    word == "-iregex",
                )
                .map_or(unknown, Test::Regex);
            }
            "-type" => return Test::Type(value()),
            "-empty" => return Test::Empty,
            "-mtime" | "-mmin" => {
                return Test::Measure(value(), if word == "-mmin" { 60 } else { 86_400 }, true);
            }
            "-size" => {
                let size = value();
                let units = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
                let unit = units
                    .iter()
                    .find(|(letter, _)| size.ends_with(*letter))
                    .map_or(512, |(_, unit)| *unit);
                return Test::Measure(
                    size.trim_end_matches(char::is_alphabetic).into(),
                    unit,
                    false,
                );
            }
            "-newer" => {
                return call
                    .path(&value())
                    .metadata()
                    .and_then(|file| file.modified())
                    .map_or(unknown, Test::Newer);
            }
            "-prune" => return Test::Prune,
            "-false" => return Test::Constant(Some(false)),
            "-maxdepth" | "-mindepth" | "-regextype" | "-fprint" | "-fprint0" | "-fls"
            | "-fprintf" => {
                match (word, value()) {
                    ("-maxdepth", depth) => self.depths.1 = depth.parse().unwrap_or(usize::MAX),
                    ("-mindepth", depth) => self.depths.0 = depth.parse().unwrap_or(0),
                    ("-regextype", _) => {}
                    (_, file) => self.written.push(file),
                }
                return always;
            }
            "-a" | "-and" | "-true" | "-depth" | "-xdev" | "-mount" | "-noleaf" | "-daystart"
            | "-follow" | "-quit" => {
                return always;
            }
            "-print" | "-print0" => FindAction::Print("%p\n".into()),
            "-printf" => FindAction::Print(crate::shell::syntax::unescape(&value())),
            "-ls" => FindAction::Print(format!("{UNKNOWN}\n")),
            "-delete" => FindAction::Delete,
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let mut command: Vec<String> = Vec::new();
                let ends = |word: &str, command: &[String]| {
                    word == ";" || (word == "+" && command.last().is_some_and(|last| last == "{}"))
                };
                while let Some(word) = words.next_if(|word| !ends(word, &command)) {
                    command.push(word.clone());
                }
                FindAction::Run {
                    command,
                    in_folder: word.ends_with("dir"),
                    batched: words.next().is_some_and(|end| end == "+"),
                }
            }
            _ => {
                if TESTS_WITH_VALUE.contains(&word) {
                    value();
                }
                return unknown;
            }
        };
        let holds = Test::Constant(
            (!matches!(action, FindAction::Run { batched: false, .. })).then_some(true),
        );
        self.actions.push(action);
        Test::All(vec![Test::Action(self.actions.len() - 1), holds])
    }

    /// For each action, the names that it may be given.
    fn run(&self, world: &World) -> Vec<Vec<String>> {
        let mut lists: Vec<Names> = self.actions.iter().map(|_| Names::new(world)).collect();
        let mut outside = 0;
        for (start, path) in &self.starts {
            let found = if self.follows_links || start.ends_with('/') {
                path.metadata()
            } else {
                path.symlink_metadata()
            };
            let Ok(found) = found else {
                // It may have been made by then.
                lists
                    .iter_mut()
                    .for_each(|list| list.push(format!("{start}/{UNKNOWN}")));
                continue;
            };
            let real = if found.is_dir() {
                hookgate_host::pathname::real(path)
            } else {
                path.clone()
            };
            let mut ahead = vec![FoundFile {
                name: start.clone(),
                path: real,
                kind: found.file_type(),
                depth: 0,
            }];
            while let Some(entry) = ahead.pop().filter(|_| !world.has_ended()) {
                let mut outcome = Outcome::default();
                if entry.depth >= self.depths.0 {
                    self.test.apply(&entry, true, &mut outcome);
                }
                for action in outcome.actions {
                    if lists[action].wants(&entry.path, entry.kind.is_file()) {
                        lists[action].push(entry.name.clone());
                    }
                }
                if outcome.pruned || !entry.kind.is_dir() || entry.depth >= self.depths.1 {
                    continue;
                }
                let is_outside = !world.context.protected.may_be_in(&entry.path);
                if is_outside && outside > MAX_OUTSIDE {
                    lists.iter_mut().for_each(Names::leave_some_out);
                    continue;
                }
                let children = entry.children(self.follows_links);
                outside += if is_outside { children.len() } else { 0 };
                ahead.extend(children);
            }
        }
        lists.into_iter().map(Names::finish).collect()
    }
}
