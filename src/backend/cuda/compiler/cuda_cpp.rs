//! Compiles CUDA C++ to a cubin and PTX, with NVRTC or nvcc.

use std::ffi::OsString;
use std::time::Instant;

use super::{Code, nvcc, nvrtc, ptx, toolkit, types};
use crate::backend::cuda::sm::Sm;
use crate::backend::gpu::compiler::installed::Compiler;
use crate::compile::cache::{self, Key};
use crate::compile::{Binary, CompileOptions, Format};
use crate::error::{Result, bail, error};
use crate::log::log;

const ARCH_FLAGS: [&str; 2] = ["-arch", "--gpu-architecture"];

pub fn compile(sm: Sm, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let compiler = toolkit::find(sm, options.newest_compiler)?;
    let flags = joined(&options.flags);
    let arch = match flags.iter().rev().find_map(named_architecture) {
        Some(named) => named,
        None => architecture(&compiler, sm)?,
    };
    let flags: Vec<_> =
        flags.into_iter().filter(|flag| named_architecture(flag).is_none()).collect();
    let headers = toolkit::header_folders(&compiler);

    let mut key = Key::new("cuda");
    key.add(compiler.path.as_os_str().as_encoded_bytes());
    key.add(options.buffer_alignment.to_le_bytes()).add(source);
    key.add(&arch);
    key.add_each(&flags);
    key.add_each(&headers);
    let run = |arch: &str, source: &[u8], last: &[&str]| {
        let mut args = vec![format!("--gpu-architecture={arch}").into()];
        args.extend(flags.iter().cloned().chain(last.iter().map(OsString::from)));
        match compiler.is_program {
            true => nvcc::compile(&compiler.path, source, &args, arch.starts_with("sm_")),
            false => nvrtc::compile(&compiler.path, source, &args, &headers),
        }
    };
    cache::get_or_make(&key, || {
        let started = Instant::now();
        let code = run(&arch, source, &[])?;
        let binary = to_binary(&code, options.buffer_alignment).map_err(|cause| {
            error!(Compile, "{} made no usable PTX: {cause}", compiler.path.display())
        })?;
        let binary = types::add(binary, |appended, last| {
            let source = [source, appended.as_bytes()].concat();
            Ok(run(&arch.replace("sm_", "compute_"), &source, last)?.ptx)
        })?;
        log!(Info, "compiled {} bytes of CUDA in {:.1?}", source.len(), started.elapsed());
        Ok(binary)
    })
}

/// The architecture to pass to the compiler. If the compiler is too old for `sm`, this is its
/// newest virtual architecture, and the driver compiles the resulting PTX.
fn architecture(compiler: &Compiler, sm: Sm) -> Result<String> {
    match compiler.architectures.iter().filter(|&&known| known <= sm.number).max() {
        Some(&known) if known == sm.number => Ok(sm.to_string()),
        Some(older) => Ok(format!("compute_{older}")),
        None => bail!(
            Unsupported,
            "{} cannot compile for a GPU as old as {sm}; CUDA 12 goes back to sm_50 (pip install nvidia-cuda-nvrtc-cu12, and set TGRT_NVRTC_LIB)",
            compiler.path.display()
        ),
    }
}

fn named_architecture(flag: &OsString) -> Option<String> {
    let (name, value) = flag.to_str()?.split_once('=')?;
    ARCH_FLAGS.contains(&name).then(|| value.into())
}

/// Joins each option and its value into one argument, as NVRTC requires.
fn joined(flags: &[OsString]) -> Vec<OsString> {
    let (mut words, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        // Neither compiler has `-iquote`, and `-I` also applies to quoted includes.
        let mut word = if flag == "-iquote" { "-I".into() } else { flag.clone() };
        let separator = match word.to_str() {
            Some("-I" | "-D" | "-U") => Some(""),
            Some(name) if name == "-include" || ARCH_FLAGS.contains(&name) => Some("="),
            _ => None,
        };
        if let Some((separator, value)) = separator.and_then(|with| Some((with, flags.next()?))) {
            word.extend([separator.as_ref(), value.as_os_str()]);
        }
        words.push(word);
    }
    words
}

fn to_binary(code: &Code, buffer_alignment: u64) -> Result<Binary> {
    let text = String::from_utf8_lossy(&code.ptx);
    let text = text.trim_end_matches('\0');
    let (sm, entries) = ptx::describe(text)?;
    let forms = [(Format::Cubin, &code.cubin[..]), (Format::Ptx, text.as_bytes())];
    let forms = &forms[usize::from(code.cubin.is_empty())..];
    Binary::new(&sm.to_string(), buffer_alignment, &entries, forms)
}
