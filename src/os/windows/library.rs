//! DLLs that are loaded on first use, and never from the working folder or `PATH`.

use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use once_cell::race::OnceBox;
use windows_sys::Win32::Foundation::{ERROR_BAD_EXE_FORMAT, ERROR_MOD_NOT_FOUND, HMODULE};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SetThreadErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN,
    GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, GetModuleFileNameW, GetModuleHandleExW,
    GetProcAddress, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR,
    LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{check, is_error, wide, wide_path};
use crate::error::{Result, error};

/// Worker threads and exit handlers outlive `FreeLibrary`, so their code must too. The C runtime
/// calls the functions in this section when it loads the library.
#[used]
#[unsafe(link_section = ".CRT$XCU")]
static PIN_ON_LOAD: extern "C" fn() = {
    extern "C" fn pin() {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: the address is only looked up.
        unsafe { loaded_module(flags, pin as *const u16) };
    }
    pin
};

/// A library of the system that may or may not be installed. Once loaded, it is never unloaded.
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
        let load = || Library::load(&wide(self.name.as_ref())?, LOAD_LIBRARY_SEARCH_SYSTEM32);
        let library = self.loaded.get_or_try_init(|| load().map(Box::new)).ok()?;
        Some(library.find(&CString::new(symbol).ok()?)?.expose_provenance())
    }
}

/// A library that is never unloaded, so that its symbols' addresses stay valid.
pub struct Library(HMODULE);

// SAFETY: a module belongs to the process, and any thread may look up its symbols.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library that the user or a vendor's installer has put in place. A bare name is
    /// looked for beside the program, in the folders that it has added, and in System32. The DLLs
    /// that a library needs may also be beside that library.
    pub fn open(name: &OsStr) -> Result<Self> {
        let flags = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
        let loaded = match Path::new(name).file_name() == Some(name) {
            true => wide(name).and_then(|name| Self::load(&name, flags)),
            false => wide_path(name.as_ref())
                .and_then(|path| Self::load(&path, flags | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)),
        };
        loaded.map_err(|cause| {
            let reason = match () {
                () if is_error(&cause, ERROR_MOD_NOT_FOUND) => {
                    "it was not found, or a DLL that it needs was not".into()
                }
                () if is_error(&cause, ERROR_BAD_EXE_FORMAT) => "it is not an x86-64 DLL".into(),
                () => cause.to_string(),
            };
            error!(Unavailable, "{}: {reason}", name.display())
        })
    }

    fn load(name: &[u16], flags: u32) -> io::Result<Self> {
        let mut mode = 0;
        // SAFETY: the name ends in a NUL, and the library is trusted as a linked one would be.
        unsafe {
            // A damaged file must give an error, and not a dialog box.
            SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mut mode);
            let module = LoadLibraryExW(name.as_ptr(), ptr::null_mut(), flags);
            let loaded = check((!module.is_null()).into());
            SetThreadErrorMode(mode, ptr::null_mut());
            loaded.map(|()| Self(module))
        }
    }

    fn find(&self, symbol: &CStr) -> Option<*const c_void> {
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { GetProcAddress(self.0, symbol.as_ptr().cast()) }.map(|found| found as _)
    }

    /// The address of `symbol`, as a `T`.
    ///
    /// # Safety
    /// `T` is a pointer to what the symbol names.
    pub unsafe fn get<T: Copy>(&self, symbol: &str) -> Result<T> {
        const { assert!(size_of::<T>() == size_of::<*const c_void>()) };
        let Some(found) = CString::new(symbol).ok().and_then(|symbol| self.find(&symbol)) else {
            let path = path_of(self.0).unwrap_or_default();
            return Err(error!(Unavailable, "{}: undefined symbol: {symbol}", path.display()));
        };
        // SAFETY: the caller promises the type.
        Ok(unsafe { std::mem::transmute_copy(&found) })
    }
}

/// # Safety
/// `name` is a string that ends in a NUL, unless `flags` say that it is an address.
unsafe fn loaded_module(flags: u32, name: *const u16) -> Option<HMODULE> {
    let mut module = ptr::null_mut();
    // SAFETY: the caller promises that `name` suits the flags.
    (unsafe { GetModuleHandleExW(flags, name, &mut module) } != 0).then_some(module)
}

/// The address of `symbol` in the library called `name`, if the process has loaded that already.
pub(super) fn if_loaded(name: &str, symbol: &CStr) -> Option<*const c_void> {
    let name = wide(name.as_ref()).ok()?;
    // SAFETY: the name ends in a NUL.
    Library(unsafe { loaded_module(GET_MODULE_HANDLE_EX_FLAG_PIN, name.as_ptr()) }?).find(symbol)
}

/// The path that `fill` writes to a buffer of the given size. It returns the path's length.
fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<PathBuf> {
    let mut units = vec![0; 1 << 15];
    let length = fill(units.as_mut_ptr(), units.len() as u32) as usize;
    (1..units.len()).contains(&length).then(|| OsString::from_wide(&units[..length]).into())
}

fn path_of(module: HMODULE) -> Option<PathBuf> {
    // SAFETY: the buffer has that size. A module that has been unloaded gives an error.
    path_from(|buffer, size| unsafe { GetModuleFileNameW(module, buffer, size) })
}

fn system_folder() -> Option<PathBuf> {
    // SAFETY: the buffer has that size.
    path_from(|buffer, size| unsafe { GetSystemDirectoryW(buffer, size) })
}

/// Whether the library at `path` is one of the system's.
pub fn is_system_library(path: &Path) -> bool {
    (system_folder().zip(path.parent()))
        .is_some_and(|(system, folder)| system.as_os_str().eq_ignore_ascii_case(folder))
}

/// The path of the first library in the process whose file name starts with `prefix`.
pub fn loaded_with_prefix(prefix: &str) -> Option<OsString> {
    let (mut modules, mut needed) = (vec![ptr::null_mut(); 4096], 0);
    let size = size_of_val(&*modules) as u32;
    // SAFETY: the pointer and size describe `modules`.
    unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), size, &mut needed) };
    modules.truncate(needed as usize / size_of::<HMODULE>());
    let matches = |name: &OsStr| {
        let start = name.as_encoded_bytes().get(..prefix.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    let mut paths = modules.into_iter().filter_map(path_of);
    paths.find(|path| path.file_name().is_some_and(matches)).map(PathBuf::into)
}

/// The path of the library or program that `address` lies in.
pub fn file_at(address: *const c_void) -> Option<PathBuf> {
    let flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    // SAFETY: the address is only looked up.
    path_of(unsafe { loaded_module(flags, address.cast()) }?)
}

/// The folders whose contents decide which library a bare name means.
pub fn search_inputs() -> Vec<PathBuf> {
    let beside_program = std::env::current_exe().ok().and_then(|path| Some(path.parent()?.into()));
    beside_program.into_iter().chain(system_folder()).collect()
}
