//! Loads the ICD loader, and decodes the bytes that its queries return.

use std::ffi::c_void;
use std::ptr;

use once_cell::race::OnceBox;

use crate::backend::exit;
use crate::error::{Result, bail, error};
use crate::os::library::Library;
use crate::os::text::quoted;
use crate::os::{System, fork};
use crate::settings;

/// The name by which opencl3 asks for the ICD loader.
const LOADER: &str = match System::HOST {
    System::Linux => "libOpenCL.so.1",
    System::Windows => "OpenCL.dll",
    System::MacOs => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
};
const ADVICE: &str = match System::HOST {
    System::Linux => {
        "install an ICD loader (ocl-icd-libopencl1) and a driver (such as pocl-opencl-icd), or set TGRT_CL_LIB"
    }
    System::Windows => "install your GPU's driver, which includes OpenCL, or set TGRT_CL_LIB",
    System::MacOs => "this version of macOS has no OpenCL; open CPU instead",
};

/// Returns the ICD loader's functions. If loading fails, the next call tries again.
pub fn load() -> Result<&'static cl3::OpenClRuntime> {
    static LOADED: OnceBox<(u32, Library)> = OnceBox::new();
    exit::check()?;
    let (generation, _) = LOADED.get_or_try_init(|| {
        open_library().map(|library| Box::new((fork::generation(), library)))
    })?;
    if *generation != fork::generation() {
        bail!(
            Unavailable,
            "OpenCL was in use before this process was forked, and cannot be used in the child; fork before opening the device, or start the child with exec"
        );
    }
    cl3::load_library()
        .as_ref()
        .map_err(|cause| error!(Unavailable, "cannot load {LOADER}: {cause}"))
}

/// Opens the ICD loader before opencl3 does. opencl3 asks for it by its name, and so gets the
/// library that is opened here. Its own search would include the working folder on Windows.
fn open_library() -> Result<Library> {
    let path = settings::CL_LIB.get().unwrap_or_else(|| LOADER.into());
    let library = Library::open(&path).map_err(|cause| error!(Unavailable, "{cause}; {ADVICE}"))?;
    let entry = |library: &Library| {
        // SAFETY: the symbol is only compared.
        unsafe { library.get::<*const c_void>("clGetPlatformIDs") }.ok()
    };
    if entry(&library).is_none()
        || Library::open(LOADER.as_ref()).ok().and_then(|by_name| entry(&by_name))
            != entry(&library)
    {
        bail!(
            Unavailable,
            "TGRT_CL_LIB is {}, which is not a {LOADER}, or the process has loaded a different one already; unset it, or set it to that library",
            quoted(path.as_ref())
        );
    }
    Ok(library)
}

/// Converts a handle that the application passed as a number. `what` names its type in the error.
pub fn handle(native: u64, what: &str) -> Result<*mut c_void> {
    if native == 0 {
        bail!(InvalidArgument, "the {what} is NULL");
    }
    Ok(ptr::with_exposed_provenance_mut(native as usize))
}

/// Decodes an integer of any width.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Decodes an array of sizes or handles.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word))
}

/// Decodes a string.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).into()
}
