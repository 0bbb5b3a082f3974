//! Compiles HIP C++ to a code object, with hiprtc.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use super::rocm::HIPRTC;
use super::{bundle, code_object, rocm, types};
use crate::compile::cache::{self, Key};
use crate::compile::{Binary, CompileOptions};
use crate::error::{Result, bail, error};
use crate::log::log;

/// hiprtc predeclares the contents of these headers, but has no files by these names.
const BUILT_IN: [&str; 2] = ["hip/hip_runtime.h", "hip/hip_fp16.h"];
/// The flags that would choose a GPU. They are refused, because hiprtc takes only one architecture.
const ARCH_FLAGS: [&str; 4] = ["--offload-arch", "--gpu-architecture", "--cuda-gpu-arch", "-mcpu"];

/// `model` is the digits of the target's name, as a hexadecimal number: `0x90a` for gfx90a.
pub fn compile(model: u32, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let names_arch = |flag: &&OsString| {
        ARCH_FLAGS.iter().any(|start| flag.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    if let Some(flag) = options.flags.iter().find(names_arch) {
        bail!(InvalidArgument, "the flag {flag:?} is not allowed: the target names the GPU");
    }
    let library = rocm::find(model)?;
    let toolkit = rocm::header_folders(&library);
    // `-fno-discard-value-names` keeps the parameters' names in the metadata.
    let mut args: Vec<OsString> =
        vec![format!("--offload-arch=gfx{model:x}").into(), "-fno-discard-value-names".into()];
    args.extend(options.flags.iter().cloned());
    args.extend(toolkit.iter().map(|at| OsString::from_iter(["-I".as_ref(), at.as_os_str()])));

    let mut key = Key::new("hip");
    key.add(library.as_os_str().as_encoded_bytes());
    key.add(options.buffer_alignment.to_le_bytes()).add(source);
    key.add_each(&args);
    cache::get_or_make(&key, || run(&library, source, &args, options.buffer_alignment))
}

fn run(library: &Path, source: &[u8], args: &[OsString], buffer_alignment: u64) -> Result<Binary> {
    let started = Instant::now();
    let compile = |last: &[&str]| {
        let args: Vec<_> = args.iter().cloned().chain(last.iter().map(OsString::from)).collect();
        HIPRTC.compile(library, source, &BUILT_IN, &args, ["Code"]).map(|[code]| code)
    };
    let code = compile(&[])?;
    let binary = match bundle::is_bundle(&code) {
        true => bundle::only_code_object(&code),
        false => Ok(&code[..]),
    };
    let binary = binary.and_then(|code| code_object::to_binary(code, buffer_alignment));
    let binary =
        binary.map_err(|cause| error!(Compile, "hiprtc made no usable code object: {cause}"));
    let binary = types::add(binary?, compile)?;
    log!(Info, "compiled {} bytes of HIP in {:.1?}", source.len(), started.elapsed());
    Ok(binary)
}
