//! A file's metadata, which shows a change without the file being read.

use std::fs::Metadata;
use std::path::Path;

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;

/// A file's stamp differs after any change, unless the change came within one tick of the file system's clock. The
/// fields are the inode, the size, the mode, and the time of the last change in nanoseconds. No program can set that
/// time back on Unix.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, u32, i64);

impl Stamp {
    /// Does not follow a link.
    pub fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::from)
    }

    /// Follows a link.
    pub fn of_target(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    pub fn size(self) -> u64 {
        self.1
    }

    pub fn mode(self) -> u32 {
        self.2
    }

    pub fn is_link(self) -> bool {
        self.mode() & 0o170_000 == 0o120_000
    }

    pub fn time(self) -> i64 {
        self.3
    }

    /// Whether the file has changed so recently that a further change could leave the stamp the same.
    pub fn is_recent(self) -> bool {
        self.may_be_after(now())
    }

    /// Whether the file may have changed after `time`. The file system's clock lags by up to a tick, and a stamp in
    /// whole seconds shows that its ticks are long.
    pub fn may_be_after(self, time: i64) -> bool {
        let tick = if self.time() % SECOND == 0 {
            2 * SECOND
        } else {
            SECOND / 50
        };
        time - self.time() < tick
    }
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_nanos_opt().unwrap_or_default()
}

impl From<&Metadata> for Stamp {
    #[cfg(unix)]
    fn from(found: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let time = found
            .ctime()
            .saturating_mul(SECOND)
            .saturating_add(found.ctime_nsec());
        Self(found.ino(), found.len(), found.mode(), time)
    }

    #[cfg(not(unix))]
    fn from(found: &Metadata) -> Self {
        let nanoseconds = |time: std::io::Result<std::time::SystemTime>| {
            hookgate_core::Time::from(time.ok()?).timestamp_nanos_opt()
        };
        let [created, modified] =
            [found.created(), found.modified()].map(|time| nanoseconds(time).unwrap_or_default());
        Self(created.unsigned_abs(), found.len(), 0, modified)
    }
}
