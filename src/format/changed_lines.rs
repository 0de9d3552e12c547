//! Which lines a formatter changed, in a few words.

use imara_diff::{Algorithm, Diff, InternedInput};

const MAX_RANGES: usize = 8;

/// Names the changed lines by their numbers in the new text.
pub fn describe(before: &str, after: &str) -> String {
    let diff = Diff::compute(Algorithm::Myers, &InternedInput::new(before, after));
    let last = after.lines().count().max(1);
    let changes = diff
        .hunks()
        .map(|hunk| hunk.after.start as usize..hunk.after.end as usize);
    let mut ranges: Vec<(usize, usize)> = changes
        .map(|new| {
            (
                (new.start + 1).min(last),
                new.end.max(new.start + 1).min(last),
            )
        })
        .collect();
    ranges.dedup();
    if ranges.len() > MAX_RANGES {
        ranges = vec![(ranges[0].0, ranges[ranges.len() - 1].1)];
    }
    let shown: Vec<String> = ranges
        .iter()
        .map(|(first, last)| {
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            }
        })
        .collect();
    format!(
        "{} {} changed",
        if matches!(ranges[..], [(first, last)] if first == last) {
            "line"
        } else {
            "lines"
        },
        shown.join(", ")
    )
}
