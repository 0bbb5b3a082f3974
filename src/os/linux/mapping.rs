//! Maps a range of a file into memory, and copies to and from it without the risk of `SIGBUS`.

use std::fs::File;
use std::io;
use std::ptr::NonNull;

use memmap2::{Advice, MmapRaw};
use rustix::mm::MlockFlags;

use super::storage::transfer_all;
use crate::os::unix::mapping::{self, copy_through_pipe, explain_fault};

pub struct Mapping(MmapRaw);

impl Mapping {
    /// As [`mapping::map`].
    pub fn new(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<Self> {
        let map = mapping::map(file, offset, size, shared)?;
        // Only some file systems support this advice, and a failure is harmless.
        let _ = map.advise(Advice::HugePage);
        Ok(Self(map))
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.0.as_mut_ptr()) }
    }

    /// Reads every page into memory. `MAP_POPULATE` would copy each page of a private mapping.
    pub fn prefault(&self) -> io::Result<()> {
        match self.0.advise(Advice::PopulateRead) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::EHWPOISON)) => {
                Err(io::Error::other("the file has shrunk, or cannot be read"))
            }
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => Err(error),
            // Before Linux 5.14, only read-ahead is possible without the risk of SIGBUS.
            Err(_) => self.0.advise(Advice::WillNeed).or(Ok(())),
            Ok(()) => Ok(()),
        }
    }

    /// Locks each page once it is in memory. A plain `mlock` would copy a private mapping's pages.
    pub fn lock(&self) -> io::Result<()> {
        // SAFETY: the range is this mapping, and the kernel rounds it to whole pages.
        Ok(unsafe {
            rustix::mm::mlock_with(self.0.as_mut_ptr().cast(), self.0.len(), MlockFlags::ONFAULT)
        }?)
    }
}

/// Copies between two ranges of this process with a system call, so that a page past the end of a
/// truncated file gives an error and not `SIGBUS`.
///
/// # Safety
/// Both ranges are mapped for `size` bytes and do not overlap, and the destination may be written.
pub unsafe fn copy(destination: *mut u8, source: *const u8, size: usize) -> io::Result<()> {
    // SAFETY: the caller promises that both ranges are valid.
    let copied = transfer_all(size, |done| unsafe {
        let rest = |start: *const u8| libc::iovec {
            iov_base: start.add(done).cast_mut().cast(),
            iov_len: size - done,
        };
        libc::process_vm_readv(libc::getpid(), &rest(destination), 1, &rest(source), 1, 0)
    });
    // Some sandboxes and emulators lack that call.
    // SAFETY: as above.
    copied
        .or_else(|_| unsafe { copy_through_pipe(destination, source, size) })
        .map_err(explain_fault)
}
