//! Opens, reads and writes the files that hold users' data. Every failure is an error, and
//! none raises a signal.

use std::fs::{self, File, FileType};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::OFlags;
use rustix::io::{Errno, retry_on_intr};

use super::file;
use crate::os::storage::{Access, Identity, shrunk};

/// Opens `path`, and also returns whether the file was created. Nothing is created through a link.
pub fn open(path: &Path, Access { write, private }: Access) -> io::Result<(File, bool)> {
    let mut flags = if write { OFlags::RDWR } else { OFlags::RDONLY };
    flags.set(OFlags::NOFOLLOW, private);
    let mode = if private { 0o600 } else { 0o666 };
    if write {
        match file::open_with_mode(path, flags | OFlags::CREATE | OFlags::EXCL, mode) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((created?, true)),
        }
    }
    Ok((file::open_with_mode(path, flags, mode)?, false))
}

/// Names the kind of file for an error, or returns `None` if it has a size and is seekable.
pub fn unseekable_kind(kind: FileType) -> Option<&'static str> {
    match () {
        () if kind.is_file() || kind.is_block_device() => None,
        () if kind.is_dir() => Some("a directory"),
        () if kind.is_fifo() => Some("a FIFO"),
        () if kind.is_socket() => Some("a socket"),
        () => Some("a character device"),
    }
}

pub fn identity(info: &fs::Metadata) -> Identity {
    (info.dev(), info.ino())
}

/// Whether the file has no name left.
pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|info| info.nlink() == 0)
}

pub fn is_block_device(file: &File) -> bool {
    file.metadata().is_ok_and(|info| info.file_type().is_block_device())
}

/// The current size of a file or block device.
pub fn size(mut file: &File) -> io::Result<u64> {
    file.seek(SeekFrom::End(0))
}

/// Refuses a size that cannot fit. An attempt would fill the disk, and some file systems do not
/// release a partial allocation.
pub fn check_room(file: &File, size: u64) -> io::Result<()> {
    let Some(disk) = rustix::fs::fstatvfs(file).ok().filter(|disk| disk.f_blocks > 0) else {
        return Ok(());
    };
    let needed = size.saturating_sub(file.metadata()?.blocks().saturating_mul(512));
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if needed > free {
        let message = format!("no space left: it needs {needed} more bytes, and {free} are free");
        return Err(io::Error::new(io::ErrorKind::StorageFull, message));
    }
    Ok(())
}

/// Makes the name of a new file durable, where its folder can be opened and synced.
pub fn sync_name(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent().map(file::open_for_reading) {
        Some(Ok(folder)) => match retry_on_intr(|| rustix::fs::fsync(&folder)) {
            Err(Errno::INVAL) => Ok(()),
            outcome => Ok(outcome?),
        },
        _ => Ok(()),
    }
}

/// Calls `transfer` with the number of bytes done, until all `size` are. Retries after `EINTR`.
pub fn transfer_all(size: usize, transfer: impl Fn(usize) -> isize) -> io::Result<()> {
    let mut done = 0;
    while done < size {
        match transfer(done) {
            0 => return Err(shrunk()),
            moved @ 1.. => done += moved as usize,
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error => return Err(error),
            },
        }
    }
    Ok(())
}

/// # Safety
/// `destination` is valid for writing `size` bytes.
pub unsafe fn read(file: &File, offset: u64, destination: *mut u8, size: usize) -> io::Result<()> {
    // SAFETY: the caller promises that the rest of the destination is writable.
    transfer_all(size, |done| unsafe {
        let at = (offset + done as u64) as i64;
        libc::pread(file.as_raw_fd(), destination.add(done).cast(), size - done, at)
    })
}

/// Overwrites existing bytes. A file that has been truncated is not grown again, since the gap
/// would read as zeros that nobody wrote.
///
/// # Safety
/// `source` is valid for reading `size` bytes.
pub unsafe fn write(file: &File, offset: u64, source: *const u8, size: usize) -> io::Result<()> {
    let end = offset + size as u64;
    file::check_size_limit(end)?;
    if self::size(file)? < end {
        return Err(shrunk());
    }
    // SAFETY: the caller promises that the rest of the source is readable.
    transfer_all(size, |done| unsafe {
        let at = (offset + done as u64) as i64;
        libc::pwrite(file.as_raw_fd(), source.add(done).cast(), size - done, at)
    })
}
