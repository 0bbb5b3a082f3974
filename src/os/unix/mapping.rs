//! Maps a range of a file into memory.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;

use memmap2::{MmapOptions, MmapRaw};

use super::storage::transfer_all;

/// Each system adds `prefault` and `lock`.
pub struct Mapping(pub(in crate::os) MmapRaw);

impl Mapping {
    /// Maps `size` bytes from any offset. Unless it is `shared`, a page that is written becomes a
    /// private copy. This takes the same time at any size.
    pub fn new(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        // Reserve no swap: weights are seldom written, and a file larger than memory must map.
        options.offset(offset).len(size).no_reserve_swap();
        let map = if shared {
            options.map_raw(file)?
        } else {
            // SAFETY: the bytes are only ever reached through raw pointers.
            unsafe { options.map_copy(file) }?.into()
        };
        // Only some file systems support this advice, and a failure is harmless.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map))
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.0.as_mut_ptr()) }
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
        let written = libc::write(writer.as_raw_fd(), from.add(done).cast(), size - done);
        let emptied = transfer_all(written.max(0) as usize, |read| {
            let rest = written as usize - read;
            libc::read(reader.as_raw_fd(), to.add(done + read).cast(), rest)
        });
        emptied.map_or(-1, |()| written)
    })
}
