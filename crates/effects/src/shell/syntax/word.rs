//! One word's text as parts.

use hookgate_core::MAX_NESTING;

use super::scan::{closing, too_deep};
use super::{Assignment, Depth, Node, Parsed, Part, Value, Variable, Word, script};
use crate::shell::UNKNOWN;

/// The longest operators come first, so that each is found before its prefix.
const OPERATORS: &[&str] = &[
    ":-", ":=", ":+", ":?", "##", "%%", "//", "/#", "/%", "^^", ",,", "-", "=", "+", "?", "#", "%",
    "/", "^", ",", ":", "@",
];

/// What a part of a word takes, with its text and the spare room in its list.
const PART_BYTES: usize = 3 * size_of::<Part>();

/// A range with more items than this stands as its ends and an unknown middle.
const MAX_IN_RANGE: u64 = 200;
/// A number is padded to at most this width, since no file name is longer.
const MAX_PADDING: usize = 256;

pub(super) fn word(text: &str, depth: Depth) -> Parsed<Word> {
    let mut parts = Vec::new();
    let mut rest = text;
    if let Some(after) = text.strip_prefix('~') {
        let (user, path) = after.split_at(after.find('/').unwrap_or(after.len()));
        if user
            .chars()
            .all(|c| c.is_alphanumeric() || "+-_.".contains(c))
        {
            parts.push(Part::Tilde(user.to_owned()));
            rest = path;
        }
    }
    read(rest, false, depth, &mut parts)?;
    if text.contains('{') {
        braces(parts, depth)
    } else {
        Ok(parts)
    }
}

/// Text in which only `$`, backquotes and `\` are special, such as a heredoc.
pub(super) fn double_quoted(text: &str, depth: Depth) -> Parsed<Word> {
    let mut parts = Vec::new();
    read(text, true, depth, &mut parts).map(|()| parts)
}

/// Returns `None` if the word is no assignment.
pub(super) fn assignment(text: &str, depth: Depth) -> Option<Parsed<Assignment>> {
    let (target, value) = text.split_once('=')?;
    let (target, appends) = target
        .strip_suffix('+')
        .map_or((target, false), |target| (target, true));
    let (name, index) = target.split_once('[').unwrap_or((target, ""));
    if name.is_empty()
        || name_length(name) != name.len()
        || name.starts_with(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    let list = |items: &str| match script(
        &format!(": {}", items.replace("\n", " \\\n ")),
        depth.deeper(),
    )? {
        Node::Sequence(mut nodes) if matches!(nodes.as_slice(), [Node::Simple { .. }]) => {
            match nodes.pop() {
                Some(Node::Simple { words, .. }) => Ok(words.into_iter().skip(1).collect()),
                _ => Ok(Vec::new()),
            }
        }
        _ => items
            .lines()
            .filter_map(|line| line.split('#').next())
            .flat_map(str::split_whitespace)
            .map(|item| word(item, depth))
            .collect(),
    };
    let value = match value
        .strip_prefix('(')
        .and_then(|items| items.strip_suffix(')'))
    {
        Some(items) => list(items).map(Value::List),
        // Which element is set is not followed: it joins the others.
        None if !index.is_empty() => word(value, depth).map(|value| Value::List(vec![value])),
        None => word(value, depth).map(Value::Scalar),
    };
    Some(value.map(|value| Assignment {
        name: name.to_owned(),
        appends: appends || !index.is_empty(),
        value,
    }))
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .unwrap_or(text.len())
}

/// The text inside what opened just before `start`, and the text after it.
fn enclosed<'t>(
    text: &'t str,
    start: usize,
    closer: u8,
    depth: Depth,
) -> Parsed<(&'t str, &'t str)> {
    let end = closing(text.as_bytes(), start, closer, depth)?;
    Ok((
        text.get(start..end).unwrap_or(""),
        text.get(end + 1..).unwrap_or(""),
    ))
}

fn push_text(parts: &mut Word, text: &str, quoted: bool) {
    match parts.last_mut() {
        Some(Part::Quoted(last)) if quoted => last.push_str(text),
        _ if quoted => parts.push(Part::Quoted(text.to_owned())),
        _ => parts.push(Part::Bare(text.to_owned())),
    }
}

