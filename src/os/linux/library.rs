//! Where the dynamic loader finds libraries. The rest is in [`crate::os::unix::library`].

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use crate::os::unix::library::*;

/// Whether the package manager owns the library at `path`. It replaces libraries by renaming, so
/// any upgrade changes the folder's stamp.
pub fn is_system_library(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| path.starts_with(folder))
}

/// The path of the first library in the process whose file name starts with `prefix`.
pub fn loaded_with_prefix(prefix: &str) -> Option<OsString> {
    unsafe extern "C" fn add_path(
        info: *mut libc::dl_phdr_info,
        _: usize,
        list: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes one of its records, and the list that it was given below.
        let (name, list) = unsafe { ((*info).dlpi_name, &mut *list.cast::<Vec<OsString>>()) };
        if !name.is_null() {
            // SAFETY: the name is a C string.
            list.push(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into());
        }
        0
    }
    let mut paths = Vec::<OsString>::new();
    // SAFETY: the callback takes a pointer to such a list.
    unsafe { libc::dl_iterate_phdr(Some(add_path), (&raw mut paths).cast()) };
    first_with_prefix(paths, prefix)
}

/// The folders and files whose contents decide which library a bare name means.
pub fn search_inputs() -> Vec<PathBuf> {
    let folders = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let absolute = |folder: PathBuf| std::path::absolute(&folder).unwrap_or(folder);
    std::env::split_paths(&folders).map(absolute).chain(["/etc/ld.so.cache".into()]).collect()
}
