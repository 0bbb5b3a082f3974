//! The files and shared memory that hold users' data. Every failure is an error, and none raises a
//! signal.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::MmapOptions;
use rustix::io::FdFlags;

pub use super::shared_memory::path as shared_memory_path;
use super::{darwin, file, shared_memory};
use crate::os::storage::{Access, Identity};
use crate::os::unix::storage as plain;
pub use crate::os::unix::storage::{identity, sync_name};

/// A file, or an object of `shm_open`.
pub struct File {
    pub(super) handle: fs::File,
    /// The name, if this is shared memory.
    shared_name: Option<Vec<u8>>,
}

impl File {
    pub(super) fn is_shared_memory(&self) -> bool {
        self.shared_name.is_some()
    }
}

/// Opens `path`, and also returns whether the file was created.
pub fn open(path: &Path, access: Access) -> io::Result<(File, bool)> {
    let shared_name = shared_memory::name(path);
    let (handle, is_new) = match &shared_name {
        Some(name) => shared_memory::open(name, access.write),
        None => plain::open(path, access),
    }?;
    Ok((File { handle, shared_name }, is_new))
}

/// Shared memory is never found, since only opening it tells whether it exists.
pub fn identify(path: &Path) -> io::Result<(Identity, Option<&'static str>)> {
    match shared_memory::name(path) {
        Some(_) => Err(io::ErrorKind::NotFound.into()),
        None => plain::identify(path),
    }
}

/// Shared memory is identified by its name, so an object and its replacement look the same.
pub fn describe(file: &File) -> io::Result<(Identity, Option<&'static str>)> {
    let Some(name) = &file.shared_name else { return plain::describe(&file.handle) };
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    // A device number is a signed 32-bit integer, so no file system has this one.
    Ok(((1 << 32, hasher.finish()), None))
}

pub fn remove(path: &Path) -> io::Result<()> {
    shared_memory::name(path).map_or_else(|| fs::remove_file(path), |it| shared_memory::remove(&it))
}

pub fn native_handle(file: &File) -> u64 {
    file::native_handle(&file.handle)
}

/// Whether the file has no name left. Shared memory always counts as such: it needs no flush.
pub fn is_deleted(file: &File) -> bool {
    file.is_shared_memory() || plain::is_deleted(&file.handle)
}

pub fn is_block_device(file: &File) -> bool {
    plain::is_block_device(&file.handle)
}

pub fn size(file: &File) -> io::Result<u64> {
    if file.is_shared_memory() {
        shared_memory::size(&file.handle)
    } else {
        plain::size(&file.handle)
    }
}

