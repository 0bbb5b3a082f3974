//! Opens, grows, reads and writes the files and the shared memory that hold users' data.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::{fs, io};

use windows_sys::Win32::Foundation::{ERROR_HANDLE_EOF, ERROR_IO_PENDING};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_OVERLAPPED, FILE_STANDARD_INFO, FILE_TYPE_CHAR, FILE_TYPE_PIPE, FileStandardInfo,
    GetFileType, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{GetOverlappedResult, OVERLAPPED, OVERLAPPED_0_0};
use windows_sys::Win32::System::Memory::{
    FILE_MAP_COPY, FILE_MAP_WRITE, PAGE_READWRITE, PAGE_WRITECOPY,
};
use windows_sys::Win32::System::Threading::CreateEventW;
use windows_sys::core::BOOL;

use super::section::{self, SharedMemory, View};
use super::{check, file, is_error, owned};
use crate::os::storage::{Access, Identity, shrunk};

/// Starts the path of shared memory. The paths of files are absolute, so none starts like this.
const SHARED_MEMORY: &str = "shm:";
/// The system locks all of a transfer's pages, and refuses one that is too large for that.
const MAX_TRANSFER: usize = 16 << 20;

/// An open file, or shared memory.
pub struct File {
    opened: Object,
    /// A handle cannot gain access rights, so [`replace`] adds a second one.
    reopened: OnceLock<Object>,
    /// Flushing a file does not include what is still changed only in a view.
    shared_views: Mutex<Vec<Weak<View>>>,
}

enum Object {
    Disk(fs::File),
    Memory(Arc<SharedMemory>),
}

impl File {
    fn object(&self) -> &Object {
        self.reopened.get().unwrap_or(&self.opened)
    }

    /// Unless the view is `shared`, a page that is written becomes a private copy.
    pub(super) fn view(&self, offset: u64, size: usize, shared: bool) -> io::Result<Arc<View>> {
        let (protection, access) =
            if shared { (PAGE_READWRITE, FILE_MAP_WRITE) } else { (PAGE_WRITECOPY, FILE_MAP_COPY) };
        let map = |section: &_| View::new(section, access, offset, size).map(Arc::new);
        let view = match self.object() {
            Object::Disk(file) => map(&section::of_file(file, protection, 0)?)?,
            Object::Memory(memory) => return map(&memory.attached()?.section),
        };
        if shared {
            let mut views = self.shared_views.lock().unwrap_or_else(PoisonError::into_inner);
            views.retain(|view| view.strong_count() > 0);
            views.push(Arc::downgrade(&view));
        }
        Ok(view)
    }
}

/// The path that the functions here take for the shared memory called `name`.
pub fn shared_memory_path(name: &OsStr) -> PathBuf {
    [SHARED_MEMORY.as_ref(), name].into_iter().collect::<std::ffi::OsString>().into()
}

fn shared_memory_name(path: &Path) -> Option<&OsStr> {
    path.to_str()?.strip_prefix(SHARED_MEMORY).map(OsStr::new)
}

/// Opens `path`, and also returns whether the file was created.
pub fn open(path: &Path, Access { write, private }: Access) -> io::Result<(File, bool)> {
    let (opened, is_new) = match shared_memory_name(path).filter(|_| private) {
        Some(name) => {
            SharedMemory::open(name, write).map(|(it, is_new)| (Object::Memory(it), is_new))
        }
        None => open_on_disk(path, write).map(|(it, is_new)| (Object::Disk(it), is_new)),
    }?;
    Ok((File { opened, reopened: OnceLock::new(), shared_views: Mutex::default() }, is_new))
}

fn open_on_disk(path: &Path, write: bool) -> io::Result<(fs::File, bool)> {
    let mut options = fs::File::options();
    // Without this flag, Windows lets only one thread at a time use the handle.
    options.read(true).write(write).custom_flags(FILE_FLAG_OVERLAPPED);
    if write {
        match options.clone().create_new(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((created?, true)),
        }
    }
    Ok((options.open(path)?, false))
}

