//! Compiles HIP C++ to a code object with hiprtc, and reads code objects that were made elsewhere.

pub mod bundle;
pub mod code_object;
mod rocm;

use std::ffi::{CStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::cache::{self, Key, Made};
use super::target::Arch;
use super::vendor::headers;
use super::vendor::rtc::{self, Rtc};
use super::{Binary, CompileOptions};
use crate::error::{Result, bail, error};
use crate::log::log;

/// hiprtc has what these declare built in, but no files of their names.
const BUILT_IN: [&CStr; 2] = [c"hip/hip_runtime.h", c"hip/hip_fp16.h"];
/// Variables through which hiprtc finds other headers or options.
const ENVIRONMENT: [&str; 4] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND"];
/// The starts of flags that could end the host: an architecture that has not been checked crashes
/// hiprtc, and LLVM exits on an option that it does not know.
const REFUSED_FLAGS: [(&[&str], &str); 2] = [
    (
        &["--offload-arch", "--gpu-architecture", "--cuda-gpu-arch", "-mcpu"],
        "the target names the GPU",
    ),
    (
        &["-mllvm"],
        "it would configure LLVM for the whole process; compile with hipcc and load the result",
    ),
];

/// `model` is as in [`Arch::AmdGpu`].
pub fn compile(model: u16, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    for flag in &options.flags {
        let matches = |start: &&str| flag.as_bytes().starts_with(start.as_bytes());
        if let Some((_, why)) = REFUSED_FLAGS.iter().find(|(starts, _)| starts.iter().any(matches))
        {
            bail!(InvalidArgument, "the flag {flag:?} is not allowed: {why}");
        }
    }
    let library = rocm::find(model)?;
    let toolkit = rocm::header_folders(&library);
    // The second keeps the names of parameters.
    let mut args: Vec<OsString> = vec![
        format!("--offload-arch={}", Arch::AmdGpu(model)).into(),
        "-fno-discard-value-names".into(),
    ];
    args.extend(options.flags.iter().cloned());
    args.extend(toolkit.iter().map(|at| OsString::from_iter(["-I".as_ref(), at.as_os_str()])));

    let mut key = Key::new("hip");
    key.add(library.as_os_str().as_bytes());
    key.add(options.buffer_alignment.to_le_bytes()).add(source);
    let variables = ENVIRONMENT.map(|name| std::env::var_os(name).unwrap_or_default());
    for word in args.iter().chain(&variables) {
        key.add(word.as_bytes());
    }
    cache::get_or_make(&key, || -> Result<Made<Binary>> {
        let binary = run(&library, source, &args, options.buffer_alignment)?;
        Ok((binary, dependencies(&library, source, &options.flags, &variables, &toolkit)))
    })
}

fn run(library: &Path, source: &[u8], args: &[OsString], buffer_alignment: u64) -> Result<Binary> {
    let started = Instant::now();
    let [code] = rtc::apart(|| {
        Rtc::open(library.as_os_str(), "hiprtc")?.compile(source, &BUILT_IN, args, ["Code"])
    })?;
    let binary = match bundle::is_bundle(&code) {
        true => bundle::only_code_object(&code),
        false => Ok(&code[..]),
    };
    let binary = binary.and_then(|code| code_object::to_binary(code, buffer_alignment));
    log!(Info, "compiled {} bytes of HIP in {:.1?}", source.len(), started.elapsed());
    binary.map_err(|cause| error!(Compile, "hiprtc made no usable code object: {cause}"))
}

fn dependencies(
    library: &Path,
    source: &[u8],
    flags: &[OsString],
    [cpath, cplus_path, compile_options, _]: &[OsString; 4],
    toolkit: &[PathBuf],
) -> Option<Vec<PathBuf>> {
    let folders = [cpath, cplus_path].into_iter().flat_map(std::env::split_paths);
    let folders = folders.flat_map(|folder| ["-I".into(), folder.into()]);
    let appended = compile_options.to_str()?.split_whitespace().map(OsString::from);
    let flags: Vec<_> = flags.iter().cloned().chain(folders).chain(appended).collect();
    let mut read = headers::dependencies(source, &flags, toolkit)?;
    read.push(library.into());
    read.extend(rocm::comgr_beside(library));
    Some(read)
}
