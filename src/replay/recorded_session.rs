//! A session's files as one run of events. Claude Code keeps each subagent's transcript in a file of its own.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::clients::claude::Recording;

struct SessionFile<'a, R> {
    file: &'a Path,
    recording: Recording<R>,
    ahead: Option<(usize, Value)>,
}

impl<R: BufRead> SessionFile<'_, R> {
    fn advance(&mut self) -> Result<Option<(usize, Value)>> {
        let next = self
            .recording
            .next()
            .with_context(|| self.file.display().to_string())?;
        Ok(std::mem::replace(&mut self.ahead, next))
    }
}

pub struct RecordedSession<'a, R> {
    sources: Vec<SessionFile<'a, R>>,
}

impl<'a, R: BufRead> RecordedSession<'a, R> {
    pub fn open(files: &[&'a Path], open: impl Fn(&Path) -> Result<Recording<R>>) -> Result<Self> {
        let mut sources: Vec<SessionFile<R>> = Vec::new();
        for file in files {
            let mut source = SessionFile {
                file,
                recording: open(file)?,
                ahead: None,
            };
            // A subagent may start in any folder, so only its parent tells where the root was.
            source.recording.recorded_root = sources
                .first()
                .and_then(|parent| parent.recording.recorded_root.clone());
            source.advance()?;
            sources.push(source);
        }
        Ok(Self { sources })
    }

    /// The earliest event left, with its file and line.
    pub fn next(&mut self) -> Result<Option<(&'a Path, usize, Value)>> {
        // Transcripts write every time in one form, which sorts as text.
        let times = self
            .sources
            .iter()
            .enumerate()
            .filter_map(|(index, source)| Some((source.ahead.as_ref()?.1["at"].as_str(), index)));
        let Some((_, earliest)) = times.min() else {
            return Ok(None);
        };
        let source = &mut self.sources[earliest];
        Ok(source
            .advance()?
            .map(|(line, event)| (source.file, line, event)))
    }

    /// A warning for each transcript with lines that could not be read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.sources.iter().filter_map(|source| {
            let (file, line) = (source.file.display(), source.recording.first_damaged_line?);
            Some(format!(
                "{file}: skipped what is not valid JSON, first on line {line}. A killed session leaves such a line."
            ))
        })
    }
}
