//! The paths that inline Python, JavaScript, Perl or awk opens, writes or removes.
//!
//! It finds calls of known functions, and works out their arguments from literals and simple variables.

mod calls;
mod lexer;
mod values;

use std::path::Path;

use hookgate_core::{Advice, Exposure};

use self::lexer::Token;
use self::values::{Evaluator, Values, items, split, unknown};
use super::files::Use;
use super::state::State;
use super::{UNKNOWN, World};

#[rustfmt::skip]
const PRINTING: &[&str] = &[
    "print", "pprint", "pp", "printf", "say", "puts", "console", "stdout", "stderr", "STDOUT",
    "STDERR", "echo",
];
#[rustfmt::skip]
const SENDING: &[&str] = &[
    "post", "put", "patch", "urlopen", "fetch", "send", "sendall", "sendmail", "request",
    "upload_file", "put_object",
];

/// An expression is followed this far, which keeps the work in step with the code's length.
const MAX_TOKENS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Perl,
    Awk,
}

pub enum Operation {
    Uses(Use, String),
    Enters(String),
    Shell(String),
    Starts(Vec<String>),
    /// A function does what this command would, but takes none of its options.
    ActsLike(Vec<String>, Advice),
    /// The code prints or sends something that it has worked out.
    Exposes(Exposure),
}

pub fn operations(
    language: Language,
    code: &str,
    arguments: &[String],
    state: &State,
    cwd: &Path,
    world: &World,
) -> Vec<Operation> {
    let _tokens = world.budget.lease(code.len() * 2 * size_of::<Token>());
    if world.has_ended() {
        return Vec::new();
    }
    let tokens = lexer::tokens(language, code);
    let mut state = state.clone();
    state.env.cwd = cwd.to_owned();
    state.env.options.insert("globstar".into());
    // pathlib's globs see hidden files.
    state
        .env
        .options
        .extend(code.contains("pathlib").then(|| "dotglob".into()));
    let tests_ending =
        |at: usize| matches!(tokens[at].name(), Some("endswith" | "endsWith" | "suffix"));
    let endings = (0..tokens.len())
        .filter(|at| tests_ending(*at))
        .flat_map(|at| {
            let test = tokens[at..]
                .iter()
                .take(20)
                .take_while(|token| !matches!(token, Token::Mark(':' | ')' | ';')));
            test.filter_map(|token| {
                if let Token::Text(ending) = token {
                    Some(ending.clone())
                } else {
                    None
                }
            })
        });
    let evaluator = Evaluator {
        language,
        names: Default::default(),
        arguments,
        state,
        world,
        endings: endings.collect(),
    };
    let mut reader = CodeReader {
        tokens: &tokens,
        evaluator,
        operations: Vec::new(),
    };
    // A comprehension uses its variable before it binds it, so names are bound once beforehand.
    for notes_operations in [false, true] {
        for at in (0..tokens.len()).take_while(|_| !world.has_ended()) {
            reader.bind(at);
            if notes_operations {
                reader.note(at);
            }
        }
    }
    let exposure = (0..tokens.len()).map(|at| exposure(&tokens[at..])).max();
    reader.operations.extend(exposure.map(Operation::Exposes));
    reader.operations
}

/// What the code that starts here does with a value. Fixed text, as in `print("done")`, holds none.
fn exposure(code: &[Token]) -> Exposure {
    use Token::{Mark, Name, Text};
    let [Name(name), rest @ ..] = code else {
        return Exposure::None;
    };
    match rest {
        [Mark('('), Text(_), Mark(')'), ..]
        | [Mark('.'), Name(_), Mark('('), Text(_), Mark(')'), ..] => Exposure::None,
        _ if PRINTING.contains(&name.as_str()) => Exposure::Prints,
        [Mark('('), ..] if SENDING.contains(&name.as_str()) => Exposure::Copies,
        _ => Exposure::None,
    }
}

struct CodeReader<'r> {
    tokens: &'r [Token],
    evaluator: Evaluator<'r>,
    operations: Vec<Operation>,
}

