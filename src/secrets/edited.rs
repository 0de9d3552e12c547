//! The files with secrets that Claude has edited, and has not read since. When the client finds such a file newer than
//! that edit, it shows the model the changed lines and those round them, and no hook can replace that note.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use hookgate_core::secret::RULE;
use hookgate_core::{Action, Answer, Call, Verdict, text};
use hookgate_host::project::Project;
use hookgate_host::session::Session;

use super::project::Secrets;

const EDITED: &str = "edited";

/// Keeps the client from showing a change to a file with secrets. `file` is what a file tool has read or written.
pub fn prevent_notes(
    secrets: &Secrets,
    call: &Call,
    file: Option<&Path>,
    session: &Session,
    project: &Project,
) -> Result<Answer> {
    let edited = Edited::open(session);
    let edited_secrets =
        file.filter(|file| !matches!(call.action, Action::Read(_)) && secrets.has_secret(file));
    if let Some(file) = edited_secrets {
        edited.add(file, session)?;
    } else if let Some(file) = file {
        edited.remove(file, session)?;
    }
    let changed = |file: &Path| {
        format!(
            "{} has changed since you edited it. Read it again.",
            project.show(file)
        )
    };
    let lines = Vec::from_iter(
        Edited::open(session)
            .set_times_back()
            .into_iter()
            .map(changed),
    );
    let reminder = edited_secrets.map(|file| read_again(&project.show(file)));
    Ok(Answer::tell_model(
        Vec::from_iter(lines.into_iter().chain(reminder)).join("\n"),
    ))
}

/// Between two turns the user may change such a file, and the client adds its note before any hook runs.
pub fn stop(session: &Session, project: &Project) -> Answer {
    let files = Edited::open(session).take(session);
    let names = Vec::from_iter(files.iter().map(|file| project.show(file)));
    match names.is_empty() {
        true => Answer::default(),
        false => Answer::new(
            Verdict::Deny,
            format!("{} Rule: {RULE}", read_again(&text::list(&names))),
        ),
    }
}

fn read_again(names: &str) -> String {
    format!(
        "Read {names} again with the Read tool. Until then, a change to it would show you its secrets."
    )
}

/// The files, each with the time of Claude's edit.
#[derive(Default)]
struct Edited(BTreeMap<PathBuf, SystemTime>);

impl Edited {
    fn open(session: &Session) -> Self {
        Self(session.read(EDITED).unwrap_or_default())
    }

    fn add(mut self, file: &Path, session: &Session) -> io::Result<()> {
        self.0.insert(file.to_owned(), file.metadata()?.modified()?);
        session.write(EDITED, &self.0)
    }

    fn remove(mut self, file: &Path, session: &Session) -> io::Result<()> {
        match self.0.remove(file) {
            Some(_) => session.write(EDITED, &self.0),
            None => Ok(()),
        }
    }

    /// Gives each changed file the time of its edit again, so that the client adds no note. Returns those files.
    fn set_times_back(&self) -> Vec<&Path> {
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

    fn take(self, session: &Session) -> Vec<PathBuf> {
        // If this fails, Claude is asked once more.
        let _ = (!self.0.is_empty()).then(|| session.write(EDITED, &Self::default().0));
        self.0.into_keys().collect()
    }
}
