//! Memory that the host shares with a child process.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};

use super::descriptor::above_standard;

/// Zeroed memory that a child can map too. Only the pages that are touched use memory.
pub struct SharedPages {
    pub file: File,
    map: MmapRaw,
}

impl SharedPages {
    pub fn new(label: &CStr, size: usize) -> io::Result<Self> {
        super::file::check_size_limit(size as u64)?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = above_standard(memfd_create(label, flags)?)?;
        file.set_len(size as u64)?;
        // If the child could shrink the file, the host would get SIGBUS.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(Self { map: MmapOptions::new().len(size).map_raw(&file)?, file })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.map.as_mut_ptr()) }
    }

    /// Zeroes a range, and gives its whole pages back to the system.
    pub fn clear(&self, range: Range<usize>) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let range = range.start..range.end.min(self.map.len());
        if fallocate(&self.file, flags, range.start as u64, range.len() as u64).is_err() {
            // SAFETY: the range is inside the mapping, which is only reached through raw pointers.
            unsafe { self.map.as_mut_ptr().wrapping_add(range.start).write_bytes(0, range.len()) };
        }
    }
}
