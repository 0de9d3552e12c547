//! `test`, `[` and `[[`. Testing for a file is not reading it, but the answer says which branch runs.

use super::exposure::untagged;
use super::pattern::Pattern;
use super::state::{ExitStatus, FAILED, State};
use super::stream::Io;
use super::syntax::Word;
use super::{Shell, UNKNOWN, expand, is_known};

/// Whether a test holds. Returns `None` where only running it would tell.
pub fn test(shell: &Shell, words: &[String], state: &State) -> Option<bool> {
    match words {
        [] => Some(false),
        [only] => unary(shell, "-n", only, state),
        [not, rest @ ..] if not == "!" && rest.len() <= 3 => {
            test(shell, rest, state).map(|holds| !holds)
        }
        [operator, operand] => unary(shell, operator, operand, state),
        [left, operator, right] => binary(left, operator, right),
        _ => None,
    }
}

pub fn extended_test<'a>(
    shell: &mut Shell<'a>,
    operator: &str,
    operands: &[Word],
    mut state: State,
    io: &Io<'a>,
) -> State {
    let status = state.status.clone();
    let left = operands
        .first()
        .map(|word| expand::one_text(shell, word, &mut state, io))
        .unwrap_or_default();
    let right = operands
        .get(1)
        .map(|word| expand::one_pattern(shell, word, &mut state, io));
    let holds = match (operator, right) {
        (_, None) => unary(shell, operator, &left, &state),
        ("=" | "==" | "!=", Some(right)) if is_known(&left) && is_known(&right) => {
            Some(Pattern::new(&right).matches(&left) == (operator != "!="))
        }
        (_, Some(right)) => binary(&left, operator, &right),
    };
    State { status, ..state }.with(ExitStatus::known(holds))
}

fn unary(shell: &Shell, operator: &str, operand: &str, state: &State) -> Option<bool> {
    if let "-n" | "-z" = operator {
        let is_empty = untagged(operand).replace(UNKNOWN, "").is_empty();
        return (is_known(operand) || !is_empty).then_some(is_empty == (operator == "-z"));
    }
    let path = Some(shell.overlay.locate(operand, &state.env.cwd))
        .filter(|path| shell.overlay.is_settled(path))?;
    match operator {
        "-e" | "-a" | "-r" => Some(path.exists()),
        "-f" => Some(path.is_file()),
        "-d" => Some(path.is_dir()),
        "-s" => Some(path.metadata().is_ok_and(|found| found.len() > 0)),
        "-L" | "-h" => Some(path.is_symlink()),
        _ => None,
    }
}

fn binary(left: &str, operator: &str, right: &str) -> Option<bool> {
    let (left, right) = if (left, right) == (FAILED, "0") {
        ("1", "0")
    } else {
        (left, right)
    };
    let order = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    match operator {
        _ if !is_known(left) || !is_known(right) => None,
        "=" | "==" => Some(left == right),
        "!=" => Some(left != right),
        "-eq" => Some(order()?.is_eq()),
        "-ne" => Some(order()?.is_ne()),
        "-lt" => Some(order()?.is_lt()),
        "-le" => Some(order()?.is_le()),
        "-gt" => Some(order()?.is_gt()),
        "-ge" => Some(order()?.is_ge()),
        _ => None,
    }
}
