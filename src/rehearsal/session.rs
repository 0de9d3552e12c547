//! A session's files as one run of events. Claude Code keeps each subagent's transcript in a file of its own.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::protocol::Recording;

/// Each file, followed by those under `NAME/subagents/` beside it.
pub fn with_subagents(files: &[PathBuf]) -> Vec<Vec<&Path>> {
    let parent = |file: &Path| {
        let folder = file.ancestors().find(|folder| folder.ends_with("subagents"))?.parent()?;
        Some(folder.with_added_extension("jsonl"))
    };
    let known: HashSet<&PathBuf> = files.iter().collect();
    let (mut sessions, mut subagents) = (Vec::new(), BTreeMap::<PathBuf, Vec<&Path>>::new());
    for file in files {
        match parent(file).filter(|parent| known.contains(parent)) {
            Some(parent) => subagents.entry(parent).or_default().push(file),
            None => sessions.push(file.as_path()),
        }
    }
    sessions.into_iter().map(|file| [vec![file], subagents.remove(file).unwrap_or_default()].concat()).collect()
}

struct Strand<'a, R> {
    file: &'a Path,
    recording: Recording<R>,
    ahead: Option<(usize, Value)>,
}

impl<R: BufRead> Strand<'_, R> {
    fn advance(&mut self) -> Result<Option<(usize, Value)>> {
        let next = self.recording.next().with_context(|| self.file.display().to_string())?;
        Ok(std::mem::replace(&mut self.ahead, next))
    }
}

pub struct Session<'a, R> {
    strands: Vec<Strand<'a, R>>,
}

impl<'a, R: BufRead> Session<'a, R> {
    pub fn open(files: &[&'a Path], open: impl Fn(&Path) -> Result<Recording<R>>) -> Result<Self> {
        let mut strands: Vec<Strand<R>> = Vec::new();
        for file in files {
            let mut strand = Strand { file, recording: open(file)?, ahead: None };
            // A subagent may start in any folder, so only its parent tells where the root was.
            strand.recording.recorded_root = strands.first().and_then(|parent| parent.recording.recorded_root.clone());
            strand.advance()?;
            strands.push(strand);
        }
        Ok(Self { strands })
    }

    /// The earliest event left, with its file and line.
    pub fn next(&mut self) -> Result<Option<(&'a Path, usize, Value)>> {
        // Transcripts write every time in one form, which sorts as text.
        let times = self
            .strands
            .iter()
            .enumerate()
            .filter_map(|(index, strand)| Some((strand.ahead.as_ref()?.1["at"].as_str(), index)));
        let Some((_, earliest)) = times.min() else { return Ok(None) };
        let strand = &mut self.strands[earliest];
        Ok(strand.advance()?.map(|(line, event)| (strand.file, line, event)))
    }

    /// A warning for each transcript with lines that could not be read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.strands.iter().filter_map(|strand| {
            let (file, line) = (strand.file.display(), strand.recording.first_damaged_line?);
            Some(format!(
                "{file}: skipped what is not valid JSON, first on line {line}. A killed session leaves such a line."
            ))
        })
    }
}
