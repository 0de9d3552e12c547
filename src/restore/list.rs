//! The list of versions: one line of JSON for each. Only pruning and forgetting take a line out.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

use hookgate_core::text;
use hookgate_host::stamp;
use serde::{Deserialize, Serialize};

use super::content::Content;

const LIST: &str = "list";

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// The path has no link among its folders.
    pub path: PathBuf,
    pub content: Content,
    /// When the content was seen, or found to be displaced, in nanoseconds.
    pub time: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_displaced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
}

/// The call that has displaced a version.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub text: String,
    pub started: i64,
    /// The content that was put back, if the call was a restore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<Content>,
}

/// The user was told of the change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    /// The rule that protects the file, if any.
    pub rule: Option<String>,
    /// What the call has left at the path.
    pub left: Content,
}

impl Version {
    pub(super) fn seen(path: &Path, content: &Content) -> Self {
        Self {
            path: path.to_owned(),
            content: content.clone(),
            time: stamp::now(),
            is_displaced: false,
            by: None,
            report: None,
        }
    }

    pub(super) fn displaced(path: &Path, content: &Content, by: Option<Author>) -> Self {
        Self {
            is_displaced: true,
            by,
            ..Self::seen(path, content)
        }
    }

    /// The id is the same each time that this content is seen at this path.
    pub fn id(&self) -> String {
        text::digest(serde_json::json!([self.path, self.content]).to_string())[..12].to_owned()
    }
}

/// A line that a full disk has cut short is passed over.
pub fn read(folder: &Path) -> impl Iterator<Item = Version> + use<> {
    let lines = File::open(folder.join(LIST)).map(|file| io::BufReader::new(file).split(b'\n'));
    let lines = lines.into_iter().flatten().map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_slice(&line).ok())
}

pub fn size(folder: &Path) -> u64 {
    folder.join(LIST).metadata().map_or(0, |found| found.len())
}

/// Each version starts with a newline, so that a line which was cut short cannot spoil the next.
pub fn lines(versions: &[Version]) -> Vec<u8> {
    let lines = versions
        .iter()
        .filter_map(|version| serde_json::to_vec(version).ok());
    lines
        .flat_map(|line| [b"\n".to_vec(), line])
        .flatten()
        .collect()
}

pub fn append(folder: &Path, lines: &[u8]) -> io::Result<()> {
    let mut options = File::options();
    (options.create(true).append(true).open(folder.join(LIST))?).write_all(lines)
}

pub fn replace(folder: &Path, versions: &[Version]) -> io::Result<()> {
    let new = folder.join(LIST).with_extension("new");
    let mut file = File::create(&new)?;
    file.write_all(&lines(versions))?;
    file.sync_all()?;
    fs::rename(new, folder.join(LIST))
}
