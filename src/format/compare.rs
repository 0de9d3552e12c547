//! Compares two texts by their words, which are what remains without layout and punctuation.

use std::collections::HashMap;

use hookgate_core::text::without_bom;

/// A formatter may merge the statements that start with these words, or drop them as unused.
const IMPORTS: &[&str] = &[
    "import", "from", "use", "using", "require", "include", "extern",
];
/// Keywords that a formatter may replace altogether.
const REPLACEABLE: &[&str] = &["try", "var", "let"];

/// The runs of letters, and the runs of digits, in a text.
pub fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_number = text.starts_with(char::is_numeric);
        let end = text.find(|c: char| !c.is_alphanumeric() || c.is_numeric() != is_number);
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        text = rest;
        Some(word).filter(|word| !word.is_empty())
    })
}

/// The number of opening brackets, less that of closing ones.
pub fn open_brackets(text: &str) -> isize {
    let step = |byte| isize::from(b"([{".contains(&byte)) - isize::from(b")]}".contains(&byte));
    text.bytes().map(step).sum()
}

/// The words of a text, without the zeros that a formatter may add to a number or take from it.
fn significant(text: &str) -> impl Iterator<Item = &str> {
    words(text)
        .map(|word| word.trim_matches('0'))
        .filter(|word| !word.is_empty())
}

fn count<'a>(lines: impl IntoIterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for word in lines.into_iter().flat_map(significant) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

/// The words that `these` has more often than `those`, and by how much.
fn surplus<'a>(
    mut these: HashMap<&'a str, usize>,
    those: &HashMap<&str, usize>,
) -> HashMap<&'a str, usize> {
    these.retain(|word, count| {
        *count = count.saturating_sub(those.get(word).copied().unwrap_or(0));
        *count > 0
    });
    these
}

/// The lines that import, and the others.
fn imports_and_rest(text: &str) -> (Vec<&str>, Vec<&str>) {
    let mut depth = 0;
    without_bom(text).lines().partition(|line| {
        let start = line.trim_start_matches([' ', '\t', '#', '@']);
        let first = start
            .trim_start_matches("pub ")
            .split([' ', '{', '('])
            .next();
        let is_import = depth > 0 || first.is_some_and(|word| IMPORTS.contains(&word));
        depth = if is_import {
            depth + open_brackets(line)
        } else {
            0
        };
        is_import
    })
}

/// What a formatter's output has done to the words of its input, whatever their order and case.
#[derive(PartialEq, Debug)]
pub enum Difference {
    None,
    /// The words differ only as formatters make them, as with a comment on a closing brace or a list with new numbers.
    Slight,
    /// The words differ slightly, and some of what was imported is gone.
    FewerImports,
    AnotherProgram,
}

pub fn difference(input: &str, output: &str) -> Difference {
    if words(input).eq(words(output)) {
        return Difference::None;
    }
    let (input, output) = (input.to_lowercase(), output.to_lowercase());
    let (before, after) = (count([input.as_str()]), count([output.as_str()]));
    // A long string may be split within a word.
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    if before == after || letters(&input) == letters(&output) {
        return Difference::None;
    }
    let total = |counts: &HashMap<&str, usize>| counts.values().sum::<usize>();
    let (imports, code) = imports_and_rest(&input);
    let (lost, added) = (
        surplus(count(code.iter().copied()), &after),
        surplus(after.clone(), &before),
    );
    let kept = total(&after) - total(&added);
    let has_vanished = |word: &&str| {
        word.len() > 2
            && !word.starts_with(char::is_numeric)
            && !after.contains_key(word)
            && !REPLACEABLE.contains(word)
    };
    let is_lost = |line: &&str| {
        let counts = count([*line]);
        !line.trim_start().starts_with("#[derive")
            && counts
                .keys()
                .filter(|word| !word.starts_with(char::is_numeric))
                .count()
                > 1
            && surplus(counts, &lost).is_empty()
    };
    if total(&lost) + total(&added) > kept
        || total(&lost) > 3 + kept / 10
        || lost.keys().any(has_vanished)
        || (!lost.is_empty() && code.iter().any(is_lost))
    {
        return Difference::AnotherProgram;
    }
    let gone = surplus(before, &after);
    if count(imports).keys().any(|word| gone.contains_key(word)) {
        Difference::FewerImports
    } else {
        Difference::Slight
    }
}

#[test]
fn what_formatters_do_is_told_from_what_they_do_not() {
    use Difference::{AnotherProgram, FewerImports, None, Slight};
    let code =
        "def total(items):\n    result = sum(items)\n    print(result, items)\n    return result\n";
    for (input, output, expected) in [
        ("use b;\nuse a;\n", "use a;\nuse b;\n", None),
        (
            "a{top:.50PX;color:#FFF}",
            "a { top: 0.5px; color: #fff; }",
            None,
        ),
        ("f(\"abcdef\");", "f(\"abc\"\n\"def\");", None),
        ("name = u'a' + b", "name = \"a\" + b", Slight),
        (
            "namespace a {\nint b;\n}",
            "namespace a {\nint b;\n} // namespace a",
            Slight,
        ),
        (
            "1. one\n3. two\n7. three\n",
            "1. one\n2. two\n3. three\n",
            Slight,
        ),
        (
            "import {\n  unused,\n} from 'there';\nf();\n",
            "f();\n",
            FewerImports,
        ),
        ("x = 1\n", "All checks passed!\n", AnotherProgram),
        ("[1, 2]", "ok", AnotherProgram),
        (code, &code.replace("total", "other"), AnotherProgram),
        (
            code,
            &code.replace("    return result\n", ""),
            AnotherProgram,
        ),
        (
            code,
            &code.replace("    result = sum(items)\n", ""),
            AnotherProgram,
        ),
    ] {
        assert_eq!(difference(input, output), expected, "{output}");
    }
}
