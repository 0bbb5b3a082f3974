//! Shared libraries that are loaded on first use.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix;
use once_cell::race::OnceBox;

use crate::error::{Error, Result, error};

/// A library that may or may not be installed. Once loaded, it is never unloaded.
pub struct LazyLibrary {
    name: &'static str,
    loaded: OnceBox<libloading::Library>,
}

impl LazyLibrary {
    pub const fn new(name: &'static str) -> Self {
        Self { name, loaded: OnceBox::new() }
    }

    /// The address of `symbol`, if the library exists and defines it.
    pub fn address(&self, symbol: &[u8]) -> Option<usize> {
        // SAFETY: these are the system's runtime libraries, whose initialisers are harmless.
        let library = self
            .loaded
            .get_or_try_init(|| unsafe { libloading::Library::new(self.name) }.map(Box::new));
        // SAFETY: the symbol is only used as an address.
        let found = unsafe { library.ok()?.get::<*const c_void>(symbol) };
        Some(found.ok()?.expose_provenance())
    }
}

/// A library that is never unloaded, so that its symbols' addresses stay valid.
pub struct Library(unix::Library);

impl Library {
    /// Loads a library that the user or a vendor's installer has put in place. The error is the
    /// loader's own message.
    pub fn open(name: &OsStr) -> Result<Self> {
        let flags = unix::RTLD_LAZY | unix::RTLD_LOCAL | libc::RTLD_NODELETE;
        // SAFETY: the library is trusted as a linked one would be, initialisers included.
        unsafe { unix::Library::open(Some(name), flags) }.map(Self).map_err(unavailable)
    }

    /// The address of `symbol`, as a `T`.
    ///
    /// # Safety
    /// `T` is a pointer to what the symbol names.
    pub unsafe fn get<T: Copy>(&self, symbol: &str) -> Result<T> {
        // SAFETY: the caller promises the type.
        unsafe { self.0.get::<T>(symbol) }.map(|found| *found).map_err(unavailable)
    }
}

fn unavailable(cause: libloading::Error) -> Error {
    let detail = std::error::Error::source(&cause).map(ToString::to_string);
    error!(Unavailable, "{}", detail.unwrap_or_else(|| cause.to_string()))
}

/// The first of `paths` whose file name starts with `prefix`.
pub fn first_with_prefix(paths: Vec<OsString>, prefix: &str) -> Option<OsString> {
    let matches = |name: &OsStr| name.as_bytes().starts_with(prefix.as_bytes());
    paths.into_iter().find(|path| Path::new(path).file_name().is_some_and(matches))
}

/// The real path of the library or program that `address` lies in.
pub fn file_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only looked up. The name is null or a string that the loader keeps.
    let name = unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
}
