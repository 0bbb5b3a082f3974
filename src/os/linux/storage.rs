//! Opens, grows, reads and writes the files that hold users' data. Every failure is an error, and
//! none raises a signal.

use std::ffi::OsStr;
use std::fs::{self, File, FileType};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, OFlags};
use rustix::io::{DupFlags, Errno, ReadWriteFlags, retry_on_intr};

use super::file;
use crate::os::storage::{Access, Identity, shrunk};

/// Space is reserved in steps: in tmpfs a signal undoes an unfinished `fallocate`, so a long call
/// might never complete.
const RESERVE_STEP: u64 = 16 << 20;

/// Where `shm_open` keeps the object called `name`.
pub fn shared_memory_path(name: &OsStr) -> PathBuf {
    Path::new("/dev/shm").join(name)
}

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

/// Makes `old`'s descriptor a copy of `new`'s, in one step and keeping its number.
pub fn replace(old: &File, new: &File) -> io::Result<()> {
    // SAFETY: `old` stays open throughout, and this second owner is never dropped.
    let owner: OwnedFd = unsafe { std::os::fd::FromRawFd::from_raw_fd(old.as_raw_fd()) };
    let mut owner = std::mem::ManuallyDrop::new(owner);
    Ok(rustix::io::dup3(new, &mut owner, DupFlags::CLOEXEC)?)
}

/// Allocates disk space for the first `size` bytes, and grows a shorter file. It never shrinks the
/// file or changes a byte, whatever other processes do meanwhile.
pub fn reserve(file: &File, size: u64) -> io::Result<()> {
    if size == 0 {
        return Ok(());
    }
    file::check_size_limit(size)?;
    check_room(file, size)?;
    let allocate =
        |flags, start, length| retry_on_intr(|| rustix::fs::fallocate(file, flags, start, length));
    // The size is changed last, so it stays the same if space runs out.
    let reserved = (0..size).step_by(RESERVE_STEP as usize).try_for_each(|start| {
        allocate(FallocateFlags::KEEP_SIZE, start, RESERVE_STEP.min(size - start))
    });
    let unsupported = |outcome| matches!(outcome, Err(Errno::OPNOTSUPP | Errno::NOSYS));
    let grown = match reserved {
        Ok(()) => allocate(FallocateFlags::empty(), size - 1, 1),
        _ if unsupported(reserved) => allocate(FallocateFlags::empty(), 0, size),
        failed => failed,
    };
    if unsupported(grown) { append_zeros(file, size) } else { Ok(grown?) }
}

/// Refuses a size that cannot fit. An attempt would fill the disk, and some file systems do not
/// release a partial allocation.
fn check_room(file: &File, size: u64) -> io::Result<()> {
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

/// Appending cannot overwrite what another process has put there since the size was read.
fn append_zeros(file: &File, goal: u64) -> io::Result<()> {
    let zeros = vec![0; 1 << 20];
    let (old_size, mut added) = (size(file)?, 0);
    while let missing @ 1.. = goal.saturating_sub(size(file)?) {
        let block = [IoSlice::new(&zeros[..missing.min(zeros.len() as u64) as usize])];
        match retry_on_intr(|| rustix::io::pwritev2(file, &block, 0, ReadWriteFlags::APPEND)) {
            Ok(written) => added += written as u64,
            Err(cause) => {
                // Remove the zeros, unless another process has grown the file too.
                if added > 0 && size(file)? == old_size + added {
                    let _ = file.set_len(old_size);
                }
                return Err(cause.into());
            }
        }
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

/// Whether most of `ranges`, none of which is empty, seem to be in the page cache.
///
/// This tries non-blocking reads of single bytes, since `mincore` and `cachestat` need write
/// permission. A miss loads that page, so the offsets are random.
pub fn seems_cached(file: &File, ranges: &[Range<u64>]) -> bool {
    let random = RandomState::new();
    let probe = |number: usize| {
        let choice = random.hash_one(number);
        let range = &ranges[(number * ranges.len() + (choice >> 32) as usize % ranges.len()) / 4];
        let offset = range.start + choice % (range.end - range.start);
        let mut byte = [0];
        let byte = &mut [IoSliceMut::new(&mut byte)];
        // Linux 5.9 and 5.10 report a miss as the end of the file.
        let read = rustix::io::preadv2(file, byte, offset, ReadWriteFlags::NOWAIT);
        !matches!(read, Err(Errno::AGAIN) | Ok(0))
    };
    // Probe each quarter once. Two misses count as not cached, because a fast drive can
    // complete a read at once and so look like a hit.
    (0..4).filter(|&number| !probe(number)).nth(1).is_none()
}

/// Calls `transfer` with the number of bytes done, until all `size` are. Retries after `EINTR`.
pub(super) fn transfer_all(size: usize, transfer: impl Fn(usize) -> isize) -> io::Result<()> {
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
