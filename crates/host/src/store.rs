//! Files in the state folder, which only this user can open.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::project::create_private;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let (mut file, mut json) = (File::open(file).ok()?, Vec::new());
    // Where the file system has no locks, a value that is being overwritten is not read.
    let _ = file.lock_shared();
    file.read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// A reader sees the old value or the new one, never half.
pub fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&serde_json::to_vec(value)?)?;
    Ok(new.persist(file).map(drop)?)
}

/// Writes in place, which is several times as quick as [`write`]. A power cut may spoil the file, so this is only for
/// a cache, or for what ends with its session.
pub fn overwrite(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let open = || {
        File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(file)
    };
    let mut file =
        open().or_else(|_| create_private(file.parent().unwrap_or(file)).and_then(|()| open()))?;
    file.lock()?;
    let (mut json, old_length) = (
        serde_json::to_vec(value)?,
        file.seek(io::SeekFrom::End(0))? as usize,
    );
    // JSON may end in spaces. The file is padded first, so that a full disk leaves the old value whole.
    file.write_all(&vec![b' '; json.len().saturating_sub(old_length)])?;
    json.resize(json.len().max(old_length), b' ');
    file.rewind()?;
    file.write_all(&json)
}

/// Keeps other hookgate processes out of the folder until the result is dropped.
pub fn lock(folder: &Path) -> io::Result<File> {
    let open = || {
        File::options()
            .create(true)
            .append(true)
            .open(folder.join("lock"))
    };
    let file = open().or_else(|_| create_private(folder).and_then(|()| open()))?;
    file.lock().map(|()| file)
}

pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Removes what is in the folder and has not changed for this long. What fails is tried again next time.
pub fn prune(folder: &Path, age: Duration) {
    for entry in entries(folder) {
        let modified = entry.metadata().and_then(|found| found.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age)) {
            let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
    }
}
