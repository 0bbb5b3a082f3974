//! The cache's folder: one file per entry, published atomically, with no locks.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::compile::encoding::Digest;
use crate::error::{Result, error};
use crate::log::log;
use crate::{os, settings};

const DEFAULT_LIMIT: u64 = 256 << 20;
const EXTENSION: &str = "tgc";
/// How stale an entry's "last used" time may get before a hit refreshes it.
const REFRESH: Duration = Duration::from_secs(3600);

/// The folder in which compiled code is kept between runs.
#[derive(Debug)]
pub struct DiskCache {
    path: PathBuf,
    limit: u64,
}

impl DiskCache {
    /// The cache that the settings name, which need not exist yet; `None` if they name no folder.
    pub fn configured() -> Result<Option<Self>> {
        let limit = settings::CACHE_LIMIT.bytes()?.unwrap_or(DEFAULT_LIMIT);
        let chosen = settings::CACHE_DIR.get().map(PathBuf::from);
        let path = chosen.or_else(|| Some(os::file::cache_folder()?.join("tgrt")));
        Ok(path.map(|path| Self { path, limit }))
    }

    /// The cache's folder, which may hold other files too.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The cache's approximate size limit in bytes; 0 if the cache is off.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The path and size of each of the cache's files. Any of them may be removed at any time.
    pub fn files(&self) -> Result<Vec<(PathBuf, u64)>> {
        match self.entries() {
            Ok(entries) => Ok(entries.into_iter().map(|(_, size, path)| (path, size)).collect()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(error!(Io, "cannot list the cache in {:?}: {cause}", self.path)),
        }
    }

    fn file(&self, key: &Digest) -> PathBuf {
        self.path.join(format!("{}.{EXTENSION}", blake3::Hash::from(*key).to_hex()))
    }

    pub(super) fn read(&self, key: &Digest) -> Option<Vec<u8>> {
        let file = os::file::open_for_reading(&self.file(key)).ok()?;
        let info =
            file.metadata().ok().filter(|info| info.is_file() && info.len() <= self.limit)?;
        if info.modified().ok()?.elapsed().is_ok_and(|age| age > REFRESH) {
            // Windows sets the time only of a file that is open for writing.
            let (now, mut writing) = (SystemTime::now(), std::fs::File::options());
            let retry = |_| writing.write(true).open(self.file(key))?.set_modified(now);
            let _ = file.set_modified(now).or_else(retry);
        }
        let mut bytes = vec![0; info.len() as usize];
        (&file).read_exact(&mut bytes).ok().map(|()| bytes)
    }

    pub(super) fn write(&self, key: &Digest, bytes: &[u8]) {
        let size = bytes.len() as u64;
        if size > self.limit {
            return;
        }
        let written = os::file::create_private_folder(&self.path)
            .and_then(|()| os::publish::bytes(&self.file(key), bytes));
        // Listing the folder is slow, and processes share no counter. So the key serves as a random
        // number, which triggers an eviction about once for every 1/128 of the limit written.
        let random = u64::from_le_bytes(std::array::from_fn(|i| key[i])) % self.limit;
        let should_evict = random < size.saturating_mul(128);
        if let Err(error) = written.and_then(|()| if should_evict { self.evict() } else { Ok(()) })
        {
            log!(
                Warn,
                "cannot write the cache in {}: {error}; going on without it",
                self.path.display()
            );
        }
    }

    /// When each entry was last used, its size and its path.
    fn entries(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let entries = (os::file::list(&self.path)?.into_iter())
            .filter(|entry| entry.file_name().to_str().is_some_and(is_cache_file))
            .filter_map(|entry| {
                let info = entry.metadata().ok().filter(|info| !info.is_dir())?;
                Some((info.modified().ok()?, info.len(), entry.path()))
            });
        Ok(entries.collect())
    }

    /// Removes the least recently used entries, leaving room for the writes before the next
    /// eviction.
    fn evict(&self) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut kept = 0;
        for (_, size, path) in entries {
            kept += size;
            if kept > self.limit - self.limit / 8 {
                // Another process may have removed it already.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// Whether a file is an entry or an unfinished write of one. The folder may hold the user's files
/// too.
fn is_cache_file(name: &str) -> bool {
    let mut parts = name.split('.');
    parts.next().is_some_and(|key| blake3::Hash::from_hex(key).is_ok())
        && parts.next() == Some(EXTENSION)
        && matches!(parts.next_back(), None | Some("tmp"))
}
