//! Finds NVRTC, its headers and NVIDIA's programs, in a toolkit or in NVIDIA's wheels.

use std::path::{Path, PathBuf};

use super::nvcc;
use super::nvrtc::NVRTC;
use crate::backend::cuda::sm::Sm;
use crate::backend::gpu::compiler::installed::Compiler;
use crate::backend::gpu::compiler::rtc;
use crate::backend::gpu::compiler::search::{self, Search};
use crate::compile::{python, toolchain};
use crate::error::{Result, bail};
use crate::os::{System, file, process};
use crate::settings;

const NAMES: &[&str] = match System::HOST {
    System::Windows => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    _ => &["libnvrtc.so.13", "libnvrtc.so.12"],
};
/// The folders of a root that may have NVRTC. On Windows, they are those of CUDA 13's toolkit, of
/// its wheels, and of CUDA 12.
const LIBRARY_FOLDERS: &[&str] = match System::HOST {
    System::Windows => &[r"bin\x64", r"bin\x86_64", "bin"],
    _ => &["lib64", "lib"],
};
/// The end of the list of places that were searched. On Windows nvcc is not used: it needs Visual
/// Studio, and every toolkit has NVRTC.
const LAST_TRIED: &str = match System::HOST {
    System::Windows => r"Program Files\NVIDIA GPU Computing Toolkit and Python's packages",
    _ => "/usr/local/cuda* and Python's packages, and then nvcc",
};
const INSTALL: &str =
    "install the CUDA toolkit, or pip install nvidia-cuda-nvrtc nvidia-cuda-runtime";

/// The folders that may have NVIDIA's `bin`, `include` and `lib`.
fn roots() -> Vec<PathBuf> {
    let mut roots = search::named_by(&["CUDA_HOME", "CUDA_PATH"]);
    let conda = search::named_by(&["CONDA_PREFIX"]);
    if System::HOST == System::Windows {
        for programs in search::named_by(&["ProgramFiles"]) {
            let toolkits = programs.join(r"NVIDIA GPU Computing Toolkit\CUDA");
            roots.extend(search::versions_in(&toolkits, "v"));
        }
        roots.extend(conda.iter().map(|prefix| prefix.join("Library")));
    } else {
        roots.extend(search::versions_in("/usr/local".as_ref(), "cuda"));
        roots.push("/opt/cuda".into());
        roots.extend(conda);
    }
    for site in python::site_packages() {
        roots.extend(["cu13", "cuda_nvrtc"].map(|wheel| site.join("nvidia").join(wheel)));
    }
    roots
}

fn library_folders() -> Vec<PathBuf> {
    roots().iter().flat_map(|root| LIBRARY_FOLDERS.iter().map(|folder| root.join(folder))).collect()
}

/// The folders to search for programs. Those beside the NVRTC that `TGRT_NVRTC_LIB` names come
/// first, since they match its version.
fn program_folders() -> Vec<PathBuf> {
    let chosen = settings::NVRTC_LIB.get().and_then(|path| Path::new(&path).canonicalize().ok());
    let folder = chosen.as_deref().and_then(Path::parent);
    let is_nested = |folder: &Path| {
        LIBRARY_FOLDERS.iter().any(|end| end.contains('\\') && folder.ends_with(end))
    };
    let beside =
        folder.and_then(|at| at.ancestors().nth(1 + usize::from(is_nested(at)))).map(PathBuf::from);
    let bin = |root: PathBuf| root.join("bin");
    let others = process::search_path().into_iter().chain(roots().into_iter().map(bin));
    beside.map(bin).into_iter().chain(others).collect()
}

pub fn program(name: &str) -> Option<PathBuf> {
    let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let mut paths = program_folders().into_iter().map(|folder| folder.join(&name));
    paths.find(|path| file::is_executable(path))
}

/// Finds the first NVRTC that supports `sm` and whose major version is at most `newest`. Falls back
/// to any NVRTC, and then to nvcc.
pub fn find(sm: Sm, newest: Option<u32>) -> Result<Compiler> {
    let search = Search::new(&settings::NVRTC_LIB, NAMES, library_folders);
    let programs = if search.chosen.is_some() { Vec::new() } else { program_folders() };
    let purpose = newest.map_or_else(|| sm.to_string(), |major| format!("{sm} under CUDA {major}"));
    search.cached(&purpose, &programs, || {
        let (mut too_new, mut refusals) = (None, String::new());
        let suits = |found: &Compiler, major| {
            found.architectures.iter().any(|&known| known <= sm.number)
                && newest.is_none_or(|newest| major <= newest)
        };
        for loaded in search.describe(&NVRTC) {
            match loaded {
                Ok((found, major)) if suits(&found, major) => return Ok(found),
                Ok((found, _)) => too_new = too_new.or(Some(found)),
                Err(error) if rtc::is_refusal(&error) => refusals += &format!("\n{error}"),
                Err(error) => return Err(error),
            }
        }
        if let Some(found) = too_new {
            return Ok(found);
        }
        if let Some(name) = &search.chosen {
            bail!(
                Unavailable,
                "TGRT_NVRTC_LIB is {name:?}, which is not a usable NVRTC; correct it, or unset it and {INSTALL}{refusals}"
            );
        }
        match program("nvcc").filter(|_| System::HOST == System::Linux).map(nvcc::describe) {
            Some(Ok(found)) => return Ok(found),
            Some(Err(error)) if toolchain::is_transient(&error) => return Err(error),
            Some(Err(error)) => refusals += &format!("\n{error}"),
            None => {}
        }
        bail!(
            Unavailable,
            "no CUDA compiler was found (tried {}, CUDA_HOME, CUDA_PATH, {LAST_TRIED}); {INSTALL}, or set TGRT_NVRTC_LIB{refusals}",
            search.tried()
        )
    })
}

/// The include folders that belong to `compiler`. nvcc finds its own, so it needs none.
pub fn header_folders(compiler: &Compiler) -> Vec<PathBuf> {
    if compiler.is_program {
        return Vec::new();
    }
    let has_headers = |folder: &PathBuf| folder.join("cuda_fp16.h").exists();
    // The layouts of a toolkit or CUDA 13's wheels, of CUDA 12's wheels, and of Debian's packages.
    let near = [(2, "include"), (3, "cuda_runtime/include"), (3, "include")];
    let near =
        near.iter().filter_map(|(up, to)| Some(compiler.path.ancestors().nth(*up)?.join(to)));
    let elsewhere = || roots().into_iter().map(|root| root.join("include")).find(has_headers);
    let Some(main) = near.into_iter().find(has_headers).or_else(elsewhere) else {
        return Vec::new();
    };
    let extras = ["cccl", "../../cuda_cccl/include", "../../cuda_nvcc/include"];
    let extras = extras.map(|extra| main.join(extra)).into_iter().filter(|extra| extra.is_dir());
    [main].into_iter().chain(extras).collect()
}
