//! Opens and writes files without blocking the host, raising a signal or leaking a descriptor.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, RawMode};
use rustix::io::retry_on_intr;
use rustix::process::Resource;

use super::descriptor::above_standard;

/// Opens a file without blocking on a FIFO, and never as descriptor 0, 1 or 2.
pub fn open_with_mode(path: &Path, flags: OFlags, mode: RawMode) -> io::Result<File> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let mode = Mode::from_raw_mode(mode);
    // On a network or FUSE file system, a signal can interrupt the call.
    let opened = retry_on_intr(|| rustix::fs::open(path, flags, mode))?;
    above_standard(opened)
}

fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    open_with_mode(path, flags, 0o666)
}

pub fn open_for_reading(path: &Path) -> io::Result<File> {
    open(path, OFlags::RDONLY)
}

/// Creates or empties a file.
pub fn create(path: &Path) -> io::Result<File> {
    open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)
}

/// All of `file`, from its start.
pub fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Refuses a file size above `RLIMIT_FSIZE`. Writing past that limit raises a fatal signal.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    match rustix::process::getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

/// Writes all of `bytes` at `offset`, after [`check_size_limit`].
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    check_size_limit(offset + bytes.len() as u64)?;
    file.write_all_at(bytes, offset)
}

/// The system's own handle for `file`, for callers of the C API.
pub fn native_handle(file: &File) -> u64 {
    file.as_raw_fd() as u64
}

/// The entries of a folder.
pub fn list(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    loop {
        match fs::read_dir(folder).and_then(Iterator::collect) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            listed => return listed,
        }
    }
}

/// Creates a folder, and its parents, that only this user can access.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The folder for the user's caches: the one that `XDG_CACHE_HOME` names, or else `usual` in the home
/// folder.
pub fn cache_folder_or(usual: &str) -> Option<PathBuf> {
    let absolute =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(usual)))
}

/// Nanoseconds since 1970 of the last change to a file's contents or metadata.
pub fn change_time(info: &fs::Metadata) -> u64 {
    (info.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(info.ctime_nsec() as u64)
}

/// Whether the file is a device with no stored contents, such as `/dev/null`.
pub fn is_stream_device(info: &fs::Metadata) -> bool {
    info.file_type().is_char_device()
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|info| info.is_file() && info.mode() & 0o111 != 0)
}

/// Writes to standard error with no lock, so that it works in a forked child.
pub fn write_stderr(bytes: &[u8]) {
    // SAFETY: the pointer and length describe `bytes`.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
}
