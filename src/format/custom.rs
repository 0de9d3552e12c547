//! Runs the formatters that a policy adds.

use std::fs;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::CustomFormatter;
use hookgate_host::{process, store};

use crate::workspace::files::{extension, folders, link};
use crate::workspace::{Workspace, runner};

/// A command with `{file}` rewrites a copy, so that neither its failure nor an edit made meanwhile loses
/// anything. Any other command, and one that is told to read stdin, prints its result.
pub fn run(
    workspace: &Workspace,
    formatter: &CustomFormatter,
    program: &Path,
    file: &Path,
    top: &Path,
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
        runner::stdout_of(runner::run(
            command.args(arguments),
            &workspace.project.root,
            &stdin,
            timeout,
            Some(target),
        )?)
    };
    let reads_stdin = arguments
        .iter()
        .any(|word| word == "-" || (word.starts_with("--") && word.contains("stdin")));
    if reads_stdin || !arguments.concat().contains("{file}") {
        let printed = run_on(file)?;
        // A command that has not read its input has printed a report, which must not replace the file.
        ensure!(
            (&stdin).stream_position()? > 0 || input.is_empty(),
            "its command did not read stdin. Add \"{{file}}\" to it."
        );
        return Ok(printed);
    }
    // The copy is made outside the work tree, since a hook that is killed cannot remove it.
    let scratch = tempfile::tempdir_in(workspace.notes().unwrap_or_else(|_| std::env::temp_dir()))?;
    let copy = mirror(file, top, scratch.path())?;
    fs::write(&copy, input)?;
    run_on(&copy).map_err(|error| {
        anyhow!(
            error
                .to_string()
                .replace(&*copy.to_string_lossy(), &file.to_string_lossy())
        )
    })?;
    Ok(fs::read(copy)?)
}

/// Makes the folders from the top down to the file, with links to whatever in them may be a formatter's config or
/// plugins. Other sources are left out, since some formatters follow imports. Returns the file's place.
fn mirror(file: &Path, top: &Path, scratch: &Path) -> Result<PathBuf> {
    let twin = |path: &Path| path.strip_prefix(top).map(|inner| scratch.join(inner));
    fs::create_dir_all(twin(file.parent().unwrap_or(top))?)?;
    let is_settings = ["json", "jsonc", "toml", "yaml", "yml", "xml"].contains(&extension(file));
    for entry in folders(file, top).flat_map(store::entries) {
        let (path, name) = (
            entry.path(),
            entry.file_name().to_string_lossy().into_owned(),
        );
        let may_be_config = name.starts_with('.')
            || name.contains("config")
            || name == "node_modules"
            || (path.is_file() && (is_settings || extension(&path) != extension(file)));
        if may_be_config && !file.starts_with(&path) {
            // The formatter may still work without this link.
            let _ = link(&path, &twin(&path)?);
        }
    }
    Ok(twin(file)?)
}
