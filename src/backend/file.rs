//! An open file, which all the buffers of a `DISK` device share. It is outside `disk` because the
//! runtime's file reader and mappings use it too.
//!
//! Reads and writes are system calls rather than accesses to a mapping, so a file that shrinks or
//! fails gives an error instead of `SIGBUS`.

use std::fmt;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::{Error, Result, bail, error};
use crate::os::System;
use crate::os::direct::DirectReads;
use crate::os::mapping::Mapping;
use crate::os::storage::{self, Access, File, Identity};
use crate::os::text::quoted;
use crate::threads::sync::locked;

pub struct OpenFile {
    file: File,
    pub path: PathBuf,
    pub identity: Identity,
    durability: Mutex<Durability>,
}

struct Durability {
    /// The file was just created, and its folder has not been synced yet.
    is_name_new: bool,
    /// The first failed flush. Linux reports a failed write-back only once and drops the data, so
    /// later flushes must keep returning this error.
    failure: Option<Error>,
}

/// How to map a file. Start from the default and set what differs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MapOptions {
    /// Read the whole mapping into memory now, so that no kernel waits for a page fault.
    pub prefault: bool,
    /// Prefault the mapping and lock it in memory.
    pub lock: bool,
}

/// Identifies the file at `path`, or returns `None` if there is none. Fails for a dangling link,
/// and for something that is not a file, such as a pipe.
pub(super) fn identify(path: &Path) -> Result<Option<Identity>> {
    match storage::identify(path) {
        Ok(found) => check_kind(path, found).map(Some),
        Err(cause) => match fs::read_link(path) {
            Ok(target) if cause.kind() == io::ErrorKind::NotFound => {
                bail!(
                    NotFound,
                    "{} is a dangling link: {} does not exist",
                    quoted(path),
                    quoted(&target)
                )
            }
            _ => Ok(None),
        },
    }
}

fn check_kind(
    path: &Path,
    (identity, unseekable_kind): (Identity, Option<&str>),
) -> Result<Identity> {
    match unseekable_kind {
        Some(kind) => bail!(InvalidArgument, "{} is {kind}, not a file", quoted(path)),
        None => Ok(identity),
    }
}

impl OpenFile {
    /// Opens the file. Also returns whether this call created it.
    pub(super) fn open(path: &Path, access: Access) -> Result<(Self, bool)> {
        let purpose = if access.write { " for writing" } else { "" };
        let failed =
            |cause| Error::os(format_args!("cannot open {}{purpose}", quoted(path)), cause);
        let (file, is_name_new) = storage::open(path, access).map_err(failed)?;
        let identity = check_kind(path, storage::describe(&file).map_err(failed)?)?;
        let durability = Mutex::new(Durability { is_name_new, failure: None });
        Ok((Self { file, path: path.into(), identity, durability }, is_name_new))
    }

    fn failure(&self, attempt: impl fmt::Display, cause: io::Error) -> Error {
        error!(Io, "cannot {attempt} {}: {cause}", quoted(&self.path))
    }

    /// Switches to the access mode of `other`, a second open of the same file, keeping this
    /// descriptor.
    pub(super) fn upgrade(&self, other: &Self) -> Result<()> {
        storage::replace(&self.file, &other.file).map_err(|cause| self.failure("reopen", cause))
    }

    pub(super) fn size(&self) -> Result<u64> {
        storage::size(&self.file).map_err(|cause| self.failure("find the size of", cause))
    }

    pub(super) fn check_size(&self, size: u64) -> Result<()> {
        match self.size()? {
            file_size if file_size < size => {
                bail!(
                    InvalidArgument,
                    "{size} bytes were asked for, but {} has only {file_size}",
                    quoted(&self.path)
                )
            }
            _ => Ok(()),
        }
    }

    pub(super) fn reserve(&self, size: u64) -> Result<()> {
        if storage::is_block_device(&self.file) {
            return self
                .check_size(size)
                .map_err(|error| error.context("a block device cannot grow"));
        }
        storage::reserve(&self.file, size).map_err(|cause| self.failure("reserve space in", cause))
    }

    pub(super) fn is_deleted(&self) -> bool {
        storage::is_deleted(&self.file)
    }

    /// Flushes everything that was written to storage, including writes through mappings.
    pub(super) fn flush(&self) -> Result<()> {
        let mut state = locked(&self.durability);
        if state.failure.is_none() {
            let mut outcome = storage::flush(&self.file);
            if std::mem::take(&mut state.is_name_new) {
                outcome = outcome.and(storage::sync_name(&self.path));
            }
            state.failure =
                outcome.err().map(|cause| self.failure("save what was written to", cause));
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// # Safety
    /// `destination` is writable for `size` bytes.
    pub unsafe fn read(&self, offset: u64, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { storage::read(&self.file, offset, destination, size) }.map_err(|cause| {
            self.failure(format_args!("read {size} bytes at offset {offset} of"), cause)
        })
    }

    /// # Safety
    /// `source` is readable for `size` bytes.
    pub(super) unsafe fn write(&self, offset: u64, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { storage::write(&self.file, offset, source, size) }.map_err(|cause| {
            self.failure(format_args!("write {size} bytes at offset {offset} of"), cause)
        })
    }

    pub(super) fn native_handle(&self) -> u64 {
        storage::native_handle(&self.file)
    }

    pub fn seems_cached(&self, ranges: &[Range<u64>]) -> bool {
        storage::seems_cached(&self.file, ranges)
    }

    pub fn direct_reads(&self, depth: usize) -> Result<DirectReads> {
        DirectReads::new(&self.file, depth)
            .map_err(|cause| self.failure("read directly from", cause))
    }

    /// Checks a copy to or from a mapping, which needed the file to have at least `size` bytes.
    pub fn check_mapped_copy(&self, copied: io::Result<()>, size: u64) -> Result<()> {
        let outcome = if self.size()? < size { Err(storage::shrunk()) } else { copied };
        outcome.map_err(|cause| self.failure("copy through the mapping of", cause))
    }

    /// Maps a range. Only a `shared` mapping can change the file.
    pub fn map(
        &self,
        offset: u64,
        size: usize,
        shared: bool,
        options: MapOptions,
    ) -> Result<Mapping> {
        let failed = |cause| Error::os(format_args!("cannot map {}", quoted(&self.path)), cause);
        if self.size()? < offset + size as u64 {
            return Err(failed(storage::shrunk()));
        }
        let mapping = Mapping::new(&self.file, offset, size, shared).map_err(failed)?;
        if options.lock && size > 0 {
            let advice = match System::HOST {
                System::Windows => "lock less, or close other programs",
                _ => "raise RLIMIT_MEMLOCK (ulimit -l)",
            };
            mapping.lock().map_err(|cause| {
                error!(
                    OutOfMemory,
                    "cannot lock {size} bytes of {} in memory: {cause}; {advice}",
                    quoted(&self.path)
                )
            })?;
        }
        if (options.prefault || options.lock) && size > 0 {
            mapping.prefault().map_err(failed)?;
        }
        Ok(mapping)
    }
}