impl<'r> CodeReader<'r> {
    fn from(&self, at: usize) -> &'r [Token] {
        &self.tokens[at.min(self.tokens.len())..(at + MAX_TOKENS).min(self.tokens.len())]
    }

    fn eval(&self, tokens: &[Token]) -> Values {
        self.evaluator.eval(tokens, 0)
    }

    /// The expression that ends just before the `.` at `dot`.
    fn owner(&self, dot: usize) -> &'r [Token] {
        let (mut start, mut depth) = (dot, 0_usize);
        while start > dot.saturating_sub(MAX_TOKENS) {
            let follows_name = matches!(self.tokens[start], Token::Name(_));
            match self.tokens[start - 1] {
                Token::Mark(')' | ']') if depth > 0 || !follows_name => depth += 1,
                Token::Mark('(' | '[') if depth > 0 => depth -= 1,
                Token::Mark('.') => {}
                Token::Mark(_) if depth == 0 => break,
                Token::Name(ref name)
                    if depth == 0
                        && (follows_name
                            || ["in", "if", "and", "or", "not", "return", "of", "await"]
                                .contains(&name.as_str())) =>
                {
                    break;
                }
                _ => {}
            }
            start -= 1;
        }
        &self.tokens[start..dot]
    }

    fn bind(&mut self, at: usize) {
        use Token::{Mark, Name};
        let is_statement = at == 0 || !matches!(self.tokens[at - 1], Mark('(' | ',' | '.'));
        let (name, values) = match self.from(at) {
            [Name(name), Mark('='), rest @ ..]
                if is_statement && !matches!(rest.first(), Some(Mark('=' | '>' | '~'))) =>
            {
                (name, self.eval(rest))
            }
            // `for folder, _, files in os.walk(top)`
            [
                Name(folder),
                Mark(','),
                Name(_),
                Mark(','),
                Name(files),
                Name(keyword),
                walk @ ..,
            ] if keyword == "in" => {
                let top = walk
                    .iter()
                    .position(|token| *token == Mark('('))
                    .map_or_else(unknown, |open| self.eval(&walk[open + 1..]));
                self.evaluator.names.insert(folder.clone(), top);
                (files, self.eval(walk))
            }
            [Name(name), Name(keyword), rest @ ..]
                if keyword == "of" || (keyword == "in" && self.follows(at, &["for"])) =>
            {
                (name, self.eval(rest))
            }
            [Name(name), rest @ ..]
                if name.starts_with('$')
                    && rest.first() == Some(&Mark('('))
                    && self.follows(at, &["for", "foreach"]) =>
            {
                (name, self.eval(rest))
            }
            [Mark('.'), Name(method), Mark('('), rest @ ..]
                if ["forEach", "map"].contains(&method.as_str()) =>
            {
                let Some(Name(name)) = rest.iter().find(|token| {
                    token
                        .name()
                        .is_some_and(|name| !["async", "function"].contains(&name))
                }) else {
                    return;
                };
                (name, self.eval(self.owner(at)))
            }
            [Name(keyword), rest @ ..]
                if ["for", "foreach"].contains(&keyword.as_str())
                    && self.evaluator.language == Language::Perl =>
            {
                self.evaluator.names.insert("$_".into(), self.eval(rest));
                return;
            }
            _ => return,
        };
        self.evaluator.names.insert(name.clone(), values);
    }

    /// Whether one of these words comes shortly before.
    fn follows(&self, at: usize, words: &[&str]) -> bool {
        self.tokens[at.saturating_sub(3)..at]
            .iter()
            .any(|token| token.name().is_some_and(|name| words.contains(&name)))
    }

    fn uses(&mut self, how: Use, paths: &Values) {
        self.operations.extend(
            paths
                .iter()
                .filter(|path| *path != UNKNOWN)
                .map(|path| Operation::Uses(how, path.clone())),
        );
    }

    fn note(&mut self, at: usize) {
        let language = self.evaluator.language;
        match self.from(at) {
            [Token::Command(text), ..] => self.operations.extend(
                self.evaluator
                    .template(text, 0)
                    .into_iter()
                    .map(Operation::Shell),
            ),
            [Token::Mark(mark @ ('<' | '>' | '|')), target @ ..] if language == Language::Awk => {
                self.note_awk_redirection(at, *mark, target)
            }
            [Token::Name(name), rest @ ..] if rest.first() == Some(&Token::Mark('(')) => {
                calls::note_call(self, at, name, &items(rest))
            }
            [Token::Name(name), rest @ ..] if language == Language::Perl => {
                let ends = |token: &Token| {
                    *token == Token::Mark(';')
                        || token.name().is_some_and(|name| {
                            ["or", "and", "if", "unless", "for"].contains(&name)
                        })
                };
                calls::note_call(self, at, name, &split(rest, ",", ends));
            }
            _ => {}
        }
    }

    fn note_awk_redirection(&mut self, at: usize, mark: char, target: &[Token]) {
        let statement = self.tokens[at.saturating_sub(MAX_TOKENS)..at]
            .rsplit(|token| matches!(token, Token::Mark(';' | '{' | '}')))
            .next();
        let has = |words: &[&str]| {
            statement
                .into_iter()
                .flatten()
                .any(|token| token.name().is_some_and(|name| words.contains(&name)))
        };
        // Texts side by side are joined.
        let inner = target
            .iter()
            .skip_while(|token| **token == Token::Mark('('))
            .take_while(|token| !matches!(token, Token::Mark(_)));
        let text: String = inner
            .filter_map(|token| self.eval(std::slice::from_ref(token)).pop())
            .collect();
        match mark {
            '>' if has(&["print", "printf"]) => self.uses(Use::Write, &vec![text]),
            '<' if has(&["getline"]) => self.uses(Use::Read, &vec![text]),
            '|' if has(&["print", "printf"]) => self.operations.push(Operation::Shell(text)),
            '|' if target.first().and_then(Token::name) == Some("getline") => {
                self.operations
                    .extend(self.eval(self.owner(at)).into_iter().map(Operation::Shell));
            }
            _ => {}
        }
    }
}
