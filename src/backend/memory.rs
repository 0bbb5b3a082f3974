//! Memory as backends present it, and the two ends of a transfer.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::OpenFile;
use crate::compile::ParamKind;
use crate::error::{Result, bail, error};

/// One allocation. It need not have an address: a file has none.
pub trait Memory: Any + Send + Sync {
    /// Where the host sees it, if it does.
    fn host(&self) -> Option<NonNull<u8>>;

    /// Where the device's kernels see it, if they take addresses.
    fn address(&self) -> Option<u64>;

    /// Where they do not: the word that gives a kernel `size` bytes from `offset`, as a parameter
    /// of `kind`. It stays valid as long as the memory. An error continues "argument N ...".
    fn argument(&self, _offset: usize, _size: usize, _kind: ParamKind) -> Result<u64> {
        bail!(InvalidArgument, "takes an image, but a buffer was passed")
    }

    /// What the offsets and sizes of transfers must be multiples of: an image's pixel.
    fn element_size(&self) -> usize {
        1
    }

    /// The driver's or system's own handle for it, else 0.
    fn native(&self) -> u64 {
        0
    }

    /// The file that it is the start of, if it is.
    fn file(&self) -> Option<&Arc<OpenFile>> {
        None
    }

    /// Fails, saying why, if the memory cannot be changed.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Copies bytes out, and is done when it returns. Several threads may call it at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `destination` is writable for `size` bytes.
    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        addressable(self.host())
            .map(|start| unsafe { start.add(offset).copy_to(destination, size) })
    }

    /// Copies bytes in, and is done when it returns. Several threads may call it at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `source` is readable for `size` bytes.
    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that both ranges are valid.
        addressable(self.host()).map(|start| unsafe { start.add(offset).copy_from(source, size) })
    }
}

fn addressable(start: Option<NonNull<u8>>) -> Result<*mut u8> {
    start.map(NonNull::as_ptr).ok_or_else(|| error!(Internal, "this memory has no way in or out"))
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Host(*mut u8),
    Device(&'a dyn Memory, usize),
}

// SAFETY: the pointer is only dereferenced in `unsafe` functions, whose callers vouch for it.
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

/// What a fill repeats.
#[derive(Clone, Copy)]
pub struct Pattern {
    /// The pattern, repeated up to the longest one's length.
    pub bytes: [u8; 16],
    pub length: usize,
}

impl Pattern {
    pub const ZERO: Self = Self { bytes: [0; 16], length: 1 };
}

/// A 2-D image of four channels.
#[derive(Clone, Copy)]
pub struct ImageShape {
    pub width: usize,
    pub height: usize,
    /// 8 for halves, 16 for floats.
    pub pixel_size: usize,
    /// The bytes from one row to the next, in a buffer that the image lies over.
    pub row_pitch: usize,
}
