//! Finds hiprtc and its headers, and checks that it knows the GPU.

use std::path::{Path, PathBuf};

use crate::backend::gpu::compiler::installed::Compiler;
use crate::backend::gpu::compiler::rtc::{self, Quirks, Rtc};
use crate::backend::gpu::compiler::search::{self, Search};
use crate::error::{Result, bail};
use crate::os::System;
use crate::settings;

const NAMES: &[&str] = match System::HOST {
    // The digits are the version, as in hiprtc0602.dll.
    System::Windows => &["hiprtc0???.dll", "hiprtc1???.dll", "hiprtc.dll"],
    // Early in ROCm 5, hiprtc was a part of the runtime.
    _ => &["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"],
};
const ROOTS: &str = match System::HOST {
    System::Windows => r"HIP_PATH and Program Files\AMD\ROCm",
    _ => "ROCM_PATH and /opt/rocm*",
};
const INSTALL: &str = match System::HOST {
    System::Windows => "install AMD's HIP SDK",
    _ => "install ROCm's hip-runtime-amd",
};

pub static HIPRTC: Rtc =
    Rtc::new("hiprtc", Quirks { always_reads_date: false, has_own_folders: true });

fn library_folders() -> Vec<PathBuf> {
    let mut roots = search::named_by(&["ROCM_PATH", "HIP_PATH"]);
    if System::HOST == System::Windows {
        for programs in search::named_by(&["ProgramFiles"]) {
            roots.extend(search::versions_in(&programs.join(r"AMD\ROCm"), ""));
        }
        return roots.iter().map(|root| root.join("bin")).collect();
    }
    roots.extend(search::versions_in("/opt".as_ref(), "rocm"));
    roots.extend(search::named_by(&["CONDA_PREFIX"]));
    roots.iter().flat_map(|root| [root.join("lib"), root.join("lib64")]).collect()
}

/// Finds hiprtc, and checks that it supports `model`. hiprtc crashes on a model that it does not.
pub fn find(model: u32) -> Result<PathBuf> {
    let (search, arch) =
        (Search::new(&settings::HIPRTC_LIB, NAMES, library_folders), format!("gfx{model:x}"));
    let found = search.cached(&arch, &[], || {
        let mut refusals = String::new();
        for described in search.describe(&HIPRTC) {
            match described {
                Ok((found, _)) => return Ok(without_broken_architectures(found)),
                Err(error) if rtc::is_refusal(&error) => refusals += &format!("\n{error}"),
                Err(error) => return Err(error),
            }
        }
        match &search.chosen {
            Some(name) => bail!(
                Unavailable,
                "TGRT_HIPRTC_LIB is {name:?}, which is not a usable hiprtc; correct it, or unset it and {INSTALL}{refusals}"
            ),
            None => bail!(
                Unavailable,
                "no HIP compiler was found (tried {}, {ROOTS}); {INSTALL}, or set TGRT_HIPRTC_LIB{refusals}",
                search.tried()
            ),
        }
    })?;
    if !found.architectures.contains(&model) {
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

fn without_broken_architectures(mut found: Compiler) -> Compiler {
    // comgr lists gfx6, but that has no flat addresses, and compiling HIP for it aborts.
    found.architectures.retain(|&model| model >= 0x700);
    // ROCm 5.2 crashes on these, whatever its comgr says.
    if found.path.to_string_lossy().contains("libamdhip64.so.5.2.") {
        found.architectures.retain(|&model| model < 0x1100);
    }
    found
}

/// The folder of the headers that go with `hiprtc`, if they are installed.
pub fn header_folders(hiprtc: &Path) -> Vec<PathBuf> {
    let near = hiprtc.ancestors().skip(2).take(2).map(|root| root.join("include"));
    near.filter(|folder| folder.join("hip").is_dir()).take(1).collect()
}
