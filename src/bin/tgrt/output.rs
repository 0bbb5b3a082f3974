//! Writing the file that `-o` names, so that a failure or a crash leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// Whether two paths lead to one file, through whatever links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|info| (info.dev(), info.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// Makes `path` hold `bytes` in one step. A link to a file stays one, and the file keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A rename would put a file in the place of a pipe or of /dev/null.
        return fs::write(path, bytes);
    }
    let path = if old.is_some() { &fs::canonicalize(path)? } else { path };
    let moment = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let temporary = path.with_file_name(format!(".tgrt-{}-{moment}.tmp", std::process::id()));
    let mut file = File::create_new(&temporary)?;
    (old.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}
