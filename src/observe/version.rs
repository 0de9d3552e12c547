//! A file as it was at one moment, and how to put it back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stamp::Stamp;

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub stamp: Stamp,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    /// The bytes are in this file.
    Copy(PathBuf),
    Link(PathBuf),
    /// It was too large, unreadable, or no regular file.
    Unknown,
}

impl Version {
    /// Whether the file now has this content and mode, however often it was saved.
    pub fn is_at(&self, file: &Path) -> bool {
        Stamp::of(file).is_some_and(|now| {
            let is_alike = now.mode() == self.stamp.mode() && now.size() == self.stamp.size();
            match &self.content {
                Content::Copy(_) => is_alike && self.has_bytes_of(file),
                Content::Link(target) => file.read_link().is_ok_and(|found| found == *target),
                Content::Unknown => now == self.stamp,
            }
        })
    }

    pub fn has_bytes_of(&self, file: &Path) -> bool {
        matches!(&self.content, Content::Copy(copy) if fs::read(copy).ok() == fs::read(file).ok())
    }

    /// Replaces the file in one step. It must have a known content.
    pub fn put_at(&self, file: &Path) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        let new = tempfile::Builder::new().make_in(folder, |new| match &self.content {
            Content::Copy(from) => {
                copy(from, new)?;
                #[cfg(unix)]
                fs::set_permissions(
                    new,
                    std::os::unix::fs::PermissionsExt::from_mode(self.stamp.mode()),
                )?;
                Ok(())
            }
            #[cfg(unix)]
            Content::Link(target) => std::os::unix::fs::symlink(target, new),
            #[cfg(windows)]
            Content::Link(target) => std::os::windows::fs::symlink_file(target, new),
            Content::Unknown => Err(io::Error::other("no copy of it was kept")),
        })?;
        Ok(new.persist(file)?)
    }
}

/// Whether the file is in this version, or absent if there is none.
pub fn is_at(version: Option<&Version>, file: &Path) -> bool {
    version.map_or_else(|| Stamp::of(file).is_none(), |version| version.is_at(file))
}

/// Makes a new file that only this user can read.
pub fn copy(from: &Path, to: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut source = File::open(from)?;
    let mut copy = options.write(true).create_new(true).open(to)?;
    io::copy(&mut source, &mut copy)
        .inspect_err(|_| drop(fs::remove_file(to)))
        .map(|_| copy)
}
