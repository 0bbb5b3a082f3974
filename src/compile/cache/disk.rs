//! The cache's folder: one file per entry, published atomically, with no locks.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::compile::encoding::Digest;
use crate::error::Result;
use crate::log::log;
use crate::{os, settings};

const DEFAULT_LIMIT: u64 = 256 << 20;
const EXTENSION: &str = "tgc";
/// How stale an entry's "last used" time may get before a hit refreshes it.
const REFRESH: Duration = Duration::from_secs(3600);

pub struct Folder {
    path: PathBuf,
    limit: u64,
}

impl Folder {
    /// `None` if the cache is switched off or has nowhere to live.
    pub fn configured() -> Result<Option<Self>> {
        let limit = settings::CACHE_LIMIT.bytes()?.unwrap_or(DEFAULT_LIMIT);
        let absolute =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let path = (settings::CACHE_DIR.get().map(PathBuf::from))
            .or_else(|| Some(absolute("XDG_CACHE_HOME")?.join("tgrt")))
            .or_else(|| Some(absolute("HOME")?.join(".cache/tgrt")));
        Ok(path.filter(|_| limit > 0).map(|path| Self { path, limit }))
    }

    fn file(&self, key: &Digest) -> PathBuf {
        self.path.join(format!("{}.{EXTENSION}", blake3::Hash::from(*key).to_hex()))
    }

    pub fn read(&self, key: &Digest) -> Option<Vec<u8>> {
        let file = os::file::open_for_reading(&self.file(key)).ok()?;
        let info =
            file.metadata().ok().filter(|info| info.is_file() && info.len() <= self.limit)?;
        if info.modified().ok()?.elapsed().is_ok_and(|age| age > REFRESH) {
            let _ = file.set_modified(SystemTime::now());
        }
        let mut bytes = vec![0; info.len() as usize];
        (&file).read_exact(&mut bytes).ok().map(|()| bytes)
    }

    pub fn write(&self, key: &Digest, bytes: &[u8]) {
        let size = bytes.len() as u64;
        if size > self.limit {
            return;
        }
        let written = os::file::create_private_folder(&self.path)
            .and_then(|()| os::file::publish(&self.file(key), bytes));
        // Listing the folder is slow, and processes share no counter. So the key, which is
        // uniformly random, elects about one write for every 1/128 of the limit to do it.
        let ticket = u64::from_le_bytes(std::array::from_fn(|i| key[i])) % self.limit;
        let elected = ticket < size.saturating_mul(128);
        if let Err(error) = written.and_then(|()| if elected { self.evict() } else { Ok(()) }) {
            log!(
                Warn,
                "cannot write the cache in {}: {error}; going on without it",
                self.path.display()
            );
        }
    }

    /// Removes the least recently used entries, leaving room for the writes before the next look.
    fn evict(&self) -> io::Result<()> {
        let mut entries: Vec<_> = (fs::read_dir(&self.path)?.flatten())
            .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
            .filter_map(|entry| {
                let info = entry.metadata().ok()?;
                Some((info.modified().ok()?, info.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut kept = 0;
        for (_, size, path) in entries {
            kept += size;
            if kept > self.limit - self.limit / 8 {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// Whether a file is an entry or the remains of one. The folder may hold the user's files too.
fn is_ours(name: &str) -> bool {
    let mut parts = name.split('.');
    parts.next().is_some_and(|key| blake3::Hash::from_hex(key).is_ok())
        && parts.next() == Some(EXTENSION)
}
