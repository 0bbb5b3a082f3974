//! Where dyld finds libraries. The rest is in [`crate::os::unix::library`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::darwin;
use crate::error::{Result, error};
use crate::os::unix::library;
pub use crate::os::unix::library::{LazyLibrary, file_at};

/// A library that is never unloaded, so that its symbols' addresses stay valid.
pub struct Library(library::Library);

impl Library {
    /// Loads a library that the user or a vendor's installer has put in place.
    ///
    /// Given a bare name, dyld would also try the working folder, where anyone may have left a
    /// file. So it gets only full paths. The system's libraries are in dyld's shared cache and not
    /// on disk, so only dyld can tell whether a path leads to one.
    pub fn open(name: &OsStr) -> Result<Self> {
        if name.as_bytes().contains(&b'/') {
            return library::Library::open(name).map(Self);
        }
        let folders = search_inputs();
        for path in folders.iter().map(|folder| folder.join(name)) {
            match library::Library::open(path.as_os_str()) {
                Err(_) if !path.exists() => {}
                opened => return opened.map(Self),
            }
        }
        Err(error!(Unavailable, "{} is in none of {folders:?}", name.display()))
    }

    /// The address of `symbol`, as a `T`.
    ///
    /// # Safety
    /// `T` is a pointer to what the symbol names.
    pub unsafe fn get<T: Copy>(&self, symbol: &str) -> Result<T> {
        // SAFETY: the caller promises the type.
        unsafe { self.0.get(symbol) }
    }
}

/// Whether the library at `path` is part of macOS, and so changes only with the system.
pub fn is_system_library(path: &Path) -> bool {
    ["/usr/lib", "/System"].iter().any(|folder| path.starts_with(folder))
}

/// The path of the first library in the process whose file name starts with `prefix`.
pub fn loaded_with_prefix(prefix: &str) -> Option<OsString> {
    library::first_with_prefix(darwin::loaded_images(), prefix)
}

/// The folders in which a bare name is looked up, in order.
pub fn search_inputs() -> Vec<PathBuf> {
    let lists = ["DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"].map(std::env::var_os);
    let chosen = lists.iter().flatten().flat_map(std::env::split_paths);
    let usual = ["/usr/local/lib", "/usr/lib"].map(PathBuf::from);
    // An empty entry is an error here, and so does not mean the working folder.
    chosen.filter_map(|folder| std::path::absolute(folder).ok()).chain(usual).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_not_left_to_the_loader() {
        // Linux's loader finds this one by itself.
        let refusal = Library::open("libc.so.6".as_ref()).err().unwrap().to_string();
        assert!(refusal.contains("libc.so.6 is in none of") && refusal.contains("/usr/local/lib"));
    }
}
