//! Whether find's expression holds for a file, and which actions it then takes.

use std::fs::{self, FileType};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::shell::pattern::Pattern;

pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Name(Pattern),
    Path(Pattern),
    Regex(regex::bytes::Regex),
    Type(String),
    Empty,
    /// A comparison such as `+30`, the unit, and whether it is about age rather than size.
    Measure(String, u64, bool),
    Newer(SystemTime),
    Prune,
    Action(usize),
    Constant(Option<bool>),
}

pub struct FoundFile {
    pub name: String,
    pub path: PathBuf,
    pub kind: FileType,
    pub depth: usize,
}

impl FoundFile {
    pub fn children(&self, follows_links: bool) -> Vec<Self> {
        let child = |entry: fs::DirEntry| {
            let (mut kind, mut path) = (entry.file_type().ok()?, entry.path());
            if follows_links && kind.is_symlink() {
                path = Some(hookgate_host::pathname::real(&path))
                    .filter(|target| !self.path.starts_with(target))?;
                kind = path.metadata().ok()?.file_type();
            }
            let name = format!(
                "{}/{}",
                self.name.trim_end_matches('/'),
                entry.file_name().display()
            );
            Some(Self {
                name,
                path,
                kind,
                depth: self.depth + 1,
            })
        };
        fs::read_dir(&self.path)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(child)
            .collect()
    }
}

#[derive(Default)]
pub struct Outcome {
    pub actions: Vec<usize>,
    pub pruned: bool,
}

impl Test {
    /// Returns `None` where only running find would tell. `is_certain` is whether this test is sure to be reached.
    pub fn apply(
        &self,
        entry: &FoundFile,
        is_certain: bool,
        outcome: &mut Outcome,
    ) -> Option<bool> {
        let details = || entry.path.symlink_metadata().ok();
        match self {
            Self::All(tests) | Self::Any(tests) => {
                let decisive = matches!(self, Self::Any(_));
                let mut is_open = false;
                for test in tests {
                    match test.apply(entry, is_certain && !is_open, outcome) {
                        Some(holds) if holds == decisive => return Some(decisive),
                        holds => is_open |= holds.is_none(),
                    }
                }
                (!is_open).then_some(!decisive)
            }
            Self::Not(test) => test.apply(entry, is_certain, outcome).map(|holds| !holds),
            Self::Name(pattern) => {
                Some(pattern.matches(entry.name.trim_end_matches('/').rsplit('/').next()?))
            }
            Self::Path(pattern) => Some(pattern.matches(&entry.name)),
            Self::Regex(regex) => Some(regex.is_match(entry.name.as_bytes())),
            Self::Type(kinds) => {
                let is = [
                    ('f', entry.kind.is_file()),
                    ('d', entry.kind.is_dir()),
                    ('l', entry.kind.is_symlink()),
                ];
                Some(is.iter().any(|(letter, is)| *is && kinds.contains(*letter)))
            }
            Self::Empty if entry.kind.is_dir() => {
                Some(fs::read_dir(&entry.path).ok()?.next().is_none())
            }
            Self::Empty => Some(details()?.len() == 0),
            Self::Measure(comparison, unit, is_age) => {
                let age = || {
                    Some(
                        details()?
                            .modified()
                            .ok()?
                            .elapsed()
                            .unwrap_or_default()
                            .as_secs()
                            / unit,
                    )
                };
                let measured = if *is_age {
                    age()?
                } else {
                    details()?.len().div_ceil(*unit)
                };
                let wanted: u64 = comparison.trim_start_matches(['+', '-']).parse().ok()?;
                Some(match comparison.chars().next()? {
                    '+' => measured > wanted || (*unit == 60 && measured == wanted),
                    '-' => measured < wanted,
                    _ => measured == wanted,
                })
            }
            Self::Newer(time) => Some(details()?.modified().ok()? > *time),
            Self::Prune => {
                outcome.pruned |= is_certain;
                Some(true)
            }
            Self::Action(index) => {
                outcome.actions.push(*index);
                Some(true)
            }
            Self::Constant(holds) => *holds,
        }
    }
}
