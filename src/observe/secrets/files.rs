//! Reading the files under `show`, and the examples beside them.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::text;

/// Of a larger file only the start is read.
const MAX_FILE_BYTES: u64 = 1 << 20;
const EXAMPLE_ENDINGS: [&str; 3] = [".example", ".sample", ".template"];

pub struct Content {
    pub file: PathBuf,
    pub text: String,
    /// The texts of `.env.example` and its like beside it.
    pub examples: Vec<String>,
}

impl Content {
    /// `place` is the file itself, or a copy of it.
    pub fn read(file: &Path, place: &Path) -> Option<Self> {
        Some(Self {
            file: file.to_owned(),
            text: text_of(place)?,
            examples: examples(file),
        })
    }
}

/// Nothing for a file that is gone, unreadable, binary or no regular file.
fn text_of(file: &Path) -> Option<String> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    // Opening a FIFO, even without blocking, would wake its writer.
    let length = file
        .metadata()
        .ok()
        .filter(Metadata::is_file)?
        .len()
        .min(MAX_FILE_BYTES);
    let mut bytes = Vec::with_capacity(length as usize + 1);
    options
        .read(true)
        .open(file)
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let content = text::decode(&bytes);
    let content = content.trim_end_matches(['\0', '\x1a']);
    (!content.contains('\0')).then(|| content.to_owned())
}

pub fn name(file: &Path) -> String {
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn examples(file: &Path) -> Vec<String> {
    let own = name(file);
    let mut names = vec![own.as_str(), ".env"];
    names.dedup();
    let siblings = names
        .iter()
        .flat_map(|name| EXAMPLE_ENDINGS.map(|ending| format!("{name}{ending}")));
    siblings
        .filter_map(|sibling| text_of(&file.with_file_name(sibling)))
        .collect()
}

/// Tells whether a file needs reading again.
#[derive(PartialEq)]
pub struct Stamp(u64, SystemTime);

impl Stamp {
    /// None while another write could still get the same time.
    pub fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        let modified = metadata.modified().ok()?;
        let is_recent = modified.elapsed().is_ok_and(|age| age.as_secs() < 2);
        (!is_recent).then_some(Self(metadata.len(), modified))
    }
}
