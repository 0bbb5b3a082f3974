//! Writes output files atomically, so that a failure or a crash leaves any old file intact.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

/// A path in quotes, for a message. Windows' separators are not escaped.
pub fn quoted(path: &Path) -> String {
    let text = format!("{path:?}");
    if cfg!(windows) { text.replace(r"\\", r"\") } else { text }
}

/// Whether two paths refer to the same file, through symbolic or hard links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<impl PartialEq> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|info| (info.dev(), info.ino()))
}

/// This opens the file, which on other systems would block on a FIFO.
#[cfg(windows)]
fn identity(path: &Path) -> Option<impl PartialEq> {
    same_file::Handle::from_path(path).ok()
}

/// Atomically replaces the contents of `path`. Follows symbolic links, and keeps the file's mode.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match fs::metadata(path) {
        // A rename would replace a pipe or /dev/null with a regular file.
        Ok(old) if !old.is_file() => fs::write(path, bytes),
        Ok(_) => Staged::new(&fs::canonicalize(path)?, bytes)?.commit(),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        Err(_) if path.is_symlink() => replace(&path.with_file_name(fs::read_link(path)?), bytes),
        Err(_) => Staged::new(path, bytes)?.commit(),
    }
}

/// Returns the path that `path` will refer to once its missing folders have been created.
pub fn resolve_missing_folders(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || resolved.join(".").exists() || !resolved.pop() {
            resolved.push(part);
        }
    }
    resolved
}

/// A complete temporary file beside `path`. `commit` renames it to `path`, and dropping deletes it.
pub struct Staged<'a> {
    temporary: PathBuf,
    path: &'a Path,
}

impl<'a> Staged<'a> {
    /// The temporary file gets the mode of the file that it will replace.
    pub fn new(path: &'a Path, bytes: &[u8]) -> io::Result<Self> {
        let old = match fs::symlink_metadata(path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            old => old.ok().filter(Metadata::is_file),
        };
        let moment = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let temporary = path.with_file_name(format!(".tgrt-{}-{moment}.tmp", std::process::id()));
        let mut file = File::create_new(&temporary)?;
        let staged = Self { temporary, path };
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.write_all(bytes).and_then(|()| file.sync_all()).map(|()| staged)
    }

    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.temporary, self.path)
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}
