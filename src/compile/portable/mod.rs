//! Compiles OpenCL C 1.2 for processors that have no OpenCL driver.
//!
//! The `front` end turns the source, after the built-in functions that it needs
//! from our `library`, into optimised IR with everything inlined. That is rewritten for the target,
//! which for a processor with no work-items of its own is the job of `groups` and for a GPU that of
//! `gpu`, and compiled again.

mod division;
mod front;
pub mod groups;
mod inlining;
pub mod ir;
mod library;
mod literals;
mod numbering;
pub mod signature;
mod traits;
pub mod types;

use std::ffi::OsString;
use std::time::Instant;

pub use groups::{Geometry, MAX_LOCAL_BYTES, MAX_LOCAL_SIZE};
pub use traits::Traits;

use super::c::{self, Job};
use super::passes::{self, alignment, unaligned};
use super::target::Arch;
use super::{Binary, CompileOptions, Entry, Format, Signature, Target, cache, elf, toolchain};
use crate::backend::{
    cuda::lowering as nvidia, dsp::compiler as hexagon, dsp::lowering as dsp, hip::lowering as amd,
};
use crate::error::{Result, bail};
use crate::log::log;

/// Of each `__local` argument: as much as any type needs.
pub const LOCAL_ALIGNMENT: u32 = 128;
/// The first whose IR has opaque pointers.
const OLDEST_CLANG: u32 = 15;

pub(super) fn compile(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let job = Job::new(target, source, &options.flags, &[])
        .and_then(|job| check_compiler(&job, target.arch()).map(|()| job))
        .map_err(|error| error.context("OpenCL C needs clang"))?;
    let mut key = job.key("opencl");
    key.add(options.buffer_alignment.to_le_bytes()).add(library::TEXT).add(passes::REVISION);
    key.add(machine_flags(&job, target).join(" "));
    if let Arch::Hexagon(_) = target.arch() {
        hexagon::add_to_key(&job, &mut key)?;
    }
    cache::get_or_make(&key, || {
        let started = Instant::now();
        let (text, read) = front::to_ir(&job, target, source, &options.flags)?;
        let module = ir::Module::parse(&text, target.arch())?;
        let binary = match target.arch() {
            Arch::X86_64 | Arch::Aarch64 => for_host(&job, target, &module, options),
            Arch::Nvidia(sm) => nvidia::build(&job, (target, sm), &module, options),
            Arch::AmdGpu(_) => amd::build(&job, target, &module, options),
            Arch::Hexagon(_) => dsp::build(&job, target, &module, options),
        }?;
        log!(Info, "compiled {} bytes of OpenCL C in {:.1?}", source.len(), started.elapsed());
        Ok((binary, read))
    })
}

fn check_compiler(Job { toolchain, .. }: &Job<'_>, arch: Arch) -> Result<()> {
    let oldest = if let Arch::AmdGpu(_) = arch { amd::OLDEST_CLANG } else { OLDEST_CLANG };
    if !toolchain.is_clang || toolchain.major < oldest {
        bail!(
            Unavailable,
            "the compiler is {}; install clang {oldest} or newer, or set TGRT_CC to it",
            toolchain.path.display()
        );
    }
    Ok(())
}

/// A CPU takes any address. Other processors need the alignment that each kernel's body assumes.
pub fn entries(module: &ir::Module<'_>, arch: Arch) -> Result<Vec<Entry>> {
    let entry = |kernel: &ir::Kernel<'_>| {
        let params = signature::params(module, kernel)?;
        Ok(Entry { name: kernel.name(), signature: Signature::Known(params) })
    };
    let mut entries = module.kernels.iter().map(entry).collect::<Result<Vec<_>>>()?;
    match arch {
        Arch::X86_64 | Arch::Aarch64 => {}
        _ => alignment::require(&mut entries, module.text, 1, LOCAL_ALIGNMENT.into()),
    }
    Ok(entries)
}

/// What both runs of clang are told of the target.
pub fn machine_flags(job: &Job<'_>, target: &Target) -> Vec<String> {
    let arch = target.arch();
    let own = match arch {
        Arch::X86_64 | Arch::Aarch64 => return c::target_flags(&job.toolchain, target, &[]),
        Arch::Nvidia(sm) => nvidia::flags(sm),
        Arch::AmdGpu(_) => amd::flags(arch),
        Arch::Hexagon(_) => dsp::flags(arch),
    };
    [vec![format!("--target={}", arch.triple()), "-nostdlibinc".into()], own].concat()
}

/// Runs clang on IR of our making, with `flags` after the target's.
pub fn finish(job: &Job<'_>, target: &Target, ir: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let fixed = ["-w", "-fno-crash-diagnostics", "-o", "-", "-x", "ir", "-"];
    let args = machine_flags(job, target).into_iter().map(OsString::from);
    let args: Vec<_> =
        args.chain(["-O3"].iter().chain(flags).chain(&fixed).map(OsString::from)).collect();
    let finished = toolchain::run(&job.toolchain.path, &args, &[ir.as_bytes()])?;
    if finished.exit.failed() || finished.output.is_empty() {
        return Err(
            toolchain::failure(&job.toolchain.path, &finished).context("after lowering OpenCL C")
        );
    }
    Ok(finished.output)
}

fn for_host(
    job: &Job<'_>,
    target: &Target,
    module: &ir::Module<'_>,
    options: &CompileOptions,
) -> Result<Binary> {
    let (entries, (ir, traits)) = (entries(module, target.arch())?, groups::lower(module)?);
    log!(Debug, "OpenCL C as work-group functions:\n{ir}");
    let object = finish(job, target, &unaligned::allow(&ir), &["-c", "-fPIC"])?;
    elf::Aligned::new(&object).parse().map_err(|cause| job.unusable(cause))?;
    let name = target.known_to_clang(job.toolchain.major).to_string();
    let code = [(Format::Elf, &object[..]), (Format::WorkGroups, &Traits::encode(&traits))];
    Binary::new(&name, options.buffer_alignment, &entries, &code)
}
