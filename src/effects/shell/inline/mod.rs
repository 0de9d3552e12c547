//! The paths that inline Python, JavaScript, Perl or awk opens, writes or removes.
//!
//! It finds calls of known functions, and works out their arguments from literals and simple variables.

mod lexer;
mod values;

use std::path::Path;

use self::lexer::Token;
use self::values::{Evaluator, Values, items, split, unknown};
use super::files::Use;
use super::state::State;
use super::{UNKNOWN, World};
use crate::effects::among;

/// An expression is followed this far, which keeps the work in step with the code's length.
const MOST_TOKENS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Perl,
    Awk,
}

pub enum Deed {
    Uses(Use, String),
    Enters(String),
    Shell(String),
    Starts(Vec<String>),
}

/// Functions, and what they do with their first argument. A method's owner counts as that.
const FUNCTIONS: &[(&str, Use)] = &[
    ("read_text read_bytes readFile readFileSync createReadStream read_csv read_json loadtxt dotenv_values", Use::Read),
    ("load_dotenv loadEnvFile read_file slurp readlines FileInput input require", Use::Read),
    ("write_text write_bytes writeFile writeFileSync appendFile appendFileSync createWriteStream to_csv", Use::Write),
    ("truncate truncateSync write_file set_key", Use::Write),
    ("touch chmod chmodSync chown chownSync utime utimesSync rmdir", Use::Change),
    ("mkdir makedirs mkdirSync make_path", Use::Make),
    ("remove unlink unlinkSync", Use::Unlink),
    ("rmtree rm rmSync rmdirSync remove_tree rm_rf", Use::Remove),
];
/// Functions that do what this command does with their first two paths.
const LIKE_COMMANDS: &[(&str, &str)] = &[
    ("copy copy2 copyfile copyFile copyFileSync cp", "cp"),
    ("copytree cpSync", "cp -rT"),
    ("move rename renames renameSync replace mv", "mv"),
    ("symlink symlinkSync", "ln -s"),
];
const SHELLS: &str = "system popen run call check_call check_output Popen getoutput exec execSync";
const SPAWNERS: &str = "spawn spawnSync execFile execFileSync";

pub fn deeds(
    language: Language,
    code: &str,
    arguments: &[String],
    state: &State,
    cwd: &Path,
    world: &World,
) -> Vec<Deed> {
    let tokens = lexer::tokens(language, code);
    let mut state = state.clone();
    state.env.cwd = cwd.to_owned();
    state.env.options.insert("globstar".into());
    // pathlib's globs see hidden files.
    state.env.options.extend(code.contains("pathlib").then(|| "dotglob".into()));
    let tests_ending = |at: usize| matches!(tokens[at].name(), Some("endswith" | "endsWith" | "suffix"));
    let endings = (0..tokens.len()).filter(|at| tests_ending(*at)).flat_map(|at| {
        let test = tokens[at..].iter().take(20).take_while(|token| !matches!(token, Token::Mark(':' | ')' | ';')));
        test.filter_map(|token| if let Token::Text(ending) = token { Some(ending.clone()) } else { None })
    });
    let evaluator =
        Evaluator { language, names: Default::default(), arguments, state, world, endings: endings.collect() };
    let mut reader = Reader { tokens: &tokens, evaluator, deeds: Vec::new() };
    // A comprehension uses its variable before it binds it, so names are bound once beforehand.
    for notes_deeds in [false, true] {
        for at in (0..tokens.len()).take_while(|_| !world.has_ended()) {
            reader.bind(at);
            if notes_deeds {
                reader.note(at);
            }
        }
    }
    reader.deeds
}

struct Reader<'r> {
    tokens: &'r [Token],
    evaluator: Evaluator<'r>,
    deeds: Vec<Deed>,
}

