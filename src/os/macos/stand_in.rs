//! Takes the place of `darwin.rs` when Linux runs this port's unit tests. It behaves as an Intel Mac
//! whose file systems support neither preallocation nor uncached reads.

use std::ffi::{CStr, OsString, c_int};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub const MAP_JIT: c_int = 0;

pub fn protects_code_per_thread() -> bool {
    false
}

pub fn with_writable_code(write: impl FnOnce()) {
    write();
}

pub fn sysctl(_name: &CStr) -> Option<Vec<u8>> {
    None
}

pub fn preallocate(_file: &File, _size: u64) -> io::Result<()> {
    Err(io::Error::from_raw_os_error(libc::ENOTSUP))
}

pub fn disable_caching(_file: &File) -> io::Result<()> {
    Ok(())
}

pub fn path_of(file: &File) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

pub fn loaded_images() -> Vec<OsString> {
    Vec::new()
}
