//! Files and folders. The standard library opens them, since it handles long paths, and lets other
//! processes rename and delete an open file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_DIR_NOT_EMPTY, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_ID_INFO, FILE_READ_ATTRIBUTES, FileBasicInfo, FileIdInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx,
};

use super::{check, fork, is_error, security, wide_path};
use crate::os::storage::Identity;

pub fn open_for_reading(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Creates or empties a file.
pub fn create(path: &Path) -> io::Result<File> {
    File::create(path)
}

/// Opens a file or a folder only to ask about it, which works whoever else has it open.
pub(super) fn open_for_status(path: &Path, follow_link: bool) -> io::Result<File> {
    let link = if follow_link { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    let flags = FILE_FLAG_BACKUP_SEMANTICS | link;
    File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path)
}

/// Repeats `attempt` for about a quarter of a second while it fails because a file is open. Virus
/// scanners and indexers open each new file for a moment.
pub(super) fn retry_while_in_use<T>(attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    const IN_USE: [u32; 3] = [ERROR_ACCESS_DENIED, ERROR_DIR_NOT_EMPTY, ERROR_SHARING_VIOLATION];
    for doublings in 0..8 {
        match attempt() {
            Err(cause) if IN_USE.iter().any(|&code| is_error(&cause, code)) => {
                std::thread::sleep(Duration::from_millis(1 << doublings));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

/// Windows has no limit on the size of a process's files.
pub fn check_size_limit(_size: u64) -> io::Result<()> {
    Ok(())
}

/// Writes all of `bytes` at `offset`.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match file.seek_write(&bytes[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => done += written,
        }
    }
    Ok(())
}

/// The entries of a folder.
pub fn list(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    fs::read_dir(folder)?.collect()
}

/// Creates a folder, and its parents, that only this user can access.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let create = || security::create_private_folder(&wide_path(path)?);
    let created = create().or_else(|cause| match path.parent() {
        Some(parent) if cause.kind() == io::ErrorKind::NotFound => {
            create_private_folder(parent).and_then(|()| create())
        }
        _ => Err(cause),
    });
    created.or_else(|cause| if path.is_dir() { Ok(()) } else { Err(cause) })
}

/// The user's folder for caches.
pub fn cache_folder() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|path| path.is_absolute())
}

/// # Safety
/// `T` is the structure of that `class`.
pub(super) unsafe fn information<T: Default>(file: &File, class: i32) -> io::Result<T> {
    let (mut info, size) = (T::default(), size_of::<T>() as u32);
    let to = (&raw mut info).cast();
    // SAFETY: the pointer and size describe `info`.
    check(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), class, to, size) })?;
    Ok(info)
}

pub(super) fn identity(file: &File) -> io::Result<Identity> {
    // SAFETY: the structure is that of the class.
    if let Ok(info) = unsafe { information::<FILE_ID_INFO>(file, FileIdInfo) } {
        // Only ReFS uses the upper half. Both halves are small numbers there.
        let id = u128::from_le_bytes(info.FileId.Identifier);
        return Ok((info.VolumeSerialNumber, id as u64 ^ ((id >> 64) as u64).reverse_bits()));
    }
    // FAT and some network drives have only the older form.
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: `info` is writable.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) })?;
    let number = u64::from(info.nFileIndexHigh) << 32 | u64::from(info.nFileIndexLow);
    Ok((info.dwVolumeSerialNumber.into(), number))
}

/// The number of the file at `path` in its file system, and the nanoseconds since 1970 of the last
/// change to its contents or metadata. `info` has neither, so this asks again.
pub fn id_and_change_time(path: &Path, info: &fs::Metadata) -> (u64, u64) {
    /// Windows counts units of 100 ns since 1601.
    const UNITS_BEFORE_1970: u64 = 116_444_736_000_000_000;
    let ask = || {
        let file = open_for_status(path, !info.is_symlink())?;
        // SAFETY: the structure is that of the class.
        let times = unsafe { information::<FILE_BASIC_INFO>(&file, FileBasicInfo) }?;
        io::Result::Ok((identity(&file)?.1, times.ChangeTime as u64))
    };
    let (id, changed) = ask().unwrap_or_default();
    // FAT records no change time.
    let changed = if changed == 0 { info.last_write_time() } else { changed };
    (id, changed.saturating_sub(UNITS_BEFORE_1970).wrapping_mul(100))
}

/// Whether the file is a device with no stored contents. On Windows, those have no metadata.
pub fn is_stream_device(_info: &fs::Metadata) -> bool {
    false
}

pub(super) fn has_program_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"))
}

pub fn is_executable(path: &Path) -> bool {
    has_program_extension(path) && path.is_file()
}

/// Writes to standard error. The standard library converts the text for a console.
pub fn write_stderr(bytes: &[u8]) {
    // A thread that has been stopped may hold the stream's lock.
    if !fork::is_terminating() {
        let _ = io::stderr().write_all(bytes);
    }
}
