//! From words to arguments: braces, substitutions, splitting and globs.

mod parameters;

use super::budget::{Budget, STRING_BYTES, weight};
use super::exposure::untagged;
use super::pattern::{self, escape, has_wildcard};
use super::state::{ExitStatus, State};
use super::stream::{Io, Stream};
use super::syntax::{Assignment, Node, Part, QUALIFIERS, Value, Word};
use super::{Shell, UNKNOWN};

/// A stretch of an expanded word.
#[derive(Clone)]
pub enum Piece {
    /// Text that is neither split nor globbed.
    Quoted(String),
    /// Text that is only globbed.
    Bare(String),
    /// Text that is split, and then globbed.
    Expanded(String),
    /// The gap between two elements of a list.
    Gap,
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Quoted(text) | Self::Bare(text) | Self::Expanded(text) => text.len(),
            Self::Gap => 1,
        }
    }
}

pub fn arguments<'a>(
    shell: &mut Shell<'a>,
    words: &[Word],
    state: &mut State,
    io: &Io<'a>,
) -> Vec<String> {
    let (mut arguments, budget) = (Vec::new(), &shell.world.budget);
    for word in words {
        for parts in alternatives(shell, word) {
            let pieces = expand_parts(shell, parts, state, io);
            for field in split(pieces, &state.first("IFS"), budget) {
                let globbed = glob(shell, field, state);
                if !budget.spend(weight(&globbed)) {
                    return Vec::new();
                }
                arguments.extend(globbed);
            }
        }
    }
    arguments
}

/// A word where nothing is split or globbed, such as an assignment's value.
pub fn one_text<'a>(shell: &mut Shell<'a>, word: &Word, state: &mut State, io: &Io<'a>) -> String {
    join(&expand_parts(shell, word, state, io), str::to_owned)
}

/// A word as a pattern, with its quoted parts escaped.
pub fn one_pattern<'a>(
    shell: &mut Shell<'a>,
    word: &Word,
    state: &mut State,
    io: &Io<'a>,
) -> String {
    let text = join(&expand_parts(shell, word, state, io), escape);
    drop(shell.world.budget.lease(pattern::weight(&text)));
    if shell.world.budget.is_overdrawn() {
        String::new()
    } else {
        text
    }
}

pub fn assign<'a>(shell: &mut Shell<'a>, assignment: &Assignment, state: &mut State, io: &Io<'a>) {
    let old = assignment
        .appends
        .then(|| state.get(&assignment.name))
        .flatten();
    let old = old.as_deref().unwrap_or_default();
    let values = match &assignment.value {
        Value::Scalar(word) => vec![old.concat() + &one_text(shell, word, state, io)],
        Value::List(words) => {
            let without_key = |item: String| match item.split_once("]=") {
                Some((key, value)) if key.starts_with('[') => value.to_owned(),
                _ => item,
            };
            old.iter()
                .cloned()
                .chain(
                    arguments(shell, words, state, io)
                        .into_iter()
                        .map(without_key),
                )
                .collect()
        }
    };
    state.set(&assignment.name, values);
    if state.has_option("allexport") {
        state.export(&assignment.name, true);
    }
}

fn alternatives<'w>(shell: &Shell, word: &'w Word) -> Vec<Vec<&'w Part>> {
    let mut words = vec![Vec::new()];
    for part in word {
        let Part::Braces(choices) = part else {
            if !shell
                .world
                .budget
                .spend(2 * words.len() * size_of::<&Part>())
            {
                return Vec::new();
            }
            words.iter_mut().for_each(|word| word.push(part));
            continue;
        };
        let endings: Vec<_> = choices
            .iter()
            .flat_map(|choice| alternatives(shell, choice))
            .collect();
        let bytes = |words: &[Vec<&Part>]| {
            words
                .iter()
                .map(|word| size_of_val(&word[..]) + STRING_BYTES)
                .sum::<usize>()
        };
        let product = bytes(&words)
            .saturating_mul(endings.len())
            .saturating_add(bytes(&endings).saturating_mul(words.len()));
        if !shell.world.budget.spend(product) {
            return Vec::new();
        }
        words = words
            .iter()
            .flat_map(|start| endings.iter().map(move |end| [&start[..], end].concat()))
            .collect();
    }
    words
}

