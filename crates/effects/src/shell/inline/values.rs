//! The texts that an expression may stand for.

use std::collections::HashMap;
use std::path::Path;

use hookgate_core::{MAX_NESTING, Walk};

use super::Language;
use super::lexer::{self, Token};
use crate::shell::state::State;
use crate::shell::{UNKNOWN, World, is_known, pattern};

/// After this many names, a listing keeps only those of protected files.
const MAX_PLAIN_NAMES: usize = 50;
const MAX_PATH_BYTES: usize = 4096;

/// Calls that give their argument back, as far as paths go.
#[rustfmt::skip]
const TRANSPARENT: &[&str] = &[
    "str", "String", "sorted", "list", "set", "tuple", "reversed", "enumerate", "abspath",
    "realpath", "normpath", "fspath", "expanduser", "absolute", "sort", "reverse", "normalize",
    "as_posix", "toString", "trim", "strip", "filter", "slice", "await",
];
const JOINERS: &[&str] = &[
    "join",
    "joinpath",
    "resolve",
    "Path",
    "PurePath",
    "PosixPath",
    "catfile",
];

/// Alternatives, or the elements of a list: either way, each may be used.
pub type Values = Vec<String>;

pub fn unknown() -> Values {
    vec![UNKNOWN.into()]
}

pub struct Evaluator<'e> {
    pub language: Language,
    pub names: HashMap<String, Values>,
    pub arguments: &'e [String],
    pub state: State,
    pub world: &'e World<'e>,
    /// Endings that the code tests names for, which narrow what a listing is taken to give.
    pub endings: Vec<String>,
}

