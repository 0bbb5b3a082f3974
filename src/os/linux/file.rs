//! Files that live only in memory, and the folder for caches. The rest is in [`crate::os::unix::file`].

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use rustix::fs::{MemfdFlags, OFlags};

use super::descriptor::above_standard;
pub use crate::os::unix::file::*;

/// The folder for the user's caches.
pub fn cache_folder() -> Option<PathBuf> {
    cache_folder_or(".cache")
}

/// A file that has no name and is deleted with its last descriptor.
pub(super) fn in_memory(label: &CStr) -> io::Result<File> {
    match rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC) {
        Ok(fd) => above_standard(fd),
        Err(_) => open_with_mode(&std::env::temp_dir(), OFlags::TMPFILE | OFlags::RDWR, 0o666),
    }
}

/// A file with no name that holds `program`, and can be executed.
pub(super) fn executable_in_memory(label: &CStr, program: &[u8]) -> io::Result<File> {
    // Newer kernels need the EXEC flag, and older ones refuse it.
    let created = rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC | MemfdFlags::EXEC)
        .or_else(|_| rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC))?;
    let mut image = above_standard(created)?;
    check_size_limit(program.len() as u64)?;
    image.write_all(program).map(|()| image)
}
