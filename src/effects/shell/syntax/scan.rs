//! Finds where a bracket closes, past quotes, comments and heredocs.

use super::Parsed;
use crate::model::MAX_NESTING;

pub fn too_deep() -> String {
    format!("it nests more than {MAX_NESTING} levels deep")
}

/// The position of the `closer` that ends what opened just before `at`, or the text's length if none does.
/// With a `closer` of 0 it only checks the nesting of the whole text.
pub fn closing(text: &[u8], mut at: usize, closer: u8, depth: usize) -> Parsed<usize> {
    if depth > MAX_NESTING {
        return Err(too_deep());
    }
    let is_code = matches!(closer, 0 | b')');
    let (mut heredocs, mut open_cases) = (Vec::new(), 0);
    let find =
        |from: usize, byte: u8| text[from..].iter().position(|b| *b == byte).map_or(text.len(), |found| from + found);
    while let Some(&byte) = text.get(at) {
        let rest = &text[at..];
        let starts_word = at == 0 || b" \t\n;&|(".contains(&text[at - 1]);
        match byte {
            b')' if open_cases > 0 => {}
            _ if byte == closer && closer != 0 => return Ok(at),
            b'\\' => at += 1,
            _ if matches!(closer, b'`' | b'\'') => {}
            b'$' if rest.starts_with(b"$(") => at = closing(text, at + 2, b')', depth + 1)?,
            b'$' if rest.starts_with(b"${") => at = closing(text, at + 2, b'}', depth + 1)?,
            b'`' => at = closing(text, at + 1, b'`', depth)?,
            _ if closer == b'"' => {}
            b'$' if rest.starts_with(b"$'") => at = closing(text, at + 2, b'\'', depth)?,
            b'\'' => at = find(at + 1, b'\''),
            b'"' => at = closing(text, at + 1, b'"', depth)?,
            _ if !is_code => {}
            b'(' => at = closing(text, at + 1, b')', depth + 1)?,
            b'#' if starts_word => at = find(at, b'\n') - 1,
            b'c' if starts_word && starts_case(&rest[..rest.len().min(200)], &text[..at]) => open_cases += 1,
            b'e' if starts_word && open_cases > 0 && rest.starts_with(b"esac") => open_cases -= 1,
            b'<' if rest.starts_with(b"<<<") => at += 2,
            b'<' if rest.starts_with(b"<<") => heredocs.push(delimiter(&rest[2..])),
            b'\n' => {
                for delimiter in heredocs.drain(..) {
                    at = heredoc_end(text, at, &delimiter);
                }
            }
            _ => {}
        }
        at += 1;
    }
    Ok(text.len())
}

/// A `case` pattern ends in a `)` that closes nothing.
fn starts_case(rest: &[u8], before: &[u8]) -> bool {
    let before = before.trim_ascii_end();
    let starts_command = before.last().is_none_or(|byte| b";&|({".contains(byte))
        || [&b"do"[..], b"then", b"else"].iter().any(|keyword| before.ends_with(keyword));
    let third_word = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).nth(2);
    rest.starts_with(b"case ") && (starts_command || third_word == Some(b"in"))
}

fn delimiter(after_operator: &[u8]) -> Vec<u8> {
    let word = after_operator.strip_prefix(b"-").unwrap_or(after_operator).trim_ascii_start();
    match word.split_first() {
        Some((quote @ (b'\'' | b'"'), rest)) => rest.iter().take_while(|byte| *byte != quote).copied().collect(),
        _ => word
            .iter()
            .take_while(|b| !b" \t\n;&|<>()".contains(b))
            .filter(|b| !b"\\'\"".contains(b))
            .copied()
            .collect(),
    }
}

/// The last byte of the delimiter's line, for a body that starts after `at`. With no such line, the `<<` was a shift.
fn heredoc_end(text: &[u8], at: usize, delimiter: &[u8]) -> usize {
    let mut start = at + 1;
    for line in text.get(start..).unwrap_or(&[]).split(|byte| *byte == b'\n') {
        let tabs = line.iter().take_while(|byte| **byte == b'\t').count();
        match line[tabs..].strip_prefix(delimiter) {
            Some([]) => return start + line.len(),
            Some([b')', ..]) => return start + tabs + delimiter.len() - 1,
            _ => start += line.len() + 1,
        }
    }
    if delimiter.first().is_some_and(u8::is_ascii_alphabetic) { text.len() } else { at }
}
