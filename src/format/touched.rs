//! The part of a formatter's work that touches the lines of an edit.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use super::compare::{open_brackets, words};

/// How many lines beside an edit may change with it, as when a call is joined onto one line.
const REACH: usize = 3;

/// Lines of the text, and the lines that the formatter makes of them.
struct Piece<'a> {
    lines: Range<usize>,
    old: &'a str,
    new: &'a str,
}

/// Applies to `text` those changes toward `formatted` that touch what has been edited since `earlier`, and that are
/// safe by themselves. Whether the result is still the same program is for the formatter to say.
pub fn only(earlier: &str, text: &str, formatted: &str) -> String {
    let (edits, pieces) = (edits(earlier, text), pieces(text, formatted));
    let mut is_chosen: Vec<bool> = pieces
        .iter()
        .map(|piece| piece.is_touched(&edits))
        .collect();
    let changes = || {
        pieces
            .iter()
            .zip(&is_chosen)
            .filter(|(piece, _)| piece.is_change())
    };
    if changes().all(|(piece, is_chosen)| *is_chosen && piece.lies_within(0, &edits)) {
        return formatted.to_owned();
    }
    // A closing bracket on a line of its own belongs to the change that opened it.
    let mut open = 0;
    for (piece, is_chosen) in pieces.iter().zip(&mut is_chosen) {
        *is_chosen |= open != 0 && words(piece.old).next().is_none();
        open = if *is_chosen { open + piece.opens() } else { 0 };
    }
    let indented: Vec<&Piece> = (pieces.iter().zip(&is_chosen))
        .filter(|(piece, is_chosen)| !**is_chosen && !indentation(piece.old).is_empty())
        .filter(|(piece, _)| !piece.new.trim().is_empty())
        .map(|(piece, _)| piece)
        .collect();
    let (mut result, mut rest) = (String::new(), pieces.as_slice());
    for marks in is_chosen.chunk_by(|a, b| a == b) {
        let run;
        (run, rest) = rest.split_at(marks.len());
        let next = indented.partition_point(|piece| piece.lines.start < run[0].lines.start);
        let neighbours = &indented[next.saturating_sub(1)..indented.len().min(next + 1)];
        let is_applied = marks[0] && is_safe(run, &edits) && !clashes(run, neighbours);
        result.extend(
            run.iter()
                .map(|piece| if is_applied { piece.new } else { piece.old }),
        );
    }
    result
}

fn is_safe(run: &[Piece], edits: &[Hunk]) -> bool {
    let (old, new) = (
        run.iter().flat_map(|piece| words(piece.old)),
        run.iter().flat_map(|piece| words(piece.new)),
    );
    old.eq(new)
        && run.iter().map(Piece::opens).sum::<isize>() == 0
        && run
            .iter()
            .all(|piece| !piece.is_change() || piece.lies_within(REACH, edits))
}

/// Whether the run would be indented in the formatter's way, among lines that keep another.
fn clashes(run: &[Piece], neighbours: &[&Piece]) -> bool {
    let is_moved = |piece: &&Piece| indentation(piece.old) != indentation(piece.new);
    let indents = |piece: &&Piece| {
        let had = |indent| piece.old.lines().any(|line| indentation(line) == indent);
        let mut lines = piece.new.lines().filter(|line| !line.trim().is_empty());
        is_moved(piece) || lines.any(|line| !had(indentation(line)))
    };
    let differs = |neighbour: &&Piece| {
        let (old, new) = (indentation(neighbour.old), indentation(neighbour.new));
        old.contains('\t') != new.contains('\t')
            || (old != new && run.iter().any(|piece| indentation(piece.old) == old))
    };
    run.iter().any(|piece| indents(&piece))
        && !neighbours.is_empty()
        && (neighbours.iter().all(is_moved) || neighbours.iter().any(differs))
}

/// The indentation of the first line that is not blank. A single space before a comment's star does not count.
fn indentation(lines: &str) -> &str {
    let line = lines
        .lines()
        .find(|line| !line.trim().is_empty())
        .unwrap_or("");
    match &line[..line.len() - line.trim_start().len()] {
        " " if line.starts_with(" *") => "",
        indent => indent,
    }
}