/// As [`describe`], for what is at `path`. Shared memory must be opened to be identified.
pub fn identify(path: &Path) -> io::Result<(Identity, Option<&'static str>)> {
    match shared_memory_name(path) {
        Some(_) => Err(io::ErrorKind::NotFound.into()),
        None => describe_on_disk(&file::open_for_status(path, true)?),
    }
}

/// The file's identity, and its kind for an error if it has no size or is not seekable.
pub fn describe(file: &File) -> io::Result<(Identity, Option<&'static str>)> {
    match file.object() {
        Object::Disk(file) => describe_on_disk(file),
        // While the memory is open, its name cannot be given to any other.
        Object::Memory(memory) => {
            let number = BuildHasherDefault::<DefaultHasher>::new().hash_one(&memory.name);
            Ok(((u64::MAX, number), None))
        }
    }
}

fn describe_on_disk(file: &fs::File) -> io::Result<(Identity, Option<&'static str>)> {
    // SAFETY: the handle is open.
    match unsafe { GetFileType(file.as_raw_handle()) } {
        FILE_TYPE_CHAR => Ok(((0, 0), Some("a character device"))),
        FILE_TYPE_PIPE => Ok(((0, 0), Some("a pipe"))),
        _ => Ok((file::identity(file)?, status(file)?.Directory.then_some("a directory"))),
    }
}

fn status(file: &fs::File) -> io::Result<FILE_STANDARD_INFO> {
    // SAFETY: the structure is that of the class.
    unsafe { file::information(file, FileStandardInfo) }
}

/// The handle of the file or of the file-mapping object, for callers of the C API.
pub fn native_handle(file: &File) -> u64 {
    match file.object() {
        Object::Disk(file) => file.as_raw_handle() as u64,
        Object::Memory(memory) => {
            memory.attached().map_or(0, |it| it.section.as_raw_handle() as u64)
        }
    }
}

pub fn remove(path: &Path) -> io::Result<()> {
    shared_memory_name(path).map_or_else(|| fs::remove_file(path), SharedMemory::unlink)
}

/// Whether the file has no name left, or will have none once it is closed.
pub fn is_deleted(file: &File) -> bool {
    match file.object() {
        Object::Disk(file) => {
            status(file).is_ok_and(|it| it.DeletePending || it.NumberOfLinks == 0)
        }
        Object::Memory(memory) => memory.is_unlinked(),
    }
}

/// Drives and volumes allow only transfers of whole sectors, so they cannot be opened as files.
pub fn is_block_device(_file: &File) -> bool {
    false
}

pub fn size(file: &File) -> io::Result<u64> {
    match file.object() {
        Object::Disk(file) => Ok(status(file)?.EndOfFile as u64),
        Object::Memory(memory) => Ok(memory.attached()?.size as u64),
    }
}

/// Makes `old` writable, through `new`, which is the same file opened for writing.
pub fn replace(old: &File, new: &File) -> io::Result<()> {
    let _ = old.reopened.set(match new.object() {
        Object::Disk(file) => Object::Disk(file.try_clone()?),
        Object::Memory(memory) => Object::Memory(memory.clone()),
    });
    Ok(())
}

/// Grows a shorter file to `size` bytes, and allocates disk space for them. It never shrinks the
/// file or changes a byte, whatever other processes do meanwhile.
pub fn reserve(file: &File, size: u64) -> io::Result<()> {
    match file.object() {
        Object::Disk(_) if self::size(file)? >= size => Ok(()),
        // Setting the size would shrink a file that another process has just grown further.
        Object::Disk(file) => section::of_file(file, PAGE_READWRITE, size).map(drop),
        Object::Memory(memory) => memory.reserve(size),
    }
}

