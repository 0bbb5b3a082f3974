//! Lowers OpenCL C for a CPU: each kernel becomes a function that runs whole work-groups.

use super::systems;
use crate::compile::passes::unaligned;
use crate::compile::portable::{Clang, GroupInfo, Lowering, groups, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Format, Target, c, elf};
use crate::error::Result;
use crate::log::log;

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
        let (entries, (ir, group_info)) = (signature::entries(module)?, groups::lower(module)?);
        log!(Debug, "OpenCL C as work-group functions:\n{ir}");
        // Buffers may be views at any address, so no access may assume more than byte alignment.
        let (ir, toolchain) = (unaligned::allow(&ir), &clang.job.toolchain);
        let object = match systems::needs_assembling(toolchain, clang.target) {
            true => systems::assemble(toolchain, &clang.compile_ir(&ir, &["-S", "-fPIC"])?)?,
            false => clang.compile_ir(&ir, &["-c", "-fPIC"])?,
        };
        elf::Aligned::new(&object).parse().map_err(|cause| clang.job.unusable(cause))?;
        let name = clang.target.known_to_clang(toolchain.major).to_string();
        let code =
            [(Format::Elf, &object[..]), (Format::WorkGroups, &GroupInfo::encode(&group_info))];
        Binary::new(&name, options.buffer_alignment, &entries, &code)
    }
}
