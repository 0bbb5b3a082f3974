//! Detects that a file has changed, without reading it.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::system::{file, storage};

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
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    pub fn change_time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.changed)
    }

    /// Whether the last change was between `time` and now.
    pub fn changed_since(self, time: SystemTime) -> bool {
        (time..=SystemTime::now()).contains(&self.change_time())
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(info: &fs::Metadata) -> Self {
        Self { id: storage::identity(info).1, size: info.len(), changed: file::change_time(info) }
    }
}
