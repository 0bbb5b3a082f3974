//! Grows the files that hold users' data, and probes the page cache. The rest is in
//! [`crate::os::unix::storage`].

use std::ffi::OsStr;
pub use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;
use rustix::io::{DupFlags, Errno, ReadWriteFlags, retry_on_intr};

use super::file;
pub use super::file::native_handle;
pub use crate::os::unix::storage::*;

/// Space is reserved in steps: in tmpfs a signal undoes an unfinished `fallocate`, so a long call
/// might never complete.
const RESERVE_STEP: u64 = 16 << 20;

/// Where `shm_open` keeps the object called `name`.
pub fn shared_memory_path(name: &OsStr) -> PathBuf {
    Path::new("/dev/shm").join(name)
}

pub fn remove(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path)
}

/// Flushes everything that was written to storage, including writes through mappings.
pub fn flush(file: &File) -> io::Result<()> {
    file.sync_data()
}

/// Makes `old`'s descriptor a copy of `new`'s, in one step and keeping its number.
pub fn replace(old: &File, new: &File) -> io::Result<()> {
    // SAFETY: `old` stays open throughout, and this second owner is never dropped.
    let owner: OwnedFd = unsafe { std::os::fd::FromRawFd::from_raw_fd(old.as_raw_fd()) };
    let mut owner = std::mem::ManuallyDrop::new(owner);
    Ok(rustix::io::dup3(new, &mut owner, DupFlags::CLOEXEC)?)
}

/// Allocates disk space for the first `size` bytes, and grows a shorter file. It never shrinks the
/// file or changes a byte, whatever other processes do meanwhile.
pub fn reserve(file: &File, size: u64) -> io::Result<()> {
    if size == 0 {
        return Ok(());
    }
    file::check_size_limit(size)?;
    check_room(file, size)?;
    let allocate =
        |flags, start, length| retry_on_intr(|| rustix::fs::fallocate(file, flags, start, length));
    // The size is changed last, so it stays the same if space runs out.
    let reserved = (0..size).step_by(RESERVE_STEP as usize).try_for_each(|start| {
        allocate(FallocateFlags::KEEP_SIZE, start, RESERVE_STEP.min(size - start))
    });
    let unsupported = |outcome| matches!(outcome, Err(Errno::OPNOTSUPP | Errno::NOSYS));
    let grown = match reserved {
        Ok(()) => allocate(FallocateFlags::empty(), size - 1, 1),
        _ if unsupported(reserved) => allocate(FallocateFlags::empty(), 0, size),
        failed => failed,
    };
    if unsupported(grown) { append_zeros(file, size) } else { Ok(grown?) }
}

/// Appending cannot overwrite what another process has put there since the size was read.
fn append_zeros(file: &File, goal: u64) -> io::Result<()> {
    let zeros = vec![0; 1 << 20];
    let (old_size, mut added) = (size(file)?, 0);
    while let missing @ 1.. = goal.saturating_sub(size(file)?) {
        let block = [IoSlice::new(&zeros[..missing.min(zeros.len() as u64) as usize])];
        match retry_on_intr(|| rustix::io::pwritev2(file, &block, 0, ReadWriteFlags::APPEND)) {
            Ok(written) => added += written as u64,
            Err(cause) => {
                // Remove the zeros, unless another process has grown the file too.
                if added > 0 && size(file)? == old_size + added {
                    let _ = file.set_len(old_size);
                }
                return Err(cause.into());
            }
        }
    }
    Ok(())
}

/// Whether most of `ranges`, none of which is empty, seem to be in the page cache.
///
/// This tries non-blocking reads of single bytes, since `mincore` and `cachestat` need write
/// permission. A miss loads that page, so the offsets are random.
pub fn seems_cached(file: &File, ranges: &[Range<u64>]) -> bool {
    samples_are_cached(ranges, |offset| {
        let mut byte = [0];
        let byte = &mut [IoSliceMut::new(&mut byte)];
        // Linux 5.9 and 5.10 report a miss as the end of the file.
        let read = rustix::io::preadv2(file, byte, offset, ReadWriteFlags::NOWAIT);
        !matches!(read, Err(Errno::AGAIN) | Ok(0))
    })
}
