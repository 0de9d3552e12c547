//! `$name` and `${name…}`.

use super::{Piece, expand_parts, one_pattern, one_text};
use crate::Unset;
use crate::shell::budget::Budget;
use crate::shell::pattern::Pattern;
use crate::shell::state::State;
use crate::shell::stream::Io;
use crate::shell::syntax::Variable;
use crate::shell::{Shell, UNKNOWN, is_known};

/// Pattern operators try every stretch of a value. Longer values are no file names.
const MAX_EDITED_BYTES: usize = 400;

pub fn expand<'a>(
    shell: &mut Shell<'a>,
    variable: &Variable,
    quoted: bool,
    state: &mut State,
    io: &Io<'a>,
) -> Vec<Piece> {
    let index = variable
        .index
        .as_ref()
        .map(|index| one_text(shell, index, state, io));
    let name = if variable.prefix == Some('!') && index.is_none() {
        state.first(&variable.name)
    } else {
        variable.name.clone()
    };
    let selector = index
        .as_deref()
        .unwrap_or(if matches!(name.as_str(), "@" | "*") {
            &name
        } else {
            "0"
        });
    let budget = &shell.world.budget;
    // A count needs no copy, so a loop may ask for it in every round.
    if let (Some('#'), "@" | "*", "") = (variable.prefix, selector, variable.operator)
        && let Some(values) = state
            .get(&name)
            .filter(|values| values.iter().all(|value| is_known(value)))
    {
        return vec![if quoted {
            Piece::Quoted
        } else {
            Piece::Expanded
        }(values.len().to_string())];
    }
    let values = state
        .get(&name)
        .map(|values| match selector.parse::<isize>() {
            Ok(position) => budget.collect(values.get(from_start(position, values.len()))),
            // An index that is not known may be any of them.
            Err(_) => budget.collect(values.iter()),
        });
    let operator = variable.operator;
    let stops_if_unset = operator.ends_with('?') || state.has_option("nounset");
    let is_empty =
        shell.world.context.unset == Unset::Empty && !stops_if_unset && !is_shells_own(&name);
    let values = values.or_else(|| is_empty.then(Vec::new));
    let is_unset = values.as_ref().is_none_or(|values| {
        values.is_empty() || (operator.starts_with(':') && values.concat().is_empty())
    });
    let values = match (operator.trim_start_matches(':'), variable.operands.first()) {
        (kind @ ("-" | "=" | "+"), Some(word)) if is_unset != (kind == "+") || values.is_none() => {
            if kind == "=" {
                let default = one_text(shell, word, state, io);
                state.set(&name, vec![default.clone()]);
                vec![default]
            } else {
                let requote = |piece| match piece {
                    Piece::Bare(text) | Piece::Expanded(text) if quoted => Piece::Quoted(text),
                    Piece::Bare(text) => Piece::Expanded(text),
                    other => other,
                };
                let nothing = quoted.then(|| Piece::Quoted(String::new()));
                return expand_parts(shell, word, state, io)
                    .into_iter()
                    .map(requote)
                    .chain(nothing)
                    .collect();
            }
        }
        ("+", _) => Vec::new(),
        _ => apply_operator(
            shell,
            variable,
            values.unwrap_or_else(|| vec![UNKNOWN.into()]),
            selector,
            state,
            io,
        ),
    };
    let values = match (variable.prefix, selector) {
        (Some('#'), "@" | "*") if is_known(&values.concat()) => vec![values.len().to_string()],
        (Some('#'), _) => vec![UNKNOWN.into()],
        (Some('!'), "@" | "*") => (0..values.len())
            .map(|position| position.to_string())
            .collect(),
        (_, "*") if quoted => vec![values.join(" ")],
        (_, selector) if values.is_empty() && selector != "@" => vec![String::new()],
        _ => values,
    };
    let piece = if quoted {
        Piece::Quoted
    } else {
        Piece::Expanded
    };
    values
        .into_iter()
        .flat_map(|value| [Piece::Gap, piece(value)])
        .skip(1)
        .collect()
}

