//! The interface to a backend's memory, and the types that describe a transfer.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{ImageShape, OpenFile};
use crate::error::{Result, bail, error};

/// One allocation. It need not have an address: a file has none.
pub trait Memory: Any + Send + Sync {
    /// The host's address of the memory, if the host can address it.
    fn host(&self) -> Option<NonNull<u8>> {
        None
    }

    /// The address that the device's kernels use, if its buffers have addresses.
    fn address(&self) -> Option<u64> {
        None
    }

    /// For memory with no address: the argument word that gives a kernel `size` bytes from
    /// `offset`. The word is valid as long as the memory is. An error message must read as the
    /// continuation of "argument N ...".
    fn argument(&self, _offset: usize, _size: usize) -> Result<u64> {
        bail!(InvalidArgument, "is memory that no kernel can use")
    }

    /// The shape, if this memory is an image. Its bytes are then its rows with no padding, and a
    /// transfer covers whole pixels.
    fn image(&self) -> Option<&ImageShape> {
        None
    }

    /// For an image whose pixels lie in host memory, the addresses of that memory.
    fn host_storage(&self) -> Option<std::ops::Range<usize>> {
        None
    }

    /// The driver's or system's handle for the memory, or 0.
    fn native(&self) -> u64 {
        0
    }

    /// The file, if this memory is the start of one.
    fn file(&self) -> Option<&Arc<OpenFile>> {
        None
    }

    /// Fails, saying why, if the memory cannot be changed.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Copies bytes to the host, and waits for the copy. Several threads may call this at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `destination` is writable for `size` bytes.
    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        addressable(self.host())
            .map(|start| unsafe { start.add(offset).copy_to(destination, size) })
    }

    /// Copies bytes from the host, and waits for the copy. Several threads may call this at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `source` is readable for `size` bytes.
    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        addressable(self.host()).map(|start| unsafe { start.add(offset).copy_from(source, size) })
    }
}

fn addressable(start: Option<NonNull<u8>>) -> Result<*mut u8> {
    start.map(NonNull::as_ptr).ok_or_else(|| {
        error!(Internal, "the backend's memory has no host address, and cannot be read or written")
    })
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Host(*mut u8),
    Device(&'a dyn Memory, usize),
}

// SAFETY: the pointer is only dereferenced in `unsafe` functions, whose callers promise that it is
// valid.
unsafe impl Send for Side<'_> {}
// SAFETY: as above.
unsafe impl Sync for Side<'_> {}

impl Side<'_> {
    pub fn skip(self, bytes: usize) -> Self {
        match self {
            Self::Host(start) => Self::Host(start.wrapping_add(bytes)),
            Self::Device(memory, offset) => Self::Device(memory, offset + bytes),
        }
    }
}

/// The bytes that a fill repeats.
#[derive(Clone, Copy)]
pub struct Pattern {
    /// The pattern, repeated to fill 16 bytes.
    pub bytes: [u8; 16],
    pub length: usize,
}

impl Pattern {
    pub const ZERO: Self = Self { bytes: [0; 16], length: 1 };
}
