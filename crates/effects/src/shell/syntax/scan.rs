//! Finds where a bracket closes, past quotes, comments and heredocs, and what a text would cost to parse.

use hookgate_core::MAX_NESTING;

use super::super::budget::Lease;
use super::zsh::{self, Respelling};
use super::{Depth, Parsed};

/// What the library takes for a word or an operator, for other punctuation, and for any byte.
const TOKEN_BYTES: usize = 1 << 10;
const MARK_BYTES: usize = 256;
const CHAR_BYTES: usize = 8;
/// Substitutions deeper than this are named as the cause of a refusal.
const USUAL_SUBSTITUTIONS: usize = 8;

pub fn too_deep() -> String {
    format!("it nests more than {MAX_NESTING} levels deep")
}

/// The position of the `closer` that ends what opened just before `at`, or the text's length if none does.
pub(super) fn closing(text: &[u8], at: usize, closer: u8, depth: Depth) -> Parsed<usize> {
    Scan::default().closing(text, at, closer, depth)
}

/// Checks the nesting of a text and pays for parsing it, as the library cannot be stopped once it has begun.
/// Also gives what must be spelt another way for it.
pub(super) fn pay_for(text: &[u8], depth: Depth) -> Parsed<(Lease, Vec<Respelling>)> {
    let mut scan = Scan {
        respells: true,
        ..Scan::default()
    };
    scan.closing(text, 0, 0, depth)?;
    scan.count(text.len() * CHAR_BYTES);
    // The library tries each way of pairing what is left open.
    if scan.unclosed > USUAL_SUBSTITUTIONS {
        return Err("it has substitutions that are never closed".into());
    }
    let tree = depth.budget.lease(scan.once);
    drop(depth.budget.lease(scan.again));
    if depth.budget.is_overdrawn() && scan.deepest > USUAL_SUBSTITUTIONS {
        return Err("its substitutions nest too deep".into());
    }
    depth.spend(0).map(|()| (tree, scan.respellings))
}

#[derive(Default)]
struct Scan {
    /// How many substitutions are open here.
    open: usize,
    /// The scan is inside `((…))`.
    in_sum: bool,
    /// The scan is inside `[[…]]`.
    in_test: bool,
    respells: bool,
    respellings: Vec<Respelling>,
    deepest: usize,
    unclosed: usize,
    /// The cost of reading everything once, and of reading substitutions again.
    once: usize,
    again: usize,
}

impl Scan {
    fn count(&mut self, bytes: usize) {
        self.once = self.once.saturating_add(bytes);
        self.count_again(bytes);
    }

    /// The library reads a substitution again for each pair of those around it, and is called once for each level.
    fn count_again(&mut self, bytes: usize) {
        let readings = (self.open + 1) * (self.open + 2) * (self.open + 3) / 6;
        self.again = self
            .again
            .saturating_add(bytes.saturating_mul(readings - 1));
    }

    /// Scans code from `at`, one substitution further in.
    fn inside(&mut self, text: &[u8], at: usize, closer: u8, depth: Depth) -> Parsed<usize> {
        self.open += 1;
        self.deepest = self.deepest.max(self.open);
        let end = self.closing(text, at, closer, depth.deeper())?;
        self.count_again(end.saturating_sub(at) * CHAR_BYTES);
        self.open -= 1;
        Ok(end)
    }

    fn substitution(&mut self, text: &[u8], at: usize, depth: Depth) -> Parsed<usize> {
        let end = self.inside(text, at, b')', depth)?;
        self.unclosed += usize::from(end == text.len());
        Ok(end)
    }

    fn backquotes(&mut self, text: &[u8], at: usize, depth: Depth) -> Parsed<usize> {
        let end = self.closing(text, at, b'`', depth)?;
        // What they hold is respelt when it is parsed by itself.
        let respells = std::mem::take(&mut self.respells);
        self.inside(&text[at..end], 0, 0, depth)?;
        self.respells = respells;
        Ok(end)
    }

    fn may_respell(&self) -> bool {
        self.respells && !self.in_sum && !self.in_test
    }

