//! Finds hiprtc and its headers, and asks comgr, the compiler behind it, which GPUs it knows.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};

use crate::compile::target::Arch;
use crate::compile::vendor::rtc::Rtc;
use crate::compile::vendor::search::{self, Compiler, Search};
use crate::error::{Result, bail, error};
use crate::os::library::Library;
use crate::settings;

/// Early in ROCm 5, hiprtc was a part of the runtime.
const NAMES: &[&str] = &["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"];
const COMGR_NAMES: [&str; 2] = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
const INSTALL: &str = "install ROCm's hip-runtime-amd";

type GetCount = unsafe extern "C" fn(*mut usize) -> u32;
type GetName = unsafe extern "C" fn(usize, *mut *const c_char) -> u32;

fn library_folders() -> Vec<PathBuf> {
    let mut roots = search::named_by(&["ROCM_PATH", "HIP_PATH"]);
    roots.extend(search::versions_in("/opt".as_ref(), "rocm"));
    roots.extend(search::named_by(&["CONDA_PREFIX"]));
    roots.iter().flat_map(|root| [root.join("lib"), root.join("lib64")]).collect()
}

/// The path of a hiprtc that knows `model`. It would crash on one that it does not.
pub fn find(model: u16) -> Result<PathBuf> {
    let (search, arch) =
        (Search::new(&settings::HIPRTC_LIB, NAMES, library_folders), Arch::AmdGpu(model));
    let found = search.cached(&arch.to_string(), &[], || {
        let mut refusals = String::new();
        for loaded in search.load("hiprtc") {
            match loaded.and_then(describe) {
                Ok(found) => return Ok(found),
                Err(error) => refusals += &format!("\n{error}"),
            }
        }
        match &search.chosen {
            Some(name) => bail!(
                Unavailable,
                "TGRT_HIPRTC_LIB is {name:?}, which is not a usable hiprtc; correct it, or unset it and {INSTALL}{refusals}"
            ),
            None => bail!(
                Unavailable,
                "no HIP compiler was found (tried {}, ROCM_PATH and /opt/rocm*); {INSTALL}, or set TGRT_HIPRTC_LIB{refusals}",
                search.tried()
            ),
        }
    })?;
    if !found.architectures.contains(&model.into()) {
        let known: Vec<_> =
            found.architectures.iter().map(|known| format!("gfx{known:x}")).collect();
        bail!(
            InvalidArgument,
            "unknown target \"{arch}\": {} knows only {}",
            found.path.display(),
            known.join(", ")
        );
    }
    Ok(found.path)
}

pub fn comgr_beside(hiprtc: &Path) -> Option<PathBuf> {
    COMGR_NAMES.iter().map(|name| hiprtc.with_file_name(name)).find(|path| path.exists())
}

fn describe(rtc: Rtc) -> Result<Compiler> {
    let comgr = match comgr_beside(&rtc.path) {
        Some(path) => Library::open(path.as_os_str())?,
        None => (COMGR_NAMES.iter().find_map(|name| Library::open(name.as_ref()).ok()))
            .ok_or_else(|| {
                error!(Unavailable, "{} needs libamd_comgr, from ROCm's comgr", rtc.path.display())
            })?,
    };
    let mut architectures = architectures(&comgr)?;
    // comgr lists gfx6, but that has no flat addresses, and compiling HIP for it aborts.
    architectures.retain(|&model| model >= 0x700);
    // ROCm 5.2 crashes on these, whatever its comgr says.
    if rtc.path.to_string_lossy().contains("libamdhip64.so.5.2.") {
        architectures.retain(|&model| model < 0x1100);
    }
    Ok(Compiler { path: rtc.path, is_program: false, architectures })
}

fn architectures(comgr: &Library) -> Result<Vec<u32>> {
    let mut count = 0;
    // SAFETY: these are the documented types, and the first writes one number, or nothing.
    let get_name = unsafe {
        comgr.get::<GetCount>("amd_comgr_get_isa_count")?(&mut count);
        comgr.get::<GetName>("amd_comgr_get_isa_name")?
    };
    let model = |index| {
        let mut name = std::ptr::null();
        // SAFETY: the index is in range, and on success the name is a static string.
        let name = unsafe { (get_name(index, &mut name) == 0).then(|| CStr::from_ptr(name)) }?;
        u32::from_str_radix(name.to_str().ok()?.split_once("--gfx")?.1, 16).ok()
    };
    Ok((0..count).filter_map(model).collect())
}

/// The folder of the headers that go with `hiprtc`, if they are installed.
pub fn header_folders(hiprtc: &Path) -> Vec<PathBuf> {
    let near = hiprtc.ancestors().skip(2).take(2).map(|root| root.join("include"));
    near.filter(|folder| folder.join("hip").is_dir()).take(1).collect()
}
