//! Source and a target in, a [`Binary`] out. Nothing here needs an open device.

mod binary;
pub(crate) mod c;
pub(crate) mod cache;
mod clang;
pub(crate) mod disassemble;
pub(crate) mod dwarf;
pub(crate) mod elf;
pub(crate) mod encoding;
pub(crate) mod helpers;
pub(crate) mod linker;
pub(crate) mod mangled;
pub(crate) mod passes;
pub(crate) mod portable;
pub(crate) mod signature;
pub(crate) mod target;
pub(crate) mod toolchain;

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub use binary::Binary;
pub(crate) use binary::Format;
pub(crate) use signature::Passing;
pub use signature::{Entry, Param, ParamKind, Signature};
pub use target::Target;
#[cfg(test)]
pub(crate) use {
    crate::backend::gpu::compiler::search::Compiler as GpuCompiler, toolchain::Toolchain,
};

use crate::backend::{
    cuda::compiler as cuda, dsp::compiler as hexagon, hip::compiler as hip, llvm::compiler as llvm,
};
use crate::error::{Error, ErrorKind, Result, bail, contain, error};
use crate::{os, settings};
use target::Arch;

/// The most source that one translation unit may have.
pub const MAX_SOURCE: usize = 64 << 20;

/// A language that kernels are written in. Each value equals the `TG_LANG_` of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Whichever language is the device's own.
    #[default]
    Native = 0,
    /// C.
    C = 1,
    /// LLVM's text IR.
    LlvmIr = 2,
    /// CUDA C++.
    Cuda = 3,
    /// NVIDIA's PTX.
    Ptx = 4,
    /// HIP C++.
    Hip = 5,
    /// OpenCL C.
    OpenCl = 6,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Native => "the native language",
            Self::C => "C",
            Self::LlvmIr => "LLVM IR",
            Self::Cuda => "CUDA",
            Self::Ptx => "PTX",
            Self::Hip => "HIP",
            Self::OpenCl => "OpenCL C",
        })
    }
}

/// How to compile. Start from the default and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The language of the source.
    pub language: Language,
    /// Further arguments for the compiler, one word each.
    pub flags: Vec<OsString>,
    /// The alignment that the source assumes of every buffer, checked at launch; 0 for none.
    pub buffer_alignment: u64,
    /// The newest major version of the vendor's compiler whose code the device's driver takes.
    pub(crate) newest_compiler: Option<u32>,
}

/// Compiles one translation unit for `target`, through the cache.
pub fn compile(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let source = prepare(source, options)?;
    let _first = (options.language != Language::LlvmIr).then(helpers::FirstCompile::begin);
    match (target.arch(), options.language) {
        (_, Language::OpenCl) => portable::compile(target, &source, options),
        (Arch::Nvidia(sm), Language::Native | Language::Cuda) => {
            cuda::compile(sm, &source, options)
        }
        (Arch::Nvidia(sm), Language::Ptx) => cuda::ptx::compile(sm, &source, options),
        (Arch::AmdGpu(model), Language::Native | Language::Hip) => {
            hip::compile(model, &source, options)
        }
        (Arch::X86_64 | Arch::Aarch64 | Arch::AmdGpu(_), Language::LlvmIr) => {
            llvm::compile(target, &source, options)
        }
        (Arch::X86_64 | Arch::Aarch64, Language::Native | Language::C) => {
            c::compile(target, &source, options)
        }
        (Arch::Hexagon(_), Language::Native | Language::C) => {
            hexagon::compile(target, &source, options)
        }
        (arch, other) => {
            let languages = match arch {
                Arch::X86_64 | Arch::Aarch64 => "C, LLVM IR or OpenCL C",
                Arch::AmdGpu(_) => "HIP, LLVM IR or OpenCL C",
                Arch::Nvidia(_) => "CUDA, PTX or OpenCL C",
                Arch::Hexagon(_) => "C or OpenCL C",
            };
            bail!(Unsupported, "{other} cannot be compiled for {arch}; use {languages}")
        }
    }
}

