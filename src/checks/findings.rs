//! Reads findings from what a linter or a type checker has printed, and tells which of them are new.

use std::collections::HashMap;
use std::path::Path;

use hookgate_host::pathname;
use imara_diff::{Algorithm, Diff, InternedInput};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The path from the top of the checkout.
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// Reads `file:1:2: message` and `file(1,2): message`, a message above `--> file:1:2`, and `1:2 message` below a file's
/// name.
pub fn read(output: &str, folder: &Path, top: &Path) -> Vec<Finding> {
    let start = format!("{}{}", top.display(), std::path::MAIN_SEPARATOR);
    let output = without_colours(output).replace(&start, "\0");
    let name = |path: &str| {
        let path = pathname::tidy(
            &path
                .strip_prefix('\0')
                .map_or_else(|| folder.join(path), |rest| top.join(rest)),
        );
        let name = pathname::portable(path.strip_prefix(top).ok()?);
        // A place inside an installed package comes from a stack trace, and is no finding.
        (path.is_file() && !name.contains("node_modules/") && !name.contains("site-packages/"))
            .then_some(name)
    };
    let lines = Vec::from_iter(output.lines().filter(|line| !line.trim().is_empty()));
    let (mut findings, mut heading) = (Vec::new(), None);
    for (index, whole) in lines.iter().enumerate() {
        let text = whole.trim();
        let arrow = text.strip_prefix("--> ");
        let place = arrow.or(text.strip_prefix("vet: ")).unwrap_or(text);
        let mut cuts = place.match_indices([':', '(']).take(4).map(|(at, _)| at);
        let located = cuts.find_map(|at| {
            let position = position(&place[at + 1..])?;
            Some((name(&place[..at])?, position))
        });
        let under_heading = || {
            heading
                .clone()
                .zip(position(text).filter(|(_, column, _)| *column > 0))
        };
        let Some((file, (line, column, rest))) = located.or_else(under_heading) else {
            if !whole.starts_with(' ') {
                heading = name(text);
            }
            continue;
        };
        let message = match (arrow, rest.split_once(" ━")) {
            (Some(_), _) => lines[index.saturating_sub(1)].to_owned(),
            // Biome draws a bar after the rule's name, and puts the message on the next line.
            (_, Some((rule, _))) => format!("{rule} {}", lines.get(index + 1).unwrap_or(&"")),
            _ => rest.to_owned(),
        };
        let is_aside = message.starts_with([' ', '|'])
            || ["note:", "help:"]
                .iter()
                .any(|word| message.starts_with(word));
        if !message.is_empty() && !is_aside {
            let message = Vec::from_iter(message.replace('\0', "").split_whitespace()).join(" ");
            findings.push(Finding {
                file,
                line,
                column,
                message,
            });
        }
    }
    // A file that is built for two targets is reported twice.
    findings.sort();
    findings.dedup();
    findings
}

/// Reads a line number, a column and the text after them. A missing column is 0.
fn position(text: &str) -> Option<(usize, usize, &str)> {
    fn number(text: &str) -> Option<(usize, &str)> {
        let (digits, rest) = text.split_at(
            text.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(text.len()),
        );
        Some((digits.parse().ok()?, rest))
    }
    let (line, rest) = number(text)?;
    let (column, rest) = rest
        .strip_prefix([':', ','])
        .and_then(number)
        .unwrap_or((0, rest));
    Some((line, column, rest.trim_start_matches([')', ':', ' ', '-'])))
}

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let start = parts.next().unwrap_or("");
    std::iter::once(start)
        .chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest)))
        .collect()
}

/// A file as the turn found it, and as it is now.
pub struct Versions {
    earlier: Vec<String>,
    now: Vec<String>,
    /// The lines of each change in the earlier text and in the present one, counted from 0.
    changes: Vec<[std::ops::Range<usize>; 2]>,
}

impl Versions {
    pub fn new(earlier: &str, now: &str) -> Self {
        let lines = |text: &str| Vec::from_iter(text.lines().map(|line| line.trim().to_owned()));
        let (earlier, now, mut input) = (lines(earlier), lines(now), InternedInput::default());
        input.update_before(earlier.iter().map(String::as_str));
        input.update_after(now.iter().map(String::as_str));
        let range = |lines: std::ops::Range<u32>| lines.start as usize..lines.end as usize;
        let diff = Diff::compute(Algorithm::Histogram, &input);
        let changes = diff
            .hunks()
            .map(|hunk| [range(hunk.before), range(hunk.after)])
            .collect();
        Self {
            earlier,
            now,
            changes,
        }
    }

