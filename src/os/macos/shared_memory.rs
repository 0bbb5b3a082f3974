//! The objects of `shm_open`.
//!
//! On macOS they are not files. One has no path, file type or inode number, and can only be mapped,
//! and only with `MAP_SHARED`. It gets its size once, rounded up to whole pages (`pshm_truncate`),
//! so a mapping of it never raises `SIGBUS`.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;

use crate::os::storage::shrunk;
use crate::os::unix::descriptor::above_standard;

/// The start of an object's made-up path. The paths of files are absolute.
const PREFIX: &str = "shm:";
/// `PSHMNAMLEN`, less the leading slash.
const LONGEST_NAME: usize = 30;

pub fn path(name: &OsStr) -> PathBuf {
    OsString::from_iter([PREFIX.as_ref(), name]).into()
}

/// The argument for `shm_open`, if `path` is that of an object.
pub fn name(path: &Path) -> Option<Vec<u8>> {
    // The kernel takes the slash as part of the name. C and Python programs both add one.
    Some([b"/", path.as_os_str().as_bytes().strip_prefix(PREFIX.as_bytes())?].concat())
}

fn checked(name: &[u8]) -> io::Result<CString> {
    if name.len() > 1 + LONGEST_NAME {
        let message = format!("on macOS, a shared memory's name has at most {LONGEST_NAME} bytes");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    Ok(CString::new(name)?)
}

/// Also returns whether the object was created. The kernel sets close-on-exec.
pub fn open(name: &[u8], write: bool) -> io::Result<(File, bool)> {
    let name = checked(name)?;
    // SAFETY: the name is a C string.
    let open = |flags| match unsafe { libc::shm_open(name.as_ptr(), flags, 0o600_u32) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        fd => above_standard(unsafe { OwnedFd::from_raw_fd(fd) }),
    };
    if !write {
        return Ok((open(libc::O_RDONLY)?, false));
    }
    match open(libc::O_RDWR | libc::O_CREAT | libc::O_EXCL) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            Ok((open(libc::O_RDWR)?, false))
        }
        created => Ok((created?, true)),
    }
}

pub fn remove(name: &[u8]) -> io::Result<()> {
    // SAFETY: the name is a C string.
    match unsafe { libc::shm_unlink(checked(name)?.as_ptr()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn size(object: &File) -> io::Result<u64> {
    Ok(object.metadata()?.len())
}

/// Gives a new object its size, or checks that an older one has at least that size.
pub fn reserve(object: &File, wanted: u64) -> io::Result<()> {
    // This fails if another process has just set the size, which may be enough.
    let sized = if wanted > 0 && size(object)? == 0 { object.set_len(wanted) } else { Ok(()) };
    match size(object)? {
        size if size >= wanted => Ok(()),
        0 => sized,
        size => Err(io::Error::other(format!(
            "it has {size} bytes, and on macOS shared memory cannot grow; unlink it first, or make \
             the largest allocation first"
        ))),
    }
}

/// The options that map a range of the object.
fn window(object: &File, offset: u64, length: usize) -> io::Result<MmapOptions> {
    if size(object)? < offset + length as u64 {
        return Err(shrunk());
    }
    let mut options = MmapOptions::new();
    options.offset(offset).len(length);
    Ok(options)
}

/// # Safety
/// `destination` is valid for writing `size` bytes.
pub unsafe fn read(
    object: &File,
    offset: u64,
    destination: *mut u8,
    size: usize,
) -> io::Result<()> {
    if size > 0 {
        let map = window(object, offset, size)?.map_raw_read_only(object)?;
        // SAFETY: the mapping has `size` bytes, and is new, so it does not overlap the destination.
        unsafe { destination.copy_from_nonoverlapping(map.as_ptr(), size) };
    }
    Ok(())
}

/// # Safety
/// `source` is valid for reading `size` bytes.
pub unsafe fn write(object: &File, offset: u64, source: *const u8, size: usize) -> io::Result<()> {
    if size > 0 {
        let map = window(object, offset, size)?.map_raw(object)?;
        // SAFETY: the mapping has `size` bytes, and is new, so it does not overlap the source.
        unsafe { source.copy_to_nonoverlapping(map.as_mut_ptr(), size) };
    }
    Ok(())
}
