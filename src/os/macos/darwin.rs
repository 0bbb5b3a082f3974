//! The calls that only Apple's systems have. All are public, and exist in macOS 11.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;

pub const MAP_JIT: c_int = libc::MAP_JIT;

unsafe extern "C" {
    safe fn pthread_jit_write_protect_supported_np() -> c_int;
    safe fn pthread_jit_write_protect_np(enabled: c_int);
    safe fn _dyld_image_count() -> u32;
    safe fn _dyld_get_image_name(index: u32) -> *const c_char;
}

/// Whether each thread chooses between writing and executing `MAP_JIT` memory. That is so on Apple
/// silicon, but not on Intel's processors or under Rosetta.
pub fn protects_code_per_thread() -> bool {
    pthread_jit_write_protect_supported_np() != 0
}

/// Calls `write` while this thread can write, and cannot execute, all `MAP_JIT` memory.
pub fn with_writable_code(write: impl FnOnce()) {
    struct Protect;
    impl Drop for Protect {
        fn drop(&mut self) {
            // No call reads the previous state. A thread is protected except while it writes code.
            pthread_jit_write_protect_np(1);
        }
    }
    pthread_jit_write_protect_np(0);
    let _protect = Protect;
    write();
}

/// The value of a kernel variable, if it exists and has at most 256 bytes.
pub fn sysctl(name: &CStr) -> Option<Vec<u8>> {
    let mut value = vec![0_u8; 256];
    let mut size = value.len();
    // SAFETY: the name is a C string, and `size` is the size of `value`.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), value.as_mut_ptr().cast(), &mut size, null_mut(), 0)
    };
    value.truncate(size);
    (status == 0).then_some(value)
}

/// Allocates all or none of `size` more bytes after the file's last block. The file's size stays.
pub fn preallocate(file: &File, size: u64) -> io::Result<()> {
    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL,
        fst_posmode: libc::F_PEOFPOSMODE,
        // The kernel refuses any other offset in this mode.
        fst_offset: 0,
        fst_length: size as i64,
        fst_bytesalloc: 0,
    };
    // SAFETY: the command takes a pointer to this structure.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Makes reads bypass the page cache, for all descriptors that share this open file.
pub fn disable_caching(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fcntl_nocache(file, true)?)
}

/// A path that led to the file when the kernel last looked it up.
pub fn path_of(file: &File) -> io::Result<PathBuf> {
    Ok(OsStr::from_bytes(rustix::fs::getpath(file)?.as_bytes()).into())
}

/// The paths of the program and of the libraries in this process.
pub fn loaded_images() -> Vec<OsString> {
    // The name is null if another thread has unloaded a library since the count was read.
    let names = (0.._dyld_image_count()).map(|index| _dyld_get_image_name(index));
    let path = |name| {
        // SAFETY: the name is a C string, which dyld keeps while the library is loaded.
        OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into()
    };
    names.filter(|name| !name.is_null()).map(path).collect()
}