impl Piece<'_> {
    fn is_change(&self) -> bool {
        self.old != self.new
    }

    fn opens(&self) -> isize {
        open_brackets(self.new) - open_brackets(self.old)
    }

    /// The edits that overlap these lines or border on them, or would if they were `reach` lines longer each way.
    fn near<'e>(&self, reach: usize, edits: &'e [Hunk]) -> impl Iterator<Item = &'e Hunk> {
        let first = edits.partition_point(|edit| lines(edit).end + reach < self.lines.start);
        let end = self.lines.end + reach;
        edits[first..]
            .iter()
            .take_while(move |edit| lines(edit).start <= end)
    }

    /// Blank lines also belong to an edit that has added or removed lines beside them.
    fn is_touched(&self, edits: &[Hunk]) -> bool {
        let is_blank = self.old.trim().is_empty() && self.new.trim().is_empty();
        self.near(0, edits).any(|edit| {
            let overlaps = lines(edit).start < self.lines.end && self.lines.start < lines(edit).end;
            overlaps || (is_blank && edit.before.len() != edit.after.len())
        })
    }

    fn lies_within(&self, reach: usize, edits: &[Hunk]) -> bool {
        let cover = |covered: usize, edit: &Hunk| {
            let is_joined = lines(edit).start <= covered + reach;
            if is_joined {
                lines(edit).end + reach
            } else {
                covered
            }
        };
        self.near(reach, edits).fold(self.lines.start, cover) >= self.lines.end
    }
}

fn lines(edit: &Hunk) -> Range<usize> {
    edit.after.start as usize..edit.after.end as usize
}

/// The edits between two texts. Line ends do not count, since git and the client may both have converted them.
fn edits(earlier: &str, text: &str) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.update_before(earlier.lines());
    input.update_after(text.lines());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    diff.hunks().collect()
}

/// The words and marks of a text, each with its line's number. The marks that formatters change most are left out.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().enumerate().flat_map(|(number, line)| {
        let parts = line.split(|c: char| c.is_whitespace() || ";,'\"".contains(c));
        let parts = parts.flat_map(|part| part.split_inclusive(|c: char| !c.is_alphanumeric()));
        let tokens = parts.flat_map(|part| {
            let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
            [word, &part[word.len()..]]
        });
        tokens
            .filter(|token| !token.is_empty())
            .map(move |token| (number, token))
    })
}

/// Cuts both texts into the smallest pieces that share no token with another. A diff of lines cannot do that: where
/// every line is untidy, it finds one change.
fn pieces<'a>(text: &'a str, formatted: &'a str) -> Vec<Piece<'a>> {
    let mut input = InternedInput::default();
    input.update_before(tokens(text).map(|(_, token)| token));
    input.update_after(tokens(formatted).map(|(_, token)| token));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let old = tokens(text)
        .zip(0..)
        .filter(|(_, at)| !diff.is_removed(*at));
    let new = tokens(formatted)
        .zip(0..)
        .filter(|(_, at)| !diff.is_added(*at));
    let (mut cuts, mut end) = (Vec::new(), (0, 0));
    for (((old, _), _), ((new, _), _)) in old.zip(new) {
        if old >= end.0 && new >= end.1 {
            cuts.extend([end, (old, new)]);
        }
        end = (old + 1, new + 1);
    }
    let starts = |text: &str| -> Vec<usize> {
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        std::iter::once(0).chain(ends).collect()
    };
    let (old, new) = (starts(text), starts(formatted));
    cuts.extend([end, (old.len() - 1, new.len() - 1)]);
    cuts.dedup();
    let piece = |cut: &[(usize, usize)]| Piece {
        lines: cut[0].0..cut[1].0,
        old: &text[old[cut[0].0]..old[cut[1].0]],
        new: &formatted[new[cut[0].1]..new[cut[1].1]],
    };
    cuts.windows(2).map(piece).collect()
}
