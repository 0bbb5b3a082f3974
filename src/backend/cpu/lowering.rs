//! Lowers OpenCL C for a CPU: each kernel becomes a function that runs whole work-groups.

use std::ffi::OsString;

use super::systems;
use crate::compile::passes::unaligned;
use crate::compile::portable::vectorise::Machine;
use crate::compile::portable::{Clang, GroupInfo, Lowering, groups, ir, signature};
use crate::compile::target::Arch;
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Format, Target, c, elf};
use crate::error::Result;
use crate::log::log;

/// Describes the vector instructions of `target`.
pub fn settings(target: &Target, flags: &[OsString]) -> Result<groups::Settings> {
    let has = |name| target.features().any(|feature| feature.name == name);
    let machine = match target.arch() {
        Arch::Aarch64 => Machine::basic(128, 32),
        _ if ["avx512f", "avx512bw", "avx512dq", "avx512vl"].into_iter().all(has) => Machine {
            has_mask_registers: true,
            masked_access_bits: Some(8),
            has_gather: true,
            has_scatter: true,
            ..Machine::basic(512, 32)
        },
        _ if has("avx2") => {
            Machine { masked_access_bits: Some(32), has_gather: true, ..Machine::basic(256, 16) }
        }
        _ => Machine::basic(128, 16),
    };
    groups::Settings::new(machine, groups::Memory::Stack, flags)
}

pub struct CpuLowering;

impl Lowering for CpuLowering {
    fn machine_flags(&self, toolchain: &Toolchain, target: &Target) -> Vec<String> {
        c::target_flags(toolchain, target, &[])
    }

    fn build(
        &self,
        clang: &Clang<'_>,
        module: &ir::Module<'_>,
        options: &CompileOptions,
    ) -> Result<Binary> {
        let (entries, settings) =
            (signature::entries(module)?, settings(clang.target, &options.flags)?);
        let (ir, mut group_info) = groups::lower(module, &settings)?;
        for kernel in &mut group_info {
            kernel.flushes_subnormals = options.flags.iter().any(|it| it == "-cl-denorms-are-zero");
        }
        log!(Debug, "OpenCL C as work-group functions:\n{ir}");
        // Buffers may be views at any address, so no access may assume more than byte alignment.
        let (ir, toolchain) = (unaligned::allow(&ir), &clang.job.toolchain);
        let compile = |output| {
            // Without this, LLVM expands each AVX2 gather into scalar code, with a branch for each lane.
            let gathers = ["-Xclang", "-target-feature", "-Xclang", "+fast-gather"];
            let gathers = if clang.target.arch() == Arch::X86_64 { &gathers[..] } else { &[] };
            clang.compile_ir(&ir, &[&[output, "-fPIC"], gathers].concat())
        };
        let object = match systems::needs_assembling(toolchain, clang.target) {
            true => systems::assemble(toolchain, &compile("-S")?)?,
            false => compile("-c")?,
        };
        elf::Aligned::new(&object).parse().map_err(|cause| clang.job.unusable(cause))?;
        let name = clang.target.known_to_clang(toolchain.major).to_string();
        let code =
            [(Format::Elf, &object[..]), (Format::WorkGroups, &GroupInfo::encode(&group_info))];
        Binary::new(&name, options.buffer_alignment, &entries, &code)
    }
}
