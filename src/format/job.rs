//! A file with its formatter, ready to run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hookgate_host::{git, pathname};

use super::choose::{self, Choice};
use super::compare::{self, Difference};
use super::detect::Detected;
use super::{custom, launch, line_ends};
use crate::workspace::{Workspace, programs};

pub struct Job<'a> {
    pub workspace: &'a Workspace<'a>,
    /// The file's real path.
    pub file: PathBuf,
    /// The top of the file's checkout.
    pub top: PathBuf,
    pub choice: Choice<'a>,
    /// The formatter's name.
    pub name: String,
    /// The formatter's program, if it is installed.
    pub program: Option<PathBuf>,
}

impl<'a> Job<'a> {
    /// The error says why the file has no formatter.
    pub fn new(workspace: &'a Workspace<'a>, file: &Path) -> Result<Self, String> {
        let file = pathname::real(file);
        let top = workspace
            .top_of(&file)
            .ok_or("it is outside the repository")?;
        // A repository inside this one has its own style.
        let top = git::top(&file)
            .filter(|inner| inner.starts_with(top))
            .unwrap_or(top)
            .to_owned();
        let choice = choose::formatter(workspace, &file, &top)?;
        let (name, program) = match &choice {
            Choice::Detected(detected) => (
                detected.formatter.name,
                launch::program(
                    detected.formatter,
                    &file,
                    &top,
                    workspace.repository().main(),
                ),
            ),
            Choice::Custom(custom) => (
                custom.name.as_str(),
                custom
                    .command
                    .first()
                    .and_then(|name| programs::find(name, &file, &top, &workspace.project.root)),
            ),
        };
        Ok(Self {
            workspace,
            name: name.to_owned(),
            file,
            top,
            choice,
            program,
        })
    }

    /// The formatter, if hookgate found it by itself and the policy did not name it.
    pub fn detected(&self) -> Option<&Detected> {
        match &self.choice {
            Choice::Detected(detected) => Some(detected),
            Choice::Custom(_) => None,
        }
    }

    /// Whether the evidence is too weak, or the file's type too unusual, to ask anyone to install the formatter.
    pub fn is_doubtful(&self) -> bool {
        self.detected()
            .is_some_and(|found| found.is_unusual_type || found.formatter.configs.is_empty())
    }

    /// Returns what the formatter makes of this text. The file is not changed.
    pub fn run(&self, text: &str) -> Result<String> {
        let program = self.program.as_ref().context("it is not installed.")?;
        let (file, top, input) = (&self.file, &self.top, text.as_bytes());
        let timeout = self
            .workspace
            .policy
            .format
            .timeout
            .to_std()
            .unwrap_or_default();
        let output = match &self.choice {
            Choice::Custom(formatter) => custom::run(
                self.workspace,
                formatter,
                program,
                file,
                top,
                input,
                timeout,
            )?,
            Choice::Detected(detected) => {
                launch::run(detected, program, file, top, input, timeout)?
            }
        };
        // Some formatters print nothing for a file that they ignore.
        if output.trim_ascii().is_empty() && !input.trim_ascii().is_empty() {
            return Ok(text.to_owned());
        }
        let config = self.detected().map(|detected| detected.config.as_path());
        String::from_utf8(line_ends::keep(file, config, input, output))
            .ok()
            .context("its output is not UTF-8 text.")
    }

    /// Fails unless the output is the same program as the text. Output that differs a little is formatted again, since
    /// a command that adds a report or a banner would then add another.
    pub fn verify(&self, text: &str, formatted: &str) -> Result<Difference> {
        let is_settled = || {
            self.run(formatted)
                .is_ok_and(|again| compare::difference(formatted, &again) == Difference::None)
        };
        let difference = compare::difference(text, formatted);
        ensure!(
            difference == Difference::None
                || (difference != Difference::AnotherProgram && is_settled()),
            "its output is not the same program. Check that its command formats, and gives nothing but the result."
        );
        Ok(difference)
    }
}