/// Bare braces and commas become parts of their own, for [`braces`].
fn read(mut text: &str, quoted: bool, depth: Depth, parts: &mut Word) -> Parsed<()> {
    let specials = if quoted { "$`\\" } else { "$`\\'\"<>{,}" };
    while let Some(first) = text.chars().next() {
        let (after, count) = (&text[first.len_utf8()..], parts.len());
        text = match first {
            '\\' => {
                let (escaped, rest) =
                    after.split_at(after.chars().next().map_or(0, char::len_utf8));
                let stays = quoted && !"$`\"\\\n".contains(escaped);
                push_text(
                    parts,
                    if stays {
                        &text[..=escaped.len()]
                    } else {
                        escaped.trim_matches('\n')
                    },
                    true,
                );
                rest
            }
            '`' => {
                let (inner, rest) = enclosed(text, 1, b'`', depth)?;
                let inner = inner
                    .split("\\\\")
                    .map(|run| run.replace("\\`", "`").replace("\\$", "$"))
                    .collect::<Vec<_>>();
                parts.push(Part::Output {
                    command: script(&inner.join("\\"), depth.deeper())?,
                    quoted,
                });
                rest
            }
            '$' => dollar(text, quoted, depth, parts)?,
            '\'' if !quoted => {
                let (inner, rest) = after.split_once('\'').unwrap_or((after, ""));
                push_text(parts, inner, true);
                rest
            }
            '"' if !quoted => {
                let (inner, rest) = enclosed(text, 1, b'"', depth)?;
                if inner.is_empty() {
                    push_text(parts, "", true);
                }
                read(inner, true, depth, parts).map(|()| rest)?
            }
            '<' | '>' if !quoted && after.starts_with('(') => {
                let (inner, rest) = enclosed(text, 2, b')', depth)?;
                parts.push(Part::Process(script(inner, depth.deeper())?));
                rest
            }
            _ => {
                let length = text
                    .find(|c| specials.contains(c))
                    .unwrap_or(text.len())
                    .max(first.len_utf8());
                push_text(parts, &text[..length], quoted);
                &text[length..]
            }
        };
        depth.spend((parts.len() - count) * PART_BYTES)?;
    }
    Ok(())
}

/// Reads the expansion that starts `text`, and returns what follows it.
fn dollar<'a>(text: &'a str, quoted: bool, depth: Depth, parts: &mut Word) -> Parsed<&'a str> {
    let after = &text[1..];
    let (part, rest) = match after.chars().next() {
        Some('(') => {
            let (inner, rest) = enclosed(text, 2, b')', depth)?;
            let is_arithmetic =
                inner.starts_with('(') && enclosed(inner, 1, b')', depth)?.1.is_empty();
            match is_arithmetic {
                true => (
                    Part::Arithmetic(double_quoted(inner, depth.deeper())?),
                    rest,
                ),
                false => (
                    Part::Output {
                        command: script(inner, depth.deeper())?,
                        quoted,
                    },
                    rest,
                ),
            }
        }
        Some('{') => {
            let (inner, rest) = enclosed(text, 2, b'}', depth)?;
            (
                Part::Variable {
                    variable: variable(inner, depth.deeper())?.into(),
                    quoted,
                },
                rest,
            )
        }
        Some('\'') if !quoted => enclosed(text, 2, b'\'', depth)
            .map(|(inner, rest)| (Part::Quoted(unescape(inner)), rest))?,
        Some('"') if !quoted => return Ok(after),
        Some(first) if first.is_ascii_alphanumeric() || "_@*#?-$!".contains(first) => {
            let (name, rest) = after.split_at(if first.is_ascii_digit() {
                1
            } else {
                name_length(after).max(1)
            });
            (
                Part::Variable {
                    variable: Variable {
                        name: name.to_owned(),
                        ..Variable::default()
                    }
                    .into(),
                    quoted,
                },
                rest,
            )
        }
        _ => (Part::Quoted("$".into()), after),
    };
    parts.push(part);
    Ok(rest)
}

fn variable(text: &str, depth: Depth) -> Parsed<Variable> {
    if depth.levels > MAX_NESTING {
        return Err(too_deep());
    }
    let prefix = text
        .chars()
        .next()
        .filter(|c| "#!".contains(*c) && text.len() > 1);
    let text = &text[usize::from(prefix.is_some())..];
    let (name, mut rest) =
        text.split_at(name_length(text).max(text.chars().next().map_or(0, char::len_utf8)));
    let mut index = None;
    if let Some((inner, after)) = rest
        .strip_prefix('[')
        .and_then(|inner| inner.split_once(']'))
    {
        (index, rest) = (Some(word(inner, depth)?), after);
    }
    let operator = OPERATORS
        .iter()
        .find(|operator| rest.starts_with(**operator))
        .copied()
        .unwrap_or("");
    let rest = &rest[operator.len()..];
    let split = match operator {
        ":" => rest.find(':'),
        _ if operator.starts_with('/') => rest
            .match_indices('/')
            .map(|(at, _)| at)
            .find(|at| !rest[..*at].ends_with('\\')),
        _ => None,
    };
    let operands = split.map_or(vec![rest], |at| vec![&rest[..at], &rest[at + 1..]]);
    let operands = operands
        .into_iter()
        .map(|operand| word(operand, depth))
        .collect::<Parsed<_>>()?;
    Ok(Variable {
        prefix,
        name: name.to_owned(),
        index,
        operator,
        operands,
    })
}

