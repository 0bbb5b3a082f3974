//! Transfers to and from a mapped file.
//!
//! Touching a mapped page that is past the end of the file raises `SIGBUS`, and the library
//! installs no signal handler. Transfers therefore ask the operating system to copy, which gives an
//! error instead.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::backend::{MapOptions, Memory, OpenFile};
use crate::error::Result;
use crate::os::mapping::{self, Mapping};

pub struct MappedFile {
    mapping: Mapping,
    file: Arc<OpenFile>,
    /// The offset in the file of the mapping's first byte.
    start: usize,
}

impl MappedFile {
    pub fn new(
        file: &Arc<OpenFile>,
        start: usize,
        size: usize,
        writes_reach_file: bool,
        options: MapOptions,
    ) -> Result<Self> {
        let mapping = file.map(start as u64, size, writes_reach_file, options)?;
        Ok(Self { mapping, file: file.clone(), start })
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.start().as_ptr().wrapping_add(offset)
    }

    /// Checks a copy that ended at offset `end` of the mapping. If the file was truncated in the
    /// middle of a page, the rest of that page reads as zeros without a fault, so the file's size
    /// is checked too.
    fn check(&self, copied: io::Result<()>, end: usize) -> Result<()> {
        self.file.check_mapped_copy(copied, (self.start + end) as u64)
    }
}

impl Memory for MappedFile {
    fn host(&self) -> Option<NonNull<u8>> {
        Some(self.mapping.start())
    }

    fn address(&self) -> Option<u64> {
        None
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        self.check(unsafe { mapping::copy(destination, self.at(offset), size) }, offset + size)
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        self.check(unsafe { mapping::copy(self.at(offset), source, size) }, offset + size)
    }
}