    /// A number that is the same for an earlier line and for what it has become. All lines of one change share an even
    /// number, and each unchanged line has an odd one.
    fn place(&self, line: usize, is_now: bool) -> usize {
        let (line, side) = (line.saturating_sub(1), usize::from(is_now));
        let begun = self
            .changes
            .partition_point(|change| change[side].start <= line);
        match self.changes[..begun].last() {
            Some(change) if change[side].contains(&line) => 2 * change[1].start,
            Some(change) => 2 * (line - change[side].end + change[1].end) + 1,
            None => 2 * line + 1,
        }
    }

    pub fn has_changed(&self, line: usize) -> bool {
        self.place(line, true).is_multiple_of(2)
    }
}

/// The findings in `now` that no earlier finding accounts for. `changed` has the files that differ.
pub fn added(
    mut now: Vec<Finding>,
    mut earlier: Vec<Finding>,
    changed: &HashMap<String, Versions>,
) -> Vec<Finding> {
    // A finding is the same if it has stayed with its line, if that line has moved, or if it is about the whole file.
    type Likeness = fn(&Versions, usize, bool) -> Option<String>;
    let likenesses: [Likeness; 3] = [
        |file, line, is_now| Some(file.place(line, is_now).to_string()),
        |file, line, is_now| {
            (if is_now { &file.now } else { &file.earlier })
                .get(line.checked_sub(1)?)
                .cloned()
        },
        |_, line, _| (line <= 1).then(String::new),
    ];
    for likeness in likenesses {
        let key = |finding: &Finding, is_now| {
            let likeness = match changed.get(&finding.file) {
                Some(file) => likeness(file, finding.line, is_now)?,
                None => finding.line.to_string(),
            };
            Some((
                finding.file.clone(),
                without_numbers(&finding.message),
                likeness,
            ))
        };
        let mut unused = HashMap::<_, Vec<Finding>>::new();
        for finding in earlier {
            unused
                .entry(key(&finding, false))
                .or_default()
                .push(finding);
        }
        now.retain(|finding| {
            let same = key(finding, true).and_then(|key| unused.get_mut(&Some(key))?.pop());
            same.is_none()
        });
        earlier = unused.into_values().flatten().collect();
    }
    now
}

/// Drops the numbers from a message, since a line or a length that it names may change. A code such as `F401` is kept.
fn without_numbers(message: &str) -> String {
    let words = message.split(|c: char| !c.is_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_layout_is_read() {
        let top = tempfile::tempdir().unwrap();
        std::fs::write(top.path().join("a (1).x"), "").unwrap();
        for output in [
            "a (1).x:3:4: Bad thing\nFound 1 error",
            "\u{1b}[1m./a (1).x\u{1b}[0m:3:4: Bad thing\r\na (1).x:3:4: note: See\r\n",
            "a (1).x(3,4): Bad thing\n  More",
            "Bad thing\n --> a (1).x:3:4\n  |\nnote: Here\n --> a (1).x:9:1",
            "\nTOP/a (1).x\n  3:4  Bad   thing\n\n1 problem",
            "TOP/a (1).x\n  TOP/a (1).x:3:4 - Bad thing",
            "a (1).x:3:4 Bad ━━━\n\n  thing\n",
            "# shop\nvet: ./a (1).x:3:4: Bad thing\n    at f (missing.js:1:2)",
        ] {
            let output = output.replace("TOP", &top.path().to_string_lossy());
            let found = read(&output, top.path(), top.path());
            let found = Vec::from_iter(
                found
                    .iter()
                    .map(|it| (&*it.file, it.line, it.column, &*it.message)),
            );
            assert_eq!(found, [("a (1).x", 3, 4, "Bad thing")], "{output}");
        }
    }

    #[test]
    fn a_finding_is_new_only_if_no_line_had_it() {
        // Each line with `bad` has a finding.
        for (earlier, now, expected) in [
            ("a\nbad 1\nb", "c\nd\na\nbad 1\nb", vec![]),
            ("a\nbad 1\nb", "a\nbad 1 edited\nb", vec![]),
            ("a\nbad 1\nb\nc\nd", "a\nb\nc\nd\n  bad 1", vec![]),
            ("a\nbad 1\nb", "bad 1\nz\na\nbad 1\nb", vec![1]),
            ("a\nbad 1\nb\nc", "a\nb\nc\nbad 2", vec![4]),
        ] {
            let findings = |text: &str| {
                let bad = text
                    .lines()
                    .zip(1..)
                    .filter(|(text, _)| text.contains("bad"));
                let finding = |(_, line)| Finding {
                    file: "f".into(),
                    line,
                    column: 1,
                    message: format!("Bad at {line}"),
                };
                bad.map(finding).collect()
            };
            let changed = [("f".into(), Versions::new(earlier, now))].into();
            let new = added(findings(now), findings(earlier), &changed);
            assert_eq!(
                Vec::from_iter(new.iter().map(|it| it.line)),
                expected,
                "{now}"
            );
        }
    }
}
