//! Files, opened and written so that neither the host nor a crash can be hurt by them.

use std::ffi::CStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, MemfdFlags, Mode, OFlags};
use rustix::process::Resource;

/// Moves a descriptor to `lowest` or above.
pub(super) fn raise(fd: OwnedFd, lowest: i32) -> io::Result<OwnedFd> {
    if fd.as_raw_fd() >= lowest { Ok(fd) } else { Ok(rustix::io::fcntl_dupfd_cloexec(fd, lowest)?) }
}

/// Opens a file without blocking on a FIFO, and never as descriptor 0, 1 or 2: a host that has
/// closed those would otherwise print into it.
pub(super) fn open_with_mode(path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    Ok(raise(rustix::fs::open(path, flags, Mode::from_raw_mode(mode))?, 3)?.into())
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

/// A file that has no name and vanishes with its last descriptor.
pub fn in_memory(label: &CStr) -> io::Result<File> {
    match rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC) {
        Ok(fd) => Ok(raise(fd, 3)?.into()),
        Err(_) => open(&std::env::temp_dir(), OFlags::TMPFILE | OFlags::RDWR),
    }
}

/// A file with no name that holds `program`, and can be executed.
pub(super) fn executable_in_memory(label: &CStr, program: &[u8]) -> io::Result<File> {
    // Newer kernels want to be told that the file is for executing; older ones refuse the flag.
    let created = rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC | MemfdFlags::EXEC)
        .or_else(|_| rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC))?;
    let mut image = File::from(raise(created, 3)?);
    check_size_limit(program.len() as u64)?;
    image.write_all(program).map(|()| image)
}

/// All of `file`, from its start.
pub fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Refuses a file size that `RLIMIT_FSIZE` would answer with a fatal signal.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    match rustix::process::getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

/// Creates a folder, and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes `path` hold `bytes`, such that no reader sees a part of them, and a process that is
/// killed half way leaves nothing behind.
pub fn publish(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len() as u64)?;
    publish_with(path, |mut file| file.write_all(bytes))
}

/// As [`publish`], with the bytes that `fill` writes to an empty file. It may be called twice.
pub fn publish_with(path: &Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    if fs::metadata(&path).is_ok_and(|present| !present.is_file()) {
        return Err(io::Error::other("something is there that is not a plain file"));
    }
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    // Not the process's id, which every container has again.
    let temporary =
        path.with_added_extension(format!("{:08x}.tmp", RandomState::new().hash_one(()) as u32));
    let rename = |filled: io::Result<()>| {
        filled.and_then(|()| fs::rename(&temporary, &path)).inspect_err(|_| {
            let _ = fs::remove_file(&temporary);
        })
    };
    if let Ok(file) = open(folder, OFlags::TMPFILE | OFlags::WRONLY) {
        fill(&file)?;
        let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link =
            |to: &Path| rustix::fs::linkat(CWD, &unnamed, CWD, to, AtFlags::SYMLINK_FOLLOW).is_ok();
        // A link cannot replace a file, so then it has a second name for a moment.
        if link(&path) {
            return Ok(());
        } else if link(&temporary) {
            return rename(Ok(()));
        }
    }
    rename(fill(&open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?))
}

/// What changes when a file is edited or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970 of the last change. Unlike the modification time, it cannot be set.
    pub changed: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let info = fs::metadata(path).ok()?;
        let changed = (info.ctime() as u64)
            .wrapping_mul(1_000_000_000)
            .wrapping_add(info.ctime_nsec() as u64);
        Some(Self { inode: info.ino(), size: info.size(), changed })
    }
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|info| info.is_file() && info.mode() & 0o111 != 0)
}

/// Writes to standard error with no lock, so that it works in a forked child.
pub fn write_stderr(bytes: &[u8]) {
    // SAFETY: the pointer and length describe `bytes`.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
}
