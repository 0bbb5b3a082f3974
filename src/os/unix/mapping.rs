//! Maps a range of a file into memory.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use memmap2::{MmapOptions, MmapRaw};

use super::storage::{MAX_TRANSFER, transfer_all};

/// Maps `size` bytes from any offset. Unless the mapping is `shared`, a page that is written becomes
/// a private copy. This takes the same time at any size.
pub fn map(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<MmapRaw> {
    let mut options = MmapOptions::new();
    // Reserve no swap: weights are seldom written, and a file larger than memory must map.
    options.offset(offset).len(size).no_reserve_swap();
    if shared {
        options.map_raw(file)
    } else {
        // SAFETY: the bytes are only ever reached through raw pointers.
        unsafe { options.map_copy(file) }.map(Into::into)
    }
}

/// Explains the error that a system call gives for a mapped page that it cannot read.
pub fn explain_fault(cause: io::Error) -> io::Error {
    match cause.raw_os_error() {
        Some(libc::EFAULT) => io::Error::other("the file has shrunk, or cannot be read"),
        _ => cause,
    }
}

/// Copies between two ranges of this process. A page that cannot be read gives `EFAULT`.
///
/// # Safety
/// Both ranges are mapped for `size` bytes and do not overlap, and the destination may be written.
pub unsafe fn copy_through_pipe(to: *mut u8, from: *const u8, size: usize) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    // SAFETY: each call stays within the rest of its range.
    transfer_all(size, |done| unsafe {
        let length = MAX_TRANSFER.min(size - done);
        let written = libc::write(writer.as_raw_fd(), from.add(done).cast(), length);
        let emptied = transfer_all(written.max(0) as usize, |read| {
            let rest = written as usize - read;
            libc::read(reader.as_raw_fd(), to.add(done + read).cast(), rest)
        });
        emptied.map_or(-1, |()| written)
    })
}
