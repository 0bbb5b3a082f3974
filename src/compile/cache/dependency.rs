//! A file or variable that a cached value depends on, and the check that it has not changed.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::compile::encoding::{Digest, Reader, Writer};
use crate::error::Result;
use crate::os::{self, file::Stamp};

/// The coarsest timestamp resolution of any file system. A file that changed more recently than
/// this could change again and keep its stamp.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);
/// Larger files, such as compilers, are too slow to hash on every lookup.
const MAX_HASHED: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    pub(super) path: PathBuf,
    pub(super) state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Absent,
    Stamped(Stamp),
    Hashed(Digest),
    /// The path is a folder, with any contents.
    Folder,
    /// The path is a symbolic link with this target.
    Link(PathBuf),
    /// The path is a folder that has none of these names. While the folder has the stamp, the names
    /// need not be checked.
    Without(Option<Stamp>, Vec<PathBuf>),
    /// The path is the working folder.
    WorkingFolder,
    /// The path is a prefix of environment variables' names, and this is those variables' digest.
    Variables(Digest),
}

/// `Some(None)` if nothing is at `path`, and `None` after a temporary failure.
pub(super) fn status(path: &Path) -> Option<Option<Metadata>> {
    match fs::metadata(path) {
        Err(cause) if os::is_transient(&cause) => None,
        result => Some(result.ok()),
    }
}

/// Whether a file has changed since the work `started`. If so, which version was read is unknown.
pub(super) fn changed_since(path: &Path, info: &Metadata, started: SystemTime) -> bool {
    Stamp::new(path, info).changed_since(started)
}

/// Whether the next change to a file is sure to give it another stamp.
pub(super) fn is_settled(stamp: Stamp, started: SystemTime) -> bool {
    stamp.change_time() + TIMESTAMP_RESOLUTION <= started
}

impl Dependency {
    /// A dependency on the contents of the file at `path`, whose metadata is `info`. `None` if a
    /// change could go undetected.
    pub(super) fn on_contents(path: &Path, info: &Metadata, started: SystemTime) -> Option<Self> {
        let stamp = Stamp::new(path, info);
        let state = match is_settled(stamp, started) {
            _ if !info.is_file() || stamp.changed_since(started) => return None,
            false if stamp.size <= MAX_HASHED => State::Hashed(digest(path)?),
            // A file system with a coarse clock has no fraction of a second in its stamps.
            false if stamp.changed.is_multiple_of(1_000_000_000) => return None,
            _ => State::Stamped(stamp),
        };
        Some(Self { path: path.into(), state })
    }

    /// A dependency on the variables whose `NAME=value` starts with `prefix`.
    pub(super) fn on_variables(prefix: &str) -> Self {
        Self { path: prefix.into(), state: State::Variables(variables(&[prefix.as_bytes()])) }
    }

    /// Whether the file or variables are still as recorded.
    pub fn holds(&self) -> bool {
        let path = &*self.path;
        let is_absent = |path: &Path| matches!(status(path), Some(None));
        match &self.state {
            State::Absent => is_absent(path),
            State::Stamped(stamp) => Stamp::of(path) == Some(*stamp),
            State::Hashed(expected) => digest(path).as_ref() == Some(expected),
            State::Folder => path.is_dir(),
            State::Link(text) => path.read_link().is_ok_and(|now| now == *text),
            State::Without(stamp, names) => fs::metadata(path).is_ok_and(|info| {
                *stamp == Some(Stamp::new(path, &info))
                    || (info.is_dir() && names.iter().all(|name| is_absent(&path.join(name))))
            }),
            State::WorkingFolder => std::env::current_dir().is_ok_and(|now| now == path),
            State::Variables(expected) => {
                variables(&[path.as_os_str().as_encoded_bytes()]) == *expected
            }
        }
    }

    pub fn write(writer: &mut Writer, dependency: &Self) {
        let stamp = |writer: &mut Writer, stamp: &Stamp| {
            writer.u64(stamp.id).u64(stamp.size).u64(stamp.changed);
        };
        writer.path(&dependency.path);
        match &dependency.state {
            State::Absent => _ = writer.u32(0),
            State::Stamped(value) => stamp(writer.u32(1), value),
            State::Hashed(digest) => _ = writer.u32(2).bytes(digest),
            State::Folder => _ = writer.u32(3),
            State::Link(text) => _ = writer.u32(4).path(text),
            State::Without(value, names) => {
                writer
                    .u32(5)
                    .list(value.as_slice(), stamp)
                    .list(names, |writer, name| _ = writer.path(name));
            }
            State::WorkingFolder => _ = writer.u32(6),
            State::Variables(digest) => _ = writer.u32(7).bytes(digest),
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let stamp = |reader: &mut Reader<'_>| {
            Ok(Stamp { id: reader.u64()?, size: reader.u64()?, changed: reader.u64()? })
        };
        let digest =
            |reader: &mut Reader<'_>| reader.bytes()?.try_into().map_err(|_| reader.malformed());
        let path = reader.path()?;
        let state = match reader.u32()? {
            0 => State::Absent,
            1 => State::Stamped(stamp(reader)?),
            2 => State::Hashed(digest(reader)?),
            3 => State::Folder,
            4 => State::Link(reader.path()?),
            5 => State::Without(reader.list(stamp)?.pop(), reader.list(Reader::path)?),
            6 => State::WorkingFolder,
            7 => State::Variables(digest(reader)?),
            _ => return Err(reader.malformed()),
        };
        Ok(Self { path, state })
    }
}

fn digest(path: &Path) -> Option<Digest> {
    let is_small = path.metadata().is_ok_and(|info| info.is_file() && info.len() <= MAX_HASHED);
    let bytes = is_small.then(|| fs::read(path).ok())??;
    Some(*blake3::hash(&bytes).as_bytes())
}

/// A digest of the environment variables whose `NAME=value` starts with one of `prefixes`.
pub(super) fn variables(prefixes: &[impl AsRef<[u8]>]) -> Digest {
    let (mut line, mut lines) = (Vec::new(), Vec::new());
    for (name, value) in std::env::vars_os() {
        let name =
            if os::System::HOST == os::System::Windows { name.to_ascii_uppercase() } else { name };
        line.clear();
        [name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"]
            .iter()
            .for_each(|part| line.extend(*part));
        if prefixes.iter().any(|start| line.starts_with(start.as_ref())) {
            lines.push(line.clone());
        }
    }
    lines.sort_unstable();
    *blake3::hash(&lines.concat()).as_bytes()
}