/// The position of the bracket that closes the one that `tokens` starts with.
pub fn closing(tokens: &[Token]) -> usize {
    let mut depth = 0_usize;
    let closes = |token: &Token| {
        match token {
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    };
    tokens.iter().position(closes).unwrap_or(tokens.len())
}

/// The stretches between these marks, outside brackets. It ends at a bracket that closes nothing.
pub fn split<'t>(
    tokens: &'t [Token],
    marks: &str,
    ends: impl Fn(&Token) -> bool,
) -> Vec<&'t [Token]> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(token) = tokens
        .get(at)
        .filter(|token| !ends(token) && !matches!(token, Token::Mark(')' | ']' | '}')))
    {
        match token {
            Token::Mark('(' | '[' | '{') => at += closing(&tokens[at..]),
            Token::Mark(mark) if marks.contains(*mark) => {
                parts.push(&tokens[start..at]);
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    parts.push(&tokens[start..at.min(tokens.len())]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// The items inside the bracket that `tokens` starts with.
pub fn items(tokens: &[Token]) -> Vec<&[Token]> {
    split(tokens.get(1..).unwrap_or(&[]), ",", |_| false)
}

fn below(folder: &str, name: &str) -> String {
    if name.starts_with('/') {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

impl Evaluator<'_> {
    pub fn eval(&self, tokens: &[Token], depth: usize) -> Values {
        if depth > MAX_NESTING || tokens.is_empty() || self.world.has_ended() {
            return unknown();
        }
        let (mut values, mut rest) = self.chain(tokens, depth);
        while let Some((operator, later)) = rest.split_first() {
            let join: fn(&str, &str) -> String = match (operator, self.language) {
                (Token::Mark('+'), _) | (Token::Mark('.'), Language::Perl) => {
                    |a, b| format!("{a}{b}")
                }
                (Token::Mark('/'), Language::Python) => below,
                (Token::Mark('%'), Language::Python) => |a, b| a.replacen("%s", b, 1),
                _ => break,
            };
            let right;
            (right, rest) = self.chain(later, depth);
            values = self.product(&values, &right, join);
        }
        values
    }

    fn product(&self, left: &Values, right: &Values, join: fn(&str, &str) -> String) -> Values {
        let joined = left
            .iter()
            .flat_map(|a| right.iter().map(move |b| join(a, b)));
        let joined = self.world.budget.collect(joined).into_iter();
        joined
            .map(|text| {
                if text.len() > MAX_PATH_BYTES {
                    UNKNOWN.into()
                } else {
                    text
                }
            })
            .collect()
    }

    /// A value with its attributes, calls and indexes, and what follows them.
    fn chain<'t>(&self, tokens: &'t [Token], depth: usize) -> (Values, &'t [Token]) {
        let after_bracket = |tokens: &'t [Token]| tokens.get(closing(tokens) + 1..).unwrap_or(&[]);
        let (mut values, mut rest): (Option<Values>, _) = match tokens {
            [Token::Text(text), rest @ ..] => (Some(vec![text.clone()]), rest),
            [Token::Template(text), rest @ ..] => (Some(self.template(text, depth)), rest),
            [Token::Mark('(' | '['), ..] => (
                Some(
                    items(tokens)
                        .iter()
                        .flat_map(|item| self.eval(item, depth + 1))
                        .collect(),
                ),
                after_bracket(tokens),
            ),
            [Token::Name(name), Token::Text(_) | Token::Template(_), ..] if name == "glob" => {
                return (
                    self.call(name, None, vec![self.eval(&tokens[1..2], depth + 1)])
                        .unwrap_or_default(),
                    &[],
                );
            }
            _ => (None, tokens),
        };
        let mut is_first = values.is_none();
        while let Some((name, later)) = match rest {
            [Token::Name(name), later @ ..] if is_first => Some((name.as_str(), later)),
            [Token::Mark('.'), Token::Name(name), later @ ..] if !name.starts_with('$') => {
                Some((name.as_str(), later))
            }
            _ => None,
        } {
            rest = later;
            values = match rest.first() {
                Some(Token::Mark('(')) => {
                    let arguments = items(rest)
                        .iter()
                        .filter(|item| item.get(1) != Some(&Token::Mark('=')))
                        .map(|item| self.eval(item, depth + 1))
                        .collect();
                    rest = after_bracket(rest);
                    self.call(name, values, arguments)
                }
                _ => self.attribute(name, values, is_first),
            };
            if let [Token::Mark('[' | '{'), index @ ..] = rest {
                values = match (name, index) {
                    ("argv" | "$ARGV", [Token::Name(position), Token::Mark(']'), ..]) => {
                        let position = position
                            .parse::<usize>()
                            .unwrap_or(0)
                            .saturating_sub(usize::from(name == "argv"));
                        self.arguments
                            .get(position)
                            .map(|argument| vec![argument.clone()])
                    }
                    (
                        "environ" | "env" | "$ENV" | "ENVIRON",
                        [Token::Text(key) | Token::Name(key), ..],
                    ) => Some(vec![self.state.first(key)]),
                    _ => values,
                };
                rest = after_bracket(rest);
            }
            is_first = false;
        }
        (
            self.world.budget.collect(values.unwrap_or_else(unknown)),
            rest,
        )
    }

    /// Returns `None` for a module, or anything else that is no path.
    fn attribute(&self, name: &str, owner: Option<Values>, is_first: bool) -> Option<Values> {
        let each = |change: fn(&Path) -> Option<&std::ffi::OsStr>| {
            Some(
                owner
                    .iter()
                    .flatten()
                    .map(|path| {
                        change(Path::new(path))
                            .unwrap_or_default()
                            .to_string_lossy()
                            .into()
                    })
                    .collect(),
            )
        };
        match name {
            _ if is_first && self.names.contains_key(name) => self.names.get(name).cloned(),
            "argv" | "@ARGV" | "shift" | "FILENAME" => Some(self.arguments.to_vec()),
            "__dirname" => Some(vec![".".into()]),
            "parent" if owner.is_some() => each(|path| Some(path.parent()?.as_os_str())),
            "name" if owner.is_some() => each(Path::file_name),
            _ if name.chars().all(|c| c.is_ascii_uppercase()) && !is_first => {
                Some(vec![self.state.first(name)])
            }
            _ => None,
        }
    }

    fn call(&self, name: &str, owner: Option<Values>, arguments: Vec<Values>) -> Option<Values> {
        let first = || {
            arguments
                .first()
                .cloned()
                .unwrap_or_else(|| vec![".".into()])
        };
        let owner = owner.filter(|owner| *owner != unknown());
        let changed = |change: &dyn Fn(&str, &str) -> String| {
            let value = first().concat();
            Some(
                self.world
                    .budget
                    .collect(owner.as_ref()?.iter().map(|path| change(path, &value))),
            )
        };
        match name {
            "cwd" | "getcwd" => Some(vec![".".into()]),
            "home" | "homedir" => Some(vec![self.state.first("HOME")]),
            "getenv" | "get" => Some(
                self.state
                    .get(&first().concat())
                    .map(|values| values.to_vec())
                    .or_else(|| arguments.get(1).cloned())?,
            ),
            "expanduser" => Some(
                owner
                    .unwrap_or_else(first)
                    .iter()
                    .map(|path| path.replacen('~', &self.state.first("HOME"), 1))
                    .collect(),
            ),
            "format" => changed(&|text, value| text.replacen("{}", value, 1)),
            "with_suffix" => changed(&|path, suffix| {
                Path::new(path)
                    .with_extension(suffix.trim_start_matches('.'))
                    .to_string_lossy()
                    .into()
            }),
            "with_name" => changed(&|path, name| {
                Path::new(path)
                    .with_file_name(name)
                    .to_string_lossy()
                    .into()
            }),
            "glob" | "iglob" | "globSync" | "rglob" => {
                let patterns = self.product(
                    &owner.unwrap_or_else(|| vec![".".into()]),
                    &first(),
                    if name == "rglob" {
                        |a, b| format!("{a}/**/{b}")
                    } else {
                        below
                    },
                );
                Some(
                    patterns
                        .iter()
                        .flat_map(|text| pattern::expand(text, &self.state, self.world))
                        .collect(),
                )
            }
            "listdir" | "readdirSync" | "readdir" | "scandir" | "iterdir" | "walk" => {
                Some(self.listing(name, &owner.unwrap_or_else(first)))
            }
            _ if JOINERS.contains(&name) => owner
                .into_iter()
                .chain(arguments)
                .reduce(|a, b| self.product(&a, &b, below))
                .or(Some(vec![".".into()])),
            _ if TRANSPARENT.contains(&name) => owner.or(arguments.into_iter().next()),
            _ => None,
        }
    }

    fn listing(&self, how: &str, folders: &Values) -> Values {
        let mut found = Vec::new();
        for folder in folders.iter().filter(|folder| is_known(folder)) {
            let path = hookgate_host::pathname::real(&self.state.env.cwd.join(folder));
            let walk = Walk {
                max_depth: (how != "walk").then_some(1),
                ..Walk::default()
            };
            let protected = self.world.context.protected;
            let enters = protected.may_be_in(&path);
            let walked = hookgate_host::walk::run(
                &walk,
                &path,
                self.world.context.deadline,
                move |_| enters,
                |entry| {
                    let name = entry
                        .path()
                        .strip_prefix(&path)
                        .unwrap_or(&path)
                        .to_string_lossy();
                    let is_wanted = self.endings.is_empty()
                        || self.endings.iter().any(|ending| name.ends_with(ending));
                    if is_wanted
                        && (found.len() < MAX_PLAIN_NAMES || protected.covers(entry.path()))
                    {
                        found.push(if matches!(how, "iterdir" | "scandir") {
                            below(folder, &name)
                        } else {
                            name.into()
                        });
                    }
                    true
                },
            );
            walked.unwrap_or_else(|cause| self.world.refuse_walk(cause));
        }
        found
    }

    pub fn template(&self, text: &str, depth: usize) -> Values {
        let (mut values, mut rest) = (vec![String::new()], text);
        let opener = match self.language {
            Language::Python => "{",
            Language::Perl => "$",
            _ => "${",
        };
        let concatenate = |a: &str, b: &str| format!("{a}{b}");
        while let Some((before, after)) =
            rest.split_once(opener).filter(|_| !self.world.has_ended())
        {
            let code;
            (code, rest) = match self.language {
                Language::Perl => {
                    let (name, later) = after.split_at(
                        after
                            .find(|c: char| !c.is_alphanumeric() && !"_{}".contains(c))
                            .unwrap_or(after.len()),
                    );
                    (
                        format!(
                            "${}",
                            name.strip_prefix('{')
                                .and_then(|name| name.strip_suffix('}'))
                                .unwrap_or(name)
                        ),
                        later,
                    )
                }
                _ => after
                    .split_once('}')
                    .map_or((String::new(), ""), |(code, later)| {
                        (code.to_owned(), later)
                    }),
            };
            values = self.product(&values, &vec![before.to_owned()], concatenate);
            values = self.product(
                &values,
                &self.eval(&lexer::tokens(self.language, &code), depth + 1),
                concatenate,
            );
        }
        self.product(&values, &vec![rest.to_owned()], concatenate)
    }
}
