//! Replaces a file atomically: a reader finds the old or the new contents, even if the writer dies.
//!
//! The new file is written under a temporary name and then renamed. That name is the same for every
//! writer, and its owner keeps it open, so the next writer can remove a file left by a crash.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Foundation::GENERIC_WRITE;
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_FLAG_DELETE_ON_CLOSE, FILE_FLAG_OPEN_REPARSE_POINT, READ_CONTROL, WRITE_DAC,
};

use super::{file, security};

/// Makes `path` hold `bytes`. A link there is replaced, not followed.
pub fn bytes(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, |mut file| file.write_all(bytes)).map(drop)
}

/// Replaces a user's file with what `fill` writes to an empty file, and flushes it. Links are
/// followed, and the access control list is kept where the file system has one.
pub fn durably(path: &Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let exists = match fs::metadata(path) {
        Ok(old) if old.is_file() => true,
        Ok(_) => return Err(io::Error::other("something is there that is not a plain file")),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
        Err(_) => false,
    };
    if path.is_symlink() {
        return durably(&path.with_file_name(fs::read_link(path)?), fill);
    }
    let file = replace(path, |file| {
        if exists {
            let _ = security::copy_access(path, file);
        }
        fill(file)?;
        file.sync_all()
    })?;
    // Flushing a file also saves its new name.
    file.sync_all()
}

fn replace(path: &Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    let (temporary, file) = create_temporary(path)?;
    let renamed =
        fill(&file).and_then(|()| file::retry_while_in_use(|| fs::rename(&temporary, path)));
    renamed.map(|()| file).inspect_err(|_| {
        let _ = fs::remove_file(&temporary);
    })
}

fn create_temporary(path: &Path) -> io::Result<(PathBuf, File)> {
    let usual = path.with_added_extension("partial.tmp");
    // This removes the file, but only if no other process has it open.
    let flags = FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT;
    drop(File::options().access_mode(DELETE).share_mode(0).custom_flags(flags).open(&usual));
    let create = |name: PathBuf| {
        let open =
            |access| File::options().write(true).create_new(true).access_mode(access).open(&name);
        // A network drive may allow creating a file, but not changing who can access it.
        open(GENERIC_WRITE | READ_CONTROL | WRITE_DAC)
            .or_else(|_| open(GENERIC_WRITE))
            .map(|file| (name, file))
    };
    create(usual.clone()).or_else(|_| {
        let number = RandomState::new().hash_one(()) as u32;
        create(usual.with_extension(format!("{number:08x}.tmp")))
    })
}
