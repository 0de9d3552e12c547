//! The files with secrets that Claude has edited, and has not read since. When the client finds such a file newer than
//! that edit, it shows the model the changed lines and those round them, and no hook can replace that note.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hookgate_host::session::Session;

const EDITED: &str = "edited";

/// The files, each with the time of Claude's edit.
#[derive(Default)]
pub struct Edited(BTreeMap<PathBuf, SystemTime>);

impl Edited {
    pub fn open(session: &Session) -> Self {
        Self(session.read(EDITED).unwrap_or_default())
    }

    pub fn add(mut self, file: &Path, session: &Session) -> io::Result<()> {
        self.0.insert(file.to_owned(), file.metadata()?.modified()?);
        session.write(EDITED, &self.0)
    }

    pub fn remove(mut self, file: &Path, session: &Session) -> io::Result<()> {
        match self.0.remove(file) {
            Some(_) => session.write(EDITED, &self.0),
            None => Ok(()),
        }
    }

    /// Gives each changed file the time of its edit again, so that the client adds no note. Returns those files.
    pub fn set_times_back(&self) -> Vec<&Path> {
        let set_back = |file: &Path, edited: SystemTime| -> io::Result<bool> {
            let is_newer = file.metadata()?.modified()? > edited;
            is_newer
                .then(|| {
                    File::options()
                        .append(true)
                        .open(file)?
                        .set_modified(edited)
                })
                .transpose()?;
            Ok(is_newer)
        };
        let files = self
            .0
            .iter()
            .filter(|(file, edited)| set_back(file, **edited).unwrap_or(false));
        files.map(|(file, _)| file.as_path()).collect()
    }

    pub fn take(self, session: &Session) -> Vec<PathBuf> {
        // If this fails, Claude is asked once more.
        let _ = (!self.0.is_empty()).then(|| session.write(EDITED, &Self::default().0));
        self.0.into_keys().collect()
    }
}