impl<'r> Reader<'r> {
    fn from(&self, at: usize) -> &'r [Token] {
        &self.tokens[at.min(self.tokens.len())..(at + MOST_TOKENS).min(self.tokens.len())]
    }

    fn eval(&self, tokens: &[Token]) -> Values {
        self.evaluator.eval(tokens, 0)
    }

    /// The expression that ends just before the `.` at `dot`.
    fn owner(&self, dot: usize) -> &'r [Token] {
        let (mut start, mut depth) = (dot, 0_usize);
        while start > dot.saturating_sub(MOST_TOKENS) {
            let follows_name = matches!(self.tokens[start], Token::Name(_));
            match self.tokens[start - 1] {
                Token::Mark(')' | ']') if depth > 0 || !follows_name => depth += 1,
                Token::Mark('(' | '[') if depth > 0 => depth -= 1,
                Token::Mark('.') => {}
                Token::Mark(_) if depth == 0 => break,
                Token::Name(ref name)
                    if depth == 0 && (follows_name || among("in if and or not return of await", name)) =>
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
            [Name(folder), Mark(','), Name(_), Mark(','), Name(files), Name(keyword), walk @ ..] if keyword == "in" => {
                let top = walk
                    .iter()
                    .position(|token| *token == Mark('('))
                    .map_or_else(unknown, |open| self.eval(&walk[open + 1..]));
                self.evaluator.names.insert(folder.clone(), top);
                (files, self.eval(walk))
            }
            [Name(name), Name(keyword), rest @ ..]
                if keyword == "of" || (keyword == "in" && self.follows(at, "for")) =>
            {
                (name, self.eval(rest))
            }
            [Name(name), rest @ ..]
                if name.starts_with('$') && rest.first() == Some(&Mark('(')) && self.follows(at, "for foreach") =>
            {
                (name, self.eval(rest))
            }
            [Mark('.'), Name(method), Mark('('), rest @ ..] if among("forEach map", method) => {
                let Some(Name(name)) =
                    rest.iter().find(|token| token.name().is_some_and(|name| !among("async function", name)))
                else {
                    return;
                };
                (name, self.eval(self.owner(at)))
            }
            [Name(keyword), rest @ ..]
                if among("for foreach", keyword) && self.evaluator.language == Language::Perl =>
            {
                self.evaluator.names.insert("$_".into(), self.eval(rest));
                return;
            }
            _ => return,
        };
        self.evaluator.names.insert(name.clone(), values);
    }

    /// Whether one of these words comes shortly before.
    fn follows(&self, at: usize, words: &str) -> bool {
        self.tokens[at.saturating_sub(3)..at].iter().any(|token| token.name().is_some_and(|name| among(words, name)))
    }

    fn uses(&mut self, how: Use, paths: &Values) {
        self.deeds.extend(paths.iter().filter(|path| *path != UNKNOWN).map(|path| Deed::Uses(how, path.clone())));
    }

    fn note(&mut self, at: usize) {
        let language = self.evaluator.language;
        match self.from(at) {
            [Token::Command(text), ..] => {
                self.deeds.extend(self.evaluator.template(text, 0).into_iter().map(Deed::Shell))
            }
            [Token::Mark(mark @ ('<' | '>' | '|')), target @ ..] if language == Language::Awk => {
                self.note_awk_redirection(at, *mark, target)
            }
            [Token::Name(name), rest @ ..] if rest.first() == Some(&Token::Mark('(')) => {
                self.note_call(at, name, &items(rest))
            }
            [Token::Name(name), rest @ ..] if language == Language::Perl => {
                let ends = |token: &Token| {
                    *token == Token::Mark(';') || token.name().is_some_and(|name| among("or and if unless for", name))
                };
                self.note_call(at, name, &split(rest, ",", ends));
            }
            _ => {}
        }
    }

    fn note_awk_redirection(&mut self, at: usize, mark: char, target: &[Token]) {
        let statement = self.tokens[at.saturating_sub(MOST_TOKENS)..at]
            .rsplit(|token| matches!(token, Token::Mark(';' | '{' | '}')))
            .next();
        let has = |words: &str| {
            statement.into_iter().flatten().any(|token| token.name().is_some_and(|name| among(words, name)))
        };
        // Texts side by side are joined.
        let inner = target
            .iter()
            .skip_while(|token| **token == Token::Mark('('))
            .take_while(|token| !matches!(token, Token::Mark(_)));
        let text: String = inner.filter_map(|token| self.eval(std::slice::from_ref(token)).pop()).collect();
        match mark {
            '>' if has("print printf") => self.uses(Use::Write, &vec![text]),
            '<' if has("getline") => self.uses(Use::Read, &vec![text]),
            '|' if has("print printf") => self.deeds.push(Deed::Shell(text)),
            '|' if target.first().and_then(Token::name) == Some("getline") => {
                self.deeds.extend(self.eval(self.owner(at)).into_iter().map(Deed::Shell));
            }
            _ => {}
        }
    }

    fn note_call(&mut self, at: usize, name: &str, given: &[&[Token]]) {
        let function = FUNCTIONS.iter().find(|(names, _)| among(names, name));
        let like = LIKE_COMMANDS.iter().find(|(names, _)| among(names, name));
        if function.is_none()
            && like.is_none()
            && ![SHELLS, SPAWNERS, "open openSync sysopen chdir config read"].iter().any(|list| among(list, name))
        {
            return;
        }
        let owner = if at > 0 && self.tokens[at - 1] == Token::Mark('.') { self.owner(at - 1) } else { &[] };
        let module = owner.last().and_then(Token::name).unwrap_or("");
        let value = |item: &&[Token]| self.eval(if item.get(1) == Some(&Token::Mark('=')) { &item[2..] } else { item });
        let mut arguments: Vec<Values> = given.iter().map(value).collect();
        let own = Some(self.eval(owner)).filter(|own| *own != unknown() && self.evaluator.language == Language::Python);
        let is_method = own.is_some();
        arguments.splice(..0, own);
        let first = arguments.first().cloned().unwrap_or_default();
        match name {
            "open" | "openSync" | "sysopen" => self.note_open(given, &arguments),
            "chdir" => {
                self.evaluator.state.env.cwd.extend(first.first());
                self.deeds.extend(first.into_iter().take(1).map(Deed::Enters));
            }
            // dotenv reads `.env` unless it is told another file.
            "load_dotenv" | "dotenv_values" | "loadEnvFile" if given.is_empty() => {
                self.uses(Use::Read, &vec![".env".into()])
            }
            "config" if module == "dotenv" || owner.contains(&Token::Text("dotenv".into())) => {
                let option = given
                    .concat()
                    .split(|token| token.name() == Some("path"))
                    .nth(1)
                    .map(|rest| self.eval(rest.get(1..).unwrap_or(&[])));
                self.uses(Use::Read, &option.unwrap_or_else(|| vec![".env".into()]));
            }
            // A config parser's `read`, and Ruby's `File.read`.
            "read" if !is_method => self.uses(Use::Maybe, &first),
            "config" | "read" => {}
            // These are also methods of lists and strings.
            "remove" | "replace" | "copy" | "input" | "exec" | "call" | "run"
                if !among("os shutil fileinput subprocess sp child_process cp", module)
                    && self.evaluator.language != Language::Perl
                    && !(name == "replace" && is_method && given.len() == 1)
                    && !(owner.is_empty() && name != "input") => {}
            "require" => self.uses(Use::Read, &first.into_iter().filter(|path| path.starts_with(['.', '/'])).collect()),
            _ if among(SPAWNERS, name) => {
                self.deeds.push(Deed::Starts(arguments.into_iter().take(2).flatten().collect()))
            }
            _ if among(SHELLS, name) => match given {
                [[Token::Mark('['), ..], ..] => self.deeds.push(Deed::Starts(first)),
                [_, _, ..] if self.evaluator.language == Language::Perl => {
                    self.deeds.push(Deed::Starts(arguments.concat()))
                }
                _ => self.deeds.extend(first.into_iter().map(Deed::Shell)),
            },
            _ => {
                // Perl's functions take a list of files.
                let paths = if self.evaluator.language == Language::Perl && among("unlink chmod utime", name) {
                    arguments.concat()
                } else {
                    first
                };
                function.into_iter().for_each(|(_, how)| self.uses(*how, &paths));
                for ((_, command), target) in like.into_iter().zip(arguments.get(1)) {
                    for (index, source) in paths.iter().enumerate() {
                        let target = target.get(index).or(target.first());
                        let excludes = given
                            .concat()
                            .split(|token| token.name() == Some("ignore_patterns"))
                            .nth(1)
                            .map(|rest| self.eval(rest));
                        let words = match excludes {
                            Some(patterns) => ["rsync".into(), "-rL".into(), format!("{source}/")]
                                .into_iter()
                                .chain(patterns.iter().map(|p| format!("--exclude={p}")))
                                .collect::<Vec<_>>(),
                            None => command.split(' ').chain(["--", source]).map(str::to_owned).collect(),
                        };
                        self.deeds.push(Deed::Starts(words.into_iter().chain(target.cloned()).collect()));
                    }
                }
            }
        }
    }

    fn note_open(&mut self, given: &[&[Token]], arguments: &[Values]) {
        let text = |index: usize| arguments.get(index).map(|values| values.concat()).unwrap_or_default();
        if self.evaluator.language == Language::Perl
            && !matches!(given.first(), Some([Token::Text(_) | Token::Template(_), ..]))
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
                .map(|path| path.trim_start_matches(['<', '>', '+', ' ', '|']).trim_end_matches('|').to_owned())
                .collect();
            return if mode.contains('|') {
                self.deeds.extend(paths.into_iter().map(Deed::Shell))
            } else {
                self.uses(how, &paths)
            };
        }
        let is_mode = |mode: &String| {
            mode.len() <= 4 && mode.split(':').next().is_some_and(|mode| mode.chars().all(|c| "rwaxbt+".contains(c)))
        };
        let mode = (1..arguments.len()).map(text).find(is_mode).unwrap_or_default();
        let has_write_flag =
            given.concat().iter().any(|token| matches!(token.name(), Some("O_WRONLY" | "O_RDWR" | "O_CREAT")));
        let how = match () {
            () if mode.contains('+') => Use::Edit,
            () if mode.contains(['w', 'a', 'x']) || has_write_flag => Use::Write,
            () => Use::Read,
        };
        self.uses(how, &arguments.first().cloned().unwrap_or_default());
    }
}
