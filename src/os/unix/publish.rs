//! Replaces a file atomically: a reader finds the old or the new contents, even if the writer dies.
//!
//! On Linux the new file is written without a name, where the file system allows. Only a rename can
//! replace a file, so at least for a moment it has a temporary name. That name is the same for
//! every writer, and its owner holds a lock on it, so the next writer can remove a file left by a
//! crash.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, RawMode};

use super::file::{check_size_limit, open_with_mode};
use super::storage;

/// Makes `path` hold `bytes`. A link there is replaced, not followed.
pub fn bytes(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len() as u64)?;
    replace(&std::path::absolute(path)?, 0o666, |mut file| file.write_all(bytes))
}

/// Replaces a user's file with what `fill` writes to an empty file, and syncs it. `fill` may be
/// called twice. Links are followed, the mode is kept, and so is the owner if that is permitted.
pub fn durably(path: &Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    // Let the kernel follow the links first: it refuses unsafe ones that another user created.
    let (path, old) = match fs::metadata(path) {
        Ok(old) if old.is_file() => (path.canonicalize()?, Some(old)),
        Ok(_) => return Err(io::Error::other("something is there that is not a plain file")),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
        Err(_) if path.is_symlink() => {
            return durably(&path.with_file_name(fs::read_link(path)?), fill);
        }
        Err(_) => (std::path::absolute(path)?, None),
    };
    replace(&path, if old.is_some() { 0o600 } else { 0o666 }, |file| {
        old.as_ref().map_or(Ok(()), |old| copy_owner_and_mode(file, old))?;
        fill(file)?;
        storage::sync(file)
    })?;
    storage::sync_name(&path)
}

fn copy_owner_and_mode(file: &File, old: &Metadata) -> io::Result<()> {
    let has_group = fchown(file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(file, None, Some(old.gid())))
        .is_ok();
    // If the group differs, it gets only the permissions that all other users had.
    let mode = old.mode() & if has_group { 0o777 } else { 0o707 | (old.mode() & 0o7) << 3 };
    match file.set_permissions(Permissions::from_mode(mode)) {
        // Some file systems have no modes.
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::EPERM | libc::ENOTSUP)) => Ok(()),
        outcome => outcome,
    }
}

fn replace(path: &Path, mode: RawMode, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let usual = path.with_added_extension("partial.tmp");
    remove_if_abandoned(&usual);
    let rename = |temporary: PathBuf, filled: io::Result<()>| {
        filled.and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
            let _ = fs::remove_file(&temporary);
        })
    };
    #[cfg(target_os = "linux")]
    if let Some(folder) = path.parent()
        && let Ok(file) = open_with_mode(folder, OFlags::TMPFILE | OFlags::WRONLY, mode)
    {
        use rustix::fs::{AtFlags, CWD};
        use std::os::fd::AsRawFd;
        fill(&file)?;
        let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link =
            |to: &Path| Ok(rustix::fs::linkat(CWD, &unnamed, CWD, to, AtFlags::SYMLINK_FOLLOW)?);
        if link(path).is_ok() {
            return Ok(());
        }
        let _ = file.try_lock();
        if let Ok((temporary, ())) = claim(&usual, link) {
            return rename(temporary, Ok(()));
        }
    }
    let (temporary, file) = claim(&usual, |name| create_locked(name, mode))?;
    rename(temporary, fill(&file))
}

/// Calls `create` with the `usual` name, or with a random name if another writer is using that.
fn claim<T>(usual: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<(PathBuf, T)> {
    match create(usual) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            // The process id would not be unique across containers.
            let number = RandomState::new().hash_one(()) as u32;
            let name = usual.with_extension(format!("{number:08x}.tmp"));
            create(&name).map(|made| (name, made))
        }
        made => made.map(|made| (usual.into(), made)),
    }
}

fn create_locked(name: &Path, mode: RawMode) -> io::Result<File> {
    let file = open_with_mode(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    // Before the file is locked, another writer may remove it as abandoned.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || storage::is_deleted(&file) {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    Ok(file)
}

fn remove_if_abandoned(name: &Path) {
    // NFS locks only what is open for writing.
    let open = |access| open_with_mode(name, access | OFlags::NOFOLLOW, 0);
    let Ok(file) = open(OFlags::WRONLY).or_else(|cause| match cause.kind() {
        io::ErrorKind::PermissionDenied => open(OFlags::RDONLY),
        _ => Err(cause),
    }) else {
        return;
    };
    // The file may have been renamed since it was opened, and its name reused by another writer.
    if file.try_lock().is_ok()
        && let (Ok(locked), Ok(named)) = (file.metadata(), fs::symlink_metadata(name))
        && storage::identity(&locked) == storage::identity(&named)
    {
        let _ = fs::remove_file(name);
    }
}