/// Groups `{a,b}` and `{1..3}`. Other braces stay text.
fn braces(parts: Word, depth: Depth) -> Parsed<Word> {
    // Each open group's alternatives so far. The first entry is the word itself.
    let mut open: Vec<Vec<Word>> = vec![vec![Vec::new()]];
    let as_text = |group: Vec<Word>| {
        let separators = std::iter::once("{").chain(std::iter::repeat(","));
        group
            .into_iter()
            .zip(separators)
            .flat_map(|(word, separator)| [Part::Bare(separator.into())].into_iter().chain(word))
    };
    for part in parts {
        let is = |mark: &str| matches!(&part, Part::Bare(text) if text == mark);
        let is_inside = open.len() > 1;
        let finished: Word = if is("{") {
            open.push(vec![Vec::new()]);
            if open.len() > MAX_NESTING {
                return Err(too_deep());
            } else {
                continue;
            }
        } else if is(",") && is_inside {
            open.last_mut()
                .into_iter()
                .for_each(|group| group.push(Vec::new()));
            continue;
        } else if let Some(group) = open.pop_if(|_| is("}") && is_inside) {
            match group.as_slice() {
                [only] => match range(only) {
                    Some(range) => depth
                        .spend(range.len() * PART_BYTES)
                        .map(|()| vec![Part::Braces(range)])?,
                    None => as_text(group).chain([part]).collect(),
                },
                _ => vec![Part::Braces(group)],
            }
        } else {
            vec![part]
        };
        if let Some(current) = open.last_mut().and_then(|group| group.last_mut()) {
            current.extend(finished);
        }
    }
    Ok(open.into_iter().flat_map(as_text).skip(1).collect())
}

fn range(word: &Word) -> Option<Vec<Word>> {
    let [Part::Bare(text)] = word.as_slice() else {
        return None;
    };
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    let items: Vec<String> = match (
        from.parse::<i64>(),
        to.parse::<i64>(),
        from.as_bytes(),
        to.as_bytes(),
    ) {
        (Ok(a), Ok(b), ..) if a.abs_diff(b) > MAX_IN_RANGE => {
            vec![from.into(), UNKNOWN.into(), to.into()]
        }
        (Ok(a), Ok(b), ..) => {
            let width = if from.starts_with('0') {
                from.len().min(MAX_PADDING)
            } else {
                0
            };
            (a.min(b)..=a.max(b))
                .map(|number| format!("{number:0width$}"))
                .collect()
        }
        (_, _, [a], [b]) => (*a.min(b)..=*a.max(b))
            .map(|letter| char::from(letter).into())
            .collect(),
        _ => return None,
    };
    Some(
        items
            .into_iter()
            .map(|item| vec![Part::Quoted(item)])
            .collect(),
    )
}

/// The escapes of `$'…'`, `printf` and `echo -e`. NUL becomes a line end, as lists of names are kept by lines.
pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let Some(letter) = after.chars().next() else {
            return plain + "\\";
        };
        let (skip, radix, most) = match letter {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let length = after[skip..]
            .chars()
            .take(most)
            .take_while(|digit| digit.is_digit(radix))
            .count();
        let coded = u32::from_str_radix(&after[skip..skip + length], radix)
            .ok()
            .and_then(char::from_u32);
        rest = &after[if coded.is_some() {
            skip + length
        } else {
            letter.len_utf8()
        }..];
        match (coded, letter) {
            (Some('\0'), _) | (None, 'n') => plain.push('\n'),
            (Some(coded), _) => plain.push(coded),
            (None, 't') => plain.push('\t'),
            (None, 'r') => plain.push('\r'),
            (None, '\\' | '\'' | '"') => plain.push(letter),
            (None, _) => plain.extend(['\\', letter]),
        }
    }
    plain + rest
}

/// The text before the next `end` that is not escaped, and the text after it.
pub fn until<'t>(text: &'t str, end: &str) -> (&'t str, &'t str) {
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        if let Some(later) = text[at..].strip_prefix(end) {
            return (&text[..at], later);
        } else if c == '\\' {
            chars.next();
        }
    }
    (text, "")
}
