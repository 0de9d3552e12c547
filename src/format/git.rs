//! The formatter's questions to git. Each has its own time limit, since formatters run between them.

use std::path::Path;
use std::time::Duration;

use hookgate_host::{Deadline, git, pathname};

pub const TIMEOUT: Duration = Duration::from_secs(8);

/// What git prints, if it succeeds in time.
pub fn ask(folder: &Path, arguments: &[&str], input: &str) -> Option<Vec<u8>> {
    git::at(folder, Deadline::after(TIMEOUT)).ask(arguments, input.as_bytes())
}

/// The lines that git prints, if it succeeds in time.
pub fn lines(folder: &Path, arguments: &[&str], input: &str) -> Option<Vec<String>> {
    let printed = ask(folder, arguments, input)?;
    Some(
        String::from_utf8_lossy(&printed)
            .lines()
            .map(str::to_owned)
            .collect(),
    )
}

pub fn head(top: &Path) -> Option<String> {
    git::at(top, Deadline::after(TIMEOUT)).head()
}

/// The file's text in `HEAD`.
pub fn committed(file: &Path) -> Option<String> {
    text_at("HEAD", file)
}

/// The file's text in a commit. It keeps any byte order mark, since it is compared with a formatter's output.
pub fn text_at(commit: &str, file: &Path) -> Option<String> {
    let top = git::top(file)?;
    let object = format!(
        "{commit}:{}",
        pathname::portable(file.strip_prefix(top).ok()?)
    );
    let blob = ask(top, &["cat-file", "blob", &object], "")?;
    Some(String::from_utf8_lossy(&blob).into_owned())
}
