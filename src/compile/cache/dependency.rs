//! A file that a cached value was made from, and how to tell that it has not changed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::compile::encoding::{Digest, Reader, Writer};
use crate::error::Result;
use crate::os::file::Stamp;

/// The coarsest clock of any file system. A file younger than this could change again and keep
/// its stamp.
const TICK: Duration = Duration::from_secs(2);
/// Larger files, such as compilers, are too slow to hash on every lookup.
const MAX_HASHED: u64 = 1 << 20;

pub struct Dependency {
    path: PathBuf,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Absent,
    Stamped(Stamp),
    Hashed(Digest),
}

impl Dependency {
    /// Notes how `path` is now. `None` if it changed after the work `started`, as then nobody
    /// knows which version the work read.
    pub fn observe(path: PathBuf, started: SystemTime) -> Option<Self> {
        let Some(stamp) = Stamp::of(&path) else {
            return Some(Self { path, state: State::Absent });
        };
        let changed = UNIX_EPOCH + Duration::from_nanos(stamp.changed);
        if (started..=SystemTime::now()).contains(&changed) && !path.is_dir() {
            return None;
        }
        let doubtful = changed + TICK > started && stamp.size <= MAX_HASHED;
        let digest = doubtful.then(|| digest(&path)).flatten();
        Some(Self { path, state: digest.map_or(State::Stamped(stamp), State::Hashed) })
    }

    pub fn holds(&self) -> bool {
        match &self.state {
            State::Hashed(expected) => digest(&self.path).as_ref() == Some(expected),
            state => *state == Stamp::of(&self.path).map_or(State::Absent, State::Stamped),
        }
    }

    pub fn write(writer: &mut Writer, dependency: &Self) {
        writer.bytes(dependency.path.as_os_str().as_bytes());
        match &dependency.state {
            State::Absent => writer.u32(0),
            State::Stamped(stamp) => {
                writer.u32(1).u64(stamp.inode).u64(stamp.size).u64(stamp.changed)
            }
            State::Hashed(digest) => writer.u32(2).bytes(digest),
        };
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let path = OsStr::from_bytes(reader.bytes()?).into();
        let state = match reader.u32()? {
            0 => State::Absent,
            1 => State::Stamped(Stamp {
                inode: reader.u64()?,
                size: reader.u64()?,
                changed: reader.u64()?,
            }),
            2 => State::Hashed(reader.bytes()?.try_into().map_err(|_| reader.malformed())?),
            _ => return Err(reader.malformed()),
        };
        Ok(Self { path, state })
    }
}

fn digest(path: &Path) -> Option<Digest> {
    let is_small = path.metadata().is_ok_and(|info| info.is_file() && info.len() <= MAX_HASHED);
    let bytes = is_small.then(|| std::fs::read(path).ok())??;
    Some(*blake3::hash(&bytes).as_bytes())
}
