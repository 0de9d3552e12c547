//! The earlier content of files that a command has changed, until someone restores it or lets it go.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::stamp::{self, Stamp};
use super::version::{self, Content, Version};
use super::watch::Change;
use crate::model::{Time, text};
use crate::sys::project::{Project, create_private};
use crate::sys::store;

const MAX_AGE: Duration = store::DAY.saturating_mul(30);

pub struct Kept {
    folder: PathBuf,
    /// This process's folder for what a restore would otherwise overwrite.
    displaced: PathBuf,
    _lock: fs::File,
}

/// The last change to one file.
#[derive(Serialize, Deserialize)]
pub struct KeptChange {
    pub file: PathBuf,
    pub rule: String,
    /// `None` for a file that was added.
    earlier: Option<Version>,
    /// The file as it was left, by the command or by a restore.
    left: Option<Stamp>,
    at: i64,
    is_settled: bool,
}

impl KeptChange {
    pub fn how(&self) -> &'static str {
        match (&self.earlier, self.left) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "changed",
        }
    }

    pub fn time(&self) -> Time {
        Time::from_timestamp_nanos(self.at)
    }

    pub fn can_restore(&self) -> bool {
        !matches!(
            self.earlier,
            Some(Version {
                content: Content::Unknown,
                ..
            })
        )
    }

    /// Whether nobody has saved the file since.
    pub fn is_as_left(&self) -> bool {
        Stamp::of(&self.file) == self.left
    }

    fn copy(&self) -> Option<&Path> {
        match &self.earlier.as_ref()?.content {
            Content::Copy(copy) => Some(copy),
            _ => None,
        }
    }
}

impl Kept {
    pub fn exists(project: &Project) -> bool {
        project
            .state()
            .is_ok_and(|state| state.join("kept").is_dir())
    }

    pub fn open(project: &Project) -> Result<Self> {
        let (folder, displaced) = (
            project.state()?.join("kept"),
            project.state()?.join("displaced"),
        );
        let _lock = store::lock(&folder)
            .with_context(|| format!("{} cannot be opened", folder.display()))?;
        store::prune(&folder.join("changes"), MAX_AGE);
        store::prune(&folder.join("copies"), MAX_AGE);
        store::prune(&displaced, MAX_AGE);
        let now = chrono::Utc::now().format("%Y-%m-%dT%H-%M-%S%.6f");
        Ok(Self {
            folder,
            displaced: displaced.join(now.to_string()),
            _lock,
        })
    }

    fn place(&self, part: &str, file: &Path) -> PathBuf {
        self.folder
            .join(part)
            .join(&text::digest(file.as_os_str().as_encoded_bytes())[..24])
    }

    /// `None` if the change is no news: it is known already, or has brought the earlier content back.
    pub fn add(&self, change: &Change, rule: &str) -> io::Result<Option<KeptChange>> {
        let (file, left) = (&change.file, Stamp::of(&change.file));
        let mut earlier = change.earlier.clone();
        match store::read::<KeptChange>(&self.place("changes", file)) {
            Some(last) if last.at >= change.since && last.left == left => return Ok(None),
            Some(last) if !last.is_settled && version::is_at(last.earlier.as_ref(), file) => {
                return self.settle(last).map(|()| None);
            }
            // Only commands have changed it since, so the older content is still the user's.
            Some(last)
                if !last.is_settled
                    && (last.at >= change.since
                        || last.left == earlier.as_ref().map(|v| v.stamp)) =>
            {
                earlier = last.earlier;
            }
            last => {
                if let Some(older) = last
                    .as_ref()
                    .filter(|last| !last.is_settled)
                    .and_then(KeptChange::copy)
                    .filter(|older| {
                        !earlier
                            .as_ref()
                            .is_some_and(|earlier| earlier.has_bytes_of(older))
                    })
                {
                    self.displace(older, file)?;
                }
                if let Some(Version {
                    content: Content::Copy(copy),
                    ..
                }) = &mut earlier
                {
                    let kept = self.place("copies", file);
                    create_private(&self.folder.join("copies"))?;
                    remove(&kept)?;
                    version::copy(copy, &kept)?;
                    *copy = kept;
                }
            }
        }
        let kept = KeptChange {
            file: file.clone(),
            rule: rule.into(),
            earlier,
            left,
            at: stamp::now(),
            is_settled: false,
        };
        store::write(&self.place("changes", file), &kept).map(|()| Some(kept))
    }

    /// The changes that still stand, by file.
    pub fn pending(&self) -> io::Result<Vec<KeptChange>> {
        let mut pending = Vec::new();
        let changes = store::entries(&self.folder.join("changes"));
        for change in changes.filter_map(|entry| store::read::<KeptChange>(&entry.path())) {
            if change.is_settled {
                continue;
            } else if version::is_at(change.earlier.as_ref(), &change.file) {
                self.settle(change)?;
            } else {
                pending.push(change);
            }
        }
        pending.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(pending)
    }

    /// Puts the earlier content back. Gives the place where the file's present content is kept, if it has any.
    pub fn restore(&self, change: KeptChange) -> io::Result<Option<PathBuf>> {
        let file = &change.file;
        let found = file.symlink_metadata().ok();
        if found.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(io::Error::other("a folder has taken its place"));
        }
        let is_file = found.is_some_and(|found| found.is_file());
        let displaced = is_file.then(|| self.displace(file, file)).transpose()?;
        match &change.earlier {
            Some(earlier) => earlier.put_at(file)?,
            None => remove(file)?,
        }
        self.settle(change).map(|()| displaced)
    }

    /// Removes the copy. The note stays, so that a command that is still running is not blamed for a restore.
    pub fn settle(&self, change: KeptChange) -> io::Result<()> {
        let (file, left) = (change.file.clone(), Stamp::of(&change.file));
        let settled = KeptChange {
            earlier: None,
            left,
            at: stamp::now(),
            is_settled: true,
            ..change
        };
        store::write(&self.place("changes", &file), &settled)?;
        remove(&self.place("copies", &file))
    }

    pub fn displaced(&self) -> &Path {
        &self.displaced
    }

    fn displace(&self, content: &Path, file: &Path) -> io::Result<PathBuf> {
        create_private(&self.displaced)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut place = self.displaced.join(&*name);
        if place.exists() {
            place.set_file_name(format!("{}-{name}", stamp::now()));
        }
        // The original is about to go, so the copy must survive a crash.
        version::copy(content, &place)?.sync_all().map(|()| place)
    }
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|error| match error.kind() {
        ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}
