//! Temporary folders for the files of child processes.
//!
//! Windows can delete a file when its last handle closes, but many tools cannot open such a file,
//! and none can replace it. So these are ordinary folders. Each has a lock file that its owner
//! keeps open, by which a later process recognises and removes the folders of one that was killed.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use super::file;
use crate::os::text::quoted;

const PREFIX: &str = "tgrt-scratch-";
const LOCK: &str = "lock";
/// A folder with no lock file is either being created, or was removed only in part.
const CREATION_TIME: Duration = Duration::from_secs(60);

/// A folder that only this user can access. Dropping it removes it.
pub struct ScratchFolder {
    path: PathBuf,
    lock: Option<File>,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        let parent = std::env::temp_dir();
        SWEPT.call_once(|| remove_abandoned(&parent));
        Self::new_in(&parent).map_err(|cause| match super::is_transient(&cause) {
            true => cause,
            false => io::Error::other(format!(
                "cannot create a folder in {}: {cause}; set TMP",
                quoted(&parent)
            )),
        })
    }

    fn new_in(parent: &Path) -> io::Result<Self> {
        let path = parent.join(format!("{PREFIX}{:016x}", RandomState::new().hash_one(())));
        file::create_private_folder(&path)?;
        let mut folder = Self { path, lock: None };
        let lock = folder.path.join(LOCK);
        folder.lock = Some(File::options().write(true).create_new(true).share_mode(0).open(lock)?);
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        self.lock = None;
        let _ = file::retry_while_in_use(|| fs::remove_dir_all(&self.path));
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in file::list(parent).unwrap_or_default() {
        if !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            continue;
        }
        let age = || entry.metadata().ok()?.created().ok()?.elapsed().ok();
        let is_abandoned = match File::open(entry.path().join(LOCK)) {
            Ok(_) => true,
            Err(cause) => cause.kind() == io::ErrorKind::NotFound && age() > Some(CREATION_TIME),
        };
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_of_an_owner_that_has_gone_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let [live, mut dead] = [(); 2].map(|()| ScratchFolder::new_in(parent.path()).unwrap());
        dead.lock = None;
        remove_abandoned(parent.path());
        assert_eq!((live.path().exists(), dead.path().exists()), (true, false));
        drop(live);
        assert!(file::list(parent.path()).unwrap().is_empty());
    }
}