fn expand_parts<'a, 'w>(
    shell: &mut Shell<'a>,
    parts: impl IntoIterator<Item = &'w Part>,
    state: &mut State,
    io: &Io<'a>,
) -> Vec<Piece> {
    let (mut pieces, mut length) = (Vec::new(), 0);
    for part in parts {
        let start = pieces.len();
        match part {
            Part::Bare(text) => pieces.push(Piece::Bare(text.clone())),
            Part::Quoted(text) => pieces.push(Piece::Quoted(text.clone())),
            Part::Tilde(user) => pieces.push(Piece::Quoted(match user.as_str() {
                "+" => state.first("PWD"),
                "-" => state.first("OLDPWD"),
                user if user.is_empty() || state.first("USER") == user => state.first("HOME"),
                user => format!("/home/{user}"),
            })),
            // Where braces are not expanded, they are text.
            Part::Braces(choices) => {
                for (index, choice) in choices.iter().enumerate() {
                    pieces.push(Piece::Quoted(if index == 0 { "{" } else { "," }.into()));
                    pieces.extend(expand_parts(shell, choice, state, io));
                }
                pieces.push(Piece::Quoted("}".into()));
            }
            Part::Variable { variable, quoted } => {
                pieces.extend(parameters::expand(shell, variable, *quoted, state, io))
            }
            Part::Output { command, quoted } => {
                let (output, status) = capture(shell, command, state, io);
                // An assignment alone has the status of its last substitution.
                state.status = status;
                let text = output.text(shell.world).trim_end_matches('\n').to_owned();
                pieces.push(if *quoted {
                    Piece::Quoted(text)
                } else {
                    Piece::Expanded(text)
                });
            }
            Part::Process(command) => {
                let (output, _) = capture(shell, command, state, io);
                pieces.push(Piece::Quoted(shell.overlay.pipe(output)));
            }
            Part::Arithmetic(inner) => {
                arithmetic(shell, inner, state, io);
                pieces.push(Piece::Quoted(UNKNOWN.into()));
            }
            Part::Declaration(assignment) => {
                assign(shell, assignment, state, io);
                pieces.push(Piece::Quoted(format!("{}=", assignment.name)));
            }
        }
        let added: usize = pieces[start..].iter().map(Piece::len).sum();
        length += added;
        let budget = &shell.world.budget;
        if !budget.has_room_for(length)
            || !budget.spend(added + (pieces.len() - start) * STRING_BYTES)
        {
            return Vec::new();
        }
    }
    pieces
}

/// Sums are not worked out, so whatever one may set becomes unknown.
pub fn arithmetic<'a>(shell: &mut Shell<'a>, expression: &Word, state: &mut State, io: &Io<'a>) {
    let text = one_text(shell, expression, state, io);
    if text.contains(['=', '+', '-']) {
        let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        names
            .filter(|name| name.starts_with(char::is_alphabetic))
            .for_each(|name| state.set(name, vec![UNKNOWN.into()]));
    }
}

fn capture<'a>(
    shell: &mut Shell<'a>,
    command: &Node,
    state: &State,
    io: &Io<'a>,
) -> (Stream<'a>, ExitStatus) {
    let mut inner = Io::reading(io.input.clone());
    let mut subshell = state.clone();
    subshell.env.options.remove("errexit");
    let status = ExitStatus::of_all(shell.run(command, subshell, &mut inner));
    (inner.output, status)
}

fn glob(shell: &mut Shell, mut field: Vec<Piece>, state: &State) -> Vec<String> {
    let mut qualifiers = String::new();
    if let Some(Piece::Bare(last)) = field.last_mut()
        && let Some(at) = last.find(QUALIFIERS)
    {
        qualifiers = last.split_off(at);
    }
    let field = &field;
    let text = join(field, str::to_owned);
    let may_glob =
        |piece: &Piece| matches!(piece, Piece::Bare(text) if text.contains(['*', '?', '[', '(']));
    let pattern = field
        .iter()
        .any(may_glob)
        .then(|| untagged(&join(field, escape)))
        .filter(|pattern| has_wildcard(pattern));
    let Some(pattern) = pattern.filter(|_| !state.has_option("noglob")) else {
        return vec![text];
    };
    let mut names = pattern::expand_in_either_shell(&pattern, &qualifiers, state, shell.world);
    if pattern
        .rsplit('/')
        .next()
        .is_some_and(|last| last.starts_with('*'))
    {
        shell.world.note_found(&names);
    }
    names.extend(shell.overlay.new_names(&pattern, state));
    if names.is_empty() && !state.has_option("nullglob") {
        shell.overlay.note_unmatched(&text, state);
        names.push(text);
    }
    if let Some("*" | "**") = pattern.trim_end_matches('/').rsplit('/').next() {
        shell.overlay.note_star(&names);
    }
    names
}

fn join(pieces: &[Piece], quoted: fn(&str) -> String) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Quoted(text) => quoted(text),
        Piece::Bare(text) | Piece::Expanded(text) => text.clone(),
        Piece::Gap => " ".to_owned(),
    };
    pieces.iter().map(text).collect()
}

fn split(pieces: Vec<Piece>, separators: &str, budget: &Budget) -> Vec<Vec<Piece>> {
    let mut fields = vec![Vec::new()];
    for piece in pieces {
        let stretches = match piece {
            Piece::Gap => vec![None, None],
            Piece::Expanded(text) => {
                let stretch =
                    |stretch: &str| (!stretch.is_empty()).then(|| Piece::Bare(stretch.to_owned()));
                let stretches = text.split(|c| c != '\0' && separators.contains(c));
                stretches
                    .take_while(|_| budget.spend(3 * STRING_BYTES))
                    .map(stretch)
                    .collect()
            }
            whole => vec![Some(whole)],
        };
        for (index, stretch) in stretches.into_iter().enumerate() {
            match fields.last_mut() {
                Some(field) if index == 0 => field.extend(stretch),
                _ => fields.push(stretch.into_iter().collect()),
            }
        }
    }
    fields.retain(|field| !field.is_empty());
    fields
}
