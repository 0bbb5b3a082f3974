//! Opens, reads and writes the files that hold users' data. Every failure is an error, and
//! none raises a signal.

use std::fs::{self, File, FileType};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::OFlags;
use rustix::io::retry_on_intr;

use super::file;
use crate::os::storage::{Access, Identity, shrunk};

/// The most bytes that one call reads or writes. macOS refuses 2 GiB or more with `EINVAL`.
pub const MAX_TRANSFER: usize = 1 << 30;

/// Opens `path`, and also returns whether the file was created. Nothing is created through a link.
/// With `private`, no link is followed, and only this user can access a new file.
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

/// The identity of the file that `path` leads to, and its [`unseekable_kind`].
pub fn identify(path: &Path) -> io::Result<(Identity, Option<&'static str>)> {
    fs::metadata(path).map(|info| (identity(&info), unseekable_kind(info.file_type())))
}

/// As [`identify`], for an open file.
pub fn describe(file: &File) -> io::Result<(Identity, Option<&'static str>)> {
    file.metadata().map(|info| (identity(&info), unseekable_kind(info.file_type())))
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
    #[cfg(target_os = "macos")]
    if is_block_device(file) {
        return disk_size(file);
    }
    file.seek(SeekFrom::End(0))
}

/// On macOS, seeking to the end of a block device gives 0.
#[cfg(target_os = "macos")]
fn disk_size(disk: &File) -> io::Result<u64> {
    use rustix::ioctl::{Getter, ioctl, opcode};
    // SAFETY: these are `DKIOCGETBLOCKSIZE` and `DKIOCGETBLOCKCOUNT`, with their types.
    unsafe {
        let size = ioctl(disk, Getter::<{ opcode::read::<u32>(b'd', 24) }, u32>::new())?;
        let count = ioctl(disk, Getter::<{ opcode::read::<u64>(b'd', 25) }, u64>::new())?;
        Ok(count.saturating_mul(size.into()))
    }
}

/// Refuses a size that cannot fit. Trying to allocate it would fill the disk, and some file systems
/// do not release a partial allocation.
pub fn check_room(file: &File, size: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let disk = rustix::fs::fstatvfs(file).map(|it| (it.f_blocks, it.f_bavail, it.f_frsize));
    // On macOS, `fstatvfs` counts blocks in 32 bits.
    #[cfg(target_os = "macos")]
    let disk = rustix::fs::fstatfs(file).map(|it| (it.f_blocks, it.f_bavail, it.f_bsize.into()));
    // A file system that reports no blocks at all does not know its free space.
    let Ok((1.., free_blocks, block_size)) = disk else { return Ok(()) };
    let needed = size.saturating_sub(file.metadata()?.blocks().saturating_mul(512));
    let free = free_blocks.saturating_mul(block_size);
    if needed > free {
        let message = format!("no space left: it needs {needed} more bytes, and {free} are free");
        return Err(io::Error::new(io::ErrorKind::StorageFull, message));
    }
    Ok(())
}

/// Makes a file's contents and metadata durable.
pub fn sync(file: &File) -> io::Result<()> {
    // On macOS, `fsync` leaves data in the drive's cache, so this is `F_FULLFSYNC`. Network file
    // systems lack that command.
    match file.sync_all() {
        Err(cause)
            if cfg!(target_os = "macos")
                && matches!(
                    cause.raw_os_error(),
                    Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)
                ) =>
        {
            Ok(retry_on_intr(|| rustix::fs::fsync(file))?)
        }
        outcome => outcome,
    }
}

/// Makes the name of a new file durable, where its folder can be opened and synced.
pub fn sync_name(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent().map(file::open_for_reading) {
        Some(Ok(folder)) => match sync(&folder) {
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            outcome => outcome,
        },
        _ => Ok(()),
    }
}

/// Whether `is_cached` holds for at least three of four random offsets, one in each quarter of
/// `ranges`. No range is empty.
pub fn samples_are_cached(ranges: &[Range<u64>], is_cached: impl Fn(u64) -> bool) -> bool {
    let random = RandomState::new();
    let probe = |number: usize| {
        let choice = random.hash_one(number);
        let range = &ranges[(number * ranges.len() + (choice >> 32) as usize % ranges.len()) / 4];
        is_cached(range.start + choice % (range.end - range.start))
    };
    // Three hits are required because a fast drive can make an uncached read look cached.
    (0..4).filter(|&number| !probe(number)).nth(1).is_none()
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
        libc::pread(
            file.as_raw_fd(),
            destination.add(done).cast(),
            MAX_TRANSFER.min(size - done),
            at,
        )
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
        libc::pwrite(file.as_raw_fd(), source.add(done).cast(), MAX_TRANSFER.min(size - done), at)
    })
}
