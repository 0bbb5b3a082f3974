//! Helpers that find and use the GPU compilers which `make setup` installs.

use std::path::{Path, PathBuf};
use std::process::Command;

use tgrt::{Binary, CompileOptions, Language, ParamKind, Signature};

use crate::sandbox::{export, listing, output_of, skip};
use crate::support;

pub const TYPES: &str = include_str!("kernels/types.cu");
pub const NVRTC_13: &str = "cu13/lib/libnvrtc.so.13";
pub const NVRTC_12: &str = "cuda_nvrtc/lib/libnvrtc.so.12";

/// The numbers of the code formats, from `docs/reference/formats.md`.
pub const CUBIN: u32 = 4;
pub const PTX: u32 = 5;
pub const CODE_OBJECT: u32 = 6;

/// Unwraps an `Option`, or ends the test. Whatever returned `None` has already reported the reason.
macro_rules! need {
    ($tool:expr) => {
        match $tool {
            Some(tool) => tool,
            None => return,
        }
    };
}
pub(crate) use need;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns a path under `build/tools`. Calls `skip` if it is missing.
pub fn installed(path: impl AsRef<Path>) -> Option<PathBuf> {
    let path = in_repository("build/tools").join(path);
    if support::is_cross() {
        support::report("does not apply: the compilers are for the host's architecture");
        return None;
    }
    if !path.exists() {
        skip(&format!("{path:?} is not installed"));
    }
    path.exists().then_some(path)
}

/// A file of NVIDIA's wheels.
pub fn wheel(path: &str) -> Option<PathBuf> {
    let python = listing(installed("venv/lib")?).pop().unwrap();
    installed(python.join("site-packages/nvidia").join(path))
}

pub fn use_nvrtc(which: &str) -> Option<PathBuf> {
    wheel(which).inspect(|path| export("TGRT_NVRTC_LIB", path))
}

pub fn use_hiprtc() -> Option<PathBuf> {
    installed("hip/lib/libhiprtc.so.6").inspect(|path| export("TGRT_HIPRTC_LIB", path))
}

pub fn compile_as(
    language: Language,
    target: &str,
    source: &str,
    flags: &[&str],
) -> tgrt::Result<Binary> {
    let mut options = CompileOptions::default();
    options.language = language;
    options.flags = flags.iter().map(Into::into).collect();
    Ok(tgrt::compile(&target.parse()?, &[source.as_bytes()], &options)?.remove(0))
}

pub fn compile(target: &str, source: &str, flags: &[&str]) -> tgrt::Result<Binary> {
    compile_as(Language::Native, target, source, flags)
}

/// Returns a binary's code in one format. The format's number and the code's length precede it.
pub fn code(binary: &Binary, format: u32) -> Option<&[u8]> {
    let bytes = binary.as_bytes();
    let start: &[u8] = if format == PTX { b"//" } else { b"\x7fELF" };
    (12..bytes.len()).find_map(|at| {
        let length = u64::from_le_bytes(bytes[at - 8..at].try_into().unwrap());
        let is_it =
            bytes[at - 12..at - 8] == format.to_le_bytes() && bytes[at..].starts_with(start);
        is_it.then(|| &bytes[at..][..length as usize])
    })
}

pub fn names(binary: &Binary) -> Vec<&str> {
    let mut names: Vec<_> = binary.entries().iter().map(|entry| &*entry.name).collect();
    names.sort();
    names
}

/// The kind, size and alignment of each parameter.
pub fn params(binary: &Binary, kernel: &str) -> Vec<(ParamKind, u32, u32)> {
    let entry = binary.entries().iter().find(|entry| entry.name == kernel).unwrap();
    let Signature::Known(params) = &entry.signature else { panic!("{entry}") };
    params.iter().map(|param| (param.kind, param.size, param.alignment)).collect()
}

/// Returns each parameter's offset in the packed arguments of a launch.
pub fn offsets(binary: &Binary, kernel: &str) -> Vec<u32> {
    let place = |end: &mut u32, (kind, size, alignment)| {
        let offset = end.next_multiple_of(if kind == ParamKind::Bytes { alignment } else { size });
        *end = offset + size;
        Some(offset)
    };
    params(binary, kernel).into_iter().scan(0, place).collect()
}

/// The offsets for the kernel `types` in [`TYPES`], as the C ABI lays out a struct of its
/// parameters.
pub const TYPES_OFFSETS: [u32; 11] = [0, 8, 16, 20, 24, 32, 40, 64, 66, 68, 80];

/// Assembles the PTX of `binary` with NVIDIA's `ptxas`, and returns the cubin.
pub fn assemble(ptxas: &Path, binary: &Binary, target: &str) -> Binary {
    std::fs::write("assembled.ptx", binary.disassemble().unwrap()).unwrap();
    output_of(Command::new(ptxas).args([
        "-arch",
        target,
        "assembled.ptx",
        "-o",
        "assembled.cubin",
    ]));
    Binary::from_bytes(&std::fs::read("assembled.cubin").unwrap()).unwrap()
}

pub fn is_loaded(library: &str) -> bool {
    std::fs::read_to_string("/proc/self/maps").unwrap().contains(library)
}
