//! What a path holds at one moment.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hookgate_host::stamp::Stamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Nothing is at the path, or a folder is.
    #[default]
    Absent,
    /// The store has the bytes under this hash.
    File {
        hash: String,
        size: u64,
        mode: u32,
    },
    Link(PathBuf),
    /// git has the file in this commit.
    Committed(String),
    /// No copy was made, because the file was too large, unreadable, or no regular file.
    Unkept(Stamp),
}

impl Content {
    /// Hashes a file of at most this size, and copies nothing.
    pub fn of(path: &Path, max_bytes: u64) -> Self {
        let Some(found) = path.symlink_metadata().ok().filter(|found| !found.is_dir()) else {
            return Self::Absent;
        };
        let stamp = Stamp::from(&found);
        let content = match found.is_symlink() {
            true => path.read_link().map(Self::Link).ok(),
            false => (found.is_file() && found.len() <= max_bytes)
                .then(|| Self::copy(path, stamp.mode(), io::sink()).ok())
                .flatten(),
        };
        content.unwrap_or(Self::Unkept(stamp))
    }

    /// Copies the file. The hash is of the very bytes that were copied, even if the file is being written.
    pub(super) fn copy(file: &Path, mode: u32, mut to: impl Write) -> io::Result<Self> {
        let file = File::open(file)?;
        let mut from = (&file).take(file.metadata()?.len());
        let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, [0; 64 << 10]);
        while let length @ 1.. = from.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            to.write_all(&buffer[..length])?;
            size += length as u64;
        }
        let hash = hex::encode(hasher.finalize());
        Ok(Self::File { hash, size, mode })
    }

    /// Whether the path holds this now.
    pub fn is_at(&self, path: &Path) -> bool {
        match self {
            Self::File { size, .. } => *self == Self::of(path, *size),
            _ => *self == Self::of(path, 0),
        }
    }

    pub(super) fn hash(&self) -> Option<&str> {
        match self {
            Self::File { hash, .. } => Some(hash),
            _ => None,
        }
    }

    /// The word for what became of a file that held this content.
    pub fn how_changed(&self, now: &Self) -> &'static str {
        match (self, now) {
            (Self::Absent, _) => "added",
            (_, Self::Absent) => "deleted",
            _ => "changed",
        }
    }
}
