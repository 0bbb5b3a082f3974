//! Transfers to and from a mapped file.
//!
//! Touching a page that the file no longer has raises `SIGBUS`, and the library installs no signal
//! handler. So transfers never touch a mapping: the operating system copies for them.

use std::io;
use std::ptr::NonNull;

use super::Buffer;
use crate::backend::{MapOptions, Memory, OpenFile};
use crate::error::{Result, error};
use crate::os::mapping::{self, Mapping};

pub struct MappedFile {
    mapping: Mapping,
    /// The range of the file that is mapped.
    range: Buffer,
}

impl MappedFile {
    /// Maps `range`, if it is a range of a file.
    pub fn new(range: &Buffer, options: MapOptions) -> Result<Option<Box<Self>>> {
        let Some(file) = range.memory()?.file() else { return Ok(None) };
        let mapping = file.map(range.offset as u64, range.size, !range.is_read_only(), options)?;
        Ok(Some(Box::new(Self { mapping, range: range.clone() })))
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.start().as_ptr().wrapping_add(offset)
    }

    /// Reports the outcome of a copy that ended at `end`. The part of a file's last page that has
    /// been cut off reads as zeros with no fault, so the size is checked too.
    fn check(&self, copied: io::Result<()>, end: usize) -> Result<()> {
        let file: Option<&OpenFile> = self.range.memory()?.file();
        let file = file.ok_or_else(|| error!(Internal, "a mapping has lost its file"))?;
        file.check_mapped_copy(copied, (self.range.offset + end) as u64)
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
        // SAFETY: the caller vouches for both ranges.
        self.check(unsafe { mapping::copy(destination, self.at(offset), size) }, offset + size)
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        self.check(unsafe { mapping::copy(self.at(offset), source, size) }, offset + size)
    }
}