fn apply_operator<'a>(
    shell: &mut Shell<'a>,
    variable: &Variable,
    values: Vec<String>,
    selector: &str,
    state: &mut State,
    io: &Io<'a>,
) -> Vec<String> {
    let operator = variable.operator;
    let Some(first) = variable
        .operands
        .first()
        .filter(|_| !matches!(operator, "" | "-" | ":-" | "=" | ":=" | "@"))
    else {
        return values;
    };
    let first = one_pattern(shell, first, state, io);
    let second = variable
        .operands
        .get(1)
        .map(|word| one_text(shell, word, state, io));
    if operator == ":" && matches!(selector, "@" | "*") {
        let is_arguments = variable.index.is_none();
        let list: Vec<String> = is_arguments
            .then(|| state.first("0"))
            .into_iter()
            .chain(values)
            .collect();
        return slice(&list, &first, second.as_deref())
            .unwrap_or(&list)
            .to_vec();
    }
    let (pattern, budget) = (Pattern::new(&first), &shell.world.budget);
    let edit = |value: String| match operator {
        "?" | ":?" => value,
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        ":" => slice(
            &value.chars().collect::<Vec<_>>(),
            &first,
            second.as_deref(),
        )
        .map_or(UNKNOWN.into(), String::from_iter),
        _ if value.len() > MAX_EDITED_BYTES || operator.starts_with(['^', ',']) => UNKNOWN.into(),
        _ => replace(
            &value,
            operator,
            &pattern,
            second.as_deref().unwrap_or(""),
            budget,
        ),
    };
    values
        .into_iter()
        .take_while(|_| !shell.world.has_ended())
        .map(edit)
        .collect()
}

/// Whether the shell sets this variable itself, without exporting it.
fn is_shells_own(name: &str) -> bool {
    let own = [
        "0", "_", "OLDPWD", "RANDOM", "SRANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID",
        "HOSTNAME", "OSTYPE",
    ];
    own.contains(&name)
        || ["BASH", "ZSH", "EPOCH"]
            .iter()
            .any(|start| name.starts_with(start))
}

fn from_start(position: isize, length: usize) -> usize {
    usize::try_from(position).unwrap_or_else(|_| length.saturating_add_signed(position))
}

fn slice<'v, T>(items: &'v [T], offset: &str, length: Option<&str>) -> Option<&'v [T]> {
    let rest = items
        .get(from_start(offset.trim().parse().ok()?, items.len())..)
        .unwrap_or(&[]);
    let Some(length) = length else {
        return Some(rest);
    };
    Some(&rest[..from_start(length.trim().parse().ok()?, rest.len()).min(rest.len())])
}

/// Applies one of the operators `#`, `##`, `%`, `%%`, `/`, `//`, `/#` and `/%` to a value.
fn replace(value: &str, operator: &str, pattern: &Pattern, with: &str, budget: &Budget) -> String {
    let cuts = || value.char_indices().map(|(at, _)| at).chain([value.len()]);
    let mut prefixes = cuts().filter(|end| pattern.matches(&value[..*end]));
    let mut suffixes = cuts().filter(|start| pattern.matches(&value[*start..]));
    let found = match operator {
        "#" => prefixes.next().map(|end| (0, end)),
        "##" | "/#" => prefixes.next_back().map(|end| (0, end)),
        "%" => suffixes.next_back().map(|start| (start, value.len())),
        "%%" | "/%" => suffixes.next().map(|start| (start, value.len())),
        _ => cuts().find_map(|start| {
            Some((
                start,
                cuts().rfind(|end| *end > start && pattern.matches(&value[start..*end]))?,
            ))
        }),
    };
    let Some((start, end)) = found.filter(|_| budget.admits(with.len())) else {
        return value.to_owned();
    };
    let rest = if operator == "//" {
        replace(&value[end..], operator, pattern, with, budget)
    } else {
        value[end..].to_owned()
    };
    if !budget.has_room_for(with.len() + rest.len()) {
        return String::new();
    }
    format!("{}{with}{rest}", &value[..start])
}
