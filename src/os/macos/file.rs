//! Files with no name, and the folder for caches. The rest is in [`crate::os::unix::file`].

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;

use rustix::fs::OFlags;

pub use crate::os::unix::file::*;

/// The folder for the user's caches.
pub fn cache_folder() -> Option<PathBuf> {
    cache_folder_or("Library/Caches")
}

/// A file that is deleted with its last descriptor. macOS can neither keep a file in memory nor
/// create one without a name, so the file is in the temporary folder, and has a name for a moment.
pub(super) fn unnamed() -> io::Result<File> {
    let name = format!("tgrt-{:016x}", RandomState::new().hash_one(std::process::id()));
    let (folder, flags) = (std::env::temp_dir(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL);
    let path = folder.join(name);
    let file = open_with_mode(&path, flags, 0o600).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
            io::Error::other(format!("cannot create a file in {folder:?} (TMPDIR): {cause}"))
        }
        _ => cause,
    })?;
    fs::remove_file(path).map(|()| file)
}