/// Makes `old`'s descriptor a copy of `new`'s, in one step and keeping its number.
pub fn replace(old: &File, new: &File) -> io::Result<()> {
    // SAFETY: both descriptors are ours, and `old`'s stays open.
    if unsafe { libc::dup2(new.handle.as_raw_fd(), old.handle.as_raw_fd()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // macOS has no `dup3`, and `dup2` clears the flag.
    Ok(rustix::io::fcntl_setfd(&old.handle, FdFlags::CLOEXEC)?)
}

/// Allocates disk space for what a file lacks of `size` bytes, and grows it. It never shrinks the
/// file, whatever other processes do meanwhile.
pub fn reserve(file: &File, size: u64) -> io::Result<()> {
    file::check_size_limit(size)?;
    if file.is_shared_memory() {
        return shared_memory::reserve(&file.handle, size);
    }
    let file = &file.handle;
    let missing @ 1.. = size.saturating_sub(plain::size(file)?) else { return Ok(()) };
    plain::check_room(file, size)?;
    // File systems without preallocation give various errors, and report a full disk on writing.
    if let Err(cause) = darwin::preallocate(file, missing)
        && matches!(cause.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG))
    {
        return Err(cause);
    }
    // `ftruncate` would cut off what another process adds after this check.
    if plain::size(file)? < size { file.write_all_at(&[0], size - 1) } else { Ok(()) }
}

/// Flushes everything that was written to storage, including writes through mappings.
pub fn flush(file: &File) -> io::Result<()> {
    if file.is_shared_memory() {
        return Ok(());
    }
    // Only `msync` is documented to write back mapped pages. It acts on the file's pages, whichever
    // mapping changed them (`vm_map_msync`). A file that cannot be mapped has no such pages.
    // `msync` refuses a length of 0.
    let length = size(file)? as usize;
    if length > 0
        && let Ok(map) = MmapOptions::new().len(length).map_raw(&file.handle)
    {
        map.flush()?;
    }
    plain::sync(&file.handle)
}

/// Whether most of `ranges`, none of which is empty, seem to be in the page cache.
pub fn seems_cached(file: &File, ranges: &[Range<u64>]) -> bool {
    let page = super::memory::page_size();
    let is_cached = |offset: u64| {
        let mut options = MmapOptions::new();
        options.offset(offset - offset % page as u64).len(page);
        let Ok(map) = options.map_raw_read_only(&file.handle) else { return true };
        let mut state = 0;
        // SAFETY: the range is one mapped page, for which the call writes one byte.
        let status = unsafe { libc::mincore(map.as_mut_ptr().cast(), page, &mut state) };
        // The lowest bit is `MINCORE_INCORE`.
        status != 0 || state & 1 != 0
    };
    file.is_shared_memory() || plain::samples_are_cached(ranges, is_cached)
}

/// # Safety
/// `destination` is valid for writing `size` bytes.
pub unsafe fn read(file: &File, offset: u64, destination: *mut u8, size: usize) -> io::Result<()> {
    let read = if file.is_shared_memory() { shared_memory::read } else { plain::read };
    // SAFETY: the caller makes the same promise.
    unsafe { read(&file.handle, offset, destination, size) }
}

/// Overwrites existing bytes.
///
/// # Safety
/// `source` is valid for reading `size` bytes.
pub unsafe fn write(file: &File, offset: u64, source: *const u8, size: usize) -> io::Result<()> {
    let write = if file.is_shared_memory() { shared_memory::write } else { plain::write };
    // SAFETY: the caller makes the same promise.
    unsafe { write(&file.handle, offset, source, size) }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const WRITE: Access = Access { write: true, private: false };

    /// A new file at `path` that holds `bytes`.
    pub fn file_with(path: &Path, bytes: &[u8]) -> File {
        let (file, is_new) = open(path, WRITE).unwrap();
        assert!(is_new);
        reserve(&file, bytes.len() as u64).unwrap();
        // SAFETY: the pointer and length describe `bytes`.
        unsafe { write(&file, 0, bytes.as_ptr(), bytes.len()) }.unwrap();
        file
    }

    pub fn bytes_at<const N: usize>(file: &File, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0xff; N];
        // SAFETY: the pointer and length describe `bytes`.
        unsafe { read(file, offset, bytes.as_mut_ptr(), N) }.map(|()| bytes)
    }

    pub fn shared_path(label: &str) -> std::path::PathBuf {
        shared_memory_path(format!("tgrt-{label}-{}", std::process::id()).as_ref())
    }

    #[test]
    fn reserving_grows_a_file_and_keeps_its_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let file = file_with(&folder.path().join("file"), b"abc");
        for (wanted, after) in [(2, 3), (3, 3), (5, 5), (0, 5)] {
            reserve(&file, wanted).unwrap();
            assert_eq!(size(&file).unwrap(), after);
        }
        flush(&file).unwrap();
        assert_eq!(&bytes_at(&file, 0).unwrap(), b"abc\0\0");
        assert!(reserve(&file, 1 << 60).is_err());
    }

    #[test]
    fn a_replaced_descriptor_gains_write_access_and_stays_close_on_exec() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let writer = file_with(&path, b"abc");
        let (reader, _) = open(&path, Access { write: false, ..WRITE }).unwrap();
        assert!(reserve(&reader, 4).is_err());
        replace(&reader, &writer).unwrap();
        reserve(&reader, 4).unwrap();
        assert_eq!(rustix::io::fcntl_getfd(&reader.handle).unwrap(), FdFlags::CLOEXEC);
    }

    #[test]
    fn shared_memory_is_sized_once_and_seen_by_a_second_open() {
        let path = shared_path("storage");
        let writer = file_with(&path, b"abcdef");
        let reader = open(&path, Access { write: false, private: true });
        remove(&path).unwrap();
        let (reader, _) = reader.unwrap();
        assert_eq!(&bytes_at(&reader, 3).unwrap(), b"def");
        assert_eq!(describe(&reader).unwrap(), describe(&writer).unwrap());
        reserve(&writer, 6).unwrap();
        assert!(reserve(&writer, 1 << 20).unwrap_err().to_string().contains("cannot grow"));
        assert!(bytes_at::<1>(&reader, 1 << 19).is_err());
        assert_eq!(remove(&path).unwrap_err().kind(), io::ErrorKind::NotFound);
    }

    #[test]
    fn a_name_that_macos_cannot_hold_is_refused_with_the_limit() {
        let refusal =
            |length| remove(&shared_memory_path("n".repeat(length).as_ref())).unwrap_err();
        assert_eq!(refusal(30).kind(), io::ErrorKind::NotFound);
        assert!(refusal(31).to_string().contains("at most 30 bytes"));
    }
}
