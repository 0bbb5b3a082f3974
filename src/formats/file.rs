//! Opens a model's file as a buffer of the DISK device, so that each tensor can be a view of the
//! file and be copied to any other device.

use std::ffi::OsString;
use std::path::Path;

use crate::backend::AllocOptions;
use crate::error::Result;
use crate::runtime::{Buffer, Device};

/// The start of the placeholder that Git LFS leaves for a file that it has not downloaded, and the
/// error message for such a file.
pub const LFS_POINTER: (&[u8], &str) = (
    b"version https://git-lfs",
    "it is a Git LFS pointer, not the file itself; run `git lfs pull`",
);

/// Returns a buffer that covers the whole file. No contents are read yet.
pub fn open(path: &Path) -> Result<Buffer> {
    // The leading `./` stops DISK from taking a file called `shm:x` for shared memory.
    let mut name = OsString::from("DISK:");
    name.push(Path::new(".").join(path));
    let device = Device::open(name)?;
    device.alloc(device.info()?.memory_size as usize, AllocOptions::default())
}

/// Reads the first `limit` bytes of `buffer`, or all of a shorter buffer.
pub fn read_prefix(buffer: &Buffer, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; buffer.size().min(limit)];
    buffer.read(0, &mut bytes)?;
    Ok(bytes)
}

/// Returns the position in its file at which `view` starts.
pub fn offset_of(view: &Buffer) -> usize {
    view.native().1
}
