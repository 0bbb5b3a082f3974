//! Compiles OpenCL C for any target that clang supports, with no OpenCL driver.
//!
//! 1. `front_end` compiles the source, preceded by the built-in functions that it uses (`library`),
//!    to optimised LLVM IR. `inlining` decides which calls remain.
//! 2. `ir` parses that text.
//! 3. The backend's [`Lowering`] rewrites the IR for its processor, and has clang generate code.
//!    For a processor with no hardware work-items, `groups` turns each kernel into loops.

mod address_spaces;
pub mod call_graph;
mod clang;
mod clashes;
pub mod division;
mod fast_math;
mod features;
mod front_end;
mod geometry;
mod group_info;
pub mod groups;
mod images;
mod inlining;
pub mod ir;
mod library;
mod linkage;
mod literals;
pub mod numbering;
mod options;
mod printf;
mod scratch;
pub mod signature;
mod ssa;
pub mod types;
pub mod vectorise;

use std::ffi::OsString;
use std::time::Instant;

pub use super::GroupInfo;
pub use clang::Clang;
pub use geometry::{Geometry, MAX_LOCAL_SIZE};
pub use groups::MAX_LOCAL_BYTES;
pub use linkage::OWN_SUFFIX;

use super::c::Job;
use super::cache::{self, Key};
use super::toolchain::Toolchain;
use super::{Binary, CompileOptions, Target, passes, search};
use crate::error::Result;
use crate::log::log;

/// The alignment of each `__local` argument, which is enough for any OpenCL C type.
pub const LOCAL_ALIGNMENT: u32 = 128;

/// The passes need opaque pointers, which came with this version.
const OLDEST_CLANG: u32 = 15;

/// The part of compiling OpenCL C that depends on the processor. Each backend has its own.
pub trait Lowering {
    /// The flags that select `target`, for every run of clang.
    fn machine_flags(&self, toolchain: &Toolchain, target: &Target) -> Vec<String>;

    /// Adds any other input of [`build`](Self::build) to the cache key.
    fn extend_key(&self, _job: &Job<'_>, _key: &mut Key) -> Result<()> {
        Ok(())
    }

    /// Turns the front end's `module` into loadable code.
    fn build(
        &self,
        clang: &Clang<'_>,
        module: &ir::Module<'_>,
        options: &CompileOptions,
    ) -> Result<Binary>;
}

/// Compiles one translation unit, through the cache.
pub fn compile(
    lowering: &dyn Lowering,
    target: &Target,
    source: &[u8],
    options: &CompileOptions,
) -> Result<Binary> {
    let toolchain = search::find(target.arch(), OLDEST_CLANG)
        .map_err(|error| error.context("OpenCL C needs clang"))?;
    let job = Job::with(toolchain, target, source, &options.flags, &[]);
    let mut machine_flags = Vec::new();
    if let Some(family) = target.arch().family() {
        machine_flags = vec![format!("--target={}", family.triple), "-nostdlibinc".into()];
    }
    machine_flags.extend(lowering.machine_flags(&job.toolchain, target));

    let mut key = job.key("opencl");
    key.add(options.buffer_alignment.to_le_bytes()).add(library::TEXT).add(passes::REVISION);
    key.add(front_end::BASE_HEADER).add(features::clang_option(300)).add(machine_flags.join(" "));
    lowering.extend_key(&job, &mut key)?;
    let machine_flags = machine_flags.into_iter().map(OsString::from).collect();
    let clang = Clang { job, target, machine_flags };
    cache::get_or_make(&key, || {
        let started = Instant::now();
        let text = front_end::to_ir(&clang, source, &options.flags)?;
        let text = images::pass_by_value(text, target.arch())?;
        let binary = lowering.build(&clang, &ir::Module::parse(&text, target.arch())?, options)?;
        log!(Info, "compiled {} bytes of OpenCL C in {:.1?}", source.len(), started.elapsed());
        Ok(binary)
    })
}
