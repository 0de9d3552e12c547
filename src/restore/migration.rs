//! Format 2 kept one earlier content for each file, in `kept`. It is moved into the store once.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hookgate_host::stamp::Stamp;
use hookgate_host::store;
use serde::Deserialize;

use super::content::Content;
use super::list::{Author, Report, Version};
use super::store::Store;

#[derive(Deserialize)]
struct KeptChange {
    file: PathBuf,
    rule: String,
    /// `None` for a file that was added.
    earlier: Option<Earlier>,
    at: i64,
    is_settled: bool,
}

#[derive(Deserialize)]
struct Earlier {
    stamp: Stamp,
    content: EarlierContent,
}

#[derive(Deserialize)]
enum EarlierContent {
    Copy(PathBuf),
    Link(PathBuf),
    Unknown,
}

pub fn is_due(state: &Path) -> bool {
    state.join("kept").is_dir()
}

pub fn run(state: &Path, store: &mut Store) -> io::Result<()> {
    if !is_due(state) {
        return Ok(());
    }
    let kept = state.join("kept");
    let changes =
        store::entries(&kept.join("changes")).filter_map(|entry| store::read(&entry.path()));
    let changes: Vec<KeptChange> = changes
        .filter(|change: &KeptChange| !change.is_settled)
        .collect();
    // A bare `restore` put them all back, so they count as one command's.
    let started = changes.iter().map(|change| change.at).max().unwrap_or(0);
    for KeptChange {
        file,
        rule,
        earlier,
        ..
    } in changes
    {
        let content = match earlier {
            None => Content::Absent,
            Some(Earlier {
                content: EarlierContent::Link(target),
                ..
            }) => Content::Link(target),
            Some(Earlier {
                content: EarlierContent::Unknown,
                stamp,
            }) => Content::Unkept(stamp),
            Some(Earlier {
                content: EarlierContent::Copy(copy),
                stamp,
            }) => {
                // The state folder may have been moved since.
                let copy = kept
                    .join("copies")
                    .join(copy.file_name().unwrap_or_default());
                match Content::copy(&copy, stamp.mode(), io::sink()) {
                    Ok(content) => store.keep(&copy, content)?,
                    Err(_) => Content::Unkept(stamp),
                }
            }
        };
        let by = Author {
            text: "a command".into(),
            started,
            restored: None,
        };
        let report = Report {
            rule: Some(rule),
            left: Content::of(&file, u64::MAX),
        };
        store.add(Version {
            report: Some(report),
            ..Version::displaced(&file, &content, Some(by))
        });
    }
    store.save()?;
    fs::remove_dir_all(kept)
}

/// Format 2 kept what a restore had replaced in `displaced`, and promised the user that it stays there for 30 days.
pub fn prune_displaced(state: &Path) {
    store::prune(&state.join("displaced"), 30 * store::DAY);
}