/// Checks what every language's compiler is given, and undoes what editors do to text.
pub(crate) fn prepare<'a>(source: &'a [u8], options: &CompileOptions) -> Result<Cow<'a, [u8]>> {
    if source.len() > MAX_SOURCE {
        bail!(InvalidArgument, "the source is longer than the limit of 64 MiB");
    }
    let alignment = options.buffer_alignment;
    if alignment != 0 && (!alignment.is_power_of_two() || alignment > 1 << 30) {
        bail!(
            InvalidArgument,
            "buffer_alignment is {alignment}; it must be 0 or a power of two up to 2^30"
        );
    }
    if let Some(flag) = options.flags.iter().find(|flag| flag.as_encoded_bytes().contains(&0)) {
        bail!(InvalidArgument, "the flag {flag:?} contains a NUL byte");
    }
    if source.starts_with(b"\xff\xfe") || source.starts_with(b"\xfe\xff") {
        bail!(Compile, "the source is UTF-16 or UTF-32; save it as UTF-8");
    }
    let source = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    if !source.contains(&b'\r') {
        return Ok(source.into());
    }
    let ends_crlf = |at: usize| source.get(at + 1) == Some(&b'\n');
    let bytes = source.iter().enumerate().filter(|&(at, &byte)| byte != b'\r' || !ends_crlf(at));
    Ok(bytes.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect())
}

/// Compiles each of `sources` with `compile`, up to `threads` at a time. The first failure in
/// order is the result, and says which source it is.
pub(crate) fn in_parallel(
    sources: &[&[u8]],
    threads: usize,
    compile: impl Fn(&[u8]) -> Result<Binary> + Sync,
) -> Result<Vec<Binary>> {
    if sources.len() > 1 {
        helpers::expect_many();
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(source) = sources.get(index) else { return done };
            let result = contain(|| compile(source));
            if result.is_err() {
                next.store(sources.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let (cancel, (finished, results)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let mut done = std::thread::scope(|scope| {
        for _ in 1..threads.min(sources.len()) {
            let (cancel, finished) = (cancel.clone(), finished.clone());
            let help = move || {
                os::cancel::set(Some(Box::new(move || cancel.load(Ordering::Relaxed))));
                let _ = finished.send(work());
            };
            // These threads only wait for compilers. If one cannot start, the others do its part.
            let _ =
                os::thread::with_builder("tgrt-compile", |thread| thread.spawn_scoped(scope, help));
        }
        drop(finished);
        let mut done = work();
        let is_cancelled = |result: &Result<_>| {
            result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled)
        };
        cancel.store(done.iter().any(|(_, result)| is_cancelled(result)), Ordering::Relaxed);
        // Only the caller's thread may ask the caller whether to give up.
        loop {
            match results.recv_timeout(Duration::from_millis(20)) {
                Ok(more) => done.extend(more),
                Err(mpsc::RecvTimeoutError::Disconnected) => return done,
                Err(_) => _ = cancel.fetch_or(os::cancel::is_requested(), Ordering::Relaxed),
            }
        }
    });
    done.sort_by_key(|&(index, _)| index);
    let blame = |index, error: Error| match sources.len() {
        1 => error,
        _ => error.context(format_args!("source {index}")),
    };
    done.into_iter().map(|(index, result)| result.map_err(|error| blame(index, error))).collect()
}

/// Sets or removes this thread's `check`, which is called on it about every 20 ms while it waits for
/// a compiler. When that returns true, the compiler is killed, and the call that needed it fails
/// with [`ErrorKind::Cancelled`].
pub fn set_compile_cancel_check(check: Option<Box<dyn FnMut() -> bool>>) {
    os::cancel::set(check);
}

fn cancelled() -> Error {
    error!(Cancelled, "the compile was cancelled by the thread's cancel check")
}

/// How long a compiler or disassembler may run.
pub(crate) fn time_limit() -> Result<Duration> {
    let limit = settings::COMPILE_TIMEOUT.parsed("a positive number of seconds", |text| {
        seconds(text).filter(|limit| !limit.is_zero())
    })?;
    Ok(limit.unwrap_or(Duration::from_secs(300)))
}

fn seconds(text: &str) -> Option<Duration> {
    let parse = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    os::cpu::in_default_float_mode(text, parse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bom_and_any_line_ending_give_the_same_text() {
        let options = CompileOptions::default();
        for saved in [&b"a\nb\n"[..], b"\xef\xbb\xbfa\r\nb\r\n", b"a\rb\r", b"a\r\nb\n"] {
            assert_eq!(&*prepare(saved, &options).unwrap(), b"a\nb\n");
        }
    }
}
