//! The formatters that a policy adds.

use std::fs;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::CustomFormatter;
use hookgate_core::text::among;
use hookgate_host::{process, store};

use super::choose::{extension, folders};
use super::{Job, Workspace, filter};

impl Workspace {
    /// A command with `{file}` rewrites a copy, so that neither its failure nor an edit made meanwhile loses
    /// anything. One without, or one that is told to read stdin, is a filter.
    pub(super) fn run_custom(
        &self,
        formatter: &CustomFormatter,
        program: &Path,
        job: &Job,
        input: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>> {
        let arguments = formatter.command.get(1..).unwrap_or(&[]);
        let stdin = process::stream(input)?;
        let run_on = |target: &Path| {
            let arguments = arguments
                .iter()
                .map(|word| word.replace("{file}", &target.to_string_lossy()));
            let mut command = Command::new(program);
            filter::printed(filter::start(
                command.args(arguments),
                &self.project.root,
                &stdin,
                timeout,
                Some(target),
            )?)
        };
        let reads_stdin = arguments
            .iter()
            .any(|word| word == "-" || (word.starts_with("--") && word.contains("stdin")));
        if reads_stdin || !arguments.concat().contains("{file}") {
            let printed = run_on(&job.file)?;
            // What it printed is then a report, and must not replace the file.
            ensure!(
                (&stdin).stream_position()? > 0 || input.is_empty(),
                "its command did not read stdin. Add \"{{file}}\" to it."
            );
            return Ok(printed);
        }
        // Outside the work tree, since a hook that is killed cannot remove it.
        let scratch = tempfile::tempdir_in(self.notes().unwrap_or_else(|_| std::env::temp_dir()))?;
        let copy = mirror(job, scratch.path())?;
        fs::write(&copy, input)?;
        run_on(&copy).map_err(|error| {
            anyhow!(
                error
                    .to_string()
                    .replace(&*copy.to_string_lossy(), &job.file.to_string_lossy())
            )
        })?;
        Ok(fs::read(copy)?)
    }
}

/// Makes the folders from the top down to the file, with links to whatever in them may be a formatter's config or
/// plugins. Other sources are left out, since some formatters follow imports. Returns the file's place.
fn mirror(job: &Job, scratch: &Path) -> Result<PathBuf> {
    let twin = |path: &Path| path.strip_prefix(&job.top).map(|inner| scratch.join(inner));
    fs::create_dir_all(twin(job.file.parent().unwrap_or(&job.top))?)?;
    let is_settings = among("json jsonc toml yaml yml xml", extension(&job.file));
    for entry in folders(&job.file, &job.top).flat_map(store::entries) {
        let (path, name) = (
            entry.path(),
            entry.file_name().to_string_lossy().into_owned(),
        );
        let may_be_config = name.starts_with('.')
            || name.contains("config")
            || name == "node_modules"
            || (path.is_file() && (is_settings || extension(&path) != extension(&job.file)));
        if may_be_config && !job.file.starts_with(&path) {
            // Without it the formatter may still do.
            let _ = link(&path, &twin(&path)?);
        }
    }
    Ok(twin(&job.file)?)
}

pub fn link(target: &Path, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, name);
    // A symbolic link needs a privilege there.
    #[cfg(not(unix))]
    return fs::hard_link(target, name).or_else(|_| fs::copy(target, name).map(drop));
}
