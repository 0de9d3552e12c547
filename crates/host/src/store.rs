//! Files in the state folder, which only this user can open.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::project::create_private;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// A reader sees the old value or the new one, never half.
pub fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&serde_json::to_vec(value)?)?;
    Ok(new.persist(file).map(drop)?)
}

/// Keeps other hookgate processes out of the folder until the result is dropped.
pub fn lock(folder: &Path) -> io::Result<File> {
    create_private(folder)?;
    let mut options = File::options();
    let file = options
        .create(true)
        .append(true)
        .open(folder.join("lock"))?;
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
