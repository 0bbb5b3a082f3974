//! The files that the DSP may read: those in its library folders, and the kernels being loaded.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Cursor, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::message::Refusal;
use crate::threads::sync::locked;
use crate::{os, settings};

const DEFAULT_FOLDERS: &str = "/dsp/cdsp:/vendor/dsp/cdsp:/usr/lib/dsp/cdsp:/usr/lib/rfsa/adsp:\
                             /vendor/lib/rfsa/adsp:/system/lib/rfsa/adsp";
const MAX_OPEN: usize = 32;

/// The folders that hold the DSP's shell and libraries, in search order.
pub struct Folders(pub Vec<PathBuf>);

impl Folders {
    pub fn configured() -> Self {
        let vendor = || std::env::var_os("ADSP_LIBRARY_PATH").filter(|list| !list.is_empty());
        Self::parse(&settings::DSP_PATH.get().or_else(vendor).unwrap_or(DEFAULT_FOLDERS.into()))
    }

    fn parse(list: &OsStr) -> Self {
        let names = list.as_encoded_bytes().split(|byte| b":;".contains(byte));
        // Make the names absolute, since the application may change its working directory.
        Self(
            names.filter_map(|name| std::path::absolute(os::text::from_bytes(name)).ok()).collect(),
        )
    }

    /// Opens `name` if it is a regular file inside one of the folders, after following every link.
    fn open(&self, name: &Path) -> Option<File> {
        if name.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        let folders: Vec<_> = self.0.iter().flat_map(fs::canonicalize).collect();
        let is_inside = |path: &PathBuf| folders.iter().any(|folder| path.starts_with(folder));
        let paths = folders.iter().flat_map(|folder| fs::canonicalize(folder.join(name)));
        let mut allowed = paths.filter(|path| is_inside(path) && path.is_file());
        allowed.find_map(|path| os::file::open_for_reading(&path).ok())
    }
}

/// Shared objects that exist only in memory, by name.
pub type InMemoryFiles = Arc<Mutex<HashMap<OsString, Arc<[u8]>>>>;

pub trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

pub struct ServedFile {
    pub source: Box<dyn Source>,
    pub size: u64,
}

/// The files that the DSP has open. A file's handle is its index in `open` plus one.
pub struct Files {
    folders: Folders,
    in_memory: InMemoryFiles,
    open: [Option<ServedFile>; MAX_OPEN],
}

impl Files {
    pub fn new(folders: Folders, in_memory: InMemoryFiles) -> Self {
        Self { folders, in_memory, open: Default::default() }
    }

    pub fn find(&self, name: &[u8]) -> Result<ServedFile, Refusal> {
        let name = Path::new(os::text::from_bytes(name));
        // The DSP's loader may put a folder before the name that it was given.
        if let Some(image) =
            name.file_name().and_then(|it| locked(&self.in_memory).get(it).cloned())
        {
            return Ok(ServedFile {
                size: image.len() as u64,
                source: Box::new(Cursor::new(image)),
            });
        }
        let file = self.folders.open(name).ok_or(Refusal::NoSuchFile)?;
        let size = file.metadata().map_err(|_| Refusal::Failed)?.len();
        Ok(ServedFile { size, source: Box::new(file) })
    }

    pub fn open(&mut self, name: &[u8], mode: &[u8]) -> Result<u32, Refusal> {
        if !matches!(mode, b"r" | b"rb") {
            return Err(Refusal::ReadOnly);
        }
        let free = self.open.iter().position(Option::is_none).ok_or(Refusal::OutOfHandles)?;
        self.open[free] = Some(self.find(name)?);
        Ok(free as u32 + 1)
    }

    fn slot(&mut self, file: u32) -> Option<&mut Option<ServedFile>> {
        self.open.get_mut(file.checked_sub(1)? as usize)
    }

    pub fn get(&mut self, file: u32) -> Result<&mut ServedFile, Refusal> {
        self.slot(file).and_then(Option::as_mut).ok_or(Refusal::BadHandle)
    }

    pub fn close(&mut self, file: u32) -> Result<(), Refusal> {
        self.slot(file).and_then(Option::take).map(drop).ok_or(Refusal::BadHandle)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A library folder, beside a file and a folder with a longer name that are not served.
    fn fixture() -> (tempfile::TempDir, Files) {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        ["dsp/sub", "dsp2"].into_iter().for_each(|name| fs::create_dir_all(at(name)).unwrap());
        for name in ["dsp/a.so", "dsp/sub/b.so", "dsp2/c.so", "private"] {
            fs::write(at(name), name).unwrap();
        }
        for (to, name) in [("a.so", "dsp/alias"), ("../private", "dsp/out"), ("..", "dsp/up")] {
            symlink(to, at(name)).unwrap();
        }
        rustix::fs::mkfifoat(rustix::fs::CWD, at("dsp/pipe"), 0o600.into()).unwrap();
        let folders = Folders(vec![at("missing"), at("dsp")]);
        (root, Files::new(folders, InMemoryFiles::default()))
    }

    #[test]
    fn only_regular_files_inside_the_folders_are_served() {
        let (root, files) = fixture();
        let whole = |name| format!("{}/{name}", root.path().display());
        for name in ["a.so", "./a.so", "sub/b.so", "alias", &whole("dsp/a.so")] {
            assert!(files.find(name.as_bytes()).is_ok(), "{name}");
        }
        let outside = ["../private", "out", "up/private", &whole("private"), &whole("dsp2/c.so")];
        for name in outside.into_iter().chain(["sub/../a.so", "sub", "pipe", ""]) {
            assert_eq!(files.find(name.as_bytes()).err(), Some(Refusal::NoSuchFile), "{name}");
        }
    }

    #[test]
    fn nothing_opens_for_writing() {
        let (_root, mut files) = fixture();
        for mode in ["w", "a", "r+", "rb+", ""] {
            assert_eq!(files.open(b"a.so", mode.as_bytes()), Err(Refusal::ReadOnly));
        }
    }

    #[test]
    fn handles_are_small_capped_and_reused() {
        let (_root, mut files) = fixture();
        for handle in 1..=MAX_OPEN as u32 {
            assert_eq!(files.open(b"a.so", b"r"), Ok(handle));
        }
        assert_eq!(files.open(b"a.so", b"r"), Err(Refusal::OutOfHandles));
        assert_eq!(files.close(7), Ok(()));
        for stale in [0, 7, MAX_OPEN as u32 + 1, u32::MAX] {
            assert_eq!(files.close(stale), Err(Refusal::BadHandle));
        }
        assert_eq!(files.open(b"a.so", b"rb"), Ok(7));
    }

    #[test]
    fn either_separator_divides_folders_and_an_empty_name_is_none() {
        assert_eq!(Folders::parse(";/a;/b c::/d;".as_ref()).0, ["/a", "/b c", "/d"].map(Path::new));
    }
}
