//! A range of a file, as memory.

use std::fs::File;
use std::io;
use std::ptr::NonNull;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::mm::MlockFlags;

pub struct Mapping(MmapRaw);

impl Mapping {
    /// Maps `size` bytes from any offset. Unless it is `shared`, a page that is written becomes a
    /// private copy. This takes the same time at any size.
    pub fn new(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        // Weights are seldom written, so a file larger than memory must still map.
        options.offset(offset).len(size).no_reserve_swap();
        let map = if shared {
            options.map_raw(file)?
        } else {
            // SAFETY: the bytes are only ever reached through raw pointers.
            unsafe { options.map_copy(file) }?.into()
        };
        // Only some file systems take this advice, and refusing it is harmless.
        let _ = map.advise(Advice::HugePage);
        Ok(Self(map))
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.0.as_mut_ptr()) }
    }

    /// Brings every page in. `MAP_POPULATE` would copy each page of a private mapping.
    pub fn prefault(&self) -> io::Result<()> {
        match self.0.advise(Advice::PopulateRead) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::EHWPOISON)) => {
                Err(io::Error::other("the file has shrunk, or cannot be read"))
            }
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => Err(error),
            // Before Linux 5.14, reading ahead is the most that can be done with no risk of SIGBUS.
            Err(_) => self.0.advise(Advice::WillNeed).or(Ok(())),
            Ok(()) => Ok(()),
        }
    }

    /// Keeps each page in memory once it is there. A plain `mlock` would copy them too.
    pub fn lock(&self) -> io::Result<()> {
        // SAFETY: the range is this mapping, and the kernel rounds it to whole pages.
        Ok(unsafe {
            rustix::mm::mlock_with(self.0.as_mut_ptr().cast(), self.0.len(), MlockFlags::ONFAULT)
        }?)
    }
}
