//! Shared libraries that are loaded on first use.

use std::ffi::c_void;

use libloading::Library;
use once_cell::race::OnceBox;

/// A library that may or may not be installed. Once loaded, it stays.
pub struct LazyLibrary {
    name: &'static str,
    loaded: OnceBox<Library>,
}

impl LazyLibrary {
    pub const fn new(name: &'static str) -> Self {
        Self { name, loaded: OnceBox::new() }
    }

    /// The address of `symbol`, if the library exists and defines it.
    pub fn address(&self, symbol: &[u8]) -> Option<usize> {
        // SAFETY: these are the system's runtime libraries, whose initialisers are harmless.
        let library =
            self.loaded.get_or_try_init(|| unsafe { Library::new(self.name) }.map(Box::new));
        // SAFETY: the symbol is only used as an address.
        let found = unsafe { library.ok()?.get::<*const c_void>(symbol) };
        Some(found.ok()?.expose_provenance())
    }
}
