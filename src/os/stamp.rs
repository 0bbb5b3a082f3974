//! Detects that a file has changed, without reading it.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::system;

/// The metadata that changes when a file is edited or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Identifies the file within its file system.
    pub id: u64,
    pub size: u64,
    /// Nanoseconds since 1970 of the last change. Unlike the modification time, it cannot be set.
    pub changed: u64,
}

impl Stamp {
    /// The stamp of the file at `path`, whose metadata is `info`.
    #[cfg_attr(unix, allow(unused_variables))]
    pub fn new(path: &Path, info: &fs::Metadata) -> Self {
        #[cfg(unix)]
        let (id, changed) = (system::storage::identity(info).1, system::file::change_time(info));
        #[cfg(windows)]
        let (id, changed) = system::file::id_and_change_time(path, info);
        Self { id, size: info.len(), changed }
    }

    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|info| Self::new(path, &info))
    }

    pub fn change_time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.changed)
    }

    /// Whether the last change was between `time` and now.
    pub fn changed_since(self, time: SystemTime) -> bool {
        (time..=SystemTime::now()).contains(&self.change_time())
    }
}