/// Makes all that was written durable, including writes through mappings.
pub fn flush(file: &File) -> io::Result<()> {
    let Object::Disk(on_disk) = file.object() else { return Ok(()) };
    let views = file.shared_views.lock().unwrap_or_else(PoisonError::into_inner).clone();
    views.iter().filter_map(Weak::upgrade).try_for_each(|view| view.flush())?;
    on_disk.sync_all()
}

/// Flushing a new file has already made its name durable.
pub fn sync_name(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Windows cannot tell, and reading through the cache is never wrong.
pub fn seems_cached(_file: &File, _ranges: &[Range<u64>]) -> bool {
    true
}

/// Transfers `size` bytes at `offset`, in parts. `start` begins a part, given the number of bytes
/// that are done and the size of the part.
fn transfer_all(
    file: &fs::File,
    offset: u64,
    size: usize,
    start: impl Fn(usize, u32, *mut OVERLAPPED) -> BOOL,
) -> io::Result<()> {
    // Other threads use the handle too, so only an event can show that this transfer has finished.
    // SAFETY: the handle is new.
    let event = unsafe { owned(CreateEventW(null(), true.into(), false.into(), null())) }?;
    let mut done = 0;
    while done < size {
        let at = offset + done as u64;
        let mut request = OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() };
        request.Anonymous.Anonymous =
            OVERLAPPED_0_0 { Offset: at as u32, OffsetHigh: (at >> 32) as u32 };
        let (request, mut moved) = (&raw mut request, 0);
        let finished = match check(start(done, (size - done).min(MAX_TRANSFER) as u32, request)) {
            Err(cause) if !is_error(&cause, ERROR_IO_PENDING) => Err(cause),
            // SAFETY: the request has started, and this waits until the system is done with it.
            _ => check(unsafe {
                GetOverlappedResult(file.as_raw_handle(), request, &mut moved, true.into())
            }),
        };
        match finished {
            Err(cause) if !is_error(&cause, ERROR_HANDLE_EOF) => return Err(cause),
            _ if moved == 0 => return Err(shrunk()),
            _ => done += moved as usize,
        }
    }
    Ok(())
}

/// The address of a range of shared memory.
fn address(memory: &SharedMemory, offset: u64, size: usize) -> io::Result<*mut u8> {
    let attached = memory.attached()?;
    let fits = offset + size as u64 <= attached.size as u64;
    fits.then(|| attached.view.start().as_ptr().wrapping_add(offset as usize)).ok_or_else(shrunk)
}

/// # Safety
/// `destination` is valid for writing `size` bytes.
pub unsafe fn read(file: &File, offset: u64, destination: *mut u8, size: usize) -> io::Result<()> {
    // SAFETY: the caller promises that the destination is writable.
    unsafe {
        match file.object() {
            Object::Disk(file) => transfer_all(file, offset, size, |done, part, request| {
                ReadFile(file.as_raw_handle(), destination.add(done), part, null_mut(), request)
            }),
            Object::Memory(memory) => {
                address(memory, offset, size).map(|source| destination.copy_from(source, size))
            }
        }
    }
}

/// Overwrites existing bytes. A file that has been truncated is not grown again, since the gap
/// would read as zeros that nobody wrote.
///
/// # Safety
/// `source` is valid for reading `size` bytes, and the file was opened for writing.
pub unsafe fn write(file: &File, offset: u64, source: *const u8, size: usize) -> io::Result<()> {
    if self::size(file)? < offset + size as u64 {
        return Err(shrunk());
    }
    // SAFETY: the caller promises that the source is readable.
    unsafe {
        match file.object() {
            Object::Disk(file) => transfer_all(file, offset, size, |done, part, request| {
                WriteFile(file.as_raw_handle(), source.add(done), part, null_mut(), request)
            }),
            Object::Memory(memory) => {
                address(memory, offset, size).map(|destination| destination.copy_from(source, size))
            }
        }
    }
}
