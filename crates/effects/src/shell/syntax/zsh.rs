//! Spells zsh's own redirections and globs so that a parser of bash takes them. Either shell may run a command.

use std::ops::Range;

/// This mark stands between a glob and those of its qualifiers that are followed. No command can hold it.
pub const QUALIFIERS: &str = "\0\u{1}";

/// No more of a word is looked at, which keeps the work in step with the text's length.
const MAX_WORD_BYTES: usize = 256;

/// A stretch of the text, and what takes its place.
pub type Respelling = (Range<usize>, String);

fn ends_word(byte: &u8) -> bool {
    b" \t\n;&|<>()".contains(byte)
}

fn last_word(before: &[u8]) -> &[u8] {
    let near = &before[before.len().saturating_sub(MAX_WORD_BYTES)..];
    near.rsplit(ends_word).next().unwrap_or(near)
}

/// Respells the brackets inside a word, as in `*(.om[1,3])` and `*.(js|ts)`.
pub(super) fn group(text: &[u8], open: usize, close: usize) -> Option<Respelling> {
    let word = last_word(&text[..open]);
    let is_path = word.iter().any(|byte| b"*?./".contains(byte));
    if !is_path || b"=!@+".contains(word.last()?) || close - open > MAX_WORD_BYTES {
        return None;
    }
    text.get(close)?;
    let inner = str::from_utf8(&text[open + 1..close]).ok()?;
    let holds_only = |marks: &str| {
        !inner.is_empty()
            && inner
                .chars()
                .all(|c| c.is_alphanumeric() || marks.contains(c))
    };
    if inner.contains('|') && holds_only("|._-*") {
        return Some((open..close + 1, format!("{{{}}}", inner.replace('|', ","))));
    }
    // `e` and `+name` run code.
    let runs_code = inner.contains('e')
        || (inner.split('+').skip(1)).any(|rest| rest.starts_with(char::is_alphabetic));
    if runs_code || !holds_only("./@*=%^-+,[]:") || !text.get(close + 1).is_none_or(ends_word) {
        return None;
    }
    // Leaving out a qualifier that narrows the glob only names more files.
    let tests = inner.split('[').next().unwrap_or(inner);
    let followed = if tests.contains(['^', ',', '-', ':']) {
        "D"
    } else {
        "D./"
    };
    let kept: String = followed.chars().filter(|c| inner.contains(*c)).collect();
    Some((open..close + 1, format!("{QUALIFIERS}{kept}")))
}

/// Respells the `>` at `at`, if a `!` or `|` after it overrides `noclobber`. `closing` finds the byte that ends a quote
/// or a substitution, from a position inside it.
pub(super) fn clobber(
    text: &[u8],
    at: usize,
    closing: impl Fn(usize, u8) -> Option<usize>,
) -> Option<Respelling> {
    let mark = at + 1 + usize::from(text.get(at + 1) == Some(&b'&'));
    let earlier = text[..at].iter().rev().take(2);
    let mut start = at - earlier.take_while(|byte| b">&".contains(byte)).count();
    match text.get(mark)? {
        b'|' if mark - start > 1 => return Some((mark..mark + 1, " ".into())),
        b'!' => {}
        _ => return None,
    }
    start -= usize::from(matches!(last_word(&text[..start]), [b'0'..=b'9']));
    let before = text[..start].trim_ascii_end();
    if before.ends_with(b")") || matches!(last_word(before), b"}" | b"done" | b"fi" | b"esac") {
        return Some((mark..mark + 1, " ".into()));
    }
    // To bash, `!` is the file and the next word an argument. Both readings are kept.
    let target = text.len() - text[mark + 1..].trim_ascii_start().len();
    let mut end = target;
    while let Some(byte) = text.get(end) {
        end = 1 + match byte {
            b'"' | b'\'' | b'`' => closing(end + 1, *byte)?,
            b'(' if text[end - 1] == b'$' => closing(end + 1, b')')?,
            b'\\' => end + 1,
            _ if ends_word(byte) => break,
            _ => end,
        };
    }
    let [operator, file] =
        [&text[start..mark], text.get(target..end)?].map(String::from_utf8_lossy);
    (!file.is_empty()).then(|| (end..end, format!(" {operator}{file}")))
}

pub(super) fn respell(text: &str, mut changes: Vec<Respelling>) -> String {
    changes.sort_by_key(|(stretch, _)| stretch.start);
    let (mut respelt, mut done) = (String::new(), 0);
    for (stretch, new) in changes {
        if let Some(unchanged) = text.get(done..stretch.start) {
            respelt.extend([unchanged, &new]);
            done = stretch.end;
        }
    }
    respelt + &text[done..]
}