    /// A `closer` of 0 scans the whole text.
    fn closing(&mut self, text: &[u8], mut at: usize, closer: u8, depth: Depth) -> Parsed<usize> {
        if depth.levels > MAX_NESTING {
            return Err(too_deep());
        }
        let is_code = matches!(closer, 0 | b')');
        let (mut heredocs, mut open_cases) = (Vec::new(), 0);
        let find = |from: usize, byte: u8| {
            text[from..]
                .iter()
                .position(|b| *b == byte)
                .map_or(text.len(), |found| from + found)
        };
        while let Some(&byte) = text.get(at) {
            let rest = &text[at..];
            let starts_word = at == 0 || b" \t\n;&|(".contains(&text[at - 1]);
            self.count(match byte {
                _ if matches!(closer, b'`' | b'\'') => 0,
                b'$' => TOKEN_BYTES,
                b' ' | b'\t' => 0,
                _ if !is_code => 0,
                // These also take stack.
                b'!' => 4 * TOKEN_BYTES,
                _ if self.in_sum && byte.is_ascii_punctuation() => 3 * TOKEN_BYTES,
                b';' | b'&' | b'|' | b'<' | b'>' | b'\n' => TOKEN_BYTES,
                _ if starts_word => TOKEN_BYTES,
                _ => MARK_BYTES * usize::from(byte.is_ascii_punctuation()),
            });
            match byte {
                b')' if open_cases > 0 => {}
                _ if byte == closer && closer != 0 => return Ok(at),
                b'\\' => at += 1,
                _ if matches!(closer, b'`' | b'\'') => {}
                b'$' if rest.starts_with(b"$(") => at = self.substitution(text, at + 2, depth)?,
                b'$' if rest.starts_with(b"${") => {
                    at = self.closing(text, at + 2, b'}', depth.deeper())?
                }
                b'`' => at = self.backquotes(text, at + 1, depth)?,
                _ if closer == b'"' => {}
                b'$' if rest.starts_with(b"$'") => at = self.closing(text, at + 2, b'\'', depth)?,
                b'\'' => at = find(at + 1, b'\''),
                b'"' => at = self.closing(text, at + 1, b'"', depth)?,
                _ if !is_code => {}
                b'<' | b'>' if rest[1..].starts_with(b"(") => {
                    at = self.substitution(text, at + 2, depth)?
                }
                b'(' => {
                    let was_in_sum = self.in_sum;
                    self.in_sum |= text[..at].ends_with(b"(");
                    let open = at;
                    at = self.closing(text, at + 1, b')', depth.deeper())?;
                    self.in_sum = was_in_sum;
                    if self.may_respell() {
                        self.respellings.extend(zsh::group(text, open, at));
                    }
                }
                b'>' if self.may_respell() => {
                    let closing = |at, closer| closing(text, at, closer, depth.deeper()).ok();
                    if let Some(change) = zsh::clobber(text, at, closing) {
                        self.count(change.1.len() * TOKEN_BYTES);
                        depth.spend(change.1.len())?;
                        self.respellings.push(change);
                    }
                }
                b'[' if starts_word && rest.starts_with(b"[[ ") => self.in_test = true,
                b']' if rest.starts_with(b"]]") && starts_word => self.in_test = false,
                // The library looks through the rest of the word for each one.
                b'{' => depth.spend(
                    rest.iter()
                        .take_while(|byte| !byte.is_ascii_whitespace())
                        .count()
                        * CHAR_BYTES,
                )?,
                b'#' if starts_word => at = find(at, b'\n') - 1,
                b'c' if starts_word && starts_case(&rest[..rest.len().min(200)], &text[..at]) => {
                    open_cases += 1
                }
                b'e' if starts_word && open_cases > 0 && rest.starts_with(b"esac") => {
                    open_cases -= 1
                }
                b'<' if rest.starts_with(b"<<<") => at += 2,
                b'<' if rest.starts_with(b"<<") => heredocs.push(delimiter(&rest[2..])),
                b'\n' => {
                    for delimiter in heredocs.drain(..) {
                        let Some(end) = heredoc_end(text, at, &delimiter) else {
                            // The rest has been searched, and the library may find an end in it and take what follows for code.
                            // With no end, a `<<` before anything but a name was a shift.
                            let is_heredoc = delimiter.first().is_some_and(u8::is_ascii_alphabetic);
                            depth.spend(text.len() - at)?;
                            if is_heredoc {
                                self.count(
                                    text[at..]
                                        .iter()
                                        .filter(|byte| byte.is_ascii_punctuation())
                                        .count()
                                        * 2
                                        * TOKEN_BYTES,
                                );
                                return Ok(text.len());
                            }
                            continue;
                        };
                        at = end;
                    }
                }
                _ => {}
            }
            at += 1;
        }
        Ok(text.len())
    }
}

/// A `case` pattern ends in a `)` that closes nothing.
fn starts_case(rest: &[u8], before: &[u8]) -> bool {
    let before = before.trim_ascii_end();
    let starts_command = before.last().is_none_or(|byte| b";&|({".contains(byte))
        || [&b"do"[..], b"then", b"else"]
            .iter()
            .any(|keyword| before.ends_with(keyword));
    let third_word = rest
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
        .nth(2);
    rest.starts_with(b"case ") && (starts_command || third_word == Some(b"in"))
}

fn delimiter(after_operator: &[u8]) -> Vec<u8> {
    let word = after_operator
        .strip_prefix(b"-")
        .unwrap_or(after_operator)
        .trim_ascii_start();
    match word.split_first() {
        Some((quote @ (b'\'' | b'"'), rest)) => rest
            .iter()
            .take_while(|byte| *byte != quote)
            .copied()
            .collect(),
        _ => word
            .iter()
            .take_while(|b| !b" \t\n;&|<>()".contains(b))
            .filter(|b| !b"\\'\"".contains(b))
            .copied()
            .collect(),
    }
}

/// The last byte of the delimiter's line, for a body that starts after `at`.
fn heredoc_end(text: &[u8], at: usize, delimiter: &[u8]) -> Option<usize> {
    let mut start = at + 1;
    for line in text
        .get(start..)
        .unwrap_or(&[])
        .split(|byte| *byte == b'\n')
    {
        let tabs = line.iter().take_while(|byte| **byte == b'\t').count();
        match line[tabs..].strip_prefix(delimiter) {
            Some([]) => return Some(start + line.len()),
            Some([b')', ..]) => return Some(start + tabs + delimiter.len() - 1),
            _ => start += line.len() + 1,
        }
    }
    None
}
