//! The start of a file, as a buffer's memory.

use std::sync::Arc;

use crate::backend::{Memory, OpenFile};
use crate::error::{Result, bail};
use crate::os::text::quoted;

pub struct FileMemory {
    pub file: Arc<OpenFile>,
    pub is_writable: bool,
}

impl Memory for FileMemory {
    fn native(&self) -> u64 {
        self.file.native_handle()
    }

    fn file(&self) -> Option<&Arc<OpenFile>> {
        Some(&self.file)
    }

    fn check_writable(&self) -> Result<()> {
        if !self.is_writable {
            bail!(
                InvalidArgument,
                "{} is read-only, as it was allocated without TG_MEM_WRITE_FILE",
                quoted(&self.file.path)
            );
        }
        Ok(())
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that the destination is writable.
        unsafe { self.file.read(offset as u64, destination, size) }
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that the source is readable.
        unsafe { self.file.write(offset as u64, source, size) }
    }
}
